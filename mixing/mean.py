"""The mean of the shards' models, cut to the selected features."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from mixing import selection
from mixing.array_mixer import ArrayMixer
from mixing.norms import NORMS
from mixing.selection import Selection
from mixing.spaces import Ids, SparseSpace, holds_arrays
from mixing.weights import Vector, Weights, grown
from shards.errors import InputError


class Mixer:
    """Takes in sparse weights one after another, so sums are in shard order and only one model is in memory."""

    def __init__(self, space: SparseSpace, selection: Selection) -> None:
        self.space = space
        self._selection = selection
        self._norm = NORMS[selection.norm]() if selection.norm else None
        self._sum: Vector = np.zeros(0)

    def take(self, model: Any, share: float) -> None:
        self.add(*self.space.locate(model), share)

    def add(self, ids: Ids, values: Vector, share: float = 1.0) -> None:
        """Take in a model, as its space has located it."""
        self._sum = grown(self._sum, len(self.space))
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(self._sum, ids, values * share)
        if self._norm:
            self._norm.add(ids, values)

    def mean(self, shards: int, total_share: float, among: Ids | None = None) -> Weights:
        """`among` narrows the choice to some ids."""
        size = len(self.space)
        norms = self._norm.result(size, shards) if self._norm else np.zeros(0)
        kept = self._selection.choose(self.space, np.arange(size) if among is None else among, norms)
        means = self._sum[kept] / total_share
        if not (is_finite := np.isfinite(means)).all():
            name = self.space.name(int(kept[is_finite.argmin()]))
            raise InputError(f"the sum of the values of '{name}' is not finite")
        return self.space.model(kept, means)


def scaled_shares(shard_weights: Iterable[float]) -> list[float]:
    """The shard weights, scaled by a power of two. That is exact, and keeps their sum finite."""
    wrong_form = InputError(f"shard_weights must be a list with a number for each model; found {shard_weights!r:.60}")
    if isinstance(shard_weights, Mapping | Set | str | bytes):  # these can be iterated, but not as was meant
        raise wrong_form
    try:
        shares = [float(share) for share in shard_weights]
    except (TypeError, ValueError, OverflowError):
        raise wrong_form from None
    if not all(0 <= share < math.inf for share in shares) or not any(shares):
        raise InputError("shard_weights must be finite and non-negative, and not all zero")
    _, exponent = math.frexp(max(shares))
    return [math.ldexp(share, -exponent) for share in shares]


def mix_selected(
    models: Iterable[Any], chosen: Selection, shares: list[float] | None = None, buffers: Collection[str] | None = None
) -> Any:
    """`mix`, for a selection that has been parsed. It leaves the arrays of `buffers` alone."""
    mixer: Mixer | ArrayMixer | None = None
    count = 0
    for model in models:
        if shares is not None and count == len(shares):
            raise InputError(f"more models than the {len(shares)} shard_weights")
        try:
            if mixer is None:
                mixer = ArrayMixer(model, chosen, buffers) if holds_arrays(model) else Mixer(SparseSpace(), chosen)
            mixer.take(model, shares[count] if shares else 1.0)
        except InputError as error:
            raise InputError(f"model {count}: {error}") from None
        count += 1
    if mixer is None:
        raise InputError("no models to mix")
    if shares is not None and count < len(shares):
        raise InputError(f"{len(shares)} shard_weights for {count} models")
    return mixer.mean(count, math.fsum(shares) if shares else count)


@overload
def mix(
    models: Iterable[Mapping[str, float]], select: str | None = None, shard_weights: Iterable[float] | None = None
) -> Weights: ...
@overload
def mix(
    models: Iterable[Mapping[str, NDArray[Any]]],
    select: str | None = None,
    shard_weights: Iterable[float] | None = None,
) -> dict[str, NDArray[Any]]: ...
@overload
def mix(
    models: Iterable[Sequence[NDArray[Any]]], select: str | None = None, shard_weights: Iterable[float] | None = None
) -> list[NDArray[Any]]: ...
@overload
def mix(models: Iterable[Any], select: str | None = None, shard_weights: Iterable[float] | None = None) -> Any: ...
def mix(models: Iterable[Any], select: str | None = None, shard_weights: Iterable[float] | None = None) -> Any:
    """Average models by name, counting an absent feature as zero.

    `models` is read once, so a generator keeps only one of them in memory. `select` is 'NORM select_k K',
    'NORM cut THRESHOLD' or 'NAMES_FILE feature_names'; without it every feature is kept. `shard_weights`
    change the mean, not the selection. Raises ValueError on no models or a value that is not finite.

    >>> mix([{"a": 1.0}, {"a": 3.0, "b": 4.0}], shard_weights=[3, 1])
    Weights({'a': 1.5, 'b': 1.0})

    Arrays keep their shape, and the first model's type where that can hold the result. Selection zeroes single
    elements; integer arrays take the maximum. Tensors, scipy's sparse matrices and nested dicts come back
    as they were given.

    >>> one = {"w": np.array([1.0, 0.1]), "steps": np.array([5])}
    >>> two = {"w": np.array([3.0, 0.1]), "steps": np.array([7])}
    >>> mix([one, two], select="l2 select_k 1")
    {'w': array([2., 0.]), 'steps': array([7])}
    """
    if isinstance(models, Mapping):
        raise InputError("mix takes several models, as in mix([a, b]); it was given a single mapping")
    try:
        models = iter(models)
    except TypeError:
        raise InputError(f"mix takes several models, as in mix([a, b]); it was given {models!r:.60}") from None
    shares = None if shard_weights is None else scaled_shares(shard_weights)
    return mix_selected(models, selection.parse(select), shares)
