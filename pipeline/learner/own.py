"""A user's own trainer, behind the protocol of a learner."""

import importlib
import importlib.util
import math
import random
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pipeline.learner.protocol import line_seed
from pipeline.learner.replica import NO_DIRECTION, Direction, Replica
from pipeline.work import digests
from pipeline.work.figures import Figures
from shards.corpus import Line
from shards.errors import InputError, RunError


@cache
def _module_of_file(path: Path, digest: str) -> ModuleType:
    # Under a name of its own, since the file may well be called pipeline.py.
    spec = importlib.util.spec_from_file_location(f"shardtune_trainer_{digest[:12]}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def trainer_module(name: str) -> ModuleType:
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise InputError(f"the trainer '{name}' is not of the form module:name or file.py:name")
    folder = str(Path(place).resolve().parent if place.endswith(".py") else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that it cannot hide a package
    try:
        if place.endswith(".py"):
            return _module_of_file(Path(place).resolve(), digests.of_file(place))
        return importlib.import_module(place)
    except (ImportError, SyntaxError) as error:
        raise InputError(f"the trainer '{name}' cannot be loaded: {error}") from error


def load_trainer(name: str, settings: Mapping[str, Any] | None) -> Any:
    """A class or function is called with the settings; any other object is the trainer itself."""
    module, attribute = trainer_module(name), name.rpartition(":")[2]
    if not hasattr(module, attribute):
        raise InputError(f"the trainer '{name}' cannot be loaded: its module has no '{attribute}'")
    found = getattr(module, attribute)
    try:
        return found(**settings or {}) if callable(found) or settings else found
    except TypeError as error:
        raise InputError(f"the trainer '{name}' does not take its settings: {error}") from error


def seed_globally(seed: int) -> None:
    """So that a trainer that draws from `random` or `numpy.random` repeats, wherever it runs."""
    random.seed(seed)
    np.random.seed([seed >> 32, seed % 2**32])


def _statistics(returned: object, method: str) -> dict[str, float]:
    try:
        assert isinstance(returned, Mapping)
        statistics = {str(name): float(value) for name, value in returned.items()}
    except (AssertionError, TypeError, ValueError):
        raise InputError(f"the trainer's {method}() must give statistics as a mapping from names to numbers") from None
    for name, value in statistics.items():
        if not math.isfinite(value):
            raise RunError(f"the trainer's {method}() gave {value} for '{name}', which is not finite")
    return statistics


@dataclass
class OwnLearner:
    """Hands lines and weights to the methods of a user's trainer, and checks what they return."""

    trainer: Any
    replica: Replica
    seed: int
    epoch: int
    figures: Figures = field(default_factory=Figures)

    def _call(self, method: str, lines: list[Line]) -> Any:
        seed_globally(line_seed(self.seed, self.epoch, lines[0].id, self.replica.steps))
        model = self.replica.model()
        model = dict(model) if isinstance(model, Mapping) else model
        return getattr(self.trainer, method)([line.text.decode() for line in lines], model)

    def _vector(self, model: Any, method: str) -> np.ndarray:
        try:
            return self.replica.vector(model)
        except InputError as error:
            raise InputError(f"what the trainer's {method}() returned: {error}") from None

    def train(self, lines: Iterable[Line], iteration: int = 0) -> None:
        if self.replica.exhausted or not (lines := list(lines)):
            return
        returned = self._call("train", lines)
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise InputError("the trainer's train() must return a pair: (model, statistics)")
        after, statistics = self._vector(returned[0], "train"), _statistics(returned[1], "train")
        weights, scale = self.replica.fit(), self.replica.scale
        weights[:] = after if scale == 1 else weights + scale * (after - weights)
        self.replica.steps += int(statistics.get("updates", 1))
        self.figures.add(statistics)

    def direction(self, lines: Iterable[Line]) -> Direction:
        if not (lines := list(lines)):
            return NO_DIRECTION
        vector = self._vector(self._call("direction", lines), "direction")
        ids = np.flatnonzero(vector)
        return Direction(ids, vector[ids], len(lines), len(lines))

    def evaluate(self, lines: Iterable[Line]) -> None:
        self.figures.add(_statistics(self._call("evaluate", list(lines)), "evaluate"))
