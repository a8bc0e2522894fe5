"""Mixing models of arrays, part by part."""

import zlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mixing import trees
from mixing.arrays import Array, is_array, is_float, is_sparse, to_numpy
from mixing.norms import NORMS
from mixing.parts import kept_copy
from mixing.selection import Everything, Selection
from mixing.spaces import ArraySpace, holds_arrays, plain_arrays
from shards.errors import InputError

_STATISTICS = ("running_mean", "running_var")  # the names of BatchNorm's buffers
_MOST_SELECTED = 2**31  # elements of a sparse matrix, zeros included


class _Selector:
    """Gathers the norm of each element of those arrays of floats that are `among` the names."""

    def __init__(self, named: Mapping[str, Any], among: Collection[str], is_list: bool, selection: Selection) -> None:
        shapes = {name: np.broadcast_to(0.0, part.shape) for name, part in named.items() if is_array(part)}
        if too_large := [name for name in shapes if is_sparse(named[name]) and shapes[name].size > _MOST_SELECTED]:
            raise InputError(f"the matrix '{too_large[0]}' is past the limit of 2**31 elements for a selection")
        self._space, self._selection = ArraySpace(list(shapes.values()) if is_list else shapes), selection
        self._norm = NORMS[selection.norm]() if selection.norm else None
        floats = (name for name in shapes if is_sparse(named[name]) or is_float(to_numpy(named[name]).dtype))
        self._checksums = {name: set[int]() for name in floats if name in among}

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

    Training knows its `buffers`, which a selection leaves alone, and its models are the shards of one run. Without
    them the models count as strangers (see `roles_of`), and buffers are guessed for a model that is not plain.
    """

    def __init__(self, first: Any, selection: Selection, buffers: Collection[str] | None = None) -> None:
        from mixing.adapters import factors  # late, as a task on sparse weights has no use for these
        from mixing.roles import WEIGHTS, roles_of

        self._is_plain, self._is_list, self._buffers = trees.is_plain(first), isinstance(first, list | tuple), buffers
        named = self._named(first)
        self._form, self._ties = trees.mapped(first, lambda name, leaf: None), trees.ties(named)
        self._roles = roles_of(named if self._is_plain else first, named, strangers=buffers is None)
        roles = {name: role for name, role in self._roles.items() if name not in self._ties}
        self._records = {name: kept_copy(named[name]) for name, role in roles.items() if role.optional}
        self._means: dict[str, Any] = {
            name: role.mean(name, role.taken(name, named.__getitem__)) for name, role in roles.items()
        }
        self._selector = None
        if not isinstance(selection, Everything):
            if buffers is None and any(factors(name, named) for name in named):
                raise InputError("a selection cannot be made among the factors of an adapter; merge it first")
            joined = {name for role in roles.values() for name in role.together}
            among = {name for name, role in roles.items() if role == WEIGHTS} - joined
            untied = {name: named[name] for name in roles}
            self._selector = _Selector(untied, among, self._is_plain and self._is_list, selection)

    def _named(self, model: Any) -> dict[str, Any]:
        if self._is_plain:
            return plain_arrays(model, self._is_list)
        if not holds_arrays(model):
            raise InputError("expected arrays, like those of the first model")
        return trees.leaves(model)

    def take(self, model: Any, share: float | Mapping[str, Any]) -> None:
        """A mapping has the shares of single elements for some arrays, and under "" the share of all other parts."""
        from mixing.roles import check_same_parts

        named, shares = self._named(model), share if isinstance(share, Mapping) else {"": share}
        if len(shares) > 1 and any(len(role.together) > 1 for role in self._roles.values()):
            raise InputError("adapters and quantised weights take one shard weight for each model")
        check_same_parts(named if self._is_plain else model, named, self._roles)
        for name, original in self._ties.items():
            if not self._roles[name].optional:
                trees.check_tied(name, original, named[name], named[original])
        for name, mean in list(self._means.items()):
            try:
                mean.add(self._roles[name].taken(name, named.__getitem__), shares.get(name, shares[""]))
            except (InputError, KeyError):
                if name not in self._records:
                    raise
                del self._means[name]
        if self._selector:
            self._selector.add(named)

    def _spared(self, selector: _Selector, count: int) -> Collection[str]:
        if self._buffers is not None or self._is_plain:
            return self._buffers or ()
        constant = selector.constant() if count > 1 else set()
        return constant.union(name for name in self._means if name.endswith(_STATISTICS))

    def mean(self, count: int, total_share: float) -> Any:
        kept = self._selector.kept(count, self._spared(self._selector, count)) if self._selector else {}
        results = self._records | {
            name: mean.result(total_share, kept[name]) if name in kept else mean.result(total_share)
            for name, mean in self._means.items()
        }
        if self._is_plain:
            return list(results.values()) if self._is_list else {name: results[name] for name in self._roles}
        return trees.mapped(self._form, lambda name, _: results[self._ties.get(name, name)])
