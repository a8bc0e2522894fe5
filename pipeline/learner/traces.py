"""What `output_raw` and `output_updates` write."""

from dataclasses import dataclass

import numpy as np

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.candidates import Candidates, features_text
from shards.streams import Write


@dataclass(frozen=True)
class Traces:
    names: NameTable
    raw: Write | None = None
    updates: Write | None = None

    def candidates(self, sentence: int, candidates: Candidates, rows: Ids, gold: Vector) -> None:
        """id, rank by gold, gold, model score, features"""
        if self.raw:
            for rank, row in enumerate(rows):
                features = features_text(self.names, *candidates.features.row(row))
                self.raw(
                    b"%d\t%d\t%a\t%a\t%s\n" % (sentence, rank, float(gold[row]), float(candidates.model[row]), features)
                )

    def pairs(self, sentence: int, candidates: Candidates, rows: Ids, better: Ids, worse: Ids) -> None:
        """id, a pair's difference"""
        if self.updates:
            for pair in zip(rows[better], rows[worse], strict=True):
                factors = np.zeros(candidates.features.rows)
                factors[list(pair)] = 1, -1
                self.updates(b"%d\t%s\n" % (sentence, features_text(self.names, *candidates.features.combine(factors))))
