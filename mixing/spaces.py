"""A model of either kind as one flat vector, so that mixing and optimizers are written once."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable
from mixing.weights import Vector, Weights, from_packed, packed
from shards.errors import InputError

Ids = NDArray[np.integer[Any]]
Arrays = Mapping[str, NDArray[Any]] | Sequence[NDArray[Any]]
Model = Mapping[str, float] | Arrays


class Space(Protocol):
    """Numbers a model's parameters. Numbers are private to a process; between processes, names count."""

    def __len__(self) -> int: ...

    def locate(self, model: Any) -> tuple[Ids, Vector]:
        """The ids and values of a model's parameters."""

    def model(self, ids: Ids, values: Vector) -> Any:
        """The model that has these values, and zero elsewhere."""

    def ordered(self, ids: Ids) -> Ids:
        """`ids` in an order that is the same in every process."""

    def name(self, id: int) -> str:
        """The name of the feature, or of the array that holds the element."""


class SparseSpace:
    """Feature names, numbered as they appear."""

    def __init__(self, names: NameTable | None = None) -> None:
        self.names = NameTable() if names is None else names

    def __len__(self) -> int:
        return len(self.names)

    def locate(self, model: Any) -> tuple[Ids, Vector]:
        if holds_arrays(model):
            raise InputError("a model of arrays cannot be combined with sparse weights")
        names, values = packed(model)
        return self.names.add(names), values

    def model(self, ids: Ids, values: Vector) -> Weights:
        return from_packed(self.names.pack(ids), values)

    def ordered(self, ids: Ids) -> Ids:
        return self.names.sorted(ids)

    def name(self, id: int) -> str:
        return self.names.pack(np.array([id])).decode()[:-1]


class ArraySpace:
    """The elements of arrays with the names, shapes and types of a first model, in the order of the names."""

    def __init__(self, first: Arrays) -> None:
        self._is_list = not isinstance(first, Mapping)
        arrays = self._named(first)
        self._kinds = {name: (array.shape, array.dtype) for name, array in arrays.items()}
        self._widest = {name: array.dtype for name, array in arrays.items()}  # a type for the values of all models
        self._names = list(arrays) if self._is_list else sorted(arrays)
        sizes = [arrays[name].size for name in self._names]
        self._starts = [0, *itertools.accumulate(sizes)]
        self._ids = np.arange(len(self))

    def __len__(self) -> int:
        return self._starts[-1]

    def _named(self, model: Any) -> dict[str, NDArray[Any]]:
        if not holds_arrays(model) or self._is_list == isinstance(model, Mapping):
            kind = "list" if self._is_list else "mapping"
            raise InputError(f"expected a {kind} of arrays, like the first model")
        items = enumerate(model) if self._is_list else model.items()
        try:
            return {str(name): np.asarray(array) for name, array in items}
        except ValueError as error:
            raise InputError(f"a part of the model is no array: {error}") from None

    def locate(self, model: Any) -> tuple[Ids, Vector]:
        arrays = self._named(model)
        if unshared := arrays.keys() ^ self._kinds.keys():
            raise InputError(f"the array '{min(unshared)}' is missing from one of the models")
        values = np.empty(len(self))
        for name, place in self._places().items():
            array, (shape, dtype) = arrays[name], self._kinds[name]
            if array.shape != shape:
                raise InputError(f"the array '{name}' has shape {array.shape}, but {shape} in the first model")
            if array.dtype.kind not in "fiub":
                raise InputError(f"the array '{name}' holds {array.dtype}, not real numbers")
            if dtype.kind != "f" and array.dtype.kind == "f" and (array != array.round()).any():
                raise InputError(f"the array '{name}' holds fractions, but {dtype} in the first model")
            if not np.isfinite(array).all():
                raise InputError(f"the array '{name}' holds a value that is not finite")
            values[place] = array.ravel()
            if array.dtype.kind in "iu" and (np.abs(values[place]) >= 2**53).any():
                raise InputError(f"the array '{name}' holds an integer past the limit of 2**53")
            self._widest[name] = np.promote_types(self._widest[name], array.dtype)
        return self._ids, values

    def model(self, ids: Ids, values: Vector) -> Arrays:
        flat, places = np.zeros(len(self)), self._places()
        flat[ids] = values
        arrays = {}
        for name, (shape, dtype) in self._kinds.items():
            part = flat[places[name]]
            if self._widest[name] != dtype and not _fits(part, dtype):
                dtype = self._widest[name]
            arrays[name] = part.astype(dtype).reshape(shape)
        return list(arrays.values()) if self._is_list else arrays

    def ordered(self, ids: Ids) -> Ids:
        return np.sort(ids)

    def name(self, id: int) -> str:
        return self._names[int(np.searchsorted(self._starts, id, side="right")) - 1]

    def counters(self) -> Ids:
        """The elements of integer arrays, which count something and are never averaged."""
        whole = [self._ids[place] for name, place in self._places().items() if self._kinds[name][1].kind != "f"]
        return np.concatenate([self._ids[:0], *whole])

    def _places(self) -> dict[str, slice]:
        return {name: slice(*ends) for name, ends in zip(self._names, itertools.pairwise(self._starts), strict=True)}


def _fits(values: Vector, dtype: np.dtype[Any]) -> bool:
    """Whether the values lie within the range of the type."""
    if dtype.kind == "b":
        least, most = 0.0, 1.0
    else:
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        least, most = float(limits.min), float(limits.max)
    return bool(least <= values.min(initial=0) and values.max(initial=0) <= most)


def holds_arrays(model: object) -> bool:
    """Whether a model is made of arrays, and not of sparse weights. Anything that is neither is refused."""
    if isinstance(model, Weights):
        return False
    if isinstance(model, Mapping):
        return any(isinstance(value, np.ndarray) for value in model.values())
    if isinstance(model, list | tuple):
        return True
    raise InputError(f"a model is a mapping from names to numbers or arrays, or a list of arrays; found {model!r:.60}")


def space_of(model: Any) -> SparseSpace | ArraySpace:
    """A new space for models of this one's kind."""
    return ArraySpace(model) if holds_arrays(model) else SparseSpace()
