"""NDCG, MAP and MRR, from the grades that come with the lists. A candidate's row of statistics is its grade and 1.

Candidates with equal model scores count as the mean over all their orders, so a file's order can earn nothing.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline import _native
from pipeline.metrics.base import Table
from pipeline.metrics.supplied import Supplied
from pipeline.rows import Starts
from shards.errors import InputError

HIGHEST_GRADE = 100  # NDCG's gain doubles with each

_ALL_RANKS = 2**62
_MOST_CHANGES = 10_000_000  # of one list's measure along a line; each takes time and memory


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

    def check_grades(self, lists: Sequence[Vector]) -> None:
        """Refuse grades that differ within some list, but only in ways that the measure cannot see."""
        ranges = np.array([(grades.min(), grades.max()) for grades in lists]).reshape(-1, 2)
        low, high = ranges[ranges[:, 0] < ranges[:, 1]].T
        if len(low) and high.max() <= 0:
            cause = (
                f"the grades that differ go from {low.min():g} to {high.max():g}, and only those above 0 are relevant"
            )
            raise InputError(f"{cause}, so {self.title} prefers no ranking; add {-low.min():g} to every grade")
        if len(low) and not isinstance(self, Ndcg) and not ((low <= 0) & (high > 0)).any():
            cause = f"no query has both a grade above 0 and one that is not, so {self.title} prefers no ranking"
            raise InputError(f"{cause}; use score=ndcg, or give 0 to what is not relevant")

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
        if not isinstance(self, MeanReciprocalRank):  # which only one candidate at a time can change
            sizes, relevant = np.diff(starts), np.add.reduceat(statistics[:, 0] > 0, starts[:-1], dtype=np.int64)
            if (relevant * np.minimum(sizes, self._depth or _ALL_RANKS)).max() > _MOST_CHANGES:
                cause = f"a query has too many relevant documents for a line search on {self.title}"
                raise InputError(f"{cause}; count fewer ranks, as with {self.name.lower()}@100, or turn the search off")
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
