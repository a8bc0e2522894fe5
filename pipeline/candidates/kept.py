"""A decoder's lists of one shard, kept on disk in little space, and read a block at a time.

STEM.lists holds the blocks. STEM.index says where they are, and holds the names and the survey.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector, Weights, from_packed
from pipeline import _native
from pipeline.candidates import records
from pipeline.candidates.summing import Survey, Totals
from pipeline.learning.figures import SAMPLES
from pipeline.rows import Candidates, CandidateSource, Matrix, Starts
from shards import flatfile, streams
from shards.bitext import Sentence

_BLOCK = 8192  # candidates, about
_EDITS = (np.int32, np.int32, np.int32, np.float32, np.uint16)  # the arrays of `_native.to_edits`
_TYPES = (np.int64, np.int64, np.float64, *_EDITS, np.uint16)


class Block(NamedTuple):
    """Some lists. A candidate's features are relative to those of the first in its list."""

    sentences: Ids
    starts: Starts  # list i has the candidates starts[i] to starts[i + 1]
    statistics: NDArray[Any]  # a row for each candidate
    edits: list[NDArray[Any]]  # the features


def files_of_lists(stem: Path) -> tuple[Path, Path]:
    return Path(f"{stem}.lists"), Path(f"{stem}.index")


def _record(blocks: list[Block]) -> list[NDArray[Any]]:
    """Statistics are mostly small counts, which take a quarter of the space as such."""
    sentences, starts, statistics, edits = zip(*blocks, strict=True)
    table, sizes = np.concatenate(statistics), np.concatenate([[0], *map(np.diff, starts)])
    are_counts = (table == np.clip(np.rint(table), 0, np.iinfo(np.uint16).max)).all()
    numbers, counts = (table[:0], table) if are_counts else (table, table[:0])
    features = map(np.concatenate, zip(*edits, strict=True))
    return [np.concatenate(sentences), sizes.cumsum(), numbers, *features, counts]


class Keeper:
    """A source of candidates that passes on those of another, and writes them to `file`. `keeping` makes one."""

    def __init__(self, source: CandidateSource, names: NameTable, survey: Survey, file: IO[bytes]) -> None:
        self._source, self._names, self._survey, self._file = source, names, survey, file
        self._waiting, self._rows = list[Block](), 0
        self._places, self._texts = list[records.Place](), dict[int, list[str]]()

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        if (found := self._source.candidates(sentence, weights, seed)) is None:
            return None
        size = found.features.rows
        self._survey.add(found, len(self._names))
        if sentence.id < SAMPLES:  # only the report needs words
            self._texts[sentence.id] = [found.text(row).decode() for row in range(size)]
        edits = list(_native.to_edits(*found.features))
        self._waiting.append(Block(np.array([sentence.id]), np.array([0, size]), found.statistics, edits))
        self._rows += size
        if self._rows >= _BLOCK:
            self._write_block()
        return found

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates | None:
        return self._source.held_out(sentence, weights, whole_list)

    def _write_block(self) -> None:
        self._places.append(records.append(self._file, _record(self._waiting), _TYPES))
        self._waiting, self._rows = [], 0

    def finish(self, index: Path) -> None:
        if self._waiting:
            self._write_block()
        tables: flatfile.Tables = {
            "places": np.array(self._places, np.int64).reshape(-1, 2),
            "names": np.frombuffer(self._names.packed(), np.uint8),
            "squares": self._survey.squares(len(self._names)),
        }
        about = {"kind": "kept lists", "totals": self._survey.totals.to_json(), "texts": self._texts}
        flatfile.save(index, about, tables)


@contextmanager
def keeping(stem: Path, source: CandidateSource, names: NameTable, survey: Survey) -> Iterator[Keeper]:
    """Keeps the lists that are asked for within the block. `names` numbers their features."""
    lists, index = files_of_lists(stem)
    with streams.replacing(lists) as file:
        yield (keeper := Keeper(source, names, survey, file))
        keeper.finish(index)


class KeptLists:
    """What `keeping` has written. It holds no file open, so that a worker can have thousands."""

    def __init__(self, stem: Path) -> None:
        self._file, self._index = files_of_lists(stem)
        about, tables = flatfile.load(self._index)
        self.totals, self._places = Totals.from_json(about["totals"]), tables["places"].tolist()
        self.texts: dict[str, list[str]] = about["texts"]

    def names(self) -> bytes:
        """Of its features, each followed by NUL."""
        return flatfile.load(self._index)[1]["names"].tobytes()

    def squares(self) -> Weights:
        """`Survey.squares`, by name."""
        return from_packed(self.names(), flatfile.load(self._index)[1]["squares"].copy())

    def blocks(self) -> Iterator[Block]:
        with self._file.open("rb", buffering=0) as file:
            for place in self._places:
                sentences, starts, numbers, *edits, counts = records.read(file, place, _TYPES)
                yield Block(sentences, starts, (counts if len(counts) else numbers).reshape(starts[-1], -1), edits)


class KeptSource:
    """Kept lists as a source of candidates, for a learner that goes through their shard in order."""

    def __init__(self, lists: KeptLists, names: NameTable) -> None:
        self._lists, self._ids = lists, names.add(lists.names())
        self._sentences = {id for block in lists.blocks() for id in block.sentences.tolist()}
        self._coming = self._each_list()

    def _each_list(self) -> Iterator[tuple[int, Matrix, NDArray[Any]]]:
        """It begins again after the last, for a further pass."""
        while True:
            for sentences, starts, statistics, edits in self._lists.blocks():
                ids, values, rows = _native.from_edits(edits)
                for sentence, first, end in zip(sentences.tolist(), starts.tolist(), starts[1:].tolist(), strict=False):
                    span = slice(rows[first], rows[end])
                    features = Matrix(self._ids[ids[span]], values[span], rows[first : end + 1] - span.start)
                    yield sentence, features, statistics[first:end]

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        if sentence.id not in self._sentences:
            return None
        _, features, statistics = next(found for found in self._coming if found[0] == sentence.id)
        model, texts = features.scores(weights), self._lists.texts.get(str(sentence.id), [""] * features.rows)
        ranking = (-model).argsort(kind="stable")  # ties fall by the list's own order
        return Candidates(lambda row: texts[row].encode(), features, model, ranking, statistics.astype(np.float64))

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates | None:
        return self.candidates(sentence, weights, 0)
