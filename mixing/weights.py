"""Sparse weights: names and one array of values."""

import array
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shards.errors import InputError

Vector = NDArray[np.float64]


class Weights(Mapping[str, float]):
    """A read-only mapping from feature names to finite numbers.

    >>> weights = Weights({"Glue": 0.5})
    >>> weights["Glue"], weights.get("LM", 0.0), len(weights)
    (0.5, 0.0, 1)
    """

    def __init__(self, weights: Mapping[str, float] | None = None) -> None:
        if weights and not hasattr(weights, "items"):
            raise InputError(f"weights are a mapping from names to numbers; found {weights!r:.60}")
        weights = weights or {}
        try:
            self._names = "\0".join([*weights, ""]).encode()
            self._values: Vector = np.array(array.array("d", list(weights.values())))
            is_sound = self._names.count(0) == len(weights) and "" not in weights and np.isfinite(self._values).all()
        except UnicodeEncodeError as error:
            raise InputError(f"a feature's name is not valid Unicode: {error}") from None
        except (TypeError, OverflowError):
            is_sound = False
        if not is_sound:  # only now is it worth the time to find the fault
            for name, value in weights.items():
                _check(name, value)

    @cached_property
    def _by_name(self) -> dict[str, float]:
        return dict(zip(self, self._values.tolist(), strict=True))

    def __getitem__(self, name: str) -> float:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.decode().split("\0")[:-1])

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Weights({self._by_name})" if len(self) <= 20 else f"<Weights of {len(self)} features>"


def _check(name: object, value: Any) -> None:
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"a feature's name must be a string, not empty and without NUL; found {name!r}")
    try:
        finite = math.isfinite(value)
    except TypeError:
        raise InputError(f"the value of '{name}' is of type {type(value).__name__}, not a number") from None
    except OverflowError:
        raise InputError(f"the value of '{name}' is too large for a float") from None
    if not finite:
        raise InputError(f"the value of '{name}' is {value}, not finite")


def packed(weights: Mapping[str, float]) -> tuple[bytes, Vector]:
    """The names, each followed by NUL, and the values: the form that name tables take."""
    weights = weights if isinstance(weights, Weights) else Weights(weights)
    return weights._names, weights._values


def from_packed(names: bytes, values: Vector) -> Weights:
    """The reverse of `packed`, for names that are distinct."""
    weights = Weights()
    weights._names = names
    weights._values = values
    is_finite = np.isfinite(values)
    if not is_finite.all():
        first = int(is_finite.argmin())
        _check(list(weights)[first], values[first])
    return weights


def grown(vector: NDArray[Any], size: int) -> NDArray[Any]:
    """`vector`, or a copy padded with zeros, with room for `size` entries and some to spare."""
    if size <= len(vector):
        return vector
    larger = np.zeros(max(size, len(vector) * 3 // 2), vector.dtype)
    larger[: len(vector)] = vector
    return larger
