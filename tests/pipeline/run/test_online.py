import random
from pathlib import Path

import pytest
from harness import TRAINERS, unzipped, write
from inline import tune_inline

from mixing.results import Changes
from pipeline.run.online import OnlineTrainer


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
    files = {"nbest": "nbest", "reference": ["references"], "weights": "start"}
    return files | {"shards": 4, "epochs": 3, "line_search": False, "refine": 0}


def mixed_files(folder):
    paths = [*Path(folder).glob("weights.?.gz"), *Path(folder).glob("ada*.?.[gum]*.gz")]
    return {path.name: unzipped(path) for path in paths if path.name.count(".") <= 3}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"adadelta": True, "reshard": True},
        {"adadelta": True, "lplp_args": "median select_k 9"},
        {"optimizer": "adagrad", "lplp_args": "l0 cut 1"},
        {"optimizer": "adam", "iterations": 3},
        {"learning_rate": 0.1, "l1_reg": 0.05, "lplp_args": "l2 select_k 20", "stop_after": 2},
        {"gamma": 0.1, "outer_momentum": 0.5},
        {"mixing": "visits", "rescale": True},
    ],
    ids=str,
)
def test_changes_give_the_weights_and_the_state_of_whole_copies(lists, monkeypatch, options):
    tune_inline(**lists, **options, work_dir="changes")
    monkeypatch.setattr(OnlineTrainer, "saves_whole_shards", True)
    tune_inline(**lists, **options, work_dir="whole")
    assert Path("changes/share.3.1.npz").exists() and not list(Path("whole").glob("share.*"))
    assert mixed_files("changes") == mixed_files("whole") != {}


def test_a_shard_sends_only_what_it_has_changed():
    write("start", "".join(f"f{number} 1\n" for number in range(1000))), write("lines", "f7 0\nnew 0\n")
    result = tune_inline(trainer=f"{TRAINERS}:Troubled", input="lines", weights="start", shards=2, epochs=1)
    assert [Changes.load(Path(f"work/share.{shard}.0.npz")).names for shard in (0, 1)] == [b"f7\0", b"new\0"]
    assert (len(result.weights), result.weights["f7"], result.weights["new"]) == (1001, 1.5, 0.5)
