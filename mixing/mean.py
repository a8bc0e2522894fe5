"""The mean of the shards' models, cut to the selected features."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from mixing import selection
from mixing.array_mixer import ArrayMixer
from mixing.norms import NORMS
from mixing.selection import Selection
from mixing.shares import Shares, check_form, read_shares
from mixing.spaces import Ids, SparseSpace, holds_arrays
from mixing.weights import Vector, Weights, grown
from shards.errors import InputError

ShardWeights = Iterable[float] | Iterable[Any] | None


class WeightMean:
    """Takes in sparse weights one after another, so sums are in shard order and only one model is in memory."""

    def __init__(self, space: SparseSpace, selection: Selection) -> None:
        self.space = space
        self._selection = selection
        self._norm = NORMS[selection.norm]() if selection.norm else None
        self._sum: Vector = np.zeros(0)
        self.holders = np.zeros(0, np.int32)  # how many models have each feature; the space may have some that none has

    def take(self, model: Any, share: Any) -> None:
        """`share` is a number, or a function that gives one for each of the model's names."""
        ids, values = self.space.locate(model)
        self.add(ids, values, share(self.space.names.pack(ids)) if callable(share) else share)

    def add(self, ids: Ids, values: Vector, share: float | Vector = 1.0) -> None:
        """Take in a model, as its space has located it."""
        self._sum, self.holders = grown(self._sum, len(self.space)), grown(self.holders, len(self.space))
        ids = ids.astype(np.intp, copy=False)  # once, and not in each sum
        np.add.at(self.holders, ids, np.int32(1))
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(self._sum, ids, values * share)
        if self._norm:
            self._norm.add(ids, values)

    def selected(self, shards: int, total_share: float) -> tuple[Ids, Vector]:
        """The features that are kept, and their means."""
        norms = self._norm.result(len(self.space), shards) if self._norm else np.zeros(0)
        kept = self._selection.choose(self.space, np.flatnonzero(self.holders), norms)
        means = self._sum[kept] / total_share
        if not (is_finite := np.isfinite(means)).all():
            name = self.space.name(int(kept[is_finite.argmin()]))
            raise InputError(f"the sum of the values of '{name}' is not finite")
        return kept, means

    def mean(self, shards: int, total_share: float) -> Weights:
        return self.space.model(*self.selected(shards, total_share))


def mix_selected(
    models: Iterable[Any], chosen: Selection, shares: Shares | None = None, buffers: Collection[str] | None = None
) -> Any:
    """`mix`, for a selection that has been parsed. It leaves the arrays of `buffers` alone."""
    mean: WeightMean | ArrayMixer | None = None
    count, each = 0, iter(shares.each) if shares else itertools.repeat(1.0)
    for model in models:
        if (share := next(each, None)) is None:
            raise InputError(f"more models than the {count} shard_weights")
        try:
            if mean is None:
                mean = ArrayMixer(model, chosen, buffers) if holds_arrays(model) else WeightMean(SparseSpace(), chosen)
            check_form(share, model)
            mean.take(model, share)
        except InputError as error:
            raise InputError(f"model {count}: {error}") from None
        count += 1
    if mean is None:
        raise InputError("no models to mix")
    if shares and count < len(shares.each):
        raise InputError(f"{len(shares.each)} shard_weights for {count} models")
    return mean.mean(count, shares.total if shares else count)


@overload
def mix(
    models: Iterable[Mapping[str, float]], select: str | None = None, shard_weights: ShardWeights = None
) -> Weights: ...
@overload
def mix(
    models: Iterable[Mapping[str, NDArray[Any]]], select: str | None = None, shard_weights: ShardWeights = None
) -> dict[str, NDArray[Any]]: ...
@overload
def mix(
    models: Iterable[Sequence[NDArray[Any]]], select: str | None = None, shard_weights: ShardWeights = None
) -> list[NDArray[Any]]: ...
@overload
def mix(models: Iterable[Any], select: str | None = None, shard_weights: ShardWeights = None) -> Any: ...
def mix(models: Iterable[Any], select: str | None = None, shard_weights: ShardWeights = None) -> Any:
    """Average models by name, counting an absent feature as zero.

    `models` is read once, so a generator keeps only one of them in memory. `select` is 'NORM select_k K',
    'NORM cut THRESHOLD' or 'NAMES_FILE feature_names'; without it every feature is kept. `shard_weights`
    change the mean, not the selection. Raises ValueError on no models or a value that is not finite.

    >>> mix([{"a": 1.0}, {"a": 3.0, "b": 4.0}], shard_weights=[3, 1])
    Weights({'a': 1.5, 'b': 1.0})

    A shard's weight may have the form of a model, with a number for each feature. A feature to which no shard gives
    any weight takes the plain mean.

    >>> mix([{"a": 1.0, "c": 1.0}, {"a": 3.0, "b": 4.0}], shard_weights=[{"a": 3}, {"a": 1, "b": 9}])
    Weights({'a': 1.5, 'b': 4.0, 'c': 0.5})

    Arrays keep their shape, and the first model's type where that can hold the result. Selection zeroes single
    elements; integer counters take the maximum. Tensors, scipy's sparse matrices and nested dicts come back
    as they were given.

    >>> one = {"w": np.array([1.0, 0.1]), "steps": np.array([5])}
    >>> two = {"w": np.array([3.0, 0.1]), "steps": np.array([7])}
    >>> mix([one, two], select="l2 select_k 1")
    {'w': array([2., 0.]), 'steps': array([7])}
    """
    shares = None if shard_weights is None else read_shares(shard_weights)
    return mix_selected(several(models, "mix takes several models, as in mix([a, b])"), selection.parse(select), shares)


def several(models: Any, usage: str) -> Iterable[Any]:
    """An iterator over the models. A single mapping is refused, as its names would pass for models."""
    if isinstance(models, Mapping):
        raise InputError(f"{usage}; it was given a single mapping")
    try:
        return iter(models)  # type: ignore[no-any-return]
    except TypeError:
        raise InputError(f"{usage}; it was given {models!r:.60}") from None
