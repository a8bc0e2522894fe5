"""The pass of one shard, and how the passes of all are mixed.

Weights are a list of one vector here, and so is each accumulator of the optimizer's state.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixing import Mixer
from mixing.norms import NORMS
from mixing.results import Mixed, Trained
from mixing.schemes import Parameters, Team
from mixing.selection import Everything
from pipeline.config.settings import Conf
from pipeline.learning.figures import LINES, LOSS, Figures
from pipeline.tagging.corpus import Prepared
from pipeline.tagging.kind import OPTIMIZERS
from pipeline.tagging.labels import Numbers
from pipeline.tagging.space import FeatureSpace, rounded
from shards.corpus import Positions
from shards.errors import RunError
from shards.flatfile import Tables

_STATE = {"sgd": (), "adagrad": ("gradient",), "adadelta": ("gradient", "update")}
WEIGHTS = "weights"


def vectors_of(mixed: Mixed | Trained) -> Tables:
    return {WEIGHTS: mixed.weights[0]} | {name: part[0] for name, part in mixed.state.items()}


def mixed_of(vectors: Tables) -> Mixed:
    return Mixed([vectors[WEIGHTS]], {name: [vector] for name, vector in vectors.items() if name != WEIGHTS})


class Changed(NamedTuple):
    """Stands for a shard's `Trained`: the features that it has touched, and their weights and state."""

    ids: Numbers | slice
    vectors: Tables


class ShardLearner:
    """A copy of the weights, and the `sentences` that it has yet to learn from. It is a `mixing.schemes.Learner`."""

    def __init__(self, prepared: Prepared, conf: Conf, start: Mixed, sentences: Positions, scale: float = 1.0) -> None:
        self._prepared, self._conf, self._start, self.sentences = prepared, conf, vectors_of(start), sentences
        zeros, self.figures = prepared.space.zeros, Figures({LOSS: 0, LINES: 0})
        self._vectors = {name: zeros() for name in (WEIGHTS, *_STATE[conf.optimizer])}
        self._lagged = zeros() if conf.average_steps else None
        self.load(start)
        self.chain = prepared.space.learner(self._vectors[WEIGHTS])
        rate = scale * (1 if conf.optimizer == "adadelta" else conf.learning_rate)
        arrays = self._vectors.get("gradient"), self._vectors.get("update"), self._lagged
        self.rule = OPTIMIZERS.index(conf.optimizer), rate, conf.adadelta_decay, *arrays

    def for_other(self, sentences: Positions) -> Self:
        """A learner for further sentences, which shares the weights of this one."""
        other = copy.copy(self)
        other.sentences, other.figures = sentences, Figures({LOSS: 0, LINES: 0})
        return other

    @property
    def finished(self) -> bool:
        return not len(self.sentences)

    def _learn(self, examples: int, takes_steps: bool) -> None:
        taken, self.sentences, conf = self.sentences[:examples], self.sentences[examples:], self._conf
        for records in self._prepared.batches(taken):
            loss = self.chain.learn(
                records, conf.loss == "perceptron", self.rule if takes_steps else None, conf.batch_size
            )
            self.figures.add({LOSS: loss})
        self.figures.add({LINES: len(taken)})

    def train(self, examples: int) -> None:
        self._learn(examples, takes_steps=True)
        self.chain.step(self.rule)  # on what is left of the last batch

    def direction(self, examples: int, in_all_shards: int) -> Any:
        self._learn(examples, takes_steps=False)
        return self.chain.take_direction()

    def load(self, mixed: Mixed) -> None:
        for name, vector in vectors_of(mixed).items():
            self._vectors[name][:] = vector

    def parameters(self) -> Parameters:
        return {WEIGHTS: self._vectors[WEIGHTS]}

    def result(self) -> Trained:
        return Trained(*mixed_of({name: vector.copy() for name, vector in self._vectors.items()}))

    def changes(self) -> Changed:
        """Under `average_steps`, its weights are the mean of those after each step."""
        vectors = dict(self._vectors)
        if self._lagged is not None:
            vectors[WEIGHTS] = vectors[WEIGHTS] - self._lagged / np.float32(max(1, self.chain.steps))
        ids = np.flatnonzero(np.any([each != self._start.get(name, 0) for name, each in vectors.items()], axis=0))
        return Changed(ids.astype(np.int32), {name: vector[ids] for name, vector in vectors.items()})


@dataclass
class ShardTeam(Team[ShardLearner]):
    """The learners of one worker, under a scheme."""

    prepared: Prepared
    conf: Conf
    most_steps: int | None

    def batches(self) -> Iterator[tuple[list[int], int]]:
        sizes = self.exchange([len(learner.sentences) for learner in self.learners])
        each = math.ceil(self.conf.batch_size / len(sizes))
        for _ in range(0, max(sizes), each)[: self.most_steps]:
            yield [each] * len(self.learners), each * len(sizes)

    def step(self, directions: Sequence[Any]) -> None:
        first = self.learners[0]
        for direction in self.exchange(list(directions)):
            first.chain.add_direction(*direction)
        first.chain.step(first.rule)

    def sums(self) -> Iterable[tuple[Parameters, int]]:
        own = [learner.parameters()[WEIGHTS].copy() for learner in self.learners]
        return [({WEIGHTS: weights}, 1) for weights in self.exchange(own)]

    def centre(self, start: Mixed) -> ShardLearner:
        return ShardLearner(self.prepared, self.conf, start, np.zeros(0, np.int64))

    def settle(self, learner: ShardLearner) -> None:
        """A tagger counts nothing beside its weights."""


class VectorMixer(Mixer):
    """Takes the same mean as its base, in time for only the features that a shard has changed."""

    def __init__(self, space: FeatureSpace, **options: Any) -> None:
        super().__init__(**options)
        self._space = space

    @property
    def velocity(self) -> Any:
        """It is saved as the weights are, by name."""
        return self._space.named(next(iter(self.outer.velocity.values()), self._space.zeros()))

    @velocity.setter
    def velocity(self, velocity: Any) -> None:
        self.outer.velocity = {"0": self._space.vector(velocity)}

    def mean(self, start: Mixed, results: Iterable[Any]) -> Mixed:
        before, sums, shards = vectors_of(start), Tables(), 0
        norm = NORMS[self.selection.norm]() if self.selection.norm else None
        for result in results:
            if not isinstance(result, Changed):
                result = Changed(slice(None), vectors_of(result if isinstance(result, Trained) else Trained(result)))
            for name, values in result.vectors.items():
                if name not in sums:
                    sums[name] = self._space.zeros()
                sums[name][result.ids] += values - before[name][result.ids] if name in before else values
            if norm:
                weights = before[WEIGHTS].astype(np.float64)
                weights[result.ids] = result.vectors[WEIGHTS]
                norm.add(held := np.flatnonzero(weights), weights[held])
            shards += 1
        means: Tables = {name: before.get(name, 0) + total / np.float32(shards) for name, total in sums.items()}
        if not all(np.abs(vector).max() < 1e30 for vector in means.values()):
            raise RunError("the weights are no longer finite; lower --learning-rate")
        means[WEIGHTS] = rounded(means[WEIGHTS])
        if not isinstance(self.selection, Everything):
            norms = norm.result(len(means[WEIGHTS]), shards) if norm else np.zeros(0)
            is_kept = self._space.chosen(self.selection, means[WEIGHTS], norms)
            means = {name: vector * is_kept for name, vector in means.items()}
        return mixed_of(means)
