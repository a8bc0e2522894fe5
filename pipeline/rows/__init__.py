"""A sentence's candidates, and where they come from."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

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

    def all(self) -> list[bytes]:
        return [self.text(row) for row in range(len(self.starts) - 1)]


class Matrix(NamedTuple):
    """Features in CSR form, a row per candidate."""

    ids: NDArray[np.int32]
    values: Vector
    starts: Starts

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    def scores(self, weights: Vector) -> Vector:
        return _native.model_scores(*self, weights)

    def combine(self, factors: Vector) -> tuple[Ids, Vector]:
        """The sum of the rows, each times its factor, without zeros."""
        return _native.combine_rows(*self, factors)

    def row(self, row: int) -> tuple[Ids, Vector]:
        span = slice(self.starts[row], self.starts[row + 1])
        return self.ids[span], self.values[span]


def features_text(names: NameTable, ids: Ids, values: Vector) -> bytes:
    """`name=value ...`, as in cdec's lists."""
    named = zip(names.pack(ids).split(b"\0"), values.tolist(), strict=False)
    return b" ".join(b"%s=%s" % (name, repr(value).removesuffix(".0").encode()) for name, value in named if value)


class Candidates(NamedTuple):
    texts: Texts
    features: Matrix
    model: Vector  # the model score of each row
    order: Ids  # the rows that take part, best model score first
    statistics: NDArray[np.float64]  # a row per candidate, from which the metric computes gold scores


class CandidateSource(Protocol):
    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        """What to learn from; None if the sentence has no candidates."""

    def best(self, sentence: Sentence, weights: Vector) -> Candidates | None:
        """Candidates for a held-out sentence, of which only the first in order counts."""
