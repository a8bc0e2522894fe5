"""What `output_raw` and `output_updates` write."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.rows import Candidates, features_text
from shards.streams import StrPath, Write, writing


@dataclass(frozen=True)
class Traces:
    names: NameTable
    raw: Write | None = None
    updates: Write | None = None

    @classmethod
    def opened(cls, names: NameTable, raw: StrPath | None, updates: StrPath | None, files: ExitStack) -> Self:
        return cls(names, *(files.enter_context(writing(path)) if path else None for path in (raw, updates)))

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
