"""What `output_raw` and `output_updates` write."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.rows import Candidates, features_text
from shards.streams import StrPath, Write, writing


@dataclass(frozen=True)
class Traces:
    """Writes what a learner sees, to those of the two files that were asked for."""

    names: NameTable
    raw: Write | None = None
    updates: Write | None = None

    @classmethod
    def opened(cls, names: NameTable, raw: StrPath | None, updates: StrPath | None, files: ExitStack) -> Self:
        return cls(names, *(files.enter_context(writing(path)) if path else None for path in (raw, updates)))

    def candidates(self, sentence: int, candidates: Candidates, rows: Ids, gold: Vector) -> None:
        """A line for each of `rows`: the sentence's id, the rank by gold, gold, the model score and the features."""
        if self.raw:
            for rank, row in enumerate(rows):
                features = features_text(self.names, *candidates.features.row(row))
                self.raw(
                    b"%d\t%d\t%a\t%a\t%s\n" % (sentence, rank, float(gold[row]), float(candidates.model[row]), features)
                )

    def terms(self, sentence: int, candidates: Candidates, rows: Ids, terms: Iterable[Vector]) -> None:
        """A line for each term of the loss, given as factors of `rows`: the sentence's id and the term's direction."""
        if self.updates:
            for factors in terms:
                direction = features_text(self.names, *candidates.features.combine(factors, rows))
                self.updates(b"%d\t%s\n" % (sentence, direction))
