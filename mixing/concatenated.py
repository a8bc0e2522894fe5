"""Mixing weight files that follow each other in one stream, as the original lplp reads them."""

from mixing import _native
from mixing.mean import WeightMean
from mixing.selection import Selection
from mixing.spaces import SparseSpace
from mixing.weights import Weights
from shards.errors import InputError
from shards.lines import blocks


def mix_concatenated(chosen: Selection, shards: int, encoding: str) -> Weights:
    """Reads standard input, where the repeats of a name are its shards."""
    mean = WeightMean(space := SparseSpace(), chosen)
    for block in blocks("-", encoding):
        names, values = _native.parse_weights(*block)
        mean.add(space.names.add(names), values)
    if not len(counts := mean.holders):
        raise InputError("standard input: no weights to mix")
    if counts.max() > shards:
        name = space.name(int(counts.argmax()))
        raise InputError(f"standard input: '{name}' stands {counts.max()} times, but N is only {shards}")
    return mean.mean(shards, shards)
