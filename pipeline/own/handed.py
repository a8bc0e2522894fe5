"""The weights in the form in which a user's trainer gets them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from mixing.spaces import Ids, SparseSpace
from mixing.weights import Vector
from pipeline.learning.replica import Replica


class _SortedOnUse(dict[str, float]):
    """A dict that puts its names in order once it is iterated, which most trainers never do."""

    _is_sorted = False

    def _sorted(self) -> Any:
        if not self._is_sorted:
            self._is_sorted = True
            items = sorted(super().items())
            self.clear()
            self.update(items)
        return super()

    def __iter__(self) -> Any:
        return iter(self._sorted().keys())

    def keys(self) -> Any:
        return self._sorted().keys()

    def values(self) -> Any:
        return self._sorted().values()

    def items(self) -> Any:
        return self._sorted().items()


@lru_cache(maxsize=1)
def _as_dict(names: bytes, values: bytes) -> dict[str, float]:
    """The shards that a worker trains one after another all begin with the same weights."""
    return dict(zip(names.decode().split("\0")[:-1], np.frombuffer(values).tolist(), strict=True))


class HandedWeights:
    """Gives copies of a replica's weights, which the trainer may change or keep. Sparse ones are a dict, by name.

    Making a dict of 100,000 names takes 50 ms and copying it 1 ms, so one is kept, and only what changed is entered.
    """

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._by_name: dict[str, float] = {}
        self._entered: Vector = np.zeros(0)  # the weights that `_by_name` holds
        self._is_sorted = True

    def copy(self) -> Any:
        space, weights = self._replica.space, self._replica.fit()
        if not isinstance(space, SparseSpace):
            arrays = self._replica.model()
            return dict(arrays) if isinstance(arrays, Mapping) else arrays
        before = np.pad(self._entered, (0, len(weights) - len(self._entered)))
        changed: Ids = np.flatnonzero(weights != before)
        self._entered = weights.copy()
        if 2 * len(changed) > len(self._by_name):
            held = space.ordered(np.flatnonzero(weights))
            self._by_name = _as_dict(space.names.pack(held), weights[held].tobytes()).copy()
            self._is_sorted, changed = True, changed[:0]
        elif not before[changed].all():
            self._is_sorted = False
        for name, value in zip(space.model(changed, weights[changed]), weights[changed].tolist(), strict=True):
            if value:
                self._by_name[name] = value
            else:
                del self._by_name[name]
        return self._by_name.copy() if self._is_sorted else _SortedOnUse(self._by_name)
