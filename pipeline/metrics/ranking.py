"""NDCG, MAP and MRR, from the grades that come with the lists. A candidate's row of statistics is its grade and 1.

Candidates with equal model scores count as the mean over all their orders, so a file's order can earn nothing.
"""

from functools import cached_property
from typing import ClassVar

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline import _native
from pipeline.metrics.base import Table
from pipeline.metrics.supplied import Supplied
from pipeline.rows import Starts

HIGHEST_GRADE = 100  # NDCG's gain doubles with each

_ALL_RANKS = 2**62


class RankingMetric(Supplied):
    """The mean of a measure over the lists. `score=NAME@K` counts the first K ranks alone."""

    sees_ranking = True
    _KIND: ClassVar[int]  # in the order of `RankingMeasure::Kind`
    _DEPTH: ClassVar[int | None] = None

    @property
    def _depth(self) -> int | None:
        depth = self._options.score.partition("@")[2]
        return int(depth) if depth else self._DEPTH

    @property
    def title(self) -> str:
        return f"{self.name}@{self._depth}" if self._depth else self.name

    @cached_property
    def measure(self) -> _native.RankingMeasure:
        return _native.RankingMeasure(self._KIND, self._depth or _ALL_RANKS)

    def of_ranking(self, statistics: Table, ranking: Ids, model: Vector) -> Vector:
        scores = np.full(len(model), -np.inf)  # of those that `k` leaves out
        scores[ranking] = model[ranking]
        row: Vector = self.of_lists(statistics, np.array([0, len(model)]), scores)[0]
        return row

    def of_lists(self, statistics: Table, starts: Starts, scores: Vector) -> Table:
        return np.column_stack([self.measure.of_lists(statistics[:, 0], scores, starts), statistics[starts[:-1], 1]])

    def along_line(
        self, statistics: Table, starts: Starts, scores: Vector, slopes: Vector, low: float, high: float
    ) -> tuple[Vector, Table]:
        steps, sums = self.measure.along_line(statistics[:, 0], scores, slopes, starts, low, high)
        return steps, np.column_stack([sums, np.full(len(sums), statistics[starts[:-1], 1].sum())])


class Ndcg(RankingMetric):
    """Normalised discounted cumulative gain, with the gain 2^grade − 1."""

    name, _KIND, _DEPTH = "NDCG", 0, 10


class MeanAveragePrecision(RankingMetric):
    """The precision at each relevant candidate, averaged over all that are relevant."""

    name, _KIND = "MAP", 1


class MeanReciprocalRank(RankingMetric):
    """One over the rank of the first relevant candidate."""

    name, _KIND = "MRR", 2
