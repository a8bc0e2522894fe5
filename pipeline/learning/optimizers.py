"""Rules that turn a direction into a change of the weights. Each equals its formula over all features,
but takes time only for those that it changes."""

import math
from typing import ClassVar, Protocol

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector, grown
from pipeline.learning.options import StepOptions


class Accumulator:
    """A vector that decays as a whole at every step. An entry catches up when it is read."""

    def __init__(self, decay: float) -> None:
        self._decay, self._powers = decay, np.ones(1)
        self._values: Vector = np.zeros(0)
        self._written = np.zeros(0, np.int64)
        self._now = 0

    def resize(self, size: int) -> None:
        self._values, self._written = grown(self._values, size), grown(self._written, size)

    def decay(self) -> None:
        self._now += 1
        if self._now >= len(self._powers) and self._powers[-1] > 0 and self._decay < 1:
            # From libm, since numpy's power differs between processors.
            self._powers = np.array([math.pow(self._decay, n) for n in range(2 * self._now)])

    @property
    def total_decay(self) -> float:
        """The factor on an entry that has not been written since the first step."""
        return float(self._powers.take(self._now, mode="clip"))

    def __getitem__(self, ids: Ids) -> Vector:
        values: Vector = self._values[ids] * self._powers.take(self._now - self._written[ids], mode="clip")
        return values

    def __setitem__(self, ids: Ids, values: Vector) -> None:
        self._values[ids], self._written[ids] = values, self._now

    def average_in(self, ids: Ids, values: Vector) -> Vector:
        """One step of a running mean, in which all other entries get a zero. Returns the new entries."""
        self.decay()
        means = self[ids] + (1 - self._decay) * values
        self[ids] = means
        return means


class Momentum(Accumulator):
    """An accumulator that knows which of its entries are not zero, without looking at the others."""

    def __init__(self, decay: float) -> None:
        super().__init__(decay)
        self._listed: Ids = np.zeros(0, np.int64)
        self._is_listed = np.zeros(0, bool)

    def resize(self, size: int) -> None:
        super().resize(size)
        self._is_listed = grown(self._is_listed, size)

    def __setitem__(self, ids: Ids, values: Vector) -> None:
        super().__setitem__(ids, values)
        self._listed = np.concatenate([self._listed, ids[~self._is_listed[ids]]])
        self._is_listed[ids] = True

    def nonzero(self) -> Ids:
        stays = self._values[self._listed] != 0
        self._is_listed[self._listed] = stays
        moving: Ids = self._listed[stays]
        self._listed = moving
        return moving


class Optimizer(Protocol):
    """A rule for steps. `OPTIMIZERS` is the table of them."""

    state: dict[str, Accumulator]  # what is saved and mixed
    has_momentum: ClassVar[bool] = False  # whether a step also moves features that its direction lacks

    def __init__(self, options: StepOptions) -> None: ...

    def change(self, ids: Ids, direction: Vector, step: int) -> tuple[Ids, Vector]:
        """The change of the weights at a shard's `step`th step, counted from 1 over the whole run."""


class Sgd(Optimizer):
    """Plain steps: the direction times the learning rate."""

    def __init__(self, options: StepOptions) -> None:
        self._rate, self.state = options.learning_rate, dict[str, Accumulator]()

    def change(self, ids: Ids, direction: Vector, step: int) -> tuple[Ids, Vector]:
        return ids, self._rate * direction


class AdaDelta(Optimizer):
    """Steps whose size follows the earlier steps and directions of each feature (Zeiler 2012)."""

    EPSILON = 1e-6

    def __init__(self, options: StepOptions) -> None:
        self.state = {"gradient": Accumulator(options.adadelta_decay), "update": Accumulator(options.adadelta_decay)}

    def change(self, ids: Ids, direction: Vector, step: int) -> tuple[Ids, Vector]:
        gradient = self.state["gradient"].average_in(ids, direction * direction)
        change = direction * np.sqrt(self.state["update"][ids] + self.EPSILON) / np.sqrt(gradient + self.EPSILON)
        self.state["update"].average_in(ids, change * change)
        return ids, change


class AdaGrad(Optimizer):
    """Steps that shrink as a feature's directions add up (Duchi, Hazan and Singer 2011)."""

    EPSILON = 1e-8

    def __init__(self, options: StepOptions) -> None:
        self._rate, self.state = options.learning_rate, {"gradient": Accumulator(1.0)}

    def change(self, ids: Ids, direction: Vector, step: int) -> tuple[Ids, Vector]:
        squares = self.state["gradient"][ids] + direction * direction
        self.state["gradient"][ids] = squares
        return ids, self._rate * direction / (np.sqrt(squares) + self.EPSILON)


class Adam(Optimizer):
    """Kingma and Ba 2015. Momentum moves a feature for some 300 steps after it was last touched."""

    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
    AT_REST = 1e-15  # of the learning rate
    has_momentum = True

    def __init__(self, options: StepOptions) -> None:
        self._rate, self._momentum = options.learning_rate, Momentum(self.BETA_1)
        self.state = {"momentum": self._momentum, "gradient": Accumulator(self.BETA_2)}

    def change(self, ids: Ids, direction: Vector, step: int) -> tuple[Ids, Vector]:
        momentum, gradient = self._momentum, self.state["gradient"]
        momentum.average_in(ids, direction)
        gradient.average_in(ids, direction * direction)
        moving = momentum.nonzero()
        mean, squares = momentum[moving] / (1 - self.BETA_1**step), gradient[moving] / (1 - self.BETA_2**step)
        change = mean / (np.sqrt(squares) + self.EPSILON)
        resting = moving[np.abs(change) < self.AT_REST]
        momentum[resting] = np.zeros(len(resting))
        return moving, self._rate * change


OPTIMIZERS: dict[str, type[Optimizer]] = {"sgd": Sgd, "adadelta": AdaDelta, "adagrad": AdaGrad, "adam": Adam}


def state_parts(options: StepOptions) -> list[str]:
    """The names of the optimizer's accumulators, each of which has a file."""
    return list(OPTIMIZERS[options.optimizer](options).state)
