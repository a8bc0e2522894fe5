"""A corpus that has been read once, checked, and laid aside for sharding."""

import hashlib
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shards import _native

Positions = NDArray[np.int64]

_LINES_PER_READ = 2048


class Line(NamedTuple):
    """A usable line of the input, without its LF."""

    id: int  # the line's number in the input, from 0; it survives every resharding
    text: bytes


class Corpus:
    """The usable lines of the input, in a nameless file, with an index of 24 bytes a line in memory.

    The driver fills it through `shards.bitext`, and cuts shards from it. A line's position is its place among the
    usable lines, and its id is its place in the input.
    """

    def __init__(self, name: str, folder: Path | None = None) -> None:
        self.name = name  # for messages
        self.folder = folder  # where the nameless file lies
        self.input_lines = 0  # the lines of the input, with those that were skipped
        self.all_lines = 0  # the same, with the blank lines at the end too
        self.part_ends: list[int] = []  # the position at which each input file ends
        self._open = ExitStack()
        self._file = self._open.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._ids = array("q")
        self._sizes = array("i")  # bytes, with the LF
        self._lengths = array("i")
        self._offsets: Positions = np.zeros(0, np.int64)  # in the file; computed when they are first needed
        self._digest = hashlib.sha256()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def __len__(self) -> int:
        return len(self._ids)

    def append(self, text: bytes, ids: Positions, sizes: NDArray[np.int32], lengths: NDArray[np.int32]) -> None:
        """Add lines of the current input file; `ids` count from its start."""
        self._file.write(text)
        self._digest.update(text)
        self._ids.frombytes((ids + self.input_lines).tobytes())
        self._sizes.frombytes(sizes.tobytes())
        self._lengths.frombytes(lengths.tobytes())

    def end_part(self, input_lines: int, all_lines: int = 0) -> None:
        """Close the current input file, which had so many lines without and with the blank ones at its end."""
        self._file.flush()
        self.all_lines = self.input_lines + max(input_lines, all_lines)
        self.input_lines += input_lines
        self.part_ends.append(len(self))

    @property
    def ids(self) -> Positions:
        """The id of each line."""
        return np.frombuffer(self._ids, np.int64)

    @property
    def lengths(self) -> NDArray[np.int32]:
        """The number of words in each source."""
        return np.frombuffer(self._lengths, np.int32)

    def digest(self) -> str:
        """Equal for two inputs that differ only in form, such as compression or line ends."""
        digest = self._digest.copy()
        digest.update(self._ids)
        digest.update(array("q", self.part_ends))
        return digest.hexdigest()

    def text(self, positions: Positions | None = None) -> Iterator[bytes]:
        """The lines at `positions`, by default all, in blocks."""
        sizes = np.frombuffer(self._sizes, np.int32)
        if len(self._offsets) != len(sizes):
            self._offsets = np.cumsum(sizes, dtype=np.int64) - sizes
        for start in range(0, len(self if positions is None else positions), _LINES_PER_READ):
            block = slice(start, start + _LINES_PER_READ)
            chosen = block if positions is None else positions[block]
            yield _native.gather(self._file.fileno(), self._offsets[chosen], sizes[chosen])

    def __iter__(self) -> Iterator[Line]:
        texts = (line for block in self.text() for line in block.split(b"\n")[:-1])
        return map(Line, self._ids, texts)
