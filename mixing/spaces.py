"""A model of either kind as one flat vector, so that mixing and optimizers are written once."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable
from mixing.arrays import Array, check_alike, is_float, is_sparse, is_tensor, narrowed, to_numpy, wider
from mixing.trees import has_arrays
from mixing.weights import Vector, Weights, from_packed, packed
from shards.errors import InputError

Ids = NDArray[np.integer[Any]]
Arrays = Mapping[str, NDArray[Any]] | Sequence[NDArray[Any]]
Model = Mapping[str, float] | Arrays


class Space(Protocol):
    """Numbers a model's parameters. Numbers are private to a process; between processes, names count."""

    def __len__(self) -> int: ...

    def copy(self) -> "Space":
        """One with the same numbers, which grows by itself."""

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

    def copy(self) -> "SparseSpace":
        return SparseSpace(self.names.copy())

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
        arrays = plain_arrays(first, self._is_list)
        self._kinds = {name: (array.shape, array.dtype) for name, array in arrays.items()}
        self._widest = {name: array.dtype for name, array in arrays.items()}  # a type for the values of all models
        self._names = list(arrays) if self._is_list else sorted(arrays)
        sizes = [arrays[name].size for name in self._names]
        self._starts = [0, *itertools.accumulate(sizes)]
        self._ids = np.arange(len(self))

    def __len__(self) -> int:
        return self._starts[-1]

    def copy(self) -> "ArraySpace":
        other = copy.copy(self)
        other._widest = dict(self._widest)
        return other

    def locate(self, model: Any) -> tuple[Ids, Vector]:
        arrays = plain_arrays(model, self._is_list)
        if unshared := arrays.keys() ^ self._kinds.keys():
            raise InputError(f"the array '{min(unshared)}' is missing from one of the models")
        values = np.empty(len(self))
        for name, place in self.places().items():
            array = arrays[name]
            check_alike(name, array, *self._kinds[name])
            if not np.isfinite(array).all():
                raise InputError(f"the array '{name}' holds a value that is not finite")
            values[place] = array.ravel()
            if array.dtype.kind in "iu" and (np.abs(values[place]) >= 2**53).any():
                raise InputError(f"the array '{name}' holds an integer past the limit of 2**53")
            self._widest[name] = wider(self._widest[name], array.dtype)
        return self._ids, values

    def model(self, ids: Ids, values: Vector) -> Arrays:
        flat, places = np.zeros(len(self)), self.places()
        flat[ids] = values
        arrays = {}
        for name, (shape, dtype) in self._kinds.items():
            arrays[name] = narrowed(flat[places[name]], dtype, self._widest[name]).reshape(shape)
        return list(arrays.values()) if self._is_list else arrays

    def ordered(self, ids: Ids) -> Ids:
        return np.sort(ids)

    def name(self, id: int) -> str:
        return self._names[int(np.searchsorted(self._starts, id, side="right")) - 1]

    def is_counter(self, name: str) -> bool:
        """Whether an array holds integers, which count something and are never averaged."""
        return not is_float(self._kinds[name][1])

    def places(self) -> dict[str, slice]:
        """The ids of each array's elements."""
        return {name: slice(*ends) for name, ends in zip(self._names, itertools.pairwise(self._starts), strict=True)}


def plain_arrays(model: Any, is_list: bool) -> dict[str, Array]:
    """The arrays of a model that must be one list, or else one mapping, of them."""
    if not holds_arrays(model) or not isinstance(model, list | tuple if is_list else Mapping):
        raise InputError(f"expected a {'list' if is_list else 'mapping'} of arrays, like the first model")
    named = model.items() if isinstance(model, Mapping) else enumerate(model)
    try:
        return {str(name): to_numpy(array) for name, array in named}
    except ValueError as error:
        raise InputError(f"a part of the model is no array: {error}") from None


def holds_arrays(model: object) -> bool:
    """Whether a model is made of arrays, and not of sparse weights. Anything that is neither is refused."""
    if isinstance(model, Weights):
        return False
    if isinstance(model, Mapping):
        return not set(map(type, model.values())) <= {float} and has_arrays(model)  # the first test is the quicker
    if isinstance(model, list | tuple) or is_tensor(model) or is_sparse(model):
        return True
    raise InputError(f"a model is a mapping from names to numbers or arrays, or a list of arrays; found {model!r:.60}")


def space_of(model: Any) -> SparseSpace | ArraySpace:
    """A new space for models of this one's kind."""
    return ArraySpace(model) if holds_arrays(model) else SparseSpace()
