"""Losses. Each says how much every candidate of one sentence adds to the direction. `LOSSES` is the table of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixing.weights import Vector
from pipeline.learning.options import LossOptions
from pipeline.learning.pairs import Multipartite, Pairs, limited, pair_rule
from pipeline.metrics.base import Metric
from pipeline.metrics.ranking import RankingMetric


class Factors(NamedTuple):
    """The direction is the sum of the candidates' features, each times its factor: minus the gradient of the loss."""

    values: Vector
    terms: int  # that the loss is a sum of, such as pairs; `batch` steps on their mean
    rankable: bool  # False if no weights could make the sentence teach anything


class Loss(ABC):
    """Gets the gold scores and the model scores of one sentence's candidates, ordered by gold, the best first."""

    terms_name = "terms"  # what the figures of an epoch call `Factors.terms`

    def __init__(self, options: LossOptions, metric: Metric | None = None) -> None:
        self._options, self._metric = options, metric

    @abstractmethod
    def factors(self, gold: Vector, model: Vector, seed: int) -> Factors:
        """`seed` is the sentence's own, for a loss that draws at random."""

    def each_term(self, gold: Vector, model: Vector, seed: int) -> Iterator[Vector]:
        """The factors of each term by itself, for `output_updates`."""
        yield self.factors(gold, model, seed).values


class Pairwise(Loss):
    """The hinge on pairs of Simianer, Riezler and Dyer (2012). Each pair adds f(better) − f(worse)."""

    terms_name = "pairs"

    def _blocks(self, gold: Vector, model: Vector, seed: int) -> Iterator[Pairs]:
        return limited(pair_rule(self._options).pairs(gold, model, seed), self._options.max_pairs)

    def factors(self, gold: Vector, model: Vector, seed: int) -> Factors:
        options, rule = self._options, pair_rule(self._options)
        # Sums of differences in BLEU round as the original's only if they are added pair by pair.
        in_any_order = not options.scale_bleu_diff or isinstance(self._metric, RankingMetric)
        if isinstance(rule, Multipartite) and in_any_order and np.isfinite(model).all():
            counted = Factors(*rule.sums(gold, model))
            if options.max_pairs is None or counted.terms <= options.max_pairs:
                return counted
        values, pairs, rankable = np.zeros(len(gold)), 0, False
        for better, worse in self._blocks(gold, model, seed):
            shares = gold[better] - gold[worse] if options.scale_bleu_diff else None
            values += np.bincount(better, shares, len(gold)) - np.bincount(worse, shares, len(gold))
            pairs += len(better)
            rankable = True
        return Factors(values, pairs, rankable)

    def each_term(self, gold: Vector, model: Vector, seed: int) -> Iterator[Vector]:
        for block in self._blocks(gold, model, seed):
            for pair in zip(*block, strict=True):
                values = np.zeros(len(gold))
                values[list(pair)] = 1, -1
                yield values


class Expected(Loss):
    """Minus the expected gold score, under the softmax of `sharpness` times the model scores.

    It is divided by `sharpness`, so that the size of a direction does not depend on that.
    """

    # Factors are whole multiples of this and sum to zero, so a feature that all candidates share cancels exactly.
    GRAIN = 2.0**-32

    def factors(self, gold: Vector, model: Vector, seed: int) -> Factors:
        shares = np.exp(self._options.sharpness * (model - model.max()))
        shares /= math.fsum(shares.tolist())
        expected = math.fsum((shares * gold).tolist())
        grains = np.rint(shares * (gold - expected) / self.GRAIN)
        grains[shares.argmax()] -= grains.sum()
        return Factors(grains * self.GRAIN, 1, rankable=bool(gold[0] != gold[-1]))


class HopeFear(Loss):
    """The ramp loss: the best candidate by model score plus gold, against the best by model score minus gold.

    Gold scores count in points, from 0 to 100, against `sharpness` times the model scores.
    """

    terms_name = "pairs"

    def factors(self, gold: Vector, model: Vector, seed: int) -> Factors:
        scores, points, values = self._options.sharpness * model, 100 * gold, np.zeros(len(gold))
        hope, fear = (scores + points).argmax(), (scores - points).argmax()
        if gold[hope] > gold[fear]:
            values[[hope, fear]] = 1, -1
        return Factors(values, int(values.any()), rankable=bool(gold[0] != gold[-1]))


class Lambda(Loss):
    """LambdaRank (Burges, Ragno and Le 2006): a logistic loss on pairs, each weighed by its effect on the measure."""

    terms_name = "pairs"
    evenness = 0.0  # the share of a list's effects that goes to all its pairs alike

    def factors(self, gold: Vector, model: Vector, seed: int) -> Factors:
        assert isinstance(self._metric, RankingMetric)
        values, pairs = self._metric.measure.lambdas(gold, self._options.sharpness * model, self.evenness)
        return Factors(values, pairs, rankable=pairs > 0)


LOSSES: dict[str, type[Loss]] = {"pairwise": Pairwise, "expected": Expected, "hope_fear": HopeFear, "lambda": Lambda}
