"""The outer optimizer: a round's mixed change as a step with Nesterov's momentum (Douillard and others 2023)."""

from collections.abc import Collection
from typing import Any

import numpy as np

from mixing import trees
from mixing.arrays import is_float, is_tensor
from mixing.spaces import SparseSpace, holds_arrays


def _holds_floats(leaf: Any) -> bool:
    return bool(leaf.is_floating_point()) if is_tensor(leaf) else isinstance(leaf, np.ndarray) and is_float(leaf.dtype)


class OuterOptimizer:
    """What the selection has dropped stays dropped, and loses its velocity. Counters and buffers stay as mixed."""

    def __init__(self, rate: float, momentum: float, buffers: Collection[str] = ()) -> None:
        self._rate, self._momentum, self._buffers = rate, momentum, buffers
        self.velocity: Any = {}  # in the form of the weights

    def step(self, start: Any, mixed: Any) -> Any:
        """The weights after a round that began with `start`. Tensors stay on their device."""
        if (self._rate, self._momentum) == (1, 0):
            return mixed
        return self._of_arrays(start, mixed) if holds_arrays(mixed) else self._of_sparse(start, mixed)

    def _rule(self, start: Any, mixed: Any, velocity: Any) -> tuple[Any, Any]:
        velocity = self._momentum * velocity + mixed - start
        return start + self._rate * (mixed - start + self._momentum * velocity), velocity

    def _of_sparse(self, start: Any, mixed: Any) -> Any:
        space = SparseSpace()
        ids, values = space.locate(mixed)
        before, velocity = (np.bincount(*space.locate(model), len(ids))[ids] for model in (start, self.velocity))
        stepped, velocity = self._rule(before, values, velocity)
        self.velocity = space.model(ids, velocity)
        return space.model(ids, stepped)

    def _of_arrays(self, start: Any, mixed: Any) -> Any:
        before, stepped, velocity = trees.leaves(start), trees.leaves(mixed), trees.leaves(self.velocity)
        ties, self.velocity = trees.ties(stepped), {}
        for name, array in stepped.items():
            if _holds_floats(array) and name not in ties and name not in self._buffers:
                old = [
                    each.to(array.device) if is_tensor(each) else each for each in (before[name], velocity.get(name, 0))
                ]
                moved = (each * (array != 0) for each in self._rule(old[0], array, old[1]))
                stepped[name], self.velocity[name] = moved if is_tensor(array) else map(np.asarray, moved)
        return trees.mapped(mixed, lambda name, _: stepped[ties.get(name, name)])
