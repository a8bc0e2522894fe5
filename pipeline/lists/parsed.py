"""Lists that have been parsed into a nameless file, from where they come back by sentence id."""

import hashlib
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline import _native
from pipeline.candidates import records
from pipeline.lists.census import Census
from pipeline.lists.formats import recognise
from pipeline.lists.sink import Sink
from pipeline.rows import Matrix, Starts, Texts
from pipeline.rows.kinds import FeatureKinds
from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import entries

log = logging.getLogger("shardtune")

# A record of the nameless file: word starts, row starts, values, totals, words and feature ids.
_TYPES = (np.int64, np.int64, np.float64, np.float64, np.int32, np.int32)


class List(NamedTuple):
    """One sentence's candidates, in the order of the file."""

    texts: Texts
    features: Matrix
    totals: Vector  # NaN where the list gives none


def _joined_starts(parts: Sequence[Starts]) -> Starts:
    """The row starts of several matrices, once they are stacked."""
    return np.cumsum(np.concatenate([[0], *map(np.diff, parts)]))


class ParsedLists:
    """The lists of one or more files. Tuning turns them into a store; `rerank` and `moses-weights` read them here.

    A sentence's candidates may lie anywhere in a file, so each run of consecutive ones is a record of its own.
    """

    def __init__(self, folder: Path | None, *, keeps_places: bool = False) -> None:
        """With `keeps_places`, it knows where in the file each candidate stood, and the ids of documents."""
        self.words = NameTable()
        self.names = NameTable()
        self.sink = Sink(_native.ListParser(self.words, self.names), {} if keeps_places else None)
        self.ids: list[bytes] | None = None  # by sentence; None while the ids are the sentences' numbers
        self.score: str | None = None  # the default that the file's format has for that option
        self.by_hand = False  # whether the format is one that users write themselves
        self.beside: str | None = None  # a file that belongs to the last one
        self.census = Census(self.names)
        self.file = ""  # the last that was read
        self.longest = 0  # the most candidates of any sentence
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._places: dict[int, list[records.Place]] = {}  # by sentence
        self._sizes: dict[int, int] = {}  # by sentence
        self._in_file = dict[int, list[Starts]]()  # by sentence, under `keeps_places`
        self._last = -1  # the highest id in the last file
        self._last_line = 0  # where its list starts
        self._digest = hashlib.sha256()

    def read(self, path: str, encoding: str) -> None:
        """Add a file. Lists for an id that is known already are added to its candidates."""
        self.file = streams.label(path)
        self._last = -1
        before = sum(self._sizes.values())
        form, text = recognise(path, encoding)
        for block in text:
            self._digest.update(block.text)
            form.read(block, self.sink)
            self._lay_aside(all_lists=False)
        form.finish(self.sink)
        self._lay_aside(all_lists=True)
        self._spool.flush()
        skipped, first_line = self.sink.parser.take_skipped()
        if skipped:
            message = "%s: skipped %d candidate(s) with an infinite score; the first is in line %d"
            log.warning(message, self.file, skipped, first_line)
        if sum(self._sizes.values()) == before:
            raise InputError(f"{self.file}: holds no candidates")
        self.score, self.beside, self.by_hand = form.score, form.beside, form.by_hand
        if self.beside:
            self._digest.update(" ".join(size for _, size in entries(self.beside, encoding)).encode())
        if self.sink.named:
            self.number_in_order()

    def number_in_order(self) -> None:
        """Take the ids as mere names, and number the sentences from 0 as they first come in the file."""
        if self.ids is not None:
            return
        names, order = {number: id for id, number in self.sink.named.items()}, list(self._sizes)
        self.ids = [names.get(sentence, b"%d" % sentence) for sentence in order]
        if len(set(self.ids)) < len(order):
            twice = Counter(self.ids).most_common(1)[0][0].decode()
            raise InputError(f'{self.file}: has both {twice} and "{twice}" as an id; write all ids in one way')
        self._renumber({old: new for new, old in enumerate(order)})

    def has_line_numbers(self, lines: int) -> bool:
        """Whether the ids, be they written as numbers or as strings, can number so many lines from 0."""
        ids = map(self.id_of, self._sizes)
        return all(re.fullmatch(rb"0|[1-9]\d{0,8}", id) and int(id) < lines for id in ids)

    def number_by_id(self) -> None:
        """Make each id its sentence's number. The lists must have line numbers."""
        if self.ids is not None:
            self._renumber({old: int(id) for old, id in enumerate(self.ids)})
            self.ids = None

    def _renumber(self, numbers: dict[int, int]) -> None:
        sink = self.sink
        tables: list[dict[int, Any]] = [self._places, self._sizes, self._in_file, sink.sources, sink.references]
        for table in tables:
            renumbered = {new: table[old] for old, new in numbers.items() if old in table}
            table.clear()
            table.update(renumbered)
        self._last = max(numbers.values())

    def sentences(self) -> list[int]:
        """Those that the file names."""
        return list(self._sizes)

    def id_of(self, sentence: int) -> bytes:
        return b"%d" % sentence if self.ids is None else self.ids[sentence]

    def places_in_file(self, sentence: int) -> Starts:
        """Of its candidates, among all."""
        return np.concatenate(self._in_file.get(sentence) or [np.zeros(0, np.int64)])

    def documents_of(self, sentence: int) -> list[bytes | None]:
        """The ids that its candidates have of their own."""
        return [(self.sink.documents or {}).get(place) for place in self.places_in_file(sentence).tolist()]

    def id_as_given(self, sentence: int) -> int | str:
        id = self.id_of(sentence)
        return id.decode() if id in self.sink.named else int(id)

    def _lay_aside(self, all_lists: bool) -> None:
        """Move what the parser has collected to the nameless file."""
        for sentence, line, (words, word_starts, ids, values, starts), totals, places in self.sink.parser.take(
            all_lists
        ):
            if sentence > self._last:
                self._last, self._last_line = sentence, line
            size = self._sizes[sentence] = self._sizes.get(sentence, 0) + len(totals)
            if size > _native.MAX_LIST_SIZE:
                raise bad_line(self.file, line, "the list is past the limit of 100,000 candidates")
            if len(totals):  # else all were skipped
                place = records.append(self._spool, (word_starts, starts, values, totals, words, ids), _TYPES)
                self._places.setdefault(sentence, []).append(place)
                if self.sink.documents is not None:
                    self._in_file.setdefault(sentence, []).append(places)
                self.longest = max(self.longest, size)
                self.census.add(Matrix(ids, values, starts), totals)

    def replace(self, lists: Iterable[tuple[int, List]]) -> None:
        """Hold these lists in place of the present ones, from which they may be made. An id may come several times."""
        places, sizes, census = dict[int, list[records.Place]](), dict[int, int](), Census(self.names)
        for sentence, ((words, word_starts, _), features, totals) in lists:
            if len(totals):
                arrays = (word_starts, features.starts, features.values, totals, words, features.ids)
                places.setdefault(sentence, []).append(records.append(self._spool, arrays, _TYPES))
                sizes[sentence] = sizes.get(sentence, 0) + len(totals)
                census.add(features, totals)
        self._spool.flush()
        self._places, self._sizes, self.census = places, sizes, census
        self.longest = max(sizes.values(), default=0)

    def kinds(self) -> FeatureKinds:
        """What the lists say about their own features. `Added.feature_kinds` has those that we add."""
        sizes = sorted(self.sink.parser.groups())
        return self.census.kinds({label: tuple(f"{label}_{i}" for i in range(size)) for label, size in sizes})

    def digest(self) -> str:
        """Equal for files that differ only in form, such as compression or line ends."""
        return self._digest.hexdigest()

    def count(self) -> int:
        """The number of sentences, for when there are no references or sources to count."""
        if self._last > 2 * len(self._sizes) + 1000:
            self.number_in_order()  # such ids are no line numbers
        return len(self.ids) if self.ids else self._last + 1

    def check_against(self, other: str, lines: int, last_needed: int) -> None:
        """Refuse lists that do not fit the file `other`, which has so many lines and needs the id `last_needed`."""
        if self.ids is not None and not last_needed < len(self.ids) <= lines:
            cure = "begin each line with its list's id, or give a line for each list in their order"
            raise InputError(f"{self.file}: has {len(self.ids)} lists, but {other} has {lines} lines; {cure}")
        if self.ids is None and self._last >= lines:
            cause = f"the id {self._last} lies beyond {other}, which has {lines} lines; ids count from 0"
            raise bad_line(self.file, self._last_line, cause)
        if self.ids is None and self._last < last_needed:
            cause = f"the lists stop at the id {self._last}, but {other} has {lines} lines; is the file cut short?"
            raise bad_line(self.file, self._last_line, cause)

    def get(self, sentence: int) -> List | None:
        """A sentence's list, or None if it has no candidates."""
        if sentence not in self._places:
            return None
        found = [records.read(self._spool, place, _TYPES) for place in self._places[sentence]]
        columns = list(zip(*found, strict=True))
        word_starts, starts = map(_joined_starts, columns[:2])
        values, totals, words, ids = map(np.concatenate, columns[2:])
        return List(Texts(words, word_starts, self.words), Matrix(ids, values, starts), totals)

    def close(self) -> None:
        self._spool.close()
