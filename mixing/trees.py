"""Models whose arrays lie in nested dicts, lists and tuples, beside plain values such as an epoch's number."""

import copy
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from mixing.arrays import identity, is_array, to_numpy
from shards.errors import InputError


def mapped(tree: Any, change: Callable[[str, Any], Any], name: str = "") -> Any:
    """The same containers with changed leaves. A leaf's name is the keys that lead to it, with dots between them."""
    prefix = f"{name}." if name else ""
    if isinstance(tree, Mapping):
        result = copy.copy(tree) if isinstance(tree, dict) else {}  # a state dict has an attribute that must stay
        for key, value in tree.items():
            result[key] = mapped(value, change, f"{prefix}{key}")
        return result
    if type(tree) in (list, tuple):
        return type(tree)(mapped(value, change, f"{prefix}{place}") for place, value in enumerate(tree))
    return change(name, tree)


def leaves(tree: Any) -> dict[str, Any]:
    found = dict[str, Any]()

    def note(name: str, leaf: Any) -> None:
        if name in found:
            raise InputError(f"two parts of the model have the name '{name}'")
        found[name] = leaf

    mapped(tree, note)
    return found


def has_arrays(tree: Any) -> bool:
    if isinstance(tree, Mapping):
        return any(has_arrays(value) for value in tree.values() if not isinstance(value, float))
    return any(map(has_arrays, tree)) if type(tree) in (list, tuple) else is_array(tree)


def is_plain(model: Any) -> bool:
    """Whether it is one mapping or list of numpy's arrays, or of numbers that are taken as such."""

    def is_numeric(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return all(is_numeric(item) and not is_array(item) for item in value)
        return isinstance(value, np.ndarray | np.generic | int | float)

    return not is_array(model) and all(map(is_numeric, model.values() if isinstance(model, Mapping) else model))


def ties(named: Mapping[str, Any]) -> dict[str, str]:
    """For each tensor that is tied to an earlier one, the name of that."""
    first = dict[Hashable, str]()
    found = {name: first.setdefault(key, name) for name, leaf in named.items() if (key := identity(leaf))}
    return {name: original for name, original in found.items() if name != original}


def check_tied(name: str, original: str, part: Any, other: Any) -> None:
    if not np.array_equal(to_numpy(part), to_numpy(other)):
        raise InputError(f"'{name}' differs from '{original}', but is tied to it in the first model")
