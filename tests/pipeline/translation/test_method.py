"""The default method for built models and lists: losses, the line search, mixing by visits, and the control."""

import json
import random
from pathlib import Path

import pytest
from harness import final, refused, run, write
from inline import tune_inline


def saved(folder="work"):
    plan = json.loads(Path(folder, "run.json").read_text())
    return plan["conf"] | plan["run"]


@pytest.fixture
def task():
    """A source word's translation depends on the word before it, which only a feature with context sees."""
    pick = random.Random(1)

    def pairs(count):
        for _ in range(count):
            source = pick.choices(range(8), k=7)
            target = [f"t{word}{'ab'[before % 2]}" for before, word in zip([0, *source], source, strict=False)]
            yield f"{' '.join(f's{word}' for word in source)} ||| {' '.join(target)}\n"

    write("train", "".join(pairs(120))), write("dev", "".join(pairs(40)))
    write(
        "grammar",
        "".join(
            f"[X] ||| s{w} ||| t{w}{v} ||| P={(w + n) % 2} ||| 0-0\n" for w in range(8) for n, v in enumerate("ab")
        ),
    )
    write("cdec.ini", "grammar=grammar\nfeature_function=ContextFeatures LSB\n"), write("start", "P 0.01\n")
    return {"input": "train", "dev": "dev", "decoder_conf": "cdec.ini", "weights": "start", "shards": 4, "k": 30}


@pytest.mark.parametrize("loss", ["pairwise", "expected", "hope_fear"])
@pytest.mark.parametrize(
    "scheme",
    [
        {"mixing": "visits", "line_search": True},
        {"mixing": "visits", "sync_every": 10, "outer_momentum": 0.5},
        {"sync": "all-reduce", "batch_size": 4},
        {"sync": "elastic"},
        {"reuse_lists": True, "k": 128, "outer_rate": 2},
        {"refine": 10},
    ],
)
def test_each_loss_learns_context_with_adadelta_and_selection_under_each_scheme(task, loss, scheme):
    result = tune_inline(**task | scheme, loss=loss, adadelta=True, epochs=3, lplp_args="l2 select_k 140")
    assert json.loads(Path("work/start.json").read_text())["dev"] < 30
    assert result.dev > 80
    assert len(result.weights) <= 140


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"sync_every": 7}, {"reuse_lists": True}, {"refine": 3, "sample": 50}])
def test_an_extended_run_equals_a_whole_one_on_any_number_of_workers(task, more):
    options = task | more | {"loss": "expected", "mixing": "visits", "line_search": True, "outer_momentum": 0.5}
    tune_inline(**options, epochs=2, work_dir="whole")
    tune_inline(**options, epochs=1)
    run(
        [
            "parallelize",
            "-e",
            2,
            "-p",
            2,
            *(f"--{name}={value}".removesuffix("=True") for name, value in options.items()),
        ]
    )
    assert final() == final("whole")


def test_the_control_has_no_sparse_features_and_test_is_compared_with_the_start(task):
    write("start", "P 0.01\nLSB:s1:t1a:s0 1\n")
    control = tune_inline(**task, dense_only=True, work_dir="control")
    assert (set(control.weights), len(control.history)) == ({"P"}, 1)
    messages = run("parallelize -i train --decoder-conf cdec.ini -w start --test dev -D -e 1 --loss expected").stderr
    result = json.loads(Path("work/result.json").read_text())
    assert result["test"] > result["test_before"] + 30
    assert f"test BLEU of the starting weights: {result['test_before']:.2f}\n" in messages
    assert f"final weights: {result['test']:.2f} (paired bootstrap: p = 0.001)" in messages


@pytest.mark.parametrize("most_searched", [4000, 30])
def test_the_searched_start_is_the_result_if_training_only_does_harm(task, monkeypatch, most_searched):
    """Dev wants the translations with P=1 and training those with P=0, so that the sparse weights mislead."""
    monkeypatch.setattr("pipeline.candidates.search._MOST_SENTENCES", most_searched)
    monkeypatch.setattr("pipeline.candidates.search._EPOCH_ROUNDS", 1)  # leaves the epoch's weights as they are
    for part, shift in (("train", 0), ("dev", 1)):
        sources = [line.split(" ||| ")[0].split() for line in Path(part).read_text().splitlines()]
        targets = [[f"t{word[1]}{'ab'[(int(word[1]) + shift) % 2]}" for word in source] for source in sources]
        write(part, "".join(f"{' '.join(s)} ||| {' '.join(t)}\n" for s, t in zip(sources, targets, strict=True)))
    write("start", "P -0.01\n")
    monkeypatch.setattr("pipeline.candidates.search._REACH", 10)
    options = {"loss": "expected", "line_search": True, "learn_dense": False, "adadelta": True, "test": "dev"}
    result = tune_inline(**task | options | {"k": 128}, epochs=1)
    assert result.history[0].dev < 50
    assert (result.best_epoch, result.dev, result.test, set(result.weights)) == (-1, 100, 100, {"P"})
    assert json.loads(Path("work/result.json").read_text())["test_before"] == 0


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"dev": "dev"}, ("expected", True, "mean", True, "adadelta", 40)),
        ({}, ("expected", True, "mean", True, "adadelta", 40)),
        ({"refine": 0}, ("expected", True, "visits", False, "adadelta", 0)),
        ({"sync": "elastic"}, ("expected", True, "mean", True, "adadelta", 40)),
        ({"dev": "dev", "recipe": "dtrain"}, ("pairwise", False, "mean", True, "sgd", 0)),
        ({"dev": "dev", "line_search": False}, ("expected", False, "mean", True, "adadelta", 40)),
        ({"dev": "dev", "decoder_conf": "cdec.ini"}, ("pairwise", False, "mean", True, "sgd", 0)),
    ],
)
def test_which_method_a_call_selects(task, options, wanted):
    tune_inline(input="train", epochs=1, sample=5, k=10, **options)
    keys = "loss", "line_search", "mixing", "learn_dense", "optimizer", "refine"
    assert tuple(map(saved().get, keys)) == wanted


def test_frozen_dense_weights_stay(task):
    result = tune_inline(**task, loss="expected", learn_dense=False, epochs=1)
    assert result.weights["P"] == 0.01
    assert len(result.weights) > 50


def test_lists_with_few_features_get_the_best_corpus_score_without_dev():
    """A quarter of the lists gain much by x, and the others lose a little. By pairs, the others outvote them."""
    rows = [
        {"id": id, "text": str(x), "features": {"x": x, "y": 0.0}, "gold": x * (9 if id % 4 == 0 else -1)}
        for id in range(40)
        for x in (0, 1)
    ]
    write("lists", "\n".join(map(json.dumps, rows)))
    assert tune_inline(nbest="lists", score="supplied", epochs=1).weights["x"] > 0
    assert tune_inline(nbest="lists", score="supplied", epochs=1, recipe="dtrain", work_dir="pairs").weights["x"] < 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--refine 5 --all", "a loss with a minimum"),
        ("--refine 5 --disable-learning true", "train nothing"),
        ("--dense-only", "needs --dev"),
        ("--mixing visits --sync elastic", "under --sync mix"),
        ("--mixing visits -l 'l0 cut 1'", "l0 or median"),
        ("--reuse-lists -y", "-y cannot apply"),
    ],
)
def test_what_cannot_work_is_refused(toy, flags, message):
    refused(f"parallelize -c conf {flags}", message)
