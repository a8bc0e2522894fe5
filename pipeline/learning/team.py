"""Learners of lines as the schemes of `mixing` drive them. Between workers, their weights go by name."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixing.results import Mixed, Trained
from mixing.schemes import Parameters, Team
from pipeline.learning.options import StepOptions
from pipeline.learning.protocol import LineLearner
from pipeline.learning.replica import Direction, Replica, total
from shards.corpus import Line


class ShardLearner:
    """A `LineLearner` with the lines of its shard, of which `left` are still to come."""

    def __init__(self, of_lines: LineLearner, lines: Iterator[Line], left: int, replica: Replica | None = None) -> None:
        self.of_lines, self._lines, self.left, self.replica = of_lines, lines, left, replica or of_lines.replica

    def _next(self, examples: int) -> list[Line]:
        self.left = max(0, self.left - examples)
        return list(itertools.islice(self._lines, examples))

    @property
    def finished(self) -> bool:
        return not self.left or self.replica.exhausted

    def train(self, examples: int) -> None:
        self.of_lines.train(self._next(examples))

    def direction(self, examples: int, in_all_shards: int) -> tuple[Any, int, int]:
        ids, values, sentences, terms = self.of_lines.direction(self._next(examples))
        return self.replica.space.model(ids, values), sentences, terms

    def result(self) -> Trained:
        return self.replica.result()

    def load(self, mixed: Mixed) -> None:
        self.replica.load(*mixed)

    def parameters(self) -> Parameters:
        return self.replica.arrays(self.replica.fit())


@dataclass
class ReplicaTeam(Team[ShardLearner]):
    """Its learners' replicas share one space. Every sum is taken in the order of the shards."""

    options: StepOptions

    def batches(self) -> Iterator[tuple[list[int], int]]:
        sizes = self.exchange([learner.left for learner in self.learners])
        each = math.ceil(self.options.batch_size / len(sizes))
        for _ in range(0, max(sizes), each):
            if not self.learners[0].replica.exhausted:
                yield [each] * len(self.learners), each * len(sizes)

    def step(self, directions: Sequence[Any]) -> None:
        replica, shared = self.learners[0].replica, self.exchange(list(directions))
        summed = total(Direction(*replica.space.locate(named), *counts) for named, *counts in shared)
        if summed.sentences:
            replica.step(summed, summed.sentences)

    def sums(self) -> Iterable[tuple[Parameters, int]]:
        first, own = self.learners[0].replica, [learner.replica.model(for_file=False) for learner in self.learners]
        located = [first.space.locate(model) for model in self.exchange(own)]  # now, as that may add features
        return ((first.arrays(np.bincount(*each, len(first.space)).astype(float)), 1) for each in located)

    def centre(self, start: Mixed) -> ShardLearner:
        replica = Replica(self.learners[0].replica.space, self.options)
        replica.load(start.weights)
        return ShardLearner(self.learners[0].of_lines, iter(()), 0, replica)

    def settle(self, learner: ShardLearner) -> None:
        """Arrays of integers count something, and take the maximum."""
        weights = learner.replica.fit()
        learner.replica.check(np.arange(len(weights)), weights)
        counted = self.exchange(
            [each.replica.arrays(each.replica.fit().copy(), counters=True) for each in self.learners]
        )
        for name, counter in learner.replica.arrays(weights, counters=True).items():
            counter[:] = np.max([each[name] for each in counted], axis=0)
