"""An outside decoder's lists of all epochs so far, as it gave them. Each epoch's file holds those before it.

The file has a record for each sentence, then one with the names and the places, and last the place of that record.
"""

import json
import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from pipeline import _native
from pipeline.candidates import records
from pipeline.lists.parsed import List, ParsedLists
from pipeline.rows import Matrix, Texts
from pipeline.rows.kinds import FeatureKinds
from shards import streams
from shards.errors import InputError

_LIST_TYPES = (np.int64, np.int64, np.float64, np.float64, np.int32, np.int32)
_INDEX_TYPES = (np.int64, np.uint8, np.uint8, np.uint8)
_END = struct.Struct("<2q")


def save_merged(path: Path, lists: ParsedLists, sentences: Iterable[int]) -> None:
    places = []
    with streams.replacing(path) as file:
        for sentence in sentences:
            if listed := lists.get(sentence):
                (words, word_starts, _), (ids, values, starts), totals = listed
                place = records.append(file, (word_starts, starts, values, totals, words, ids), _LIST_TYPES)
                places.append((sentence, *place))
        texts = lists.names.packed(), lists.words.packed(), json.dumps(lists.kinds().to_json()).encode()
        index: list[np.ndarray] = [np.array(places, np.int64), *(np.frombuffer(text, np.uint8) for text in texts)]
        file.write(_END.pack(*records.append(file, index, _INDEX_TYPES)))


def _keys(listed: List) -> list[tuple[bytes, bytes, bytes]]:
    """For each candidate, what is equal if and only if its words and its features are."""
    (words, word_starts, _), (ids, values, starts), _ = listed
    order = np.lexsort((ids, np.repeat(np.arange(len(starts) - 1), np.diff(starts))))
    ids, values = ids[order], values[order]
    spans = zip(word_starts.tolist(), word_starts[1:].tolist(), starts.tolist(), starts[1:].tolist(), strict=False)
    return [(words[a:b].tobytes(), ids[c:d].tobytes(), values[c:d].tobytes()) for a, b, c, d in spans]


def _taken(listed: List, rows: list[int]) -> List:
    chosen = np.array(rows, np.intp)
    return List(listed.texts.take(chosen), listed.features.take(chosen), listed.totals[chosen])


def _not_in(fresh: List, earlier: List) -> List:
    """The earlier candidates that the fresh list lacks. The oldest go if both together would be past the limit."""
    known = set(_keys(fresh))
    rows = [row for row, key in enumerate(_keys(earlier)) if key not in known]
    return _taken(earlier, rows[: _native.MAX_LIST_SIZE - len(fresh.totals)])


class MergedLists:
    """A file that `save_merged` has written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        size = path.stat().st_size if path.is_file() else 0
        if size < _END.size:
            raise InputError(f"{path}: is missing or damaged; restore it from a copy, or start again with --overwrite")
        with path.open("rb") as file:
            place = _END.unpack(os.pread(file.fileno(), _END.size, size - _END.size))
            if min(place) < 0 or sum(place) != size - _END.size:
                raise InputError(f"{path}: is damaged; restore it from a copy, or start again with --overwrite")
            places, names, words, kinds = records.read(file, place, _INDEX_TYPES)
        self._places = {sentence: (offset, size) for sentence, offset, size in places.reshape(-1, 3).tolist()}
        self._names, self._words = names.tobytes(), words.tobytes()
        self.kinds = FeatureKinds.from_json(json.loads(kinds.tobytes()))

    def names(self) -> list[str]:
        return self._names.decode().split("\0")[:-1]

    def after(self, lists: ParsedLists, sentences: Iterable[int]) -> Iterator[tuple[int, List]]:
        """Each sentence's fresh candidates from `lists`, and then those of this file, numbered as in `lists`."""
        names, words = lists.names.add(self._names), lists.words.add(self._words)
        with self._path.open("rb", buffering=0) as file:
            for sentence in sentences:
                if fresh := lists.get(sentence):
                    yield sentence, fresh
                if place := self._places.get(sentence):
                    word_starts, starts, values, totals, own_words, ids = records.read(file, place, _LIST_TYPES)
                    texts = Texts(words[own_words], word_starts, lists.words)
                    earlier = List(texts, Matrix(names[ids], values, starts), totals)
                    yield sentence, _not_in(fresh, earlier) if fresh else earlier
