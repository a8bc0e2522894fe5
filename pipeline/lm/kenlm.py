"""KenLM's probing binary files. They hold hashes of the words and n-grams, which are our keys too."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline import _native
from shards.errors import InputError
from shards.flatfile import Tables

MAGIC = b"mmap lm http://kheafield.com/code"

_VERSION = MAGIC + b" format version 5\n"
_HEADER = struct.Struct("<88xB3xfI8x")  # order, the tables' size over their entries, kind of model
_KINDS = ("probing", "probing with rest costs", "trie", "quantized trie", "array trie", "quantized array trie")
_WORD = np.dtype([("key", "<u8"), ("id", "<u4")])
_MIDDLE = np.dtype([("key", "<u8"), ("logp", "<f4"), ("backoff", "<f4")])
_LONGEST = np.dtype([("key", "<u8"), ("logp", "<f4")])


class _Sections:
    def __init__(self, path: str) -> None:
        self._path, self._data, self.at = path, np.memmap(path, mode="r"), 0

    def take(self, dtype: Any, count: int) -> NDArray[Any]:
        start, self.at = self.at, self.at + np.dtype(dtype).itemsize * count
        if self.at > len(self._data):
            raise InputError(f"{self._path}: this KenLM file is truncated; copy or build it again")
        return np.frombuffer(self._data, dtype, count, start)

    def take_table(self, dtype: np.dtype[Any], entries: int, multiplier: float) -> NDArray[Any]:
        slots = self.take(dtype, max(entries + 1, int(np.float32(multiplier) * np.float32(entries))))
        used: NDArray[Any] = slots[slots["key"] != 0]
        return used


def read(path: str) -> tuple[int, Tables]:
    sections = _Sections(path)
    header = sections.take(np.uint8, _HEADER.size).tobytes()
    order, multiplier, kind = _HEADER.unpack(header)
    if not header.startswith(_VERSION) or kind != 0:
        what = _KINDS[kind] if header.startswith(_VERSION) and kind < len(_KINDS) else "old or unfinished"
        cure = f"name the ARPA file, or convert that with 'build_binary probing lm.arpa {Path(path).name}'"
        raise InputError(f"{path}: a KenLM binary of the {what} kind cannot be read; {cure}")
    if not (2 <= order <= _native.MAX_ORDER and 1 <= multiplier < 1000):
        raise InputError(f"{path}: the header of this KenLM file is damaged; copy or build it again")
    counts = sections.take("<u8", order).tolist()
    sections.at += -sections.at % 8 + 8  # padding, and the vocabulary's own header
    words = sections.take_table(_WORD, counts[0], multiplier)
    unigrams = sections.take("<f4", 2 * (counts[0] + 1)).reshape(-1, 2).copy()
    tables = [sections.take_table(_MIDDLE, count, multiplier) for count in counts[1:-1]]
    longest = sections.take_table(_LONGEST, counts[-1], multiplier)
    keys, logp = (np.concatenate([table[field] for table in (*tables, longest)]) for field in ("key", "logp"))
    ngrams = np.stack([logp, np.concatenate([*(table["backoff"] for table in tables), np.zeros(len(longest), "f")])], 1)
    for values in (unigrams, ngrams):
        values[:, 0] = -np.abs(values[:, 0])  # KenLM keeps a flag in the sign
        values[np.isneginf(values)] = -99
    if words["id"].max(initial=0) >= len(unigrams) or not (np.isfinite(unigrams).all() and np.isfinite(ngrams).all()):
        raise InputError(f"{path}: the tables of this KenLM file are damaged; copy or build it again")
    return order, _native.hashed_tables(words["key"], words["id"], unigrams, keys, ngrams)
