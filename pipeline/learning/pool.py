"""The lists that the line search works on: few columns, and the candidates of several rounds of decoding."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.metrics.base import Table
from pipeline.rows import Starts


class Pool(NamedTuple):
    """Lists whose candidates have a value for each dense feature, and the model score of each family of sparse ones."""

    values: NDArray[np.float64]  # a row for each of those columns, and an entry for each candidate
    statistics: Table
    starts: Starts  # list i has the candidates starts[i] to starts[i + 1], and at least one

    @property
    def lists(self) -> int:
        return len(self.starts) - 1

    @property
    def list_of_candidate(self) -> Ids:
        return np.repeat(np.arange(self.lists), np.diff(self.starts))

    @classmethod
    def joined(cls, pools: Sequence[Self]) -> Self:
        """The lists of one pool after those of another."""
        sizes = np.concatenate([[0], *(np.diff(pool.starts) for pool in pools)])
        values, statistics = np.hstack([pool.values for pool in pools]), np.vstack([pool.statistics for pool in pools])
        return cls(values, statistics, np.cumsum(sizes))

    def merged(self, other: Self) -> Self:
        """Each list with those candidates of the same list in `other` that it does not have yet."""
        both = self.joined([self, other])
        # Two candidates with the same values in all columns can never be told apart, so the later one is dropped.
        lists = np.concatenate([self.list_of_candidate, other.list_of_candidate])
        marks = both.scores(np.sqrt(np.arange(2.0, 2 + len(both.values))))
        order = np.lexsort((marks, lists))
        is_new = np.concatenate([[True], (np.diff(marks[order]) != 0) | (np.diff(lists[order]) != 0)])
        kept = np.sort(order[is_new])
        kept = kept[np.argsort(lists[kept], kind="stable")]
        return self._of(both, kept, np.bincount(lists[kept]))

    def part(self, chosen: NDArray[np.bool_]) -> Self:
        """The chosen lists alone."""
        return self._of(self, np.flatnonzero(chosen[self.list_of_candidate]), np.diff(self.starts)[chosen])

    @classmethod
    def _of(cls, pool: "Pool", candidates: Ids, sizes: Ids) -> Self:
        return cls(pool.values.take(candidates, axis=1), pool.statistics[candidates], np.cumsum([0, *sizes]))

    def scores(self, weights: Vector) -> Vector:
        """The model scores. They are summed column by column, as a matrix product differs between processors."""
        scores = np.zeros(self.values.shape[1])
        for weight, column in itertools.compress(zip(weights, self.values, strict=True), weights):
            scores += weight * column
        return scores

    def spreads(self) -> tuple[Vector, Vector]:
        """How far each column's values lie from their list's first: on average, and on average where they differ."""
        firsts = np.repeat(self.starts[:-1], np.diff(self.starts))
        distances = [np.abs(column - column[firsts]) for column in self.values]
        sums, counts = np.array([(column.sum(), np.count_nonzero(column)) for column in distances]).T
        return sums / len(firsts), sums / np.maximum(counts, 1)
