"""A run's loss on many lists at once, and the sums over them from which refining takes its penalty."""

import itertools
import operator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from mixing.refining import in_grains
from mixing.spaces import Ids
from mixing.weights import Vector, grown
from pipeline.config.settings import Conf
from pipeline.learning.losses import LOSSES, Lambda
from pipeline.metrics.base import Metric
from pipeline.rows import Candidates, Starts

# A feature that only one usual list has can move its candidates' scores by about 1 / _PENALTY of the loss's unit.
_PENALTY = 4.0
_CURVATURE = 0.25  # measured: with this, the first step of refining has about the right length
# A decoder's lists show only what lies near the weights that found them. These were measured on dev sets:
_SHARPNESS_PER_MARGIN = 4.0
_KEPT_PENALTY = 2.5  # in place of _PENALTY
_MOST_GAIN = 10.0  # of one candidate, in usual lists' masses
_DENSE_STIFFNESS = 0.05  # the share of its curvature that joins a dense weight's penalty
_EVENNESS = 0.4  # the few pairs at the top of the lists would by themselves make a noisy minimum
_SQUARE_GRAIN = 2.0**-40
_NUDGE = 1e-5  # the share by which a statistic is changed, to see what that does to the corpus score


class SummedLoss:
    """Its unit is the difference in model scores that it takes for a clear preference."""

    def __init__(self, conf: Conf, metric: Metric) -> None:
        self._loss, self._sharpness = LOSSES[conf.loss](conf, metric), conf.sharpness
        if isinstance(self._loss, Lambda):
            self._loss.evenness = _EVENNESS
        self.is_expected = conf.loss == "expected"
        self.unit: float = conf.margin if conf.loss == "pairwise" else 1 / (conf.sharpness or 1)

    @classmethod
    def of_kept_lists(cls, conf: Conf, metric: Metric) -> Self:
        """Always the expected score, on the scale of the run's loss.

        The minimum of a pairwise loss on a decoder's lists lies far from the weights that found them.
        """
        sharpness = _SHARPNESS_PER_MARGIN / (conf.margin or 1) if conf.loss == "pairwise" else conf.sharpness
        return cls(replace(conf, loss="expected", sharpness=sharpness), metric)

    def shares(self, model: Vector, starts: Starts) -> Vector:
        """The softmax of each list."""
        firsts, sizes = starts[:-1], np.diff(starts)
        shares: Vector = np.exp(self._sharpness * (model - np.maximum.reduceat(model, firsts).repeat(sizes)))
        return shares / np.add.reduceat(shares, firsts).repeat(sizes)

    def of_lists(self, gold: Vector, model: Vector, starts: Starts) -> tuple[float | None, Vector]:
        """The summed loss if it is known, and each candidate's factor in the direction, which is minus the gradient."""
        if self.is_expected:
            shares = self.shares(model, starts)
            expected = np.add.reduceat(shares * gold, starts[:-1])
            return -float(in_grains(expected * self.unit).sum()), shares * (gold - expected.repeat(np.diff(starts)))
        factors = np.empty(len(gold))
        for first, end in itertools.pairwise(starts.tolist()):
            rows = first + np.argsort(-gold[first:end], kind="stable")
            factors[rows] = self._loss.factors(gold[rows], model[rows], 0).values
        return None, factors

    def first_factors(self, gold: Vector, model: Vector) -> Vector:
        """Those of one list before anything is learned. Only the expected gold score needs model scores for that."""
        return self.of_lists(gold, model * self.is_expected, np.array([0, len(gold)]))[1]

    def penalty(self, mass: float) -> float:
        """For a feature of size 1, where a list's factors move `mass` from worse candidates to better ones."""
        return _PENALTY * mass / self.unit

    def penalty_of_kept(self, squares: Vector, mass: float, dense: Ids) -> Vector:
        """For each feature of a decoder's lists. A common one has more, as its change leads farther from them."""
        penalty: Vector = _KEPT_PENALTY * mass / self.unit * np.sqrt(np.sqrt(squares) / mass)
        penalty[dense] += _DENSE_STIFFNESS * self.curvature(squares[dense], mass)
        return penalty

    def curvature(self, squares: Vector, mass: float) -> Vector:
        """From the summed squares of the lists' directions."""
        return _CURVATURE / (mass * self.unit) * squares


def bounded_gains(gold: Vector, starts: Starts, mass: float) -> Vector:
    """Gold scores less that of the first in their list. Large ones are mostly luck, and so are bounded."""
    gains = gold - gold[starts[:-1]].repeat(np.diff(starts))
    bounded: Vector = gains / np.sqrt(1 + np.square(gains / (_MOST_GAIN * mass)))
    return bounded


def mass_of(factors: Vector) -> float:
    return float(in_grains(np.abs(factors).sum() / 2))


@dataclass
class Totals:
    """Sums over lists, under the weights that found them. They are exact, so that the shards do not matter."""

    lists: Any = 0
    mass: Any = 0.0
    best: Any = 0.0  # the statistics of the first candidates
    with_length: Any = 0.0  # how each statistic varies with a candidate's length, under the softmax

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(operator.add, vars(self).values(), vars(other).values()))

    def to_json(self) -> list[Any]:
        return [np.asarray(total).tolist() for total in vars(self).values()]

    @classmethod
    def from_json(cls, totals: list[Any]) -> Self:
        return cls(*map(np.array, totals))

    def worths(self, metric: Metric) -> Vector:
        """What one more of each statistic adds to the corpus score, on the scale of a sentence's gold score.

        What comes with mere length is taken out. Lists cannot show what a change of length does to a decoder, and
        sparse features would be spent on it.
        """
        best = np.maximum(self.best, 1)  # at a count of zero, a score such as BLEU jumps
        nudges = _NUDGE * best
        rises = metric.corpus_scores(best + np.diag(nudges)) - metric.corpus_score(best)
        worths = rises / nudges * self.lists / (100 if metric.higher_is_better else -100)
        if metric.length_columns and self.with_length[length := metric.length_columns[0]]:
            worths[length] -= (worths * self.with_length).sum() / self.with_length[length]
        return in_grains(worths)  # type: ignore[no-any-return]  # so that a product with counts is exact in any order


@dataclass
class Survey:
    """Looks at each list of a shard once, as it is decoded."""

    metric: Metric
    loss: SummedLoss
    totals: Totals = field(default_factory=Totals)
    _squares: Vector = field(default_factory=lambda: np.zeros(0))

    def add(self, candidates: Candidates, features: int) -> None:
        """`features` is the number of those that all lists so far have."""
        statistics, size = candidates.statistics, candidates.features.rows
        gold = self.metric.gold(statistics, candidates.ranking)
        factors, with_length = self.loss.first_factors(gold, candidates.model), 0.0
        ids, direction = candidates.features.combine(factors, np.arange(size))
        self._squares = grown(self._squares, features)
        self._squares[ids] += np.rint(direction * direction / _SQUARE_GRAIN) * _SQUARE_GRAIN
        if columns := self.metric.length_columns:
            shares, lengths = self.loss.shares(candidates.model, np.array([0, size])), statistics[:, columns[0]]
            with_length = in_grains((statistics.T * shares * (lengths - (shares * lengths).sum())).sum(axis=1))
        self.totals += Totals(1, mass_of(factors), statistics[candidates.ranking[0]], with_length)

    def squares(self, features: int) -> Vector:
        """For each feature, the sum over the lists of its direction's square: what AdaGrad would accumulate."""
        return grown(self._squares, features)[:features]
