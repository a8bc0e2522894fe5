"""`--valid-every-updates`, and `min_gain` for a score of any scale."""

import pytest
from harness import TRAINERS
from networks import Normed, Plain, digits, distance, tune

import pipeline

TRAIN, DEV = digits()
OPTIONS = {"trainer": Plain, "input": TRAIN[:100], "dev": DEV[:20], "batch_size": 10}


def scored(result):
    return [epoch.updates for epoch in result.history if epoch.dev is not None]


@pytest.mark.parametrize(("every", "updates"), [(4, [4, 8, 12, 16, 20, 24, 28, 30]), (25, [25, 30])])
def test_dev_is_scored_at_each_multiple_and_at_the_end_and_training_stays_the_same(every, updates):
    tune(**OPTIONS, epochs=1, valid_every_updates=every)
    result = tune(**OPTIONS, epochs=3, valid_every_updates=every)
    assert sorted({*scored(result)} - {10}) == updates
    assert distance(result.weights, tune(**OPTIONS, epochs=3, work_dir="whole").weights) == 0
    with pytest.raises(pipeline.InputError, match="3 epochs are done, but epochs is now 2"):
        tune(**OPTIONS, epochs=2, valid_every_updates=every)


def test_patience_and_the_schedule_count_checkpoints():
    options = {"disable_learning": True, "schedule": "plateau", "reduce_after": 1, "patience": 4}
    result = tune(**OPTIONS, **options, valid_every_updates=3)
    assert [(epoch.updates, epoch.scale) for epoch in result.history] == [
        (3, 1),
        (6, 0.5),
        (9, 0.25),
        (10, 0.125),
        (12, 0.125),
    ]
    assert "patience" in result.stopped


@pytest.mark.parametrize("scheme", [{}, {"sync_every": 10}, {"sync": "all-reduce"}, {"sync": "elastic"}], ids=str)
def test_shards_see_each_example_once_in_a_pass_and_batch_norm_never_a_single_one(scheme):
    options = OPTIONS | {"trainer": Normed, "input": TRAIN[:123], "shards": 2, "epochs": 2, "prune_epochs": True}
    result = tune(**options, **scheme, valid_every_updates=6)
    assert sum(epoch.statistics["lines of the loss"] for epoch in result.history) == 2 * 123
    assert len(scored(result)) >= 2


def test_all_reduce_keeps_its_batches():
    options = OPTIONS | {"shards": 3, "sync": "all-reduce", "epochs": 1}
    assert distance(tune(**options, valid_every_updates=4).weights, tune(**options, work_dir="whole").weights) < 1e-6


def test_another_kind_of_work_refuses_it():
    with pytest.raises(pipeline.InputError, match="--valid-every-updates is not for"):
        tune(trainer=f"{TRAINERS}:Regression", input=["1 1 1 1"], valid_every_updates=2)


@pytest.mark.parametrize("unit", [0.001, 1, 100])
def test_the_step_is_halved_only_once_the_gain_is_small_beside_the_score(unit):
    class Rising:
        def train(self, shard, model):
            return {f"epoch {len(model)}": 1.0, **model}, {}

        def evaluate(self, shard, model):
            return {"epochs": len(model)}

        def score(self, statistics):
            return unit * [0.1, 0.8, 0.85, 0.86, 0.8601, 0.87][int(statistics["epochs"])]

    result = tune(trainer=Rising, input=["a"], dev=["a"], schedule="halve", epochs=5)
    assert [epoch.scale for epoch in result.history] == [1, 1, 1, 1, 0.5]
