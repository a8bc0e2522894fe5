"""Gold scores that come with the lists. A row of statistics is the score and 1."""

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.metrics.base import Metric, Table
from pipeline.rows import Texts


class Supplied(Metric):
    """The corpus score is the mean gold score of the first candidates."""

    name = "gold"
    needs_references = False
    trains_on_corpus_score = True
    decimals = 4

    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        """Text alone has no score: a sentence without a list counts for nothing."""
        return np.zeros((len(candidates.starts) - 1, 2))

    def gold(self, statistics: Table, ranking: Ids) -> Vector:
        return statistics[:, 0]

    def corpus_scores(self, summed: Table) -> Vector:
        return summed[:, 0] / np.maximum(summed[:, 1], 1)
