"""Norms of each feature's values over the shards, gathered in memory that does not grow with the shards."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector, grown


class Norm(Protocol):
    def add(self, ids: Ids, values: Vector) -> None:
        """Take in values; an id that occurs again belongs to another shard."""

    def result(self, features: int, shards: int) -> Vector: ...


@dataclass
class Running:
    """A norm that needs one running figure per feature."""

    combine: np.ufunc
    term: Callable[[Vector], Vector]
    finish: Callable[[Vector, int], Vector] = lambda figure, _: figure
    _figure: Vector = field(default_factory=lambda: np.zeros(0))

    def add(self, ids: Ids, values: Vector) -> None:
        self._figure = grown(self._figure, int(ids.max(initial=-1)) + 1)
        with np.errstate(over="ignore"):
            self.combine.at(self._figure, ids, self.term(values))

    def result(self, features: int, shards: int) -> Vector:
        return self.finish(grown(self._figure, features)[:features], shards)


class Median:
    """The median needs every value, so they wait on disk and come back a range of features at a time."""

    RECORD = np.dtype([("id", np.int64), ("value", np.float64)])
    AT_ONCE = 1 << 22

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
        medians, step = np.zeros(features), max(1, self.AT_ONCE // shards)
        with self._file:
            for start in range(0, len(open_ids), step):
                ids = open_ids[start : start + step]
                records = np.sort(self._nonzero_records(ids), order=["id", "value"])
                zeros = (shards - negative[ids] - positive[ids]).astype(np.int64)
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
    "l2": lambda: Running(np.add, np.square, lambda squares, _: np.sqrt(squares)),
    "linfty": lambda: Running(np.maximum, np.abs),
    "mean": lambda: Running(np.add, np.positive, lambda total, shards: total / shards),
    "median": Median,
}
