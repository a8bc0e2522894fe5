"""What a user's trainer does to its caller, and what it costs."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import TRAINERS, write
from inline import tune_inline

import mixing
import pipeline
from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.learning.replica import Replica
from pipeline.own.handed import HandedWeights

TRAINER = """
from parts import scale
FACTOR = 1

class Fixed:
    def train(self, shard, model):
        return {"weight": float(FACTOR * scale.value())}, {}

    def evaluate(self, shard, model):
        return {}

    def score(self, statistics):
        return FACTOR * scale.value()
"""


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("parts").mkdir()
    write("parts/scale.py", "def value():\n    from .numbers import VALUE\n    return VALUE\n")
    write("parts/numbers.py", "VALUE = 2\n")
    write("fixed.py", TRAINER)
    write("lines", "1 1 1 1\n")
    yield
    for name in ("fixed", "parts", "parts.scale", "parts.numbers"):
        sys.modules.pop(name, None)


def edit(path, old, new):
    write(path, Path(path).read_text().replace(old, new))


def test_the_callers_random_numbers_go_on():
    def draws(between):
        random.seed(5), np.random.seed(5)
        between()
        return random.random(), np.random.random()

    options = {"trainer": f"{TRAINERS}:Regression", "input": "lines", "dev": "lines", "epochs": 1}
    assert draws(lambda: tune_inline(**options)) == draws(lambda: None)


@pytest.mark.parametrize("trainer", ["fixed.py:Fixed", "fixed:Fixed"])
def test_driver_and_workers_run_the_code_that_is_on_disk(trainer):
    sys.path.append(str(Path.cwd()))
    callers = __import__("fixed")
    assert callers.Fixed().score({}) == 2
    edit("fixed.py", "FACTOR = 1", "FACTOR = 3"), edit("parts/numbers.py", "2", "5")
    result = pipeline.tune(trainer=trainer, input="lines", dev="lines", epochs=1)
    assert (mixing.load(result.history[0].path)["weight"], result.dev) == (15, 15)
    assert sys.modules["fixed"] is callers


def test_an_edited_module_that_the_trainer_imports_is_another_run():
    options = {"trainer": "fixed.py:Fixed", "input": "lines"}
    tune_inline(**options, epochs=1)
    write("parts/unused.py", "")
    tune_inline(**options, epochs=2)
    edit("parts/numbers.py", "2", "5")
    with pytest.raises(pipeline.InputError, match=r"module parts\.numbers, which the trainer imports, has changed"):
        tune_inline(**options, epochs=3)
    with pytest.raises(pipeline.InputError, match="is also an input"):
        tune_inline(**options, output="parts/scale.py")


def test_handed_weights_are_the_trainers_own_sorted_dict():
    pick, replica = random.Random(1), Replica(SparseSpace(), Conf())
    weights, handed = {f"f{n}": 1.0 for n in range(0, 40, 2)}, HandedWeights(replica)
    for _ in range(200):
        replica.load(weights)
        expected = sorted((name, value) for name, value in weights.items() if value)
        copy = handed.copy()
        assert copy == dict(expected)
        assert json.dumps(handed.copy()) == json.dumps(dict(expected))
        assert list(dict(handed.copy()).items()) == list(handed.copy().copy().items()) == expected
        copy["spoilt"] = 1
        weights |= {f"f{pick.randrange(60)}": pick.choice([0.0, pick.random()]) for _ in range(pick.choice([1, 1, 30]))}


def test_a_step_of_all_reduce_names_only_the_weights_that_changed(monkeypatch):
    write("touch.py", "class Touch:\n    def direction(self, batch, model):\n        return {batch[0]: 1.0}\n")
    write("lines", "".join(f"new{n}\n" for n in range(100)))
    mixing.save({f"old{n}": 1.0 for n in range(1000)}, "start")
    named, model = [], SparseSpace.model
    monkeypatch.setattr(
        SparseSpace, "model", lambda self, ids, values: named.append(len(ids)) or model(self, ids, values)
    )
    result = tune_inline(trainer="touch.py:Touch", input="lines", weights="start", sync="all-reduce", epochs=1)
    assert len(result.weights) == 1100
    assert sum(named) < 10 * 1100


WIDE = """
from pathlib import Path

class Wide:
    def __init__(self, size=1):
        self.size = size

    def train(self, shard, model):
        return {f"f{n}": n + 1.0 for n in range(self.size)}, {}

    def evaluate(self, shard, model):
        with Path("pieces").open("a") as pieces:
            print(len(shard), file=pieces)
        return {"lines": len(shard)}

    def score(self, statistics):
        return statistics["lines"]
"""


def test_a_users_model_is_cut_only_if_the_call_says_so():
    options = {"trainer": f"{write('wide.py', WIDE)}:Wide", "trainer_settings": {"size": 100_001}, "input": "lines"}
    assert len(tune_inline(**options, epochs=1, work_dir="all").weights) == 100_001
    assert len(tune_inline(**options, epochs=1, lplp_args="l2 select_k 7").weights) == 7


def test_dev_is_scored_in_no_more_pieces_than_there_are_shards():
    write("lines", "line\n" * 1000)
    assert (
        tune_inline(trainer=f"{write('wide.py', WIDE)}:Wide", input="lines", dev="lines", shards=2, epochs=1).dev
        == 1000
    )
    assert Path("pieces").read_text().split() == ["500"] * 4
