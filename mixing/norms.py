"""Norms of each feature's values over the shards, gathered in memory that does not grow with the shards."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector, grown


class Norm(Protocol):
    """A figure for each feature, by which a selection keeps or drops it. Each mixing makes a new one."""

    def add(self, ids: Ids, values: Vector) -> None:
        """Take in values; an id that occurs again belongs to another shard."""

    def result(self, features: int, shards: int) -> Vector:
        """The norm of each id below `features`. A feature is zero in the shards that lack it."""


@dataclass
class Running:
    """A norm that needs one running figure per feature."""

    combine: np.ufunc  # takes a term into the figure
    term: Callable[[Vector], Vector]  # of a value
    finish: Callable[[Vector, int], Vector] = lambda figure, _: figure  # gets the figure and the number of shards
    _figure: Vector = field(default_factory=lambda: np.zeros(0))

    def add(self, ids: Ids, values: Vector) -> None:
        self._figure = grown(self._figure, int(ids.max(initial=-1)) + 1)
        with np.errstate(over="ignore"):
            self.combine.at(self._figure, ids, self.term(values))

    def result(self, features: int, shards: int) -> Vector:
        return self.finish(grown(self._figure, features)[:features], shards)


class Euclidean:
    """The l2 norm. Values whose squares would leave the range of a float are summed apart, by the slower `hypot`."""

    LARGE = 1e140

    def __init__(self) -> None:
        self._squares, self._extremes = Running(np.add, np.square), Running(np.hypot, np.abs)

    def add(self, ids: Ids, values: Vector) -> None:
        sizes = np.abs(values)
        if (is_extreme := (sizes > self.LARGE) | ((sizes < 1 / self.LARGE) & (sizes > 0))).any():
            self._extremes.add(ids[is_extreme], values[is_extreme])
            values = np.where(is_extreme, 0.0, values)
        self._squares.add(ids, values)

    def result(self, features: int, shards: int) -> Vector:
        norms, extremes = np.sqrt(self._squares.result(features, shards)), self._extremes.result(features, shards)
        return np.hypot(norms, extremes, out=norms, where=extremes > 0)


class Median:
    """The median needs every value, so they wait on disk and come back a range of features at a time."""

    RECORD = np.dtype([("id", np.int64), ("value", np.float64)])
    AT_ONCE = 1 << 22  # values in memory

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._negative = Running(np.add, lambda values: (values < 0).astype(np.float64))
        self._positive = Running(np.add, lambda values: (values > 0).astype(np.float64))

    def add(self, ids: Ids, values: Vector) -> None:
        self._file.write(np.rec.fromarrays([ids, values], dtype=self.RECORD).tobytes())
        self._negative.add(ids, values)
        self._positive.add(ids, values)

    def result(self, features: int, shards: int) -> Vector:
        # Unless about half of a feature's values have one sign, a zero stands in the middle.
        negative, positive = self._negative.result(features, shards), self._positive.result(features, shards)
        open_ids = np.flatnonzero((negative > shards // 2) | (positive >= shards - shards // 2))
        medians = np.zeros(features)
        step = max(1, self.AT_ONCE // shards)
        with self._file:
            for start in range(0, len(open_ids), step):
                ids = open_ids[start : start + step]
                records = np.sort(self._nonzero_records(ids), order=["id", "value"])
                zeros = (shards - negative[ids] - positive[ids]).astype(np.int64)
                # The median's place among the values that are not zero. The zeros sort before the positive ones.
                rank = np.where(negative[ids] > shards // 2, shards // 2, shards // 2 - zeros)
                medians[ids] = records["value"][np.searchsorted(records["id"], ids) + rank]
        return medians

    def _nonzero_records(self, ids: Ids) -> np.ndarray:
        self._file.seek(0)
        found = []
        while data := self._file.read(self.RECORD.itemsize << 20):
            records = np.frombuffer(data, self.RECORD)
            found.append(records[np.isin(records["id"], ids) & (records["value"] != 0)])
        return np.concatenate(found)


NORMS: dict[str, Callable[[], Norm]] = {
    "l0": lambda: Running(np.add, np.ones_like, lambda count, shards: (count >= shards).astype(np.float64)),
    "l1": lambda: Running(np.add, np.abs),
    "l2": Euclidean,
    "linfty": lambda: Running(np.maximum, np.abs),
    "mean": lambda: Running(np.add, np.positive, lambda total, shards: total / shards),
    "median": Median,
}
