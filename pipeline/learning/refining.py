"""What a trainer says of its loss, so that the mixed weights can be refined on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mixing import refining
from mixing.refining import Gather, Refined, Slope, Term
from mixing.weights import Vector
from pipeline.learning.figures import Place
from shards.corpus import Line

# The loss of a worker's shards at some weights. A term must not span shards, so that -p cannot change a sum.
Terms = Callable[[Vector], Iterable[Term]]

_STRENGTHS = (10.0, 1.0, 0.1, 0.01)  # the factors on the penalty that are tried, in this order
_LEAST_ROUNDS = 4  # of one such trial
_WORTHWHILE = 0.01  # a weaker penalty must add this share to the gain on the held-out examples


class HeldShard(NamedTuple):
    """One of the shards that a worker holds while the weights are refined."""

    place: Place
    lines: Callable[[], Iterable[Line]]  # may be called in every round


class Folds(NamedTuple):
    """A loss in two parts, whatever the shards are: that of most examples, and that of the others."""

    trained: Terms
    held_out: Terms


@dataclass(frozen=True)
class Objective:
    """A penalised loss, as one worker sees it. All but `terms` must be the same in every worker.

    The vectors are numbered as the space of the weights that are refined. `mixing.refining.refine` explains the
    curvature, the penalty and the centre.
    """

    start: Vector
    terms: Terms
    curvature: Vector | float = 1.0
    penalty: Vector | float = 0.0
    centre: Vector | float = 0.0
    rival: Vector | None = None  # is the result if its penalised loss is lower than that of the refined weights
    # The size of each feature. The terms' gradients, the curvature and the penalty are for features divided by it.
    units: Vector | float = 1.0
    folds: Folds | None = None  # if set, the held-out examples choose a factor on the penalty

    def _slope(self, terms: Terms, gather: Gather, scaled: Vector) -> Slope:
        return refining.summed(terms(scaled / self.units), len(scaled), gather)

    def _refined(self, terms: Terms, gather: Gather, start: Vector, rounds: int, strength: float = 1.0) -> Refined:
        scaled, centre, slope_at = start * self.units, self.centre * self.units, partial(self._slope, terms, gather)
        found = refining.refine(slope_at, scaled, rounds, self.curvature, strength * self.penalty, centre)
        return found._replace(weights=np.where(found.weights == scaled, start, found.weights / self.units))

    def _chosen(self, folds: Folds, gather: Gather, rounds: int) -> tuple[float, Refined]:
        """The best factor on the penalty, and its minimum. Each trial asks at most `rounds` slopes.

        The trials begin at the centre, as the start has seen the held-out examples.
        """

        def held_out_at(weights: Vector) -> Vector:
            return self._slope(folds.held_out, gather, weights * self.units).gradient

        weights = np.where(np.isinf(self.curvature), self.start, self.centre)
        gradient, chosen, asked, gain, held_out_gain = held_out_at(weights), _STRENGTHS[0], 1, 0.0, 0.0
        for strength in _STRENGTHS:
            found = self._refined(folds.trained, gather, weights, rounds - 1, strength)
            there, asked = held_out_at(found.weights), asked + found.rounds + 1
            more = refining.dot(gradient + there, (weights - found.weights) * self.units) / 2  # the trapezoid rule
            if strength != _STRENGTHS[0] and not more > _WORTHWHILE * abs(held_out_gain):
                break
            weights, gradient, chosen = found.weights, there, strength
            gain, held_out_gain = gain + found.gain, held_out_gain + more
        return chosen, Refined(weights, asked, None, gain)

    def minimum(self, rounds: int, gather: Gather) -> Refined:
        """Every worker of the round calls this, and all get the same result."""
        if self.folds and (each := (rounds - 2) // (len(_STRENGTHS) + 1)) >= _LEAST_ROUNDS:
            # Some rounds are always left, so the run settles: another epoch would only do the same again.
            strength, first = self._chosen(self.folds, gather, each)
            best = self._refined(self.terms, gather, first.weights, each, strength)
            return best._replace(rounds=first.rounds + best.rounds, gain=first.gain + best.gain)
        best = self._refined(self.terms, gather, self.start, rounds)
        if self.rival is not None and best.loss is not None:
            weights, _, loss, _ = self._refined(self.terms, gather, self.rival, 1)
            if loss is not None and loss < best.loss:
                return Refined(weights, best.rounds, loss, best.gain + best.loss - loss)
        return best
