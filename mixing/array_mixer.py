"""Mixing models of arrays, part by part."""

import zlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mixing import trees
from mixing.arrays import Array, is_array, is_float, is_sparse, to_numpy
from mixing.norms import NORMS
from mixing.parts import mean_for
from mixing.selection import Everything, Selection
from mixing.spaces import ArraySpace, holds_arrays, plain_arrays
from shards.errors import InputError

_STATISTICS = ("running_mean", "running_var")  # the names of BatchNorm's buffers
_MOST_SELECTED = 2**31  # elements of a sparse matrix, zeros included


class _Selector:
    """Gathers the norm of each element of the arrays of floats."""

    def __init__(self, named: Mapping[str, Any], is_list: bool, selection: Selection) -> None:
        shapes = {name: np.broadcast_to(0.0, part.shape) for name, part in named.items() if is_array(part)}
        if too_large := [name for name in shapes if is_sparse(named[name]) and shapes[name].size > _MOST_SELECTED]:
            raise InputError(f"the matrix '{too_large[0]}' is past the limit of 2**31 elements for a selection")
        self._space, self._selection = ArraySpace(list(shapes.values()) if is_list else shapes), selection
        self._norm = NORMS[selection.norm]() if selection.norm else None
        floats = (name for name in shapes if is_sparse(named[name]) or is_float(to_numpy(named[name]).dtype))
        self._checksums = {name: set[int]() for name in floats}

    def add(self, named: Mapping[str, Any]) -> None:
        places = self._space.places()
        for name, checksums in self._checksums.items():
            part = named[name]
            values = (part.toarray() if is_sparse(part) else to_numpy(part)).astype(np.float64).ravel()
            checksums.add(zlib.crc32(values.data))
            if self._norm:  # in an array, a zero is an absent feature
                ids = np.flatnonzero((values != 0) & np.isfinite(values))
                self._norm.add(places[name].start + ids, values[ids])

    def constant(self) -> set[str]:
        """The arrays that are the same in all models."""
        return {name for name, checksums in self._checksums.items() if len(checksums) == 1}

    def kept(self, count: int, spared: Collection[str]) -> dict[str, Array]:
        """A flag for each element of the arrays that take part."""
        places = {name: place for name, place in self._space.places().items() if name in self._checksums}
        places = {name: place for name, place in places.items() if name not in spared}
        ids = np.concatenate([np.zeros(0, np.int64), *(np.arange(p.start, p.stop) for p in places.values())])
        norms = self._norm.result(len(self._space), count) if self._norm else np.zeros(0)
        is_kept = np.zeros(len(self._space), bool)
        is_kept[self._selection.choose(self._space, ids, norms)] = True
        return {name: is_kept[place] for name, place in places.items()}


class ArrayMixer:
    """Takes in one model after another. It holds only their sums, and gives a model of the first one's form.

    A selection leaves `buffers` alone. Where these are not known, they are guessed for a model that is not plain.
    """

    def __init__(self, first: Any, selection: Selection, buffers: Collection[str] | None = None) -> None:
        self._is_plain, self._is_list, self._buffers = trees.is_plain(first), isinstance(first, list | tuple), buffers
        named = self._named(first)
        self._form, self._ties = trees.mapped(first, lambda name, leaf: None), trees.ties(named)
        self._names = dict.fromkeys(named)
        named = {name: part for name, part in named.items() if name not in self._ties}
        self._means: dict[str, Any] = {name: mean_for(name, part) for name, part in named.items()}
        selects = not isinstance(selection, Everything)
        self._selector = _Selector(named, self._is_plain and self._is_list, selection) if selects else None

    def _named(self, model: Any) -> dict[str, Any]:
        if self._is_plain:
            return plain_arrays(model, self._is_list)
        if not holds_arrays(model):
            raise InputError("expected arrays, like those of the first model")
        return trees.leaves(model)

    def take(self, model: Any, share: float) -> None:
        named = self._named(model)
        trees.check_same_names(named, self._names)
        for name, original in self._ties.items():
            if not np.array_equal(to_numpy(named[name]), to_numpy(named[original])):
                raise InputError(f"'{name}' differs from '{original}', but is tied to it in the first model")
        for name, mean in self._means.items():
            mean.add(named[name], share)
        if self._selector:
            self._selector.add(named)

    def _spared(self, selector: _Selector, count: int) -> Collection[str]:
        if self._buffers is not None or self._is_plain:
            return self._buffers or ()
        constant = selector.constant() if count > 1 else set()
        return constant.union(name for name in self._means if name.endswith(_STATISTICS))

    def mean(self, count: int, total_share: float) -> Any:
        kept = self._selector.kept(count, self._spared(self._selector, count)) if self._selector else {}
        results = {
            name: mean.result(total_share, kept[name]) if name in kept else mean.result(total_share)
            for name, mean in self._means.items()
        }
        if self._is_plain:
            return list(results.values()) if self._is_list else results
        return trees.mapped(self._form, lambda name, _: results[self._ties.get(name, name)])
