"""Refining a tagger. Each worker sums the gradient of its own sentences, and steps its own part of the weights.

Gradients are whole numbers of a grain, and inner products are summed over fixed blocks, so the result does not depend
on the number of workers.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from mixing import refining
from mixing.norms import NORMS
from mixing.refining import GRAIN, Gather, Slope
from mixing.selection import Everything, Selection
from pipeline._native import PRODUCT_BLOCK, block_products
from pipeline.tagging.corpus import Prepared
from pipeline.tagging.labels import Numbers
from pipeline.tagging.space import Floats, rounded
from shards.corpus import Positions

_TOLERANCE = 1e-4  # shards that start far apart must end together
_CURVATURE = 0.25  # times the sum of the absolute terms of a gradient
_HELD_BYTES = 64 << 20  # of records; more are read anew in each round
_SHARE_BEFORE_SELECTION = 0.6  # of the rounds


class Outcome(NamedTuple):
    """The result of `Refiner.minimum`."""

    weights: Floats
    rounds: int
    gain: float


def _sent(sums: Numbers) -> tuple[Any, Numbers]:
    """Places and their values. Among many workers, each has touched only a few of the features."""
    if 4 * np.count_nonzero(sums[::16]) > len(sums[::16]):
        return slice(None), sums
    return (ids := np.flatnonzero(sums)), sums[ids]


class Refiner:
    """One worker's side of refining. All workers must call the same methods in turn. `number` orders them."""

    def __init__(self, prepared: Prepared, sentences: Positions, number: int, gather: Gather) -> None:
        self._prepared, self._sentences, self._gather = prepared, np.sort(sentences), gather
        self._held = list(prepared.batches(self._sentences)) if prepared.size(sentences) <= _HELD_BYTES else None
        self._weights = prepared.space.zeros()
        self._chain, self._sums = prepared.space.learner(self._weights), np.zeros(len(self._weights), np.int64)
        numbers, blocks = gather(number), math.ceil(len(self._weights) / PRODUCT_BLOCK)
        ends = [blocks * place // len(numbers) * PRODUCT_BLOCK for place in range(len(numbers) + 1)]
        self._parts, self._place = list(itertools.starmap(slice, itertools.pairwise(ends))), numbers.index(number)
        self._own = self._parts[self._place]

    def _dot(self, first: Floats, second: Floats) -> float:
        return float(sum(itertools.chain.from_iterable(self._gather(block_products(first, second)))))

    def _whole(self, own: Floats) -> Floats:
        return np.concatenate(self._gather(own), out=self._weights)

    def _slope(self, own: Floats, absolute: bool = False) -> Slope:
        self._whole(own)
        self._sums[:] = 0
        batches = self._held or self._prepared.batches(self._sentences)
        loss = sum(self._chain.add_gradient(records, self._sums, absolute) for records in batches)
        parts = [None if part is self._own else _sent(self._sums[part]) for part in self._parts]
        messages, total = self._gather((loss, parts)), self._sums[self._own]
        for _, theirs in messages:
            if sent := theirs[self._place]:
                total[sent[0]] += sent[1]
        gradient = np.multiply(total, GRAIN, dtype=np.float32, casting="unsafe")
        return Slope(sum(loss for loss, _ in messages) * GRAIN, gradient)

    def minimum(self, start: Floats, centre: Floats, penalty: float, rounds: int, selection: Selection) -> Outcome:
        """The first round measures the curvature. A selection comes midway, so that the rest can make up for it."""
        weights: Numbers = start[self._own]
        centre, gain, used = centre[self._own], 0.0, 1
        curvature = self._slope(weights, absolute=True).gradient * _CURVATURE

        def refine_until(last: int) -> None:
            nonlocal weights, gain, used
            if last - used > 1:
                given = self._slope, weights, last - used, curvature, penalty, centre
                weights, asked, _, gained = refining.refine(*given, tolerance=_TOLERANCE, dot=self._dot)
                gain, used = gain + gained, used + asked

        if not isinstance(selection, Everything):
            refine_until(round(_SHARE_BEFORE_SELECTION * rounds))
            is_kept = self._kept(rounded(self._whole(weights)), selection)[self._own]
            weights, curvature[~is_kept] = weights * is_kept, np.inf
        refine_until(rounds)
        return Outcome(rounded(self._whole(weights)), used, gain)

    def _kept(self, weights: Floats, selection: Selection) -> Numbers:
        norms = np.zeros(0)
        if selection.norm:
            norm, ids = NORMS[selection.norm](), np.flatnonzero(weights)
            norm.add(ids, weights[ids].astype(np.float64))
            norms = norm.result(len(weights), 1)
        return self._prepared.space.chosen(selection, weights, norms)
