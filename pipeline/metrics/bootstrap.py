"""Whether two corpus scores differ by more than the choice of sentences explains."""

import numpy as np

from pipeline.metrics.base import Metric, Table

SAMPLES = 1000


def comparison(metric: Metric, ours: Table, other: Table) -> str:
    """The other's score and the p-value, as `shardtune score` prints them."""
    score = f"{metric.corpus_score(other.sum(axis=0)):.{metric.decimals}f}"
    return f"({score}): paired bootstrap p = {p_value(metric, other, ours, seed=1):.4f}"


def p_value(metric: Metric, one: Table, other: Table, *, seed: int) -> float:
    """By the paired bootstrap, for the statistics of two systems on the same sentences.

    It is the share of resampled corpora whose difference strays from the observed one by at least its own size.
    """
    pick, sentences = np.random.RandomState(seed), len(one)
    draws = [np.arange(sentences), *(pick.randint(sentences, size=sentences) for _ in range(SAMPLES))]
    first, second = (
        metric.corpus_scores(np.array([rows[drawn].sum(axis=0) for drawn in draws])) for rows in (one, other)
    )
    observed, resampled = second[0] - first[0], second[1:] - first[1:]
    return (1 + int(np.count_nonzero(np.abs(resampled - observed) >= abs(observed)))) / (1 + SAMPLES)
