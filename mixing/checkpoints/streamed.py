"""The mean of open checkpoints, of which only a small piece is in memory at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from mixing import adapters, trees
from mixing.arrays import Array
from mixing.checkpoints.base import ArrayFile
from mixing.layout import Slot
from mixing.roles import check_same_parts, roles_of
from shards.errors import InputError, in_file

_PIECE = 1 << 16  # elements, whose sums stay in the processor's cache


class StreamedMean:
    """Has the form of the first checkpoint, and offers the `hollow` and the `pieces` that a format writes.

    `strengths` gives, for each checkpoint, further shares of single arrays.
    """

    def __init__(
        self, checkpoints: Sequence[ArrayFile], shares: Sequence[float], strengths: Sequence[dict[str, float]]
    ) -> None:
        self._total = math.fsum(shares)
        parts = [trees.leaves(each.hollow) for each in checkpoints]
        self._sources = list(zip(checkpoints, parts, shares, strengths, strict=True))
        self._first, self._roles = parts[0], roles_of(checkpoints[0].hollow, parts[0], strangers=True)
        self._names = {slot: name for name, slot in reversed(self._first.items()) if isinstance(slot, Slot)}
        self._ready, self._copied = dict[Slot, Array](), set[str]()
        for checkpoint, named, *_ in self._sources:
            with in_file(checkpoint.path):
                check_same_parts(checkpoint.hollow, named, self._roles)
        self._factors = {each for name in self._first for each in adapters.factors(name, self._first)}
        self.hollow = trees.mapped(checkpoints[0].hollow, self._planned)

    def _planned(self, name: str, first: Any) -> Any:
        """What stands in the mean's `hollow`. All that can change its form is mixed at once."""
        role = self._roles[name]
        try:
            self._check(name, first)
            if not isinstance(first, Slot):
                return self._mean(name)
            if name in self._factors or (role.optional and first.size <= _PIECE):
                mean = self._mean(name)
                slot = Slot(first.name, mean.shape, mean.dtype, first.is_tensor)
                self._ready[slot] = mean.reshape(-1)
                return slot
        except InputError:
            if not role.optional:
                raise
            self._copied.add(name)
        return first

    def _check(self, name: str, first: Any) -> None:
        for checkpoint, named, *_ in self._sources:
            with in_file(checkpoint.path):
                leaf = named.get(name)
                if name not in named or isinstance(first, Slot) != isinstance(leaf, Slot):
                    raise InputError(f"'{name}' is an array in only some of the models")
                if not isinstance(leaf, Slot):
                    continue
                if leaf.shape != first.shape and name not in self._factors:
                    raise InputError(f"the array '{name}' has shape {leaf.shape}, but {first.shape} in the first model")
                if leaf != (other := named.get(original := self._names[first], leaf)):
                    for span in _spans(leaf):
                        trees.check_tied(name, original, checkpoint.read(leaf, *span), checkpoint.read(other, *span))

    def _mean(self, name: str, span: tuple[int, int] | None = None) -> Any:
        """Of a whole part, or of a span of its elements."""
        role, mean = self._roles[name], None
        for checkpoint, named, share, strengths in self._sources:
            part = role.taken(name, partial(_read, checkpoint, named, span))
            with in_file(checkpoint.path):
                mean = mean or role.mean(name, part)
                mean.add(part, share * strengths.get(name, 1))
        assert mean
        return mean.result(self._total)

    def pieces(self, slot: Slot) -> Iterator[Array]:
        if slot in self._ready:
            yield self._ready[slot]
            return
        name = self._names[slot]
        if name in self._copied:
            yield from (self._sources[0][0].read(slot, *span) for span in _spans(slot))
            return
        is_scaled = len(self._roles[name].together) > 1  # its scales follow its shape, so it is mixed whole
        for span in [None] if is_scaled else _spans(slot):
            if (piece := self._mean(name, span)).dtype != slot.dtype:
                raise InputError(f"the mean of '{name}' does not fit the first model's type, {slot.dtype}")
            yield piece.reshape(-1)


def _spans(slot: Slot) -> list[tuple[int, int]]:
    return [(start, min(start + _PIECE, slot.size)) for start in range(0, slot.size, _PIECE)]


def _read(checkpoint: ArrayFile, named: dict[str, Any], span: tuple[int, int] | None, name: str) -> Any:
    if not isinstance(leaf := named[name], Slot):
        return leaf
    return checkpoint.read(leaf, *span) if span else checkpoint.read(leaf, 0, leaf.size).reshape(leaf.shape)
