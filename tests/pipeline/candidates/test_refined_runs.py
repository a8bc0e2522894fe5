"""Whole runs with `--refine`."""

import json
import logging
import random
from pathlib import Path

import numpy as np
import pytest
from harness import final, refused, run, unzipped, write
from inline import tune_inline

import mixing
from pipeline import InputError, Ranker


def pairs(count, seed):
    """A source word's translation depends on the word before it, which only a feature with context sees."""
    pick = random.Random(seed)
    for _ in range(count):
        source = pick.choices(range(30), k=7)
        target = [f"t{word}{'ab'[before % 2]}" for before, word in zip([0, *source], source, strict=False)]
        yield f"{' '.join(f's{word}' for word in source)} ||| {' '.join(target)}\n"


@pytest.fixture
def built():
    write("train", "".join(pairs(150, 1)))
    return {"input": "train", "k": 20, "epochs": 1}


def rows(folder="work"):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def lines_of_shards(epoch=0):
    return {int(id) for file in Path("work").glob(f"lines.*.{epoch}.npy") for id in np.load(file)}


@pytest.mark.parametrize("shards", [7, pytest.param(150, marks=pytest.mark.slow)])
def test_a_built_model_gets_the_same_weights_bit_for_bit_in_any_shards(built, shards):
    """Of 150 shards, some are empty, as their only pair is held out."""
    for count in (1, shards):
        tune_inline(**built, shards=count, lplp_args="l2 select_k 500", work_dir=f"in{count}")
    assert dict(mixing.load("in1/weights.0.gz")) == dict(mixing.load(f"in{shards}/weights.0.gz"))
    assert 400 < len(mixing.load("in1/weights.0.gz")) <= 500
    assert rows("in1")[0]["refined"]["gain"] > 0


def test_without_dev_a_slice_that_is_not_trained_on_judges_the_weights(built, caplog):
    write("train", Path("train").read_text() * 2)
    with caplog.at_level(logging.INFO, "shardtune"):
        result = tune_inline(**built, shards=3)
    start, trained = json.loads(Path("work/start.json").read_text()), lines_of_shards()
    assert "25 of the training pairs stand in for it" in caplog.text
    assert len(trained) == 250
    assert all((id + 150) % 300 in trained for id in trained)  # no copy of a held-out pair is trained on
    assert start["dev"] < 95  # the model has forgotten the pair
    assert result.dev >= start["dev"]
    assert ("tuning did not help" if result.dev == start["dev"] else "tuning helped") in caplog.text


def test_epochs_that_can_gain_nothing_only_keep_the_weights(built, caplog):
    with caplog.at_level(logging.INFO, "shardtune"):
        tune_inline(**built | {"epochs": 3}, shards=2, adadelta=True)
    assert caplog.text.count("further epochs can gain nothing") == 1
    assert [line.split()[0] for line in caplog.messages if line.split()[0].isdigit()] == ["0"]  # the table's rows
    assert [row["refined"]["rounds"] > 0 for row in rows()] == [True, False, False]
    assert dict(mixing.load("work/weights.2.gz")) == dict(mixing.load("work/weights.0.gz"))
    assert len(mixing.load_adadelta("work/adadelta.2").gradient) > 0
    assert not list(Path("work").glob("out.*.2"))  # the logs of tasks


def test_a_run_settles_once_its_lists_have_had_enough_rounds(built, monkeypatch):
    monkeypatch.setattr("pipeline.candidates.keeping._ENOUGH_ROUNDS", 4)
    tune_inline(**built | {"epochs": 3}, refine=2, line_search=False)
    assert [row["refined"]["rounds"] for row in rows()] == [2, 2, 0]


def test_a_sample_keeps_the_lists_of_all_epochs_and_resumes_without_them(built):
    options = built | {"shards": 2, "sample": 60, "epochs": 4}
    tune_inline(**options, work_dir="whole")
    assert [row["settled"] for row in rows("whole")] == [False, False, True, True]
    assert len(list(Path("whole/prepared").glob("kept.*.lists"))) == 6
    tune_inline(**options | {"epochs": 2})
    Path("work/prepared/kept.1.0.lists").unlink()
    tune_inline(**options)
    assert final() == final("whole")


@pytest.mark.parametrize("step", ["candidates.keeping.refined_by_workers", "run.online.OnlineTrainer.refinement"])
def test_a_run_that_is_stopped_while_refining_goes_on(built, monkeypatch, step):
    def stop(*_, **__):
        raise KeyboardInterrupt

    tune_inline(**built, shards=2, work_dir="whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"pipeline.{step}", stop)
        tune_inline(**built, shards=2)
    tune_inline(**built, shards=2)
    assert final() == final("whole")


@pytest.mark.parametrize("candidates", ["", "--nbest nbest"])
def test_any_number_of_workers_gives_the_same_weights(toy, candidates):
    command = f"parallelize {f'-i bitext {candidates}' if candidates else '-c conf'} -s 3 -e 2 --refine 8"
    run(f"{command} -p 1 --work-dir one"), run(f"{command} -p 2")
    assert final() == final("one")
    assert rows()[0]["refined"]["gain"] > 0


TRAINER = """
class Means:
    def train(self, lines, weights):
        return {"x": float(lines[0]), "y": 1e-3}, {}

    def direction(self, lines, weights):
        return {"x": sum(float(line) - weights.get("x", 0) for line in lines), "new": 1.0}

class Plain:
    train = Means.train
"""


@pytest.mark.parametrize(("gamma", "wanted"), [(0.0, 22.0), (0.5, 11.0)])
def test_a_trainer_of_ones_own_is_refined_by_its_direction(gamma, wanted):
    write("means.py", TRAINER), write("lines", "1\n2\n3\n4\n100\n")
    result = tune_inline(
        input="lines", trainer="means.py:Means", shards=2, refine=20, gamma=gamma, lplp_args="l2 select_k 1"
    )
    assert dict(result.weights) == pytest.approx({"x": wanted})


def test_a_trainer_without_a_direction_is_refused():
    write("means.py", TRAINER), write("lines", "1\n")
    refused("parallelize -i lines --trainer means.py:Plain --refine 5", "lacks the method direction(), which --refine")


@pytest.mark.parametrize("loss", ["lambda", "pairwise"])
def test_a_refined_ranker_does_not_depend_on_its_shards_or_on_units(loss):
    pick = np.random.RandomState(0)
    features, qid = pick.normal(size=(600, 6)), np.arange(600) // 10
    grades, units = np.digitize(features @ np.arange(6) + pick.normal(0, 5, 600), [0, 5, 10]), 10.0 ** np.arange(-3, 3)
    one = Ranker(loss=loss, refine=50).fit(features, grades, qid).coef_
    many = Ranker(loss=loss, refine=50, shards=30).fit(features * units, grades, qid).coef_ * units
    assert many == pytest.approx(one, abs=0.05 * one.max())


@pytest.mark.parametrize(("noise", "is_strong"), [(0.0, False), (100.0, True)])
def test_held_out_queries_choose_the_penalty(noise, is_strong):
    pick = np.random.RandomState(0)
    features, qid = pick.normal(size=(500, 20)), np.arange(500) // 10
    grades = np.digitize(features[:, 0] + pick.normal(0, noise, 500), [0, 1 + noise])
    chosen, by_rule = (np.abs(Ranker(refine=n, epochs=1).fit(features, grades, qid).coef_).max() for n in (60, 20))
    assert chosen < by_rule / 1.2 if is_strong else chosen > by_rule * 2


def test_the_zeros_of_l1_reg_stay_when_a_ranker_is_refined():
    pick = np.random.RandomState(0)
    features, qid = pick.normal(size=(200, 5)), np.arange(200) // 10
    options = {"l1_reg": 0.003, "average_steps": False, "epochs": 1}
    plain, refined = (Ranker(**options, refine=n).fit(features, features[:, 0] > 0, qid).coef_ for n in (0, 30))
    assert 0 < np.count_nonzero(plain) < 5
    assert ((plain == 0) == (refined == 0)).all()


def test_the_lists_of_a_command_are_asked_for_in_every_epoch(toy):
    tune_inline(input="bitext", decoder_command="cat nbest # {weights}", refine=60, epochs=2)
    assert [row["refined"]["rounds"] > 0 for row in rows()] == [True, True]


@pytest.mark.parametrize("sources", [4, 30])
def test_copies_of_a_few_pairs_are_all_trained_on(built, sources):
    write("train", "".join(pairs(sources, 1)) * (120 // sources))
    assert tune_inline(**built, shards=2).dev is None
    assert len(lines_of_shards()) == 120


def test_settled_weights_are_scored_and_shown_once(built, caplog):
    with caplog.at_level(logging.INFO, "shardtune"):
        result = tune_inline(**built | {"epochs": 4}, valid_every=2)
    assert [row["dev"] for row in rows()] == [None, result.dev, None, result.dev]
    assert [line.split()[0] for line in caplog.messages if line.split()[0].isdigit()] == ["0", "1"]
    assert not list(Path("work").glob("out.*.3")) and "no effect" not in caplog.text


def test_starting_weights_with_more_features_than_the_call_keeps_are_not_the_result(built, caplog):
    tuned = tune_inline(**built, work_dir="tuned")
    with caplog.at_level(logging.INFO, "shardtune"):
        cut = tune_inline(**built, weights=str(tuned.path), lplp_args="l2 select_k 20")
    assert len(cut.weights) <= 20 and cut.dev < tuned.dev
    assert "tuning did not help, but" in caplog.text


def test_a_ranker_that_trains_on_samples_is_not_refined_on_the_last_alone():
    write("queries", "".join(f"{row % 3} qid:{row // 5} 1:{row % 3} 2:{row % 7}\n" for row in range(100)))
    tune_inline(nbest="queries", epochs=1, work_dir="all"), tune_inline(nbest="queries", epochs=1, sample=5)
    assert "refined" in rows("all")[0] and "refined" not in rows()[0]


def test_a_command_whose_lists_are_mixed_by_visits_resumes(toy):
    options = {"input": "bitext", "decoder_command": "cat nbest # {weights}", "mixing": "visits", "iterations": 30}
    tune_inline(**options, epochs=2, work_dir="whole")
    tune_inline(**options, epochs=1), tune_inline(**options, epochs=2)
    assert final() == final("whole")


def test_output_raw_has_the_features_that_the_decoder_found(toy):
    for folder, reuse in (("fresh", False), ("kept", True)):
        tune_inline(conf="conf", shards=1, epochs=1, stop_after=1, output_raw="x", reuse_lists=reuse, work_dir=folder)
    assert unzipped("kept/raw.0.0.gz") == unzipped("fresh/raw.0.0.gz") != b""


def test_decoded_lists_are_not_given_up_for_another_call(toy, monkeypatch):
    options = {"conf": "conf", "shards": 2, "epochs": 1, "reuse_lists": True}
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("pipeline.run.online.run_passes", None)
        tune_inline(**options)
    with pytest.raises(InputError, match="holds another run"):
        tune_inline(**options, seed=2)


def test_prune_epochs_removes_the_lists_that_no_epoch_will_need(toy, monkeypatch):
    options = {"conf": "conf", "shards": 1, "refine": 40, "prune_epochs": True}
    tune_inline(**options, epochs=2, reuse_lists=True, work_dir="settled")
    assert not list(Path("settled/prepared").glob("kept.*"))
    assert len(tune_inline(**options, epochs=3, reuse_lists=True, work_dir="settled").history) == 3
    monkeypatch.setattr("pipeline.candidates.keeping._ALIKE", 2)  # so that it never settles
    tune_inline(**options, epochs=4), tune_inline(**options, epochs=5)
    assert sorted(file.stem for file in Path("work/prepared").glob("kept.*.lists")) == [
        f"kept.0.{n}" for n in (2, 3, 4)
    ]


def test_pairs_too_short_for_bleu_are_tuned_without_a_slice(built):
    write("train", "".join(f"a{n % 13} b{n // 13} ||| x{n % 13} y{n // 13}{'pq'[n % 2]}\n" for n in range(130)))
    result = tune_inline(**built)
    assert result.dev is None and result.best_epoch == 0
