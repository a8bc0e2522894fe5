"""chrF (Popović 2015) with sacrebleu's defaults: characters up to order 6 without spaces, β = 2.

A row of statistics holds, for each order, the candidate's n-grams, then the reference's, then the matches.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline import _native
from pipeline.metrics.base import Metric, Table
from pipeline.rows import Starts, Texts

ORDER, BETA = 6, 2


def _characters(sentences: Iterable[bytes]) -> tuple[NDArray[np.int32], Starts]:
    texts = ["".join(sentence.decode().split()) for sentence in sentences]
    return np.frombuffer("".join(texts).encode("utf-32-le"), np.int32), np.cumsum([0, *map(len, texts)])


def _ngram_counts(starts: Starts) -> Table:
    return np.maximum(np.diff(starts)[:, None] - np.arange(ORDER, dtype=np.float64), 0.0)


def _f_scores(statistics: Table) -> Vector:
    found, wanted, matches = np.split(statistics, 3, axis=1)
    orders = np.maximum(((found > 0) & (wanted > 0)).sum(axis=1), 1)
    precision = (matches / np.maximum(found, 1)).cumsum(axis=1)[:, -1] / orders
    recall = (matches / np.maximum(wanted, 1)).cumsum(axis=1)[:, -1] / orders
    scores: Vector = (1 + BETA**2) * precision * recall / np.maximum(BETA**2 * precision + recall, 1e-300)
    return scores


class Chrf(Metric):
    """The same formula gives the gold score of a sentence and the score of a corpus."""

    name = "chrF"
    length_columns = (0, ORDER)

    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        characters, starts = _characters(map(self._prepare, candidates.all()))
        found, tables = _ngram_counts(starts), []
        for reference in references:
            wanted_characters, wanted_starts = _characters([self._prepare(reference)])
            wanted = np.broadcast_to(_ngram_counts(wanted_starts), found.shape)
            matches = _native.ngram_matches(characters, starts, wanted_characters, wanted_starts, ORDER)
            tables.append(np.hstack([found * (wanted > 0), wanted, matches.reshape(-1, ORDER)]))
        best = np.argmax([_f_scores(table) for table in tables], axis=0)  # each candidate's best reference
        chosen: Table = np.array(tables)[best, np.arange(len(best))]
        return chosen

    def gold(self, statistics: Table, ranking: Ids) -> Vector:
        return _f_scores(statistics)

    def corpus_scores(self, summed: Table) -> Vector:
        return 100 * _f_scores(summed)
