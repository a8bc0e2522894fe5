"""Which pairs of candidates to learn from. Candidates are numbered by gold rank, best first."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mixing.weights import Vector
from pipeline import _native
from pipeline.learning.options import LossOptions

Ranks = NDArray[np.intp]

_AT_ONCE = 1 << 15  # pairs; the longest lists have billions


class Pairs(NamedTuple):
    """A block of pairs: the ranks of the better candidates, and of the worse ones."""

    better: Ranks
    worse: Ranks


class PairRule(Protocol):
    """A way to choose the pairs of the pairwise loss."""

    def pairs(self, gold: Vector, model: Vector, seed: int) -> Iterator[Pairs]:
        """The pairs, in blocks. No block at all means that no weights could make one."""


class Multipartite:
    """The top against all below it, then the middle against the bottom. With `cut=0`, all pairs."""

    def __init__(self, options: LossOptions) -> None:
        self._options = options

    def _parts(self, gold: Vector) -> list[tuple[int, int, int]]:
        """Ranges of better candidates, each with the first of the worse ones. No weights make a pair in any other."""
        size = len(gold)
        if self._options.cut == 0:
            return [(0, size - 1, 1)] if gold[0] != gold[-1] else []
        top = math.floor(size * self._options.cut + 0.5)
        bottom = size - top
        if self._options.adjust:
            if size <= 4:
                top = 1
            elif top:
                top = int(np.count_nonzero(gold >= gold[top - 1]))
            if bottom < size:
                bottom = int(np.count_nonzero(gold > gold[bottom]))
        parts = ((0, top), (top, bottom))
        return [(first, last, last) for first, last in parts if first < last < size and gold[first] != gold[-1]]

    def sums(self, gold: Vector, model: Vector) -> tuple[Vector, int, bool]:
        """The fields of `Factors` for all of `pairs`, which it counts without going through them."""
        options, parts = self._options, self._parts(gold)
        margin, threshold = (math.inf, 0.0) if options.all else (options.margin, options.threshold)
        return *_native.sum_pairs(gold, model, parts, margin, threshold, options.scale_bleu_diff), bool(parts)

    def pairs(self, gold: Vector, model: Vector, seed: int) -> Iterator[Pairs]:
        options, size = self._options, len(gold)
        for first, last, start in self._parts(gold):
            rows = max(1, _AT_ONCE // (size - start))
            for row in range(first, last, rows):
                end = min(row + rows, last)
                gap = gold[row:end, None] - gold[start:]
                counts = gap > 0
                if not options.all:
                    counts &= model[row:end, None] - model[start:] <= options.margin
                    if options.threshold:
                        counts &= gap >= options.threshold
                better, worse = counts.nonzero()
                yield Pairs(row + better, start + worse)


class HopeAndFear:
    """One pair: the best by model score plus gold, against the best by model score minus gold."""

    def pairs(self, gold: Vector, model: Vector, seed: int) -> Iterator[Pairs]:
        if gold[0] != gold[-1]:
            hope, fear = (model + gold).argmax(0, keepdims=True), (model - gold).argmax(0, keepdims=True)
            differ = gold[hope] != gold[fear]
            yield Pairs(hope[differ], fear[differ])


class Sampled:
    """Hopkins and May (2011): of 5,000 drawn pairs, the 50 widest of those that are 0.05 apart."""

    DRAWS, APART, KEPT = 5000, 0.05, 50

    def pairs(self, gold: Vector, model: Vector, seed: int) -> Iterator[Pairs]:
        if gold[0] - gold[-1] >= self.APART:
            drawn = np.random.PCG64(seed).random_raw((2, self.DRAWS)) % np.uint64(len(gold))
            better, worse = np.sort(drawn.astype(np.intp), axis=0)
            gap = gold[better] - gold[worse]
            widest = np.argsort(-gap, kind="stable")[: self.KEPT]
            widest = widest[gap[widest] >= self.APART]
            yield Pairs(better[widest], worse[widest])


def pair_rule(options: LossOptions) -> PairRule:
    if options.structured:
        return HopeAndFear()
    return Sampled() if options.pro_sampling else Multipartite(options)


def limited(blocks: Iterator[Pairs], most: int | None) -> Iterator[Pairs]:
    """The first `most` pairs of the blocks, or with None all."""
    for block in blocks:
        if most is not None and len(block.better) >= most:
            yield Pairs(block.better[:most], block.worse[:most])
            return
        yield block
        if most is not None:
            most -= len(block.better)
