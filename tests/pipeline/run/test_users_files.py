"""A run never removes or replaces a file that it did not write, apart from an output that the user names."""

import gzip
import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from harness import ROOT, final, history, refused, run, write
from inline import tune_inline

import mixing
import pipeline
from pipeline.run.ledger import Ledger

LISTS = {"nbest": "nbest", "input": "bitext", "shards": 2}
LOOKALIKES = ("weights.7.gz", "weights.2016.01.gz", "test.2016.gz", "adam.9.notes.gz", "out.9.9", ".mine.partial")


def contents(*paths):
    return [Path(path).read_bytes() for path in paths]


def plant(folder):
    paths = [Path(folder, name) for name in (*LOOKALIKES, "prepared/notes", "tasks/notes")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        write(path, gzip.compress(f"mine {len(path.name)}\n".encode()))
    return paths


def test_the_ledger_lists_every_file_of_a_run(toy):
    held_out = {"dev": "bitext", "dev_nbest": "nbest", "test": "bitext", "test_nbest": "nbest"}
    pipeline.tune(**LISTS, **held_out, epochs=2, adadelta=True, keep=True, output_raw="raw", processes_at_once=1)
    ledger = Ledger.load(Path("work"))
    found = {str(path.relative_to("work")) for path in Path("work").rglob("*") if path.is_file()}
    assert found - {"lock", "run.files"} == set(filter(ledger.is_sound, ledger.entries))


@pytest.mark.parametrize("folder", [".", "work", "format 1"])
def test_overwrite_and_pruning_leave_files_that_only_look_like_a_runs(toy, folder):
    if folder == "format 1":
        shutil.copytree(ROOT / "tests/stored/1/work", folder)
    else:
        tune_inline(**LISTS, epochs=2, work_dir=folder)
    planted = plant(folder)
    before = contents(*planted)
    tune_inline(**LISTS, epochs=3, work_dir=folder, overwrite=True, prune_epochs=True, weights=planted[0])
    assert contents(*planted) == before
    assert [Path(folder, f"weights.{epoch}.gz").exists() for epoch in range(3)] == [False, False, True]
    assert not list(Path(folder).glob("adadelta.*"))


def test_a_format_1_run_prunes_only_its_own_files():
    shutil.copytree(ROOT / "tests/stored/1", ".", dirs_exist_ok=True)
    planted = [*plant("work"), Path(write("work/weights.5.0.gz", "mine"))]
    tune_inline(input="bitext", shards=2, epochs=3, adadelta=True, reshard=True, cut=0, prune_epochs=True)
    assert all(path.exists() for path in planted)
    assert not list(Path("work").glob("shard.*.1.gz"))
    assert not Path("work/adadelta.1.update.gz").exists()


@pytest.mark.parametrize("name", ["weights.2.gz", "share.1.2.npz", "out.0.2"])
def test_a_file_whose_name_the_run_needs_stops_it_until_it_is_moved(toy, name):
    tune_inline(**LISTS, epochs=1)
    mine = Path(write(f"work/{name}", "mine"))
    with pytest.raises(pipeline.InputError, match=f"{name}: the run needs this name"):
        tune_inline(**LISTS, epochs=3)
    assert mine.rename("moved").read_text() == "mine"
    assert tune_inline(**LISTS, epochs=3).weights == tune_inline(**LISTS, epochs=3, work_dir="calm").weights


@pytest.mark.parametrize("overwrite", [False, True])
def test_edited_final_weights_are_set_aside(toy, overwrite):
    mixing.save({"by hand": 1}, tune_inline(**LISTS, epochs=1).path)
    tune_inline(**LISTS, epochs=2, overwrite=overwrite)
    assert mixing.load("work/changed-1.weights.final.gz") == {"by hand": 1}


def test_a_file_named_lock_is_not_emptied(toy):
    write("lock", "mine")
    with pytest.raises(pipeline.InputError, match="holds lock"):
        tune_inline(**LISTS, work_dir=".")
    assert Path("lock").read_text() == "mine"


def test_starting_weights_in_the_folder_outlive_a_failed_overwrite(toy):
    tune_inline(**LISTS, epochs=1)
    before = final()
    with pytest.raises(pipeline.InputError, match=r"bad\.arpa"):
        tune_inline(**LISTS, weights="work/weights.final.gz", overwrite=True, lm=write("bad.arpa", "no model\n"))
    assert final() == before


@pytest.mark.parametrize("start", ["work/weights.final.gz", "work/weights.0.gz", "mine.gz"])
def test_a_run_that_replaces_its_starting_weights_is_resumed_and_extended(toy, start):
    tune_inline(**LISTS, epochs=1, output="mine.gz")
    expected = tune_inline(**LISTS, epochs=4, weights=shutil.copy(start, "copy.gz"), work_dir="calm").weights
    options = LISTS | {"weights": start, "output": "mine.gz", "prune_epochs": True}

    def stop(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune_inline(stop, **options, epochs=2, overwrite=True)
    assert mixing.load("mine.gz") == mixing.load("copy.gz")
    for epochs in (2, 3, 4):
        result = tune_inline(**options, epochs=epochs)
    assert result.weights == mixing.load("mine.gz") == expected
    mixing.save({"other": 1}, start)
    with pytest.raises(pipeline.InputError, match="starting weights has changed"):
        tune_inline(**options, epochs=5)


def test_the_final_weights_are_no_new_start_for_the_run_that_made_them(toy):
    tune_inline(**LISTS, epochs=1, weights="start.weights")
    with pytest.raises(pipeline.InputError, match="starting weights has changed"):
        tune_inline(**LISTS, epochs=2, weights="work/weights.final.gz")


def test_an_input_that_overwrite_would_remove_is_refused(toy):
    tune_inline(conf="conf", epochs=1)
    with pytest.raises(pipeline.InputError, match=r"shard\.0\.0\.gz: is an input"):
        tune_inline(conf="conf", input="work/shard.0.0.gz", overwrite=True)
    assert len(history()) == 1


@pytest.mark.parametrize(
    ("output", "more"),
    [
        ("grammar", {}),
        ("link", {}),
        ("cdec.ini", {}),
        ("conf", {}),
        ("own", {"input": "marked"}),
        ("marked", {"input": "listing", "shards": 0}),
        ("names", {"lplp_args": "names feature_names"}),
        ("bitext", {"work_dir": "."}),
    ],
)
def test_an_output_is_never_an_input(toy, output, more):
    write("marked", '<seg grammar="own"> s0 </seg> ||| sun\n'), shutil.copy("grammar", "own")
    write("listing", "marked\n"), write("names", "Glue\n"), Path("link").symlink_to("grammar")
    before = contents(output)
    with pytest.raises(pipeline.InputError, match=f"{output}: is also an input"):
        tune_inline(conf="conf", output=output, **more)
    assert contents(output) == before


def test_an_output_may_lie_in_the_work_folder_under_a_free_name(toy):
    with pytest.raises(pipeline.InputError, match="may need this name"):
        tune_inline(**LISTS, output="work/run.json")
    result = tune_inline(**LISTS, epochs=1, output="work/best")
    tune_inline(**LISTS, epochs=2, overwrite=True, output="work/weights.final.gz")
    assert mixing.load("work/best") == result.weights
    assert json.loads(Path("work/run.json").read_text())["run"]["epochs"] == 2


def test_dtrain_replaces_only_its_starting_weights_and_only_by_weights(toy):
    refused("dtrain -c conf -o grammar", "grammar: is also an input")
    refused("dtrain -c conf -w start.weights -R start.weights", "start.weights: is also an input")
    shutil.copy("start.weights", "weights.0.gz")
    refused("dtrain -c conf -w weights.0.gz --keep", "weights.0.gz: is also an input")
    before = contents("start.weights")
    run("dtrain -c conf -T 1 -w start.weights -o start.weights")
    assert contents("start.weights") != before


@pytest.mark.parametrize("mode", [0o600, 0o644])
@pytest.mark.parametrize("folder", [".", "work"])
def test_a_runs_files_are_as_readable_as_its_corpus(folder, mode, request):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    Path(shutil.copy(ROOT / "tests/stored/1/bitext", ".")).chmod(mode)
    tune_inline(input="bitext", shards=2, epochs=1, cut=0, reuse_lists=True, work_dir=folder, output="best")
    assert {path.stat().st_mode & 0o777 for path in Path().rglob("*") if path.is_file()} == {mode}
    assert Path(folder, "tasks").stat().st_mode & 0o666 == mode
