"""A model as flat named arrays and a layout in JSON, for the formats that hold only such arrays.

The layout says how the arrays are nested, which are tied, and what plain values stand beside them.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixing import trees
from mixing.arrays import Array, is_array, is_sparse, is_tensor, to_numpy, to_tensor, type_named
from shards.errors import InputError

_OF_A_MATRIX = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Slot:
    """Stands in a model for an array that is kept elsewhere. Tied tensors have the same slot."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_tensor: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def filled(self, array: Array) -> Any:
        """What the model has in its place, given the elements."""
        array = array.view(self.dtype).reshape(self.shape)
        return to_tensor(array) if self.is_tensor else array


@dataclass(frozen=True)
class MatrixSlots:
    """Stands in a model for a sparse matrix, which is kept as compressed rows."""

    kind: str  # the name of scipy's class
    shape: tuple[int, ...]
    slots: tuple[Slot, ...]

    def filled(self, arrays: list[Array]) -> Any:
        import scipy.sparse

        return getattr(scipy.sparse, self.kind)(scipy.sparse.csr_array(tuple(arrays), self.shape))


def hollowed(model: Any) -> tuple[Any, dict[str, Array]]:
    """The model with slots in the place of its arrays, and the array of each slot by name."""
    named, arrays, slots = trees.leaves(model), dict[str, Array](), dict[str, Slot]()
    ties = trees.ties(named)

    def slot(name: str, leaf: Any) -> Slot:
        if name not in slots:
            arrays[name] = to_numpy(leaf)
            slots[name] = Slot(name, arrays[name].shape, arrays[name].dtype, is_tensor(leaf))
        return slots[name]

    def hollow(name: str, leaf: Any) -> Any:
        if is_sparse(leaf):
            rows = leaf.tocsr()
            parts = (slot(f"{name}.{part}", getattr(rows, part)) for part in _OF_A_MATRIX)
            return MatrixSlots(type(leaf).__name__, leaf.shape, tuple(parts))
        return slot(ties.get(name, name), leaf) if is_array(leaf) else leaf

    return trees.mapped(model, hollow), arrays


def filled(hollow: Any, read: Callable[[Slot], Array]) -> Any:
    """The reverse of `hollowed`."""
    done = dict[Slot, Any]()

    def fill(name: str, leaf: Any) -> Any:
        if isinstance(leaf, MatrixSlots):
            return leaf.filled([fill(name, slot) for slot in leaf.slots])
        if isinstance(leaf, Slot) and leaf not in done:
            done[leaf] = leaf.filled(read(leaf))
        return done[leaf] if isinstance(leaf, Slot) else leaf

    return trees.mapped(hollow, fill)


def slots_of(hollow: Any) -> dict[str, Slot]:
    """By the name of each place, so a tied slot stands under several."""
    found = dict[str, Slot]()
    for name, leaf in trees.leaves(hollow).items():
        if isinstance(leaf, MatrixSlots):
            found |= {slot.name: slot for slot in leaf.slots}
        elif isinstance(leaf, Slot):
            found[name] = leaf
    return found


def _encoded(node: Any) -> Any:
    if isinstance(node, Slot):
        return {"tensor" if node.is_tensor else "array": [node.name, node.shape, node.dtype.name]}
    if isinstance(node, MatrixSlots):
        return {"matrix": [node.kind, node.shape, [_encoded(slot) for slot in node.slots]]}
    if isinstance(node, Mapping):
        return {"dict": [[_encoded(key), _encoded(value)] for key, value in node.items()]}
    if isinstance(node, list | tuple):
        return {"list" if isinstance(node, list) else "tuple": [_encoded(item) for item in node]}
    if type(node).__module__ == "argparse":  # a Namespace, which comes back as a dict
        return _encoded(vars(node))
    if node is None or isinstance(node, str | int | float | np.generic):
        return node.item() if isinstance(node, np.generic) else node
    raise InputError(f"the model holds a {type(node).__name__}, which only a .pt file can store")


def _decoded(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind in ("tensor", "array"):
        return Slot(content[0], tuple(content[1]), type_named(content[2]), kind == "tensor")
    if kind == "matrix":
        if not content[0].endswith(("_matrix", "_array")):
            raise ValueError(content[0])
        return MatrixSlots(content[0], tuple(content[1]), tuple(map(_decoded, content[2])))
    if kind == "dict":
        return {_decoded(key): _decoded(value) for key, value in content}
    return {"list": list, "tuple": tuple}[kind](map(_decoded, content))


def to_json(hollow: Any) -> str:
    return json.dumps(_encoded(hollow))


def from_json(text: str | bytes) -> Any:
    """Raises ValueError for a text that `to_json` has not written."""
    try:
        return _decoded(json.loads(text))
    except (TypeError, KeyError, IndexError, AttributeError, RecursionError) as error:
        raise ValueError(f"its layout is damaged: {error}") from None
