"""Candidates and weights as the line search sees them: a column for each dense feature and each sparse family."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable
from mixing.weights import Vector, Weights, from_packed, grown, packed
from pipeline.learning.pool import Pool
from pipeline.metrics.base import Table
from pipeline.rows import Matrix, Starts

FamilyOf = Callable[[str], str | None]  # a feature's family; None for a dense feature

_FAMILY = "family "  # starts the label of a family's column; the label of a dense feature's is its name after a space


def label_of(name: str, family_of: FamilyOf) -> str:
    """The label of a feature's column."""
    return f" {name}" if (family := family_of(name)) is None else _FAMILY + family


def _labels(names: Sequence[str], family_of: FamilyOf) -> tuple[list[str], NDArray[np.intp]]:
    """The labels of the columns, and the column of each name."""
    columns = dict[str, int]()
    of_name = np.array([columns.setdefault(label_of(name, family_of), len(columns)) for name in names], np.intp)
    return list(columns), of_name


def is_family(label: str) -> bool:
    return label.startswith(_FAMILY)


class Lists(NamedTuple):
    """What a task finds for the line search, in the form in which it reaches the driver."""

    labels: list[str]
    values: NDArray[np.float64]  # a row for each label
    statistics: Table
    starts: Starts

    @classmethod
    def of(cls, found: Sequence[tuple[Matrix, Table]], names: NameTable, weights: Vector, family_of: FamilyOf) -> Self:
        """`found` has the features and the statistics of each list. A family's value is its part of the model score."""
        met = np.zeros(len(names), bool)
        for features, _ in found:
            met[features.ids] = True
        ids = np.flatnonzero(met)
        labels, of_met = _labels(names.pack(ids).decode().split("\0")[:-1], family_of)
        columns, factors = np.zeros(len(names), np.intp), grown(weights, len(names))[: len(names)].copy()
        columns[ids] = of_met
        factors[ids[~np.array([is_family(label) for label in labels], bool)[of_met]]] = 1
        blocks = []
        for features, _ in found:
            cells = columns[features.ids] * features.rows + np.repeat(
                np.arange(features.rows), np.diff(features.starts)
            )
            sums = np.bincount(cells, features.values * factors[features.ids], len(labels) * features.rows)
            blocks.append(sums.reshape(len(labels), features.rows))
        starts = np.cumsum([0, *(features.rows for features, _ in found)])
        return cls(labels, np.hstack(blocks), np.vstack([statistics for _, statistics in found]), starts)

    def save(self, path: Path) -> None:
        np.savez(path, np.array(self.labels, str), *self[1:])

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            labels, values, statistics, starts = arrays.values()
        return cls(labels.tolist(), values, statistics, starts)

    def pool(self, labels: Sequence[str]) -> Pool:
        """With these columns, of which it need not have all."""
        own, absent = dict(zip(self.labels, self.values, strict=True)), np.zeros(len(self.statistics))
        values = np.array([own.get(label, absent) for label in labels]).reshape(len(labels), len(absent))
        return Pool(values, self.statistics, self.starts)


class Scalable:
    """Weights whose dense ones can be replaced, and whose families can be scaled."""

    def __init__(self, weights: Weights, family_of: FamilyOf) -> None:
        self._weights = weights
        self._labels, self._columns = _labels(list(weights), family_of)

    def setting(self, label: str) -> float:
        """What a column's weight is now: 1 for a family."""
        return 1.0 if is_family(label) else self._weights.get(label[1:], 0.0)

    def under(self, settings: Mapping[str, float]) -> Weights:
        """The weights with these settings of their columns. The dense ones come first."""
        dense = {label: self.setting(label) for label in self._labels} | dict(settings)
        first = Weights({label[1:]: value for label, value in sorted(dense.items()) if value and not is_family(label)})
        scales = np.array([settings.get(label, 1.0) if is_family(label) else 0.0 for label in self._labels])
        names, values = packed(self._weights)
        values = values * scales[self._columns]
        kept = b"".join(name + b"\0" for name, value in zip(names.split(b"\0"), values.tolist(), strict=False) if value)
        return from_packed(packed(first)[0] + kept, np.concatenate([packed(first)[1], values[values != 0]]))
