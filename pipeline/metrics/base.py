"""What every metric offers."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline import _native
from pipeline.metrics.options import MetricOptions
from pipeline.metrics.preparation import Preparation
from pipeline.rows import Starts, Texts, best_rows

Table = NDArray[np.float64]  # a row of statistics for each candidate

_SUMMED = "metric "  # how the statistics of a corpus are named among a learner's figures


class Metric(ABC):
    """Turns candidates into statistics. From these come gold scores and, summed over the sentences, a corpus score."""

    name: str
    higher_is_better = True  # of the corpus score; a higher gold score is always better
    needs_references = True
    sees_ranking = False  # whether more than a list's first candidate counts
    trains_on_corpus_score = False  # whether an epoch's training score is a corpus score, or else a mean gold score
    decimals = 2
    length_columns: tuple[int, int] | None = None  # where a row has the candidate's and the reference's length

    def __init__(self, options: MetricOptions) -> None:
        self._options, self._prepare = options, Preparation.of(options)

    @property
    def option(self) -> str:
        """Its value of `score`."""
        return self._options.score

    @property
    def title(self) -> str:
        """What its corpus score is called."""
        return self.name

    def split_at_all_spaces(self) -> None:
        """Have words end at any of Unicode's spaces, such as a no-break space, and not only at those of ASCII."""
        self._prepare = dataclasses.replace(self._prepare, all_spaces=True)

    @abstractmethod
    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        """A row for each candidate. It does not depend on the weights, so it can be stored with the lists."""

    @abstractmethod
    def gold(self, statistics: Table, ranking: Ids) -> Vector:
        """Each row's gold score. `ranking` holds the rows as the weights order them, the best first."""

    def of_ranking(self, statistics: Table, ranking: Ids, model: Vector) -> Vector:
        """What a sentence adds to the statistics of its corpus. For most metrics only the first candidate counts."""
        first: Vector = statistics[ranking[0]]
        return first

    def of_lists(self, statistics: Table, starts: Starts, scores: Vector) -> Table:
        """`of_ranking` for many lists under these model scores. List i has the rows starts[i] to starts[i + 1]."""
        return statistics[best_rows(scores, starts)]

    def along_line(
        self, statistics: Table, starts: Starts, scores: Vector, slopes: Vector, low: float, high: float
    ) -> tuple[Vector, Table]:
        """How the sum of `of_lists` goes under `scores + step * slopes`, as the step goes from `low` to `high`.

        Returns the steps at which it changes, and its value before the first of them and after each.
        """
        first, steps, before, after = _native.upper_envelopes(scores, slopes, starts, low, high)
        return steps, np.vstack([statistics[first].sum(axis=0), statistics[after] - statistics[before]]).cumsum(axis=0)

    @abstractmethod
    def corpus_scores(self, summed: Table) -> Vector:
        """A corpus score for each row, which is a sum of `of_ranking` over sentences. The line search asks for many."""

    def corpus_score(self, summed: Vector) -> float:
        return float(self.corpus_scores(summed[None])[0])


def as_figures(row: Vector) -> dict[str, float]:
    """A row of statistics under names, so that the rows of sentences and of tasks add up as other figures do."""
    return {f"{_SUMMED}{column}": value for column, value in enumerate(row.tolist())}


def from_figures(figures: Mapping[str, float]) -> Vector:
    """The reverse of `as_figures`."""
    return np.array([value for name, value in figures.items() if name.startswith(_SUMMED)])
