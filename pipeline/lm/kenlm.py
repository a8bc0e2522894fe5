"""KenLM's probing binary files. They hold hashes of the words and n-grams, which are our keys too."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline import _native
from shards.errors import InputError
from shards.flatfile import Tables

MAGIC = b"mmap lm http://kheafield.com/code"

_VERSION = MAGIC + b" format version 5\n"
_HEADER = struct.Struct("<88xB3xfI8x")  # the order, a table's slots for each entry, and the index into _KINDS
_KINDS = ("probing", "probing with rest costs", "trie", "quantized trie", "array trie", "quantized array trie")
_WORD = np.dtype([("key", "<u8"), ("id", "<u4")])
_MIDDLE = np.dtype([("key", "<u8"), ("logp", "<f4"), ("backoff", "<f4")])
_LONGEST = np.dtype([("key", "<u8"), ("logp", "<f4")])


class _Sections:
    """Takes the parts of a file one after another. Only the header says how long they are."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._data = np.memmap(path, mode="r")
        self.at = 0

    def take(self, dtype: Any, count: int) -> NDArray[Any]:
        start = self.at
        self.at += np.dtype(dtype).itemsize * count
        if self.at > len(self._data):
            raise InputError(f"{self._path}: this KenLM file is truncated; copy or build it again")
        return np.frombuffer(self._data, dtype, count, start)

    def take_table(self, dtype: np.dtype[Any], entries: int, multiplier: float) -> NDArray[Any]:
        """The used slots of a hash table. Its size is computed in single precision, as KenLM does."""
        slots = self.take(dtype, max(entries + 1, int(np.float32(multiplier) * np.float32(entries))))
        used: NDArray[Any] = slots[slots["key"] != 0]
        # The count of words includes <unk>, which has no slot. Other tables may hold more than was counted.
        if len(used) < entries - (1 if dtype == _WORD else 0):
            raise _damaged(self._path)
        return used


def _damaged(path: str) -> InputError:
    return InputError(f"{path}: this KenLM file is damaged; copy or build it again")


def _read_header(sections: _Sections, path: str) -> tuple[list[int], float]:
    """The number of n-grams of each order, and a table's slots for each entry."""
    header = sections.take(np.uint8, _HEADER.size).tobytes()
    order, multiplier, kind = _HEADER.unpack(header)
    if not header.startswith(_VERSION) or kind != 0:
        what = _KINDS[kind] if header.startswith(_VERSION) and kind < len(_KINDS) else "old or unfinished"
        cure = "name its ARPA file, or make a new binary of that with 'build_binary probing ARPA_FILE NEW_FILE'"
        raise InputError(f"{path}: a KenLM binary of the {what} kind cannot be read; {cure}")
    if not (2 <= order <= _native.MAX_ORDER and 1 <= multiplier < 1000):
        raise _damaged(path)
    counts: list[int] = sections.take("<u8", order).tolist()
    sections.at += -sections.at % 8 + 8  # padding, and the vocabulary's own header
    return counts, multiplier


def read(path: str) -> tuple[int, Tables]:
    """The order, and the tables of a BackoffModel."""
    sections = _Sections(path)
    counts, multiplier = _read_header(sections, path)
    words = sections.take_table(_WORD, counts[0], multiplier)
    unigrams = sections.take("<f4", 2 * (counts[0] + 1)).reshape(-1, 2).copy()
    middle = [sections.take_table(_MIDDLE, count, multiplier) for count in counts[1:-1]]
    longest = sections.take_table(_LONGEST, counts[-1], multiplier)

    keys = np.concatenate([table["key"] for table in (*middle, longest)])
    logps = np.concatenate([table["logp"] for table in (*middle, longest)])
    backoffs = np.concatenate([*(table["backoff"] for table in middle), np.zeros(len(longest), np.float32)])
    ngrams = np.column_stack([logps, backoffs])
    for pairs in (unigrams, ngrams):
        pairs[:, 0] = -np.abs(pairs[:, 0])  # KenLM keeps a flag in the sign
        pairs[np.isneginf(pairs)] = -99  # as in an ARPA file
        if not np.isfinite(pairs).all():
            raise _damaged(path)
    if words["id"].max(initial=0) >= len(unigrams):
        raise _damaged(path)
    return len(counts), _native.hashed_tables(words["key"], words["id"], unigrams, keys, ngrams)
