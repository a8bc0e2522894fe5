"""A user's own trainer, behind the protocol of a learner."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.learning.figures import Figures
from pipeline.learning.protocol import line_seed
from pipeline.learning.replica import NO_DIRECTION, Direction, Replica
from pipeline.own.handed import HandedWeights
from shards.corpus import Line
from shards.errors import InputError, RunError


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """A trainer that draws from `random` or `numpy.random` repeats, wherever it runs. The caller's draws go on."""
    states = random.getstate(), np.random.get_state(legacy=False)
    random.seed(seed)
    np.random.seed([seed >> 32, seed % 2**32])
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def checked_statistics(returned: object, method: str) -> dict[str, float]:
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
    calling: Callable[[int], AbstractContextManager[None]]  # what surrounds each call of the trainer, given its seed
    figures: Figures = field(default_factory=Figures)

    @cached_property
    def _weights(self) -> HandedWeights:
        return HandedWeights(self.replica)

    def _call(self, method: str, lines: list[Line]) -> Any:
        with self.calling(line_seed(self.seed, self.epoch, lines[0].id, self.replica.steps)):
            return getattr(self.trainer, method)([line.text.decode() for line in lines], self._weights.copy())

    def _located(self, model: Any, method: str) -> tuple[Ids, Vector]:
        try:
            return self.replica.space.locate(model)
        except InputError as error:
            raise InputError(f"what the trainer's {method}() returned: {error}") from None

    def train(self, lines: Iterable[Line], iteration: int = 0) -> None:
        if self.replica.exhausted or not (lines := list(lines)):
            return
        returned = self._call("train", lines)
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise InputError("the trainer's train() must return a pair: (model, statistics)")
        (ids, values), statistics = self._located(returned[0], "train"), checked_statistics(returned[1], "train")
        weights, scale = self.replica.fit(), self.replica.scale
        after = np.zeros(len(weights))
        after[ids] = values
        weights[:] = after if scale == 1 else weights + scale * (after - weights)
        self.replica.steps += int(statistics.get("updates", 1))
        self.figures.add(statistics)

    def direction(self, lines: Iterable[Line]) -> Direction:
        if not (lines := list(lines)):
            return NO_DIRECTION
        ids, values = self._located(self._call("direction", lines), "direction")
        return Direction(ids[values != 0], values[values != 0], len(lines), len(lines))

    def evaluate(self, lines: Iterable[Line]) -> None:
        self.figures.add(checked_statistics(self._call("evaluate", list(lines)), "evaluate"))
