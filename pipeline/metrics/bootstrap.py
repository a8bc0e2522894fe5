"""Whether two corpus scores differ by more than the choice of sentences explains. All commands use this one test."""

from typing import Protocol

import numpy as np

from mixing.weights import Vector
from pipeline.metrics.base import Table

SAMPLES = 1000


class CorpusMetric(Protocol):
    """What the bootstrap needs of a metric."""

    decimals: int

    def corpus_scores(self, summed: Table) -> Vector: ...


def comparison(metric: CorpusMetric, ours: Table, other: Table) -> str:
    """The other's score and the p-value, as `shardtune score` prints them."""
    score = f"{metric.corpus_scores(other.sum(axis=0)[None])[0]:.{metric.decimals}f}"
    return f"({score}): paired bootstrap p = {p_value(metric, other, ours):.4f}"


def p_value(metric: CorpusMetric, one: Table, other: Table) -> float:
    """By the paired bootstrap, for the statistics of two systems on the same sentences.

    It is the share of resampled corpora whose difference strays from the observed one by at least its own size.
    It depends neither on the order of the sentences or systems, nor on blank lines.
    """
    tables = (np.hstack(pair) for pair in ((one, other), (other, one)))
    both = min((table[np.lexsort(table.round(9).T)] for table in tables), key=lambda table: table.round(9).tolist())
    both = both[both.any(axis=1)]
    pick, sentences = np.random.RandomState(1), len(both)
    sums = [both.sum(axis=0), *(both[pick.randint(sentences, size=sentences)].sum(axis=0) for _ in range(SAMPLES))]
    first, second = map(metric.corpus_scores, np.hsplit(np.array(sums), 2))
    observed, resampled = second[0] - first[0], second[1:] - first[1:]
    return (1 + int(np.count_nonzero(np.abs(resampled - observed) >= abs(observed) - 1e-9))) / (1 + SAMPLES)
