"""Lists that have been parsed into a nameless file, from where they come back by sentence id."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline import _native
from pipeline.nbest import records
from pipeline.nbest.formats import Sink, recognise
from pipeline.rows import Matrix, Starts, Texts
from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import blocks

_TYPES = (np.int64, np.int64, np.float64, np.float64, np.int32, np.int32)


class List(NamedTuple):
    texts: Texts
    features: Matrix
    totals: Vector  # NaN where the list gives none


def _joined_starts(parts: Sequence[Starts]) -> Starts:
    return np.cumsum(np.concatenate([[0], *map(np.diff, parts)]))


class ParsedLists:
    def __init__(self, folder: Path | None) -> None:
        self.words, self.names = NameTable(), NameTable()
        self.sink = Sink(_native.ListParser(self.words, self.names))
        self.file = ""  # the last that was read
        self.longest, self.uniform = 0, True  # whether all candidates have all features
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._places: dict[int, list[records.Place]] = {}
        self._sizes: dict[int, int] = {}
        self._last, self._last_line = -1, 0  # the highest id, and where its list starts
        self._cells, self._digest = 0, hashlib.sha256()

    def read(self, path: str, encoding: str) -> None:
        """Lists for an id that is known already are added to its candidates."""
        self.file, before = streams.label(path), sum(self._sizes.values())
        self._last = -1
        form, text = recognise(blocks(path, encoding), self.file)
        for block in text:
            self._digest.update(block.text)
            form.read(block, self.sink)
            self._lay_aside(False)
        form.finish(self.sink)
        self._lay_aside(True)
        self._spool.flush()
        if sum(self._sizes.values()) == before:
            raise InputError(f"{self.file}: holds no candidates")
        self.uniform = self._cells == sum(self._sizes.values()) * len(self.names)

    def _lay_aside(self, all_lists: bool) -> None:
        for sentence, line, (words, word_starts, ids, values, starts), totals in self.sink.parser.take(all_lists):
            place = records.append(self._spool, (word_starts, starts, values, totals, words, ids), _TYPES)
            self._places.setdefault(sentence, []).append(place)
            self._sizes[sentence] = size = self._sizes.get(sentence, 0) + len(totals)
            if size > _native.MAX_LIST_SIZE:
                raise bad_line(self.file, line, "the list is past the limit of 100,000 candidates")
            if sentence > self._last:
                self._last, self._last_line = sentence, line
            self.longest, self._cells = max(self.longest, size), self._cells + len(ids)

    def digest(self) -> str:
        return self._digest.hexdigest()

    def count(self) -> int:
        """The number of sentences, where nothing else says it."""
        if self._last > 2 * len(self._places) + 1000:
            raise bad_line(self.file, self._last_line, f"the id {self._last} leaves most ids without a list")
        return self._last + 1

    def check_against(self, other: str, lines: int, last_needed: int) -> None:
        """`other` has so many lines, and needs lists up to the id `last_needed`."""
        if self._last >= lines:
            cause = f"the id {self._last} lies beyond {other}, which has {lines} lines; ids count from 0"
            raise bad_line(self.file, self._last_line, cause)
        if self._last < last_needed:
            cause = f"the lists stop at the id {self._last}, but {other} has {lines} lines; is the file cut short?"
            raise bad_line(self.file, self._last_line, cause)

    def get(self, sentence: int) -> List | None:
        if sentence not in self._places:
            return None
        parts = list(zip(*(records.read(self._spool, place, _TYPES) for place in self._places[sentence]), strict=True))
        word_starts, starts = map(_joined_starts, parts[:2])
        values, totals, words, ids = map(np.concatenate, parts[2:])
        return List(Texts(words, word_starts, self.words), Matrix(ids, values, starts), totals)

    def close(self) -> None:
        self._spool.close()
