"""Which lines go into which shard, and the files of a shard."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shards import streams
from shards.corpus import Corpus, Line, Positions
from shards.lines import lines


def equal_counts(total: int, shards: int) -> list[int]:
    """Where each shard ends: runs of round(total / shards) lines, and the rest in the last. None is empty."""
    size = max(1, (2 * total + shards) // (2 * shards))  # a half is rounded up, as in the original
    return [*range(size, min(total, size * shards), size), total]


def equal_work(lengths: np.ndarray, shards: int) -> list[int]:
    """Where each shard ends, if all are to hold about the same sum of squared sentence lengths."""
    total, shards = len(lengths), min(shards, len(lengths))
    work = np.cumsum(np.maximum(lengths, 1).astype(np.int64) ** 2)  # a chart has a cell per span
    ends = [0]
    for shard in range(1, shards):
        end = int(np.searchsorted(work, int(work[-1]) * shard // shards, side="right"))
        earliest, latest = ends[-1] + 1, total - (shards - shard)  # so that no shard is empty
        ends.append(min(max(end, earliest), latest))
    return [*ends[1:], total]


def shuffled(total: int, seed: int, epoch: int) -> Positions:
    """The positions in an order that follows from the seed and the epoch alone."""
    # numpy promises the stream of RandomState, unlike that of Generator, for all its releases.
    return np.random.RandomState([seed, epoch]).permutation(total)


def cut(order: Positions, ends: list[int]) -> list[Positions]:
    """The positions of each shard."""
    return [order[start:end] for start, end in itertools.pairwise([0, *ends])]


@dataclass(frozen=True)
class ShardFile:
    """A shard's text, which any trainer can read, and beside it the input line number of each line."""

    text: Path
    ids: Path

    def write(self, corpus: Corpus, positions: Positions) -> None:
        with streams.replacing(self.ids) as file:
            np.save(file, corpus.ids[positions])
        with streams.writing(self.text) as write:
            for block in corpus.text(positions):
                write(block)

    def __len__(self) -> int:
        return len(np.load(self.ids, mmap_mode="r"))

    def __iter__(self) -> Iterator[Line]:
        for number, text in zip(np.load(self.ids), lines(self.text), strict=True):
            yield Line(int(number), text)
