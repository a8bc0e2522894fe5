"""The examples of a module as the driver knows them: each has a line, and may have a length."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from mixing.weights import Vector
from pipeline.own.pickling import fingerprint
from pipeline.pytorch.datasets import Digest, Packed, takes_many_indices
from shards.corpus import Corpus, Positions
from shards.errors import InputError

Length = Callable[[Any], Any]

_POOL = 100  # batches, whose examples are sorted together
_PROBED = 100  # examples that are read twice
_BLOCK = 1024  # examples that are handled at once


class Examples(Corpus):
    """Lines of text, or the examples of a dataset. The line of such an example is its index."""

    def __init__(self, name: str, folder: Path | None = None) -> None:
        super().__init__(name, folder)
        self.dataset: Packed | None = None
        self.measured: Vector | None = None  # what the trainer's `length` says of each
        self._content = ""

    def digest(self) -> str:
        return self._content or super().digest()

    def measure(self, lengths: Iterable[Any]) -> None:
        values = list(lengths)
        try:
            self.measured = np.fromiter(map(float, values), float)
        except (TypeError, ValueError):
            raise InputError("the trainer's length() must return one number") from None

    def add_dataset(
        self, dataset: Any, length: Length | None, seeded: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        """Read each example once, as it may come from a file. Within `seeded`, random numbers are the same."""
        if not (size := len(dataset)):
            raise InputError(f"{self.name} has no examples")
        for indices in np.array_split(np.arange(size), math.ceil(size / _BLOCK)):
            lines = [b"%d\n" % index for index in indices.tolist()]
            sizes = np.fromiter(map(len, lines), np.int32)
            self.append(b"".join(lines), indices, sizes, np.ones_like(sizes))
        self.end_part(size)
        packed, in_blocks = Packed(dataset, self.name), takes_many_indices(dataset) and not length

        def read(count: int, length: Length | None = None) -> str:
            digest, lengths = Digest(), []
            with seeded():
                copy = packed.copy()
                for index in range(0, count, _BLOCK if in_blocks else 1):
                    digest.add(example := copy[slice(index, index + _BLOCK) if in_blocks else index])
                    lengths += [length(example)] if length else []
            if length:
                self.measure(lengths)
            return str(digest)

        self.dataset, repeats = packed, read(min(size, _PROBED)) == read(min(size, _PROBED))
        content = read(size, length)
        self._content = content if repeats else fingerprint(dataset)  # it draws from a generator without a seed


def in_like_batches(order: Positions, lengths: Vector, size: int) -> Positions:
    """Rearrange `order`, so that each run of `size` examples is of like length. A shorter run stays the last.

    Examples are sorted only within a pool, and a batch comes where its earliest example came. So the batches of a
    shuffled order are shuffled too, and differ from epoch to epoch.
    """
    count, batches = math.ceil(len(order) / size), list[Positions]()
    for pool in np.array_split(np.arange(count), math.ceil(count / _POOL)):
        start = pool[0] * size
        places = start + np.argsort(lengths[order[start : (pool[-1] + 1) * size]], kind="stable")
        batches += np.split(places, range(size, len(places), size))
    batches.sort(key=lambda batch: (len(batch) < size, batch.min()))
    return order.take(np.concatenate(batches))
