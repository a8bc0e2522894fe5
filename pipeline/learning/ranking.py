"""The online loop: rank a sentence's candidates, ask the loss for a direction, and step."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline.learning import lengths
from pipeline.learning.figures import SAMPLES, Figures
from pipeline.learning.losses import Loss
from pipeline.learning.options import StepOptions
from pipeline.learning.protocol import line_seed
from pipeline.learning.replica import NO_DIRECTION, Direction, Replica, total
from pipeline.learning.traces import Traces
from pipeline.metrics.base import Metric, Table, as_figures
from pipeline.rows import Candidates, CandidateSource, Matrix, Texts
from shards.bitext import Sentence
from shards.corpus import Line


def _batches(lines: Iterable[Line], size: int) -> Iterator[list[Line]]:
    rest = iter(lines)
    while batch := list(itertools.islice(rest, size)):
        yield batch


def by_gold(candidates: Candidates, gold: Vector) -> Ids:
    """The rows that take part, the best first. Ties fall by model rank."""
    return candidates.ranking[np.argsort(-gold[candidates.ranking], kind="stable")]


@dataclass
class RankingLearner:
    """The `LineLearner` for sentences with candidates. It knows neither where they come from nor which loss it has."""

    options: StepOptions
    source: CandidateSource
    metric: Metric
    loss: Loss
    replica: Replica
    traces: Traces
    epoch: int = 0
    figures: Figures = field(default_factory=Figures)

    def train(self, lines: Iterable[Line], iteration: int = 0) -> None:
        replica = self.replica
        if self.options.batch:
            if not replica.exhausted and (direction := self.direction(lines, iteration)).terms:
                replica.step(direction, direction.terms)
            return
        for batch in _batches(itertools.takewhile(lambda _: not replica.exhausted, lines), self.options.batch_size):
            if (direction := self.direction(batch, iteration)).sentences:
                replica.step(direction, direction.sentences)

    def direction(self, lines: Iterable[Line], iteration: int = 0) -> Direction:
        return total(self._visit(Sentence.of(line), iteration) for line in lines)

    def _visit(self, sentence: Sentence, iteration: int) -> Direction:
        """The sentence's direction. Under `repeat`, all steps but the last are taken here."""
        seed = line_seed(self.options.seed, self.epoch, sentence.id, iteration)
        candidates = self.source.candidates(sentence, self.replica.weights, seed)
        self._count(sentence, candidates)
        if candidates is None:
            return NO_DIRECTION
        gold = self.metric.gold(candidates.statistics, candidates.ranking)
        direction = self._direction_of(sentence, candidates, gold, seed)
        self.figures.add({"gold": float(gold[candidates.ranking[0]]), "candidates": len(candidates.ranking)})
        self.figures.add(self._lengths(candidates, candidates.statistics[candidates.ranking[0]]))
        if self.metric.trains_on_corpus_score:
            row = self.metric.of_ranking(candidates.statistics, candidates.ranking, candidates.model)
            self.figures.add(as_figures(row))
        for _ in range(self.options.repeat - 1):
            if not self.replica.exhausted:
                self.replica.step(direction, 1)
                rescored = candidates._replace(model=candidates.features.scores(self.replica.weights))
                direction = self._direction_of(sentence, rescored, gold, seed)
        return NO_DIRECTION if self.replica.exhausted else direction

    def _direction_of(self, sentence: Sentence, candidates: Candidates, gold: Vector, seed: int) -> Direction:
        rows = by_gold(candidates, gold)
        scores = gold[rows], candidates.model[rows]
        self.traces.candidates(sentence.id, candidates, rows, gold)
        self.traces.terms(sentence.id, candidates, rows, self.loss.each_term(*scores, seed))
        factors = self.loss.factors(*scores, seed)
        self.figures.add({self.loss.terms_name: factors.terms, "rankable": factors.rankable})
        return Direction(*candidates.features.combine(factors.values, rows), 1, factors.terms)

    def evaluate(self, lines: Iterable[Line]) -> None:
        for sentence in map(Sentence.of, lines):
            self._score(sentence, self.source.held_out(sentence, self.replica.weights))

    def lists(self, lines: Iterable[Line]) -> list[tuple[Matrix, Table]]:
        """Like `evaluate`, and returns the features and the statistics of each sentence's candidates, as ranked."""
        found = []
        for sentence in map(Sentence.of, lines):
            candidates = self.source.held_out(sentence, self.replica.weights, whole_list=True)
            row = self._score(sentence, candidates)
            if candidates is None:
                found.append((Matrix(np.zeros(0, np.int32), np.zeros(0), np.zeros(2, np.int64)), row[None]))
            else:
                found.append((candidates.features.take(candidates.ranking), candidates.statistics[candidates.ranking]))
        return found

    def _score(self, sentence: Sentence, candidates: Candidates | None) -> Vector:
        """Add a held-out sentence to the figures, and return its statistics."""
        self._count(sentence, candidates)
        if candidates is None:  # it counts as an empty translation
            row: Vector = self.metric.statistics(Texts.of([b""], NameTable()), sentence.references)[0]
        else:
            row = self.metric.of_ranking(candidates.statistics, candidates.ranking, candidates.model)
        counted = as_figures(row) | self._lengths(candidates, row)
        self.figures.add(counted)
        self.figures.by_sentence.append(row.tolist())
        text = sentence.source or b"".join(sentence.references[:1])
        if words := counted.get(lengths.SOURCE_WORDS) or len(text.split()):
            self.figures.add(lengths.in_band(words, counted | {"sentences": 1}))
        return row

    def _lengths(self, candidates: Candidates | None, row: Vector) -> dict[str, float]:
        """What can be counted of the best candidate, whose statistics are `row`."""
        counted = {}
        if columns := self.metric.length_columns:
            counted = {lengths.LENGTH: float(row[columns[0]]), lengths.REFERENCE_LENGTH: float(row[columns[1]])}
        if candidates and candidates.source_words:
            counted |= {lengths.SOURCE_WORDS: candidates.source_words, lengths.UNKNOWN_WORDS: candidates.unknown_words}
        return counted

    def _count(self, sentence: Sentence, candidates: Candidates | None) -> None:
        self.figures.add({"skipped" if candidates is None else "sentences": 1})
        if candidates and sentence.id < SAMPLES:
            self.figures.samples[str(sentence.id)] = candidates.text(int(candidates.ranking[0])).decode()
