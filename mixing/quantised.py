"""Weights that are stored as whole numbers or as float8, and that a scale turns into their values."""

from typing import Any

import numpy as np

from mixing.arrays import Array, check_alike, is_float, like, to_numpy
from mixing.parts import kept_copy
from shards.errors import InputError

UNQUANTISED = "average the unquantised models, and quantise their mean"


def _spread(values: Any, shape: tuple[int, ...], name: str) -> Array:
    """A scale or a zero point for each weight, from one for the whole array or for each row, column or block."""
    array = to_numpy(values).astype(np.float64)
    if array.size == 1:
        return array.reshape(())
    if array.ndim == 1 and shape:
        axis = -1 if len(array) == shape[-1] != shape[0] else 0
        array = np.moveaxis(array.reshape(-1, *[1] * (len(shape) - 1)), 0, axis)
    if array.ndim != len(shape) or any(size % count for size, count in zip(shape, array.shape, strict=True)):
        raise InputError(f"'{name}' is quantised, with scales that do not fit its shape; {UNQUANTISED}")
    for axis, count in enumerate(array.shape):
        array = array.repeat(shape[axis] // count, axis) if count > 1 else array
    return array


class QuantisedMean:
    """Its parts are the stored numbers, the scale, and the zero point if there is one.

    Each model counts in proportion to its scale. Under the mean of the scales, the result then stands for the mean
    of the values, to half a step. A zero point is itself mixed like stored numbers.
    """

    def __init__(self, name: str, first: tuple[Any, ...]) -> None:
        self._name, self._first = name, kept_copy(first[0])
        self._sums: list[Any] = [0.0, 0.0, 0.0]  # of the values, the scales and the scaled zero points
        self._zero_is_whole = len(first) < 3 or not is_float(to_numpy(first[2]).dtype)

    def add(self, part: tuple[Any, ...], share: float) -> None:
        stored, first = to_numpy(part[0]), to_numpy(self._first)
        check_alike(self._name, stored, first.shape, first.dtype)
        if stored.dtype != first.dtype:
            raise InputError(
                f"'{self._name}' holds {stored.dtype}, but is quantised to {first.dtype} in the first model"
            )
        scale = share * _spread(part[1], stored.shape, self._name)
        zero = _spread(part[2], stored.shape, self._name) if part[2:] else 0.0
        terms = (stored.astype(np.float64) - zero) * scale, scale, zero * scale
        if not np.isfinite(terms[0]).all():
            raise InputError(f"the array '{self._name}' holds a value that is not finite")
        self._sums = [total + term for total, term in zip(self._sums, terms, strict=True)]

    def result(self, total_share: float) -> Any:
        (values, scale, zero), dtype = self._sums, to_numpy(self._first).dtype
        scale = np.where(scale == 0, 1, scale)
        mean = values / scale + (np.rint(zero / scale) if self._zero_is_whole else zero / scale)
        if not is_float(dtype):
            mean = np.rint(mean).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return like(np.asarray(mean).astype(dtype), self._first)


class RoundedMean(QuantisedMean):
    """Integer weights with no scale that is known to be theirs. Their further parts are those that might be."""

    def __init__(self, name: str, first: tuple[Any, ...]) -> None:
        super().__init__(name, first[:1])
        self._scales = [to_numpy(scale).copy() for scale in first[1:]]
        self._differs = self._scales_differ = False

    def add(self, part: tuple[Any, ...], share: float) -> None:
        super().add((part[0], 1.0), share)
        self._differs |= not np.array_equal(to_numpy(part[0]), to_numpy(self._first))
        self._scales_differ |= not all(map(np.array_equal, map(to_numpy, part[1:]), self._scales))
        if self._differs and self._scales_differ:
            raise InputError(f"'{self._name}' is quantised, and it is not clear which scale is its own; {UNQUANTISED}")

    def result(self, total_share: float) -> Any:
        return super().result(total_share) if self._differs else self._first  # float64 would round a large integer
