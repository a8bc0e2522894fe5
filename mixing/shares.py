"""`shard_weights`: how much each shard counts in a mean, as a whole or feature by feature."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixing import trees
from mixing.arrays import Array, to_numpy
from mixing.spaces import Ids, SparseSpace, holds_arrays
from mixing.weights import Vector, grown
from shards.errors import InputError

_RANGE = "shard_weights must be finite and non-negative, and not all zero"


class Shares(NamedTuple):
    """What each model is multiplied by, and what their sum is divided by."""

    each: Sequence[Any]  # numbers; functions of packed names for sparse weights; or arrays by name
    total: float


def scaled_shares(shard_weights: Iterable[float]) -> list[float]:
    """The shard weights, scaled by a power of two. That is exact, and keeps their sum finite."""
    try:
        shares = [float(share) for share in shard_weights]
    except (TypeError, ValueError, OverflowError):
        raise _wrong_form(shard_weights) from None
    if not all(0 <= share < math.inf for share in shares) or not any(shares):
        raise InputError(_RANGE)
    _, exponent = math.frexp(max(shares))
    return [math.ldexp(share, -exponent) for share in shares]


def _wrong_form(given: object) -> InputError:
    return InputError(f"shard_weights must be a list with a number for each model, or with models; found {given!r:.60}")


def _fraction(own: Array, total: Array, shards: int) -> Array:
    """Where no shard has any weight, all count alike."""
    if (own < 0).any() or not np.isfinite(total).all():
        raise InputError(_RANGE)
    fraction = np.full(own.shape, 1 / shards)
    np.divide(own, total, out=fraction, where=total > 0)
    return fraction


def _by_feature(given: Sequence[Mapping[str, float]]) -> list[Any]:
    space, totals = SparseSpace(), np.zeros(0)
    located = [space.locate(weights) for weights in given]
    for ids, values in located:
        if (values < 0).any():
            raise InputError(_RANGE)
        totals = grown(totals, len(space))
        totals[ids] += values

    def share(ids: Ids, values: Vector, names: bytes) -> Vector:
        asked = space.names.add(names)
        return _fraction(np.bincount(ids, values, len(space))[asked], grown(totals, len(space))[asked], len(given))

    return [partial(share, *each) for each in located]


def _by_element(given: Sequence[Any]) -> list[dict[str, Any]]:
    named = [{name: to_numpy(leaf).astype(np.float64) for name, leaf in trees.leaves(each).items()} for each in given]
    shapes = [{name: array.shape for name, array in each.items()} for each in named]
    if any(each != shapes[0] for each in shapes):
        raise InputError("shard_weights must all have the same arrays, with the same shapes")
    totals = {name: np.sum([each[name] for each in named], axis=0) for name in named[0]}
    plain = {"": 1 / len(given)}  # for an array that the shard weights lack
    return [plain | {name: _fraction(each[name], totals[name], len(given)) for name in each} for each in named]


def read_shares(shard_weights: Iterable[Any]) -> Shares:
    if isinstance(shard_weights, Mapping | Set | str | bytes) or not isinstance(shard_weights, Iterable):
        raise _wrong_form(shard_weights)  # the first four can be iterated, but not as was meant
    given = list(shard_weights)
    if not given or not all(isinstance(each, Mapping | list | tuple) for each in given):
        return Shares(shares := scaled_shares(given), math.fsum(shares))
    return Shares(_by_element(given) if any(map(holds_arrays, given)) else _by_feature(given), 1.0)


def check_form(share: Any, model: Any) -> None:
    """Refuse one of `Shares.each` that does not fit its model."""
    if isinstance(share, float):
        return
    if callable(share) == holds_arrays(model):
        raise InputError("shard_weights must be numbers, or have the form of the models")
    leaves = {} if callable(share) else trees.leaves(model)
    for name in share.keys() - {""} if leaves else ():
        if name not in leaves or tuple(np.shape(leaves[name])) != share[name].shape:
            raise InputError(f"shard_weights have an array '{name}', but the model has none of that name and shape")
