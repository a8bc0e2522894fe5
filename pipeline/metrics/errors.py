"""Word and character error rates, in percent.

A row of statistics holds the edits that make the candidate its nearest reference, and the length of each.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.metrics.base import Metric, Table
from pipeline.rows import Texts

ERROR_RATES = {"wer", "cer"}


class WordErrors(Metric):
    """All substitutions, insertions and deletions of a corpus, over all words of its references."""

    name = "WER"
    higher_is_better = False
    trains_on_corpus_score = True
    length_columns = (1, 2)

    def split_at_all_spaces(self) -> None:
        """jiwer does not."""

    def _units(self, sentence: bytes) -> Sequence[Hashable]:
        return self._prepare(sentence).split()

    def of_sentences(self, candidates: Sequence[bytes], references: Sequence[bytes]) -> Table:
        from rapidfuzz.distance.Levenshtein import distance

        wanted = [self._units(reference) for reference in references]
        found = map(self._units, candidates)
        rows = [min((distance(own, other), len(own), len(other)) for other in wanted) for own in found]
        return np.array(rows, np.float64).reshape(-1, 3)

    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        return self.of_sentences(candidates.all(), references)

    def gold(self, statistics: Table, ranking: Ids) -> Vector:
        return 1 - self.corpus_scores(statistics) / 100

    def corpus_scores(self, summed: Table) -> Vector:
        return 100 * summed[:, 0] / np.maximum(summed[:, 2], 1)


class CharacterErrors(WordErrors):
    """The same for characters. The spaces between words count too."""

    name = "CER"

    def _units(self, sentence: bytes) -> Sequence[Hashable]:
        return self._prepare(sentence).decode().strip()
