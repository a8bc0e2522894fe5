"""The `X` of a `Ranker`: an array, a sparse matrix or a data frame, in which NaN is a missing value."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mixing.arrays import is_sparse
from mixing.spaces import Ids
from mixing.weights import Vector
from shards.errors import InputError

QID = "qid"  # as in XGBoost, a data frame's column of this name can hold the queries

_TELLING = 3  # standard errors; a weight for the gaps of every column would fit their noise


def _as_array(given: Any) -> Any:
    """With NaN for the missing values that pandas and masked arrays have of their own."""
    array = np.asarray(given)
    if isinstance(given, np.ma.MaskedArray):
        return np.where(given.mask, np.nan, array)
    return np.where(given.isna(), np.nan, array) if array.dtype == object and hasattr(given, "isna") else array


def column_names(given: Any) -> list[str] | None:
    """Those of a data frame. As in scikit-learn, mere numbers are no names."""
    labels = list(getattr(given, "column_names", getattr(given, "columns", ())))
    return [*map(str, labels)] if any(isinstance(label, str) for label in labels) else None


def numbers(name: str, given: Any, dimensions: int) -> Any:
    """An array or a CSR matrix of real numbers. It is copied only if it has another form."""
    try:
        array: Any = given.tocsr() if is_sparse(given) else _as_array(given)
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        array = array if array.dtype.kind in "fiub" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if array.ndim != dimensions:
        raise InputError(f"{name} must have {dimensions} dimension(s), but has the shape {array.shape}")
    return array


def _entries(values: Any) -> Any:
    return values.data if is_sparse(values) else values


def _with_entries(values: Any, entries: Any) -> Any:
    return type(values)((entries, values.indices, values.indptr), values.shape) if is_sparse(values) else entries


class FeatureTable(NamedTuple):
    """Rows of features."""

    values: Any  # an array or a CSR matrix
    has_gaps: bool  # whether a value is missing

    @classmethod
    def of(cls, given: Any, wanted: Sequence[str] | None, size: int | None = None) -> Self:
        """If the columns have names, those that are `wanted` are taken, in that order. There must be `size`."""
        if (names := column_names(given)) and wanted is not None:
            places, array, names = _places(names, [*wanted]), _as_array(given), [*wanted]
            if array.dtype.kind not in "fiub" or places != list(range(array.shape[1])):
                named = zip(names, places, strict=True)
                array = np.column_stack([numbers(f"X[{each!r}]", array[:, place], 1) for each, place in named])
            given = array
        values = numbers("X", given, 2)
        if size not in (None, values.shape[1]):
            raise InputError(f"X has {values.shape[1]} features, but this Ranker was fitted on {size}")
        if is_sparse(values) and not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
        entries = _entries(values)
        has_gaps = bool(entries.size) and not np.isfinite([entries.min(), entries.max()]).all()
        if has_gaps and np.isinf(entries).any():
            row, column = (int(each[0]) for each in _with_entries(values, np.isinf(entries)).nonzero())
            where = f"row {row} of the column {repr(names[column]) if names else column}"
            raise InputError(f"X has an infinite value in {where}; write NaN for one that is missing")
        return cls(values, has_gaps)

    def gaps(self) -> Any:
        """True where a value is missing."""
        return _with_entries(self.values, np.isnan(_entries(self.values)))

    def filled(self, stand_ins: Vector) -> Any:
        """The values, with its column's stand-in for each that is missing."""
        if not self.has_gaps:
            return self.values
        entries = _entries(self.values)
        stand_ins = stand_ins[self.values.indices] if is_sparse(self.values) else stand_ins
        return _with_entries(self.values, np.where(np.isnan(entries), stand_ins, entries))


def _places(names: list[str], wanted: list[str]) -> list[int]:
    """Where each of the wanted columns stands."""
    places = {each: place for place, each in enumerate(names)}
    if len(places) < len(names):
        twice = next(each for place, each in enumerate(names) if places[each] != place)
        raise InputError(f"X has two columns named '{twice}'")
    lacking, further = [each for each in wanted if each not in places], sorted(places.keys() - {*wanted, QID})
    if lacking or further:
        faults = (f"{verb} {found!r:.200}" for verb, found in (("lacks", lacking), ("also has", further)) if found)
        raise InputError(f"X must have the columns that fit was given, but {' and '.join(faults)}")
    return [places[each] for each in wanted]


class Gaps(NamedTuple):
    """How missing values are learned from: each becomes its column's mean, and a further column may mark it."""

    means: Vector
    columns: Ids  # those with such a mark: the rows that lack their value have other grades than the rest

    @classmethod
    def of(cls, table: FeatureTable, leads: Vector) -> Self:
        """`leads` has each row's grade, less the mean of its query."""
        rows, size = table.values.shape
        known = table.filled(np.zeros(size))
        sums = np.ravel(known.sum(axis=0) if is_sparse(known) else known.sum(axis=0, dtype=np.float64))
        if not table.has_gaps:
            return cls(sums / rows, np.zeros(0, np.intp))
        gaps, lowest = table.gaps(), table.filled(np.full(size, np.inf)).min(axis=0)
        means = sums / np.maximum(rows - np.ravel(gaps.sum(axis=0)), 1)
        # A constant must stay one, as a spread that is only rounding would blow up its weight.
        lowest = np.ravel(lowest.toarray() if is_sparse(lowest) else lowest)
        means = np.where(np.isclose(means, lowest, rtol=rows * 2.0**-52, atol=0), lowest, means)
        return cls(means, np.flatnonzero(np.abs(leads @ gaps) > _TELLING * np.sqrt(leads**2 @ gaps)))

    def features(self, table: FeatureTable) -> Any:
        """What the learner sees of a table."""
        filled = table.filled(self.means)
        if not len(self.columns):
            return filled
        if not is_sparse(filled):
            return np.hstack([filled, table.gaps()[:, self.columns]])
        from scipy import sparse

        return sparse.hstack([filled, table.gaps()[:, self.columns]], format="csr")

    def split(self, weights: Vector) -> tuple[Vector, Vector]:
        """From the weights of `features`: those of the table's columns, and what a missing value adds to a score."""
        own, of_gaps = np.split(weights, [len(self.means)])
        missing = own * self.means
        missing[self.columns] += of_gaps
        return own, missing
