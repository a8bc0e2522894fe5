"""The pairwise ranking perceptron of Simianer, Riezler and Dyer (2012)."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.learner.pairs import limited, pair_rule
from pipeline.learner.protocol import SAMPLES, Figures, line_seed
from pipeline.learner.replica import NO_DIRECTION, Direction, Replica, total
from pipeline.learner.traces import Traces
from pipeline.metrics import Metric
from pipeline.rows import Candidates, CandidateSource, Texts
from shards.bitext import Sentence
from shards.corpus import Line


def batches(lines: Iterable[Line], size: int) -> Iterator[list[Line]]:
    rest = iter(lines)
    while batch := list(itertools.islice(rest, size)):
        yield batch


@dataclass
class Perceptron:
    conf: Conf
    source: CandidateSource
    metric: Metric
    replica: Replica
    traces: Traces
    epoch: int = 0
    figures: Figures = field(default_factory=Figures)
    _passes: int = 0

    def train(self, lines: Iterable[Line]) -> None:
        replica = self.replica
        if self.conf.batch:
            if not replica.exhausted and (direction := self.direction(lines)).pairs:
                replica.step(direction, direction.pairs)
        else:
            for batch in batches(itertools.takewhile(lambda _: not replica.exhausted, lines), self.conf.batch_size):
                if (direction := self.direction(batch)).sentences:
                    replica.step(direction, direction.sentences)
        self._passes += self.conf.iterations > 1

    def direction(self, lines: Iterable[Line]) -> Direction:
        return total(self._direction_of(Sentence.of(line)) for line in lines)

    def _direction_of(self, sentence: Sentence) -> Direction:
        seed = line_seed(self.conf.seed, self.epoch, sentence.id, self._passes)
        candidates = self._noted(sentence, self.source.candidates(sentence, self.replica.weights, seed))
        if candidates is None:
            return NO_DIRECTION
        gold = self.metric.gold(candidates.statistics, int(candidates.order[0]))
        direction = self._from_pairs(sentence, candidates, gold, seed)
        self.figures.add({"gold": float(gold[candidates.order[0]]), "candidates": len(candidates.order)})
        for _ in range(self.conf.repeat - 1):  # the caller takes the last step
            if not self.replica.exhausted:
                self.replica.step(direction, 1)
                rescored = candidates._replace(model=candidates.features.scores(self.replica.weights))
                direction = self._from_pairs(sentence, rescored, gold, seed)
        return NO_DIRECTION if self.replica.exhausted else direction

    def _from_pairs(self, sentence: Sentence, candidates: Candidates, gold: Vector, seed: int) -> Direction:
        """The sum of f(better) − f(worse), from how often each candidate stands on either side."""
        rows = candidates.order[np.argsort(-gold[candidates.order], kind="stable")]  # ties fall by model rank
        self.traces.candidates(sentence.id, candidates, rows, gold)
        gold, factors, count, rankable = gold[rows], np.zeros(len(gold)), 0, False
        for better, worse in limited(
            pair_rule(self.conf).pairs(gold, candidates.model[rows], seed), self.conf.max_pairs
        ):
            shares = gold[better] - gold[worse] if self.conf.scale_bleu_diff else None
            factors[rows] += np.bincount(better, shares, len(rows)) - np.bincount(worse, shares, len(rows))
            count, rankable = count + len(better), True
            self.traces.pairs(sentence.id, candidates, rows, better, worse)
        self.figures.add({"pairs": count, "rankable": rankable})
        return Direction(*candidates.features.combine(factors), 1, count)

    def evaluate(self, lines: Iterable[Line]) -> None:
        for sentence in map(Sentence.of, lines):
            if candidates := self._noted(sentence, self.source.best(sentence, self.replica.weights)):
                row = candidates.statistics[candidates.order[0]]
            else:  # it counts as an empty translation
                row = self.metric.statistics(Texts.of([b""], NameTable()), sentence.references)[0]
            self.figures.add({f"metric {column}": value for column, value in enumerate(row.tolist())})

    def _noted(self, sentence: Sentence, candidates: Candidates | None) -> Candidates | None:
        self.figures.add({"skipped" if candidates is None else "sentences": 1})
        if candidates and sentence.id < SAMPLES:
            self.figures.samples[str(sentence.id)] = candidates.texts.text(candidates.order[0]).decode()
        return candidates


def corpus_score(metric: Metric, statistics: dict[str, float]) -> float:
    """From the summed statistics of `Perceptron.evaluate`."""
    return metric.corpus_score(np.array([value for name, value in statistics.items() if name.startswith("metric ")]))
