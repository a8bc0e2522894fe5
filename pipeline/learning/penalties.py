"""Penalties, which pull the weights towards a centre: zero, or the starting weights."""

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector, grown
from pipeline.learning.options import StepOptions


class Penalties:
    """Applies `gamma` and `l1_reg` to a replica's weights, in place."""

    def __init__(self, options: StepOptions) -> None:
        self._options = options
        self.centre: Vector = np.zeros(0)  # zero beyond its end
        self._owed, self._paid = 0.0, np.zeros(0)  # of the cumulative penalty: by any weight, and by each

    def shrink(self, weights: Vector, scale: float) -> None:
        """The l2 penalty, on all weights. `scale` is the schedule's factor."""
        kept = 1 - 2 * self._options.gamma * self._options.learning_rate * scale
        weights *= kept
        centre = self.centre[: len(weights)]
        weights[: len(centre)] += (1 - kept) * centre

    def clip(self, weights: Vector, ids: Ids) -> None:
        """The l1 penalty, on the weights that a step has changed. It stops at the centre.

        With `l1_cumulative`, a weight also pays what it has missed (Tsuruoka, Tsujii and Ananiadou 2009).
        """
        self.centre = grown(self.centre, len(weights))
        offsets, penalty = weights[ids] - self.centre[ids], np.full(len(ids), self._options.l1_reg)
        if self._options.l1_cumulative:
            self._owed += self._options.l1_reg
            self._paid = grown(self._paid, len(weights))
            penalty = self._owed + np.sign(offsets) * self._paid[ids]
        clipped = np.sign(offsets) * np.maximum(np.abs(offsets) - penalty, 0.0)
        weights[ids] = self.centre[ids] + clipped
        if self._options.l1_cumulative:
            self._paid[ids] += clipped - offsets
