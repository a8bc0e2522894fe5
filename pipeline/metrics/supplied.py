"""Gold scores that come with the lists. A row of statistics is the score and 1."""

import numpy as np

from mixing.weights import Vector
from pipeline.metrics.bleu import Table
from pipeline.rows import Texts


class Supplied:
    name = "gold"

    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        """Text alone has no score: a sentence without a list counts for nothing."""
        return np.zeros((len(candidates.starts) - 1, 2))

    def gold(self, statistics: Table, best: int) -> Vector:
        return statistics[:, 0]

    def corpus_score(self, summed: Vector) -> float:
        return float(summed[0] / max(summed[1], 1))
