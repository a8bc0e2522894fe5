"""What a trainer says of its loss, so that the mixed weights can be refined on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixing import refining
from mixing.refining import Gather, Refined, Slope, Term
from mixing.weights import Vector
from pipeline.learning.figures import Place
from shards.corpus import Line


class HeldShard(NamedTuple):
    """One of the shards that a worker holds while the weights are refined."""

    place: Place
    lines: Callable[[], Iterable[Line]]  # may be called in every round


@dataclass(frozen=True)
class Objective:
    """A penalised loss, as one worker sees it. All but `terms` must be the same in every worker.

    The vectors are numbered as the space of the weights that are refined. `mixing.refining.refine` explains the
    curvature, the penalty and the centre.
    """

    start: Vector
    # The loss of this worker's shards at some weights. A term must not span shards, so that -p cannot change a sum.
    terms: Callable[[Vector], Iterable[Term]]
    curvature: Vector | float = 1.0
    penalty: Vector | float = 0.0
    centre: Vector | float = 0.0
    rival: Vector | None = None  # is the result if its penalised loss is lower than that of the refined weights
    # The size of each feature. The terms' gradients, the curvature and the penalty are for features divided by it.
    units: Vector | float = 1.0

    def minimum(self, rounds: int, gather: Gather) -> Refined:
        """Every worker of the round calls this, and all get the same result."""

        def slope_at(scaled: Vector) -> Slope:
            return refining.summed(self.terms(scaled / self.units), len(scaled), gather)

        def refined(start: Vector, rounds: int) -> Refined:
            scaled, centre = start * self.units, self.centre * self.units
            found = refining.refine(slope_at, scaled, rounds, self.curvature, self.penalty, centre)
            return found._replace(weights=np.where(found.weights == scaled, start, found.weights / self.units))

        best = refined(self.start, rounds)
        if self.rival is not None and best.loss is not None:
            weights, _, loss, _ = refined(self.rival, 1)
            if loss is not None and loss < best.loss:
                return Refined(weights, best.rounds, loss, best.gain + best.loss - loss)
        return best
