"""Lists in the form that training reads: features and metric statistics as arrays, computed once.

STEM.lists holds a record per sentence; STEM.index, written last, says where, and holds the names.
"""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector, grown
from pipeline import _native
from pipeline.candidates import records
from pipeline.lists.features import Added
from pipeline.lists.parsed import List, ParsedLists
from pipeline.lists.sink import GOLD
from pipeline.metrics.base import Metric, Table
from pipeline.metrics.preparation import check_alike
from pipeline.metrics.ranking import HIGHEST_GRADE, RankingMetric
from pipeline.rows import Candidates, Matrix, Texts
from pipeline.rows.kinds import FeatureKinds
from pipeline.rows.spreads import Spreads
from shards import flatfile, streams
from shards.bitext import Sentence
from shards.errors import InputError, bad_line, in_file
from shards.progress import progress_bar

_COMPARED = 200  # the lists whose first candidates are compared with their references, for a warning
_TYPES = (np.int64, np.int64, np.float64, np.float64, np.int32, np.int32, np.int32)


def index_path(stem: Path) -> Path:
    return Path(f"{stem}.index")


def files_of_store(stem: Path) -> tuple[Path, Path]:
    return Path(f"{stem}.lists"), index_path(stem)


def take_gold(lists: ParsedLists, sentence: int, listed: List, metric: Metric) -> tuple[List, Table]:
    """The list without its supplied gold scores, and those as the metric's statistics."""
    ids, values, starts = listed.features
    is_gold, which = ids == lists.names.find(GOLD.encode()), f"a candidate of the id {lists.id_of(sentence).decode()}"
    if np.count_nonzero(is_gold) != listed.features.rows:
        raise InputError(f"{lists.file}: {which} has no '{GOLD}', which score={metric.option} needs")
    if metric.sees_ranking and values[is_gold].max() > HIGHEST_GRADE:
        raise InputError(f"{lists.file}: {which} has a grade past the limit of {HIGHEST_GRADE}; scale the grades down")
    rest = Matrix(ids[~is_gold], values[~is_gold], starts - np.arange(len(starts)))
    return listed._replace(features=rest), np.column_stack([values[is_gold], np.ones(rest.rows)])


def _twins(texts: Texts, statistics: Table, metric: Metric) -> NDArray[np.int32]:
    """For each candidate, the first that is the same. Those of a ranking all differ, as do unequal gold scores."""
    twins, own = _native.twins(texts.words, texts.starts), np.arange(len(statistics), dtype=np.int32)
    if metric.needs_references:
        return twins
    if metric.sees_ranking:
        return own
    _, firsts, kinds = np.unique(np.c_[twins, statistics], axis=0, return_index=True, return_inverse=True)
    return np.where(np.diff(texts.starts) > 0, firsts[kinds.ravel()], own).astype(np.int32)


class StoreWriter:
    """Takes lists one by one. The store is whole once the `with` block has ended without an error."""

    def __init__(
        self, stem: Path, names: NameTable, words: NameTable, kinds: FeatureKinds, spreads: Spreads | None = None
    ) -> None:
        self._stem, self._names, self._words, self._kinds, self._spreads = stem, names, words, kinds, spreads
        self._writing, self._places = streams.replacing(f"{stem}.lists"), list[tuple[int, int, int]]()
        self.longest = 0

    def __len__(self) -> int:
        return len(self._places)

    def __enter__(self) -> Self:
        self._file = self._writing.__enter__()
        return self

    def add(self, sentence: int, texts: Texts, features: Matrix, statistics: Table, twins: Ids | None = None) -> None:
        """`twins` has, for each candidate, the first that is the same. Without it, all differ."""
        if self._spreads:
            self._spreads.add(features, len(self._names))
        if twins is None or (twins == np.arange(len(twins))).all():
            twins = np.zeros(0, np.int32)
        arrays = (texts.starts, features.starts, features.values, statistics, texts.words, features.ids, twins)
        self._places.append((sentence, *records.append(self._file, arrays, _TYPES)))
        self.longest = max(self.longest, features.rows)

    def __exit__(self, *error: Any) -> None:
        self._writing.__exit__(*error)
        if error[0] is None:
            tables: flatfile.Tables = {
                "places": np.array(sorted(self._places), np.int64).reshape(-1, 3),
                "names": np.frombuffer(self._names.packed(), np.uint8),
                "words": np.frombuffer(self._words.packed(), np.uint8),
                "spreads": (self._spreads or Spreads()).result(len(self._names)),
            }
            about = {"kind": "lists", "longest": self.longest, "kinds": self._kinds.to_json()}
            flatfile.save(index_path(self._stem), about, tables)


def write_store(stem: Path, lists: ParsedLists, sentences: Iterable[Sentence], added: Added, metric: Metric) -> None:
    """Store the list of each sentence, with the added features and the metric's statistics."""
    samples, grades = list[tuple[bytes, bytes]](), list[Vector]()
    if metric.needs_references and lists.names.find(GOLD.encode()) >= 0:
        raise InputError(f"{lists.file}: has '{GOLD}' scores, which must not be a feature; set score=supplied, or ndcg")
    if metric.needs_references and lists.sink.first_without_text:
        raise bad_line(lists.file, lists.sink.first_without_text, f'has no "text", which score={metric.option} needs')
    kinds, title = lists.kinds() | added.feature_kinds(), f"scoring the {stem.name} lists"
    with (
        StoreWriter(stem, lists.names, lists.words, kinds, Spreads()) as store,
        progress_bar(title, len(lists.sentences()), lambda: len(store)) as watch,
    ):
        for sentence in sentences:
            watch()
            if not (listed := lists.get(sentence.id)):
                continue
            if metric.needs_references:
                statistics = metric.statistics(listed.texts, sentence.references)
                if len(samples) < _COMPARED:
                    samples.append((listed.texts.text(0), sentence.references[0]))
            else:
                listed, statistics = take_gold(lists, sentence.id, listed, metric)
                grades.append(np.unique(statistics[:, 0]))
            features = added.to(listed, sentence.source, lists, sentence.id)
            store.add(sentence.id, listed.texts, features, statistics, _twins(listed.texts, statistics, metric))
        if isinstance(metric, RankingMetric):
            with in_file(lists.file):
                metric.check_grades(grades)
        store.longest = lists.longest  # also of the sentences that are skipped
        check_alike([best for best, _ in samples], [reference for _, reference in samples], added.prepare)


class _PackedNames:
    """Names in a mapped table, each followed by NUL. A task takes out only those that its shard has."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table

    @cached_property
    def _starts(self) -> Ids:
        return np.concatenate([[0], np.flatnonzero(self._table == 0) + 1])

    def take(self, ids: Ids) -> bytes:
        starts, sizes = self._starts[ids], self._starts[ids + 1] - self._starts[ids]
        shifts = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
        return bytes(self._table[np.arange(len(shifts)) + shifts])

    def all(self) -> bytes:
        return self._table.tobytes()


class Store:
    """The lists that `write_store` has written, open for reading one at a time."""

    def __init__(self, stem: Path) -> None:
        about, tables = flatfile.load(index_path(stem))
        self.longest: int = about["longest"]
        self.kinds = FeatureKinds.from_json(about["kinds"])
        self.names, self.words = _PackedNames(tables["names"]), _PackedNames(tables["words"])
        self.spreads: Vector = tables["spreads"]
        self._places = tables["places"]
        self._ids = np.ascontiguousarray(self._places[:, 0])
        self._file = Path(f"{stem}.lists").open("rb", buffering=0)  # noqa: SIM115

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    @cached_property
    def numbers(self) -> NameTable:
        """The store's number of each feature, by name."""
        table = NameTable()
        table.add(self.names.all())
        return table

    def read(self, sentence: int) -> list[np.ndarray] | None:
        row = self._ids.searchsorted(sentence)
        if row == len(self._ids) or self._ids[row] != sentence:
            return None
        _, offset, size = self._places[row].tolist()
        return records.read(self._file, (offset, size), _TYPES)


class StoreSource:
    """A store as a source of candidates. Its features enter the learner's `names` only as its lists are read."""

    def __init__(self, store: Store, names: NameTable, most: int, unique: bool) -> None:
        self._store, self._names, self._most, self._unique = store, names, most, unique
        # Both hold a number plus one, so that zero means "not yet met" and untouched memory costs nothing.
        self._theirs_by_ours = np.zeros(len(store.spreads), np.int32)
        self._ours_by_theirs = np.zeros(0, np.int32)

    def _their_ids(self, ours: Ids) -> NDArray[np.int32]:
        theirs = self._theirs_by_ours.take(ours)
        if not theirs.all():
            new = np.unique(ours[theirs == 0])
            added = self._names.add(self._store.names.take(new))
            self._theirs_by_ours[new] = added + 1
            self._ours_by_theirs = grown(self._ours_by_theirs, len(self._names))
            self._ours_by_theirs[added] = new + 1
            theirs = self._theirs_by_ours.take(ours)
        return theirs - 1

    def spreads(self, ids: Ids) -> Vector:
        """The spread of each of the learner's features over all lists; zero if the lists lack it."""
        self._ours_by_theirs = grown(self._ours_by_theirs, len(self._names))
        ours = self._ours_by_theirs[ids]
        if not ours.all():  # momentum from an earlier epoch moves features that this shard has not met
            unmet = ids[ours == 0]
            found = np.array([self._store.numbers.find(name) for name in self._names.pack(unmet).split(b"\0")[:-1]])
            self._ours_by_theirs[unmet] = np.where(found < 0, -1, found + 1)
            ours = self._ours_by_theirs[ids]
        return np.where(ours > 0, self._store.spreads[np.maximum(ours - 1, 0)], 0.0)

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        if (arrays := self._store.read(sentence.id)) is None:
            return None
        word_starts, starts, values, statistics, words, ids, twins = arrays
        features = Matrix(self._their_ids(ids), values, starts)
        model = features.scores(weights)
        ranking = (-model).argsort(kind="stable")  # ties fall by the list's own order
        if self._unique and len(twins):
            ranking = ranking[np.sort(np.unique(twins[ranking], return_index=True)[1])]

        def text(row: int) -> bytes:
            return self._store.words.take(words[word_starts[row] : word_starts[row + 1]]).replace(b"\0", b" ")[:-1]

        return Candidates(text, features, model, ranking[: self._most], statistics.reshape(len(model), -1))

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates | None:
        return self.candidates(sentence, weights, 0)
