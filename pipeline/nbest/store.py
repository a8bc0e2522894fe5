"""Lists in the form that training reads: features and metric statistics as arrays, computed once.

STEM.lists holds a record per sentence; STEM.index, written last, says where, and holds the names.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector, Weights, from_packed, grown
from pipeline import _native
from pipeline.config.settings import Conf
from pipeline.metrics import make_metric
from pipeline.metrics.bleu import Table
from pipeline.metrics.preparation import warn_of_mismatch
from pipeline.nbest import records
from pipeline.nbest.features import Added
from pipeline.nbest.formats import GOLD
from pipeline.nbest.parsed import List, ParsedLists
from pipeline.rows import Candidates, Matrix, Texts
from shards import flatfile, streams
from shards.bitext import Sentence
from shards.errors import InputError

_TYPES = (np.int64, np.int64, np.float64, np.float64, np.int32, np.int32, np.int32)


def index_path(stem: Path) -> Path:
    return Path(f"{stem}.index")


class _Spreads:
    """Each feature's size: its standard deviation within a list, or for a rare one its typical value."""

    def __init__(self) -> None:
        self._sums = [np.zeros(0) for _ in range(4)]
        self._lists = 0

    def add(self, features: Matrix, size: int) -> None:
        ids, first, places = np.unique(features.ids, return_index=True, return_inverse=True)
        counts, rows = np.bincount(places), features.rows
        base = features.values[first] * (counts == rows)  # so that a constant has no variance, not even by rounding
        shifted = features.values - base[places]
        variance = np.bincount(places, shifted**2) / rows - (np.bincount(places, shifted) / rows) ** 2
        squares, nonzero = np.bincount(places, features.values**2), np.bincount(places, features.values != 0)
        self._sums = [grown(total, size) for total in self._sums]
        for total, term in zip(self._sums, (np.maximum(variance, 0), variance > 0, squares, nonzero), strict=True):
            total[ids] += term
        self._lists += 1

    def result(self, size: int) -> Vector:
        variances, varying, squares, nonzero = (grown(total, size)[:size] for total in self._sums)
        rare = 2 * varying < self._lists
        spreads: Vector = np.sqrt(np.where(rare, squares / np.maximum(nonzero, 1), variances / np.maximum(varying, 1)))
        return spreads


def _take_gold(listed: List, names: NameTable, file: str, sentence: int) -> tuple[List, Table]:
    ids, values, starts = listed.features
    is_gold = ids == names.find(GOLD.encode())
    if np.count_nonzero(is_gold) != listed.features.rows:
        raise InputError(f"{file}: a candidate of the id {sentence} has no '{GOLD}', which score=supplied needs")
    rest = Matrix(ids[~is_gold], values[~is_gold], starts - np.arange(len(starts)))
    return listed._replace(features=rest), np.column_stack([values[is_gold], np.ones(rest.rows)])


def write_store(stem: Path, lists: ParsedLists, sentences: Iterable[Sentence], added: Added, conf: Conf) -> None:
    metric, spreads, places = make_metric(conf), _Spreads(), []
    samples = list[tuple[bytes, bytes]]()
    if conf.score != "supplied" and lists.names.find(GOLD.encode()) >= 0:
        raise InputError(f"{lists.file}: has '{GOLD}' scores, which must not be a feature; set score=supplied")
    with streams.replacing(f"{stem}.lists") as file:
        for sentence in sentences:
            if not (listed := lists.get(sentence.id)):
                continue
            if conf.score == "supplied":
                listed, statistics = _take_gold(listed, lists.names, lists.file, sentence.id)
            else:
                statistics = metric.statistics(listed.texts, sentence.references)
                samples += [(listed.texts.text(0), sentence.references[0])] if len(samples) < 200 else []
            features, (words, word_starts, _) = added.to(listed, sentence.source, lists.names), listed.texts
            spreads.add(features, len(lists.names))
            twins = _native.twins(words, word_starts)
            twins = twins if (twins != np.arange(len(twins))).any() else twins[:0]
            arrays = (word_starts, features.starts, features.values, statistics, words, features.ids, twins)
            places.append((sentence.id, *records.append(file, arrays, _TYPES)))
    warn_of_mismatch([best for best, _ in samples], [reference for _, reference in samples], added.prepare)
    tables: flatfile.Tables = {
        "places": np.array(places, np.int64).reshape(-1, 3),
        "names": np.frombuffer(lists.names.packed(), np.uint8),
        "words": np.frombuffer(lists.words.packed(), np.uint8),
        "spreads": spreads.result(len(lists.names)),
    }
    flatfile.save(index_path(stem), {"kind": "lists", "longest": lists.longest}, tables)


class Store:
    def __init__(self, stem: Path) -> None:
        about, self._tables = flatfile.load(index_path(stem))
        self.longest: int = about["longest"]
        self.names = self._tables["names"].tobytes()
        self._file = Path(f"{stem}.lists").open("rb", buffering=0)  # noqa: SIM115
        self._ids = np.ascontiguousarray(self._tables["places"][:, 0])
        self.words = NameTable()
        self.words.add(self._tables["words"].tobytes())

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def spreads(self) -> Weights:
        return from_packed(self.names, self._tables["spreads"])

    def read(self, sentence: int) -> list[np.ndarray] | None:
        row = self._ids.searchsorted(sentence)
        if row == len(self._ids) or self._ids[row] != sentence:
            return None
        _, offset, size = self._tables["places"][row].tolist()
        return records.read(self._file, (offset, size), _TYPES)


class ListSource:
    """A store as a source of candidates."""

    def __init__(self, store: Store, conf: Conf, names: NameTable) -> None:
        self._store, self._ids = store, names.add(store.names)
        self._unique, self._most = conf.unique_kbest, conf.k if "k" in conf.given else None

    def candidates(self, sentence: Sentence, weights: Vector, seed: int = 0) -> Candidates | None:
        if (arrays := self._store.read(sentence.id)) is None:
            return None
        word_starts, starts, values, statistics, words, ids, twins = arrays
        features = Matrix(self._ids.take(ids), values, starts)
        model = features.scores(weights)
        order = (-model).argsort(kind="stable")  # ties fall by the list's own order
        if self._unique and len(twins):
            order = order[np.sort(np.unique(twins[order], return_index=True)[1])]
        texts = Texts(words, word_starts, self._store.words)
        return Candidates(texts, features, model, order[: self._most], statistics.reshape(len(model), -1))

    best = candidates
