import json
from pathlib import Path

import pytest
from harness import history, write
from inline import tune_inline


@pytest.mark.parametrize("prune_epochs", [False, True])
def test_a_run_whose_dev_lacked_some_lines_goes_on_with_scores_of_all_lines(toy, prune_epochs):
    lines, options = Path("bitext").read_text(), {"conf": "conf", "dev": "dev", "prune_epochs": prune_epochs}
    write("dev", lines)  # what format 2 made of the longer file
    tune_inline(**options, epochs=3)
    plan, before = json.loads(Path("work/run.json").read_text()), history()
    write("work/run.json", json.dumps(plan | {"format": 2})), Path("work/run.files").unlink()
    write("dev", f"{lines} ||| {'words without a source ' * 20}\n")
    resumed, whole = tune_inline(**options, epochs=4), tune_inline(**options, epochs=4, work_dir="whole")
    assert (resumed.weights, resumed.dev) == (whole.weights, whole.dev)
    assert resumed.history[2].dev == whole.history[2].dev < before[2]["dev"]
