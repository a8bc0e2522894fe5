"""A sentence's candidates, and where they come from."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline import _native
from shards.bitext import Sentence

Starts = NDArray[np.int64]


class Texts(NamedTuple):
    """Sentences as ids of a vocabulary: sentence i is words[starts[i] : starts[i + 1]]."""

    words: NDArray[np.int32]
    starts: Starts
    vocabulary: NameTable

    @classmethod
    def of(cls, sentences: Iterable[bytes], vocabulary: NameTable) -> "Texts":
        words, starts = list[bytes](), [0]
        for sentence in sentences:
            words += sentence.split()
            starts.append(len(words))
        return cls(vocabulary.add(b"\0".join([*words, b""])), np.array(starts, np.int64), vocabulary)

    def text(self, row: int) -> bytes:
        return self.vocabulary.pack(self.words[self.starts[row] : self.starts[row + 1]]).replace(b"\0", b" ")[:-1]

    def take(self, rows: Ids) -> "Texts":
        """These sentences, in this order."""
        words, _, starts = Matrix(self.words, np.zeros(len(self.words)), self.starts).take(rows)
        return Texts(words, starts, self.vocabulary)

    def all(self) -> list[bytes]:
        return [self.text(row) for row in range(len(self.starts) - 1)]


class Matrix(NamedTuple):
    """Features in CSR form, a row per candidate."""

    ids: NDArray[np.int32]
    values: Vector
    starts: Starts

    @classmethod
    def of_columns(cls, ids: NDArray[np.int32], columns: Sequence[ArrayLike]) -> "Matrix":
        """Dense features, each with a value for every candidate."""
        values = np.array(columns, np.float64).T
        return cls(np.tile(ids, len(values)), values.ravel(), np.arange(len(values) + 1) * len(ids))

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    def scores(self, weights: Vector) -> Vector:
        return _native.model_scores(*self, weights)

    def combine(self, factors: Vector, rows: Ids) -> tuple[Ids, Vector]:
        """The sum of `rows`, each times its factor, without zeros."""
        of_all_rows = np.zeros(self.rows)
        of_all_rows[rows] = factors
        return _native.combine_rows(*self, of_all_rows)

    def take(self, rows: Ids) -> "Matrix":
        """These rows, in this order."""
        if len(rows) == self.rows and (np.diff(rows) == 1).all():
            return self
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        entries = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], sizes)
        return Matrix(self.ids[entries], self.values[entries], starts)

    def row(self, row: int) -> tuple[Ids, Vector]:
        span = slice(self.starts[row], self.starts[row + 1])
        return self.ids[span], self.values[span]


def side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    """Each row has the features of that row in all the matrices."""
    rows = np.concatenate([np.repeat(np.arange(matrix.rows), np.diff(matrix.starts)) for matrix in matrices])
    order = np.argsort(rows, kind="stable")
    ids, values, starts = zip(*matrices, strict=True)
    return Matrix(np.concatenate(ids)[order], np.concatenate(values)[order], np.sum(starts, axis=0))


def best_rows(scores: Vector, starts: Starts) -> Ids:
    """The first row with the highest score in each list. List i has the rows starts[i] to starts[i + 1]."""
    highest = np.maximum.reduceat(scores, starts[:-1])
    found = np.flatnonzero(scores == np.repeat(highest, np.diff(starts)))
    return found[np.searchsorted(found, starts[:-1])]


def first_of(texts: Texts, features: Matrix, most: int) -> tuple[Texts, Matrix]:
    """The first candidates of a list."""
    rows = np.arange(min(most, features.rows))
    return texts.take(rows), features.take(rows)


def features_text(names: NameTable, ids: Ids, values: Vector) -> bytes:
    """`name=value ...`, as in cdec's lists."""
    named = zip(names.pack(ids).split(b"\0"), values.tolist(), strict=False)
    return b" ".join(b"%s=%s" % (name, repr(value).removesuffix(".0").encode()) for name, value in named if value)


class Candidates(NamedTuple):
    """The candidates of one sentence under some weights, a row for each."""

    text: Callable[[int], bytes]  # the words of a row
    features: Matrix
    model: Vector  # the model score of each row
    ranking: Ids  # the rows that take part, best model score first
    statistics: NDArray[np.float64]  # from which the metric computes gold scores
    source_words: int = 0  # 0 unless the source of the candidates knows which words are unknown
    unknown_words: float = 0  # those that the first in the ranking copies from the source


class CandidateSource(Protocol):
    """Gives a learner the candidates of its sentences. Both methods return None if a sentence has none."""

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        """Those of a training sentence."""

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates | None:
        """Those of a sentence of dev or test: as many as its corpus score needs, or as many as training has."""
