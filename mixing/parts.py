"""The mean of one part of the models: an array, a sparse matrix, or a plain value."""

import copy
from typing import Any, Protocol

import numpy as np

from mixing.arrays import (
    Array,
    check_alike,
    is_array,
    is_float,
    is_sparse,
    is_tensor,
    narrowed,
    to_numpy,
    to_tensor,
    wider,
)
from shards.errors import InputError


class PartMean(Protocol):
    """Takes in the part of one model after another."""

    def add(self, part: Any, share: float) -> None: ...

    def result(self, total_share: float) -> Any:
        """Of the kind of the first part. It can be asked for only once."""


class ArrayMean:
    """Floats are summed in float64. Integers are counters here, and take the maximum.

    A mask may hold minus infinity, if it does so at the same places in all models.
    """

    def __init__(self, name: str, first: Any) -> None:
        array = to_numpy(first)
        self._name, self._shape, self._dtype, self._widest = name, array.shape, array.dtype, array.dtype
        self._device = first.device if is_tensor(first) else None
        self._total: Array | None = None
        self._masked: Array | None = None

    def add(self, part: Any, share: float | Array) -> None:
        array = to_numpy(part)
        check_alike(self._name, array, self._shape, self._dtype)
        self._widest = wider(self._widest, array.dtype)
        array = self._unmasked(array if array.dtype.kind in "fiub" else array.astype(np.float32))
        if not is_float(self._dtype):
            self._total = array.copy() if self._total is None else np.asarray(np.maximum(self._total, array))
        elif self._total is None:
            self._total = np.asarray(np.multiply(array, share, dtype=np.float64))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                self._total += (
                    array if np.ndim(share) == 0 and share == 1 else np.multiply(array, share, dtype=np.float64)
                )

    def _unmasked(self, array: Array) -> Array:
        if self._masked is None and np.isfinite(array).all():
            return array
        if self._total is None:
            self._masked = np.isneginf(array)
        array, is_masked = np.where(np.isneginf(array), 0, array), np.isneginf(array)
        if self._masked is None or (is_masked != self._masked).any() or not np.isfinite(array).all():
            raise InputError(f"the array '{self._name}' holds a value that is not finite")
        return array

    def result(self, total_share: float, kept: Array | None = None) -> Any:
        """Elements that are not `kept` become zero."""
        total, self._total = self._total, None
        assert total is not None
        if is_float(self._dtype):
            total /= total_share
            if kept is not None:
                total[~kept.reshape(self._shape)] = 0
            if self._widest.itemsize > 4 and not np.isfinite(total).all():
                raise InputError(f"the sum of the values of '{self._name}' is not finite")
        if self._masked is not None:
            total[self._masked] = -np.inf
        array = narrowed(total, self._dtype, self._widest)
        return array if self._device is None else to_tensor(array).to(self._device)


class CounterMean(ArrayMean):
    """For integers whose name does not say what they are. They pass for counters as long as none goes below zero."""

    def add(self, part: Any, share: float | Array) -> None:
        before = self._total
        super().add(part, share)
        if before is not None and ((before != (array := to_numpy(part))) & (np.minimum(before, array) < 0)).any():
            cure = "end its name in 'weight' or in 'count' to say which"
            raise InputError(f"'{self._name}' holds negative integers, which may be weights or counters; {cure}")


class SparseMean:
    """A matrix of scipy, whose absent elements count as zero. Its result holds floats."""

    def __init__(self, name: str, first: Any) -> None:
        self._name, self._kind = name, type(first)
        self._dtype = first.dtype if first.dtype.kind == "f" else np.dtype(np.float64)
        self._total = first.tocsr().astype(np.float64) * 0

    def add(self, part: Any, share: float | Array) -> None:
        if not is_sparse(part):
            raise InputError(f"'{self._name}' is no sparse matrix, as it is in the first model")
        matrix = part.tocsr()
        check_alike(self._name, matrix, self._total.shape, self._dtype)
        if not np.isfinite(matrix.data).all():
            raise InputError(f"the array '{self._name}' holds a value that is not finite")
        self._total = self._total + matrix.astype(np.float64).multiply(share)

    def result(self, total_share: float, kept: Array | None = None) -> Any:
        """`kept` has a flag for each element, row by row."""
        mean = self._total.tocoo()
        mean.data /= total_share
        if kept is not None:
            mean.data[~kept.reshape(mean.shape)[mean.coords]] = 0
        mean.eliminate_zeros()
        return self._kind(mean.astype(self._dtype))


class ValueMean:
    """What a checkpoint holds beside its arrays. Numbers are mixed as arrays are, and all else is the first model's."""

    def __init__(self, name: str, first: Any) -> None:
        self._name, self._values = name, list[tuple[Any, float]]()

    def add(self, part: Any, share: float) -> None:
        if is_array(part):
            raise InputError(f"'{self._name}' is an array, but is none in the first model")
        self._values.append((part, share))

    def result(self, total_share: float) -> Any:
        values = [value for value, _ in self._values]
        if not all(isinstance(value, int | float | np.number) for value in values) or len(set(values)) == 1:
            return values[0]
        if all(isinstance(value, int | np.integer) for value in values):
            return max(values)
        return sum(value * share for value, share in self._values if share) / total_share


class FirstPart:
    """What has no mean and needs none, such as the state of a random generator."""

    def __init__(self, name: str, first: Any) -> None:
        self._name, self._first = name, kept_copy(first)

    def add(self, part: Any, share: float) -> None:
        pass

    def result(self, total_share: float) -> Any:
        return self._first


class SamePart(FirstPart):
    """What has no mean, and so must be the same in all models."""

    def __init__(self, cause: str, name: str, first: Any) -> None:
        super().__init__(name, first)
        self._cause = cause

    def add(self, part: Any, share: float) -> None:
        if not np.array_equal(to_numpy(part), to_numpy(self._first)):
            raise InputError(f"'{self._name}' differs from the first model's: {self._cause}")


def kept_copy(part: Any) -> Any:
    """A copy that stays as it is while the caller loads the next model into the same arrays."""
    return part.detach().clone() if is_tensor(part) else copy.copy(part)


def mean_for(name: str, first: Any) -> PartMean:
    """The first part is yet to be added."""
    if is_sparse(first):
        return SparseMean(name, first)
    return ArrayMean(name, first) if is_array(first) else ValueMean(name, first)
