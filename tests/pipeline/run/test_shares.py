import random
from pathlib import Path

import pytest
from harness import unzipped, write
from inline import tune_inline

from pipeline.run import shares


@pytest.fixture
def lists():
    pick = random.Random(1)
    lines = (
        f"{sentence} ||| {' '.join(pick.choices('abcd', k=5))} ||| lm={pick.random():.2f} "
        + " ".join(f"f_{name}=1" for name in pick.sample(range(60), 3))
        + " ||| 0\n"
        for sentence in range(12)
        for _ in range(5)
    )
    write("nbest", "".join(lines)), write("references", "a b c d a\n" * 12), write("start", "lm 1\nabsent 0.5\n")
    return {"nbest": "nbest", "reference": ["references"], "weights": "start", "shards": 4, "epochs": 3}


def mixed_files(folder):
    paths = [*Path(folder).glob("weights.?.gz"), *Path(folder).glob("ada*a.?.[gu]*.gz")]
    return {path.name: unzipped(path) for path in [*paths, *Path(folder).glob("adagrad.?.g*.gz")]}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"adadelta": True, "reshard": True},
        {"adadelta": True, "lplp_args": "median select_k 9"},
        {"optimizer": "adagrad", "lplp_args": "l0 cut 1"},
        {"learning_rate": 0.1, "l1_reg": 0.05, "lplp_args": "l2 select_k 20", "stop_after": 2},
        {"loss": "expected", "learn_dense": False, "lplp_args": "none"},
    ],
)
def test_shares_give_the_weights_and_the_state_of_whole_copies(lists, monkeypatch, options):
    tune_inline(**lists, **options, work_dir="whole")
    monkeypatch.setattr(shares, "_MANY_WEIGHTS", 1)
    tune_inline(**lists, **options, work_dir="shares")
    assert Path("shares/share.3.1.npz").exists() and not list(Path("whole").glob("share.*"))
    assert mixed_files("shares") == mixed_files("whole") != {}


@pytest.mark.parametrize("options", [{"optimizer": "adam"}, {"gamma": 0.1}, {"rescale": True}, {"iterations": 3}])
def test_settings_that_touch_every_weight_keep_whole_copies(lists, monkeypatch, options):
    monkeypatch.setattr(shares, "_MANY_WEIGHTS", 1)
    tune_inline(**lists, **options)
    assert Path("work/weights.3.1.gz").exists() and not list(Path("work").glob("share.*"))
