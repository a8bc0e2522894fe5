"""Mixing weight files that follow each other in one stream, as the original lplp reads them."""

import numpy as np

from mixing import _native
from mixing.mean import WeightMean
from mixing.norms import NORMS
from mixing.selection import Selection
from mixing.spaces import SparseSpace
from mixing.weights import Weights
from shards.errors import InputError
from shards.lines import blocks


def mix_concatenated(chosen: Selection, shards: int, encoding: str) -> Weights:
    """Reads standard input, where the repeats of a name are its shards."""
    space = SparseSpace()
    repeats = NORMS["l1"]()  # of ones, so it counts the lines of each name
    mean = WeightMean(space, chosen)
    for block in blocks("-", encoding):
        names, values = _native.parse_weights(*block)
        ids = space.names.add(names)
        mean.add(ids, values)
        repeats.add(ids, np.ones(len(ids)))
    counts = repeats.result(len(space), shards)
    if not len(counts):
        raise InputError("standard input: no weights to mix")
    if counts.max() > shards:
        name = space.name(int(counts.argmax()))
        raise InputError(f"standard input: '{name}' stands {counts.max():.0f} times, but N is only {shards}")
    return mean.mean(shards, shards)
