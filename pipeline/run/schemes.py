"""Ways to keep shards together. Each has a worker's side, `train`, and a driver's side, `results`.

Every worker of a round gets all shards' messages and sums them in shard order, so the result does not depend on
how the shards are spread over the workers.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import mixing
from mixing import selection
from mixing.spaces import ArraySpace
from mixing.state import mix_state
from pipeline.learning.figures import Place
from pipeline.learning.passes import run_passes
from pipeline.learning.replica import Direction, total
from pipeline.run.folder import Checkpoint
from pipeline.run.member import Member
from pipeline.run.plan import Plan
from pipeline.run.rounds import open_combiner
from pipeline.run.trainer import Trainer
from shards.corpus import Line
from shards.executors.protocol import Exchange


def _rounds(members: list[Member], size: int, longest: int) -> Iterator[list[list[Line]]]:
    """Every worker makes as many rounds as the longest shard needs, so none waits for another in vain."""
    shards = [member.lines() for member in members]
    for _ in range(0, longest, size):
        yield [list(itertools.islice(lines, size)) for lines in shards]


def _longest(members: list[Member], exchange: Exchange) -> int:
    return int(max(exchange([len(member) for member in members])))


@dataclass(frozen=True)
class Mix:
    """Each shard learns alone, for an epoch or for rounds of `sync_every` sentences. The other schemes vary this."""

    plan: Plan
    trainer: Trainer
    shares_replica = False  # whether the shards of one worker train the same copy of the weights

    def start(self, place: Place, mixed: Checkpoint) -> tuple[Any, Path | None]:
        """The weights with which a shard begins an epoch, and the prefix of its optimizer state."""
        return mixing.load(mixed.weights), mixed.state

    def train(self, members: list[Member], exchange: Exchange) -> None:
        """Train one worker's shards for an epoch, and save their results."""
        if self.plan.run.sync_every is not None:
            self._train_in_rounds(members, exchange, self.plan.run.sync_every)
            return
        for member in members:
            member.save(run_passes(member.learner, member.conf, member.lines, member.kept))
            if member.counts_visits:
                mixing.save(member.learner.replica.count_visits(), member.out.visits(*member.place[1:]))

    @property
    def mixes_in_workers(self) -> bool:
        """Whether the last round of an epoch is mixed by the workers too, as only they know how it began."""
        run = self.plan.run
        is_mean = run.mixing == "mean" and not run.has_outer_optimizer
        return run.sync == "mix" and run.in_rounds and (self.plan.module or not is_mean)

    def _train_in_rounds(self, members: list[Member], exchange: Exchange, size: int) -> None:
        first = members[0]
        chosen = selection.parse(self.plan.run.lplp_args, self.plan.conf.encoding)
        combiner = open_combiner(self.plan, self.trainer, first.place.epoch, chosen)
        weights, longest = mixing.load(first.start.weights), _longest(members, exchange)
        for number, batches in enumerate(_rounds(members, size, longest), 1):
            for member, batch in zip(members, batches, strict=True):
                member.learner.train(batch)
            replicas = [member.learner.replica for member in members]
            is_last = number * size >= longest or all(exchange([replica.exhausted for replica in replicas]))
            if not is_last or self.mixes_in_workers:
                own = [(member.contribution(), member.learner.replica.state(for_file=False)) for member in members]
                contributions, states = zip(*exchange(own), strict=True)
                weights = combiner.combine(weights, contributions)
                state = mix_state(states, weights)
                for replica in replicas:
                    replica.load(weights, state)
            if is_last:
                break
        for member in members:
            member.save(member.learner.replica.model())
        if self.plan.run.outer_momentum and first.place.shard == 0:
            mixing.save(combiner.velocity, first.out.velocity(first.place.epoch))

    def results(self, epoch: int) -> list[Checkpoint]:
        """The files that `train` has saved, and from which the driver makes the epoch's weights."""
        shards = range(1 if self.mixes_in_workers else self.plan.shards)
        return [self.plan.work.checkpoint(self.plan.conf.optimizer, epoch, shard) for shard in shards]


class AllReduce(Mix):
    """One step per round, on the mean direction over all shards. All copies of the weights stay equal."""

    shares_replica = True

    def train(self, members: list[Member], exchange: Exchange) -> None:
        replica = members[0].learner.replica
        size = math.ceil(self.plan.conf.batch_size / self.plan.shards)
        for batches in _rounds(members, size, _longest(members, exchange)):
            if replica.exhausted:
                break
            own = [member.learner.direction(batch) for member, batch in zip(members, batches, strict=True)]
            shared = exchange([(replica.space.model(ids, values), *counts) for ids, values, *counts in own])
            summed = total(Direction(*replica.space.locate(named), *counts) for named, *counts in shared)
            if summed.sentences:
                replica.step(summed, summed.sentences)
        if members[0].place.shard == 0:
            members[0].save(replica.model())

    def results(self, epoch: int) -> list[Checkpoint]:
        return super().results(epoch)[:1]


class Elastic(Mix):
    """EASGD (Zhang, Choromanska and LeCun 2015). Shards keep their own weights and state from epoch to epoch."""

    def start(self, place: Place, mixed: Checkpoint) -> tuple[Any, Path | None]:
        centre, state = super().start(place, mixed)
        if place.epoch == 0:
            return centre, state
        own = self.plan.work.checkpoint(self.plan.conf.optimizer, place.epoch - 1, place.shard)
        weights = mixing.load(own.weights)
        if not self.plan.arrays:  # -l has cut the centre, and so cuts the shards
            weights = mix_state([{"weights": weights}], keep=centre)["weights"]
        return weights, own.state

    def train(self, members: list[Member], exchange: Exchange) -> None:
        rate, size = self.plan.run.elasticity, self.plan.run.sync_every
        assert rate is not None and size
        replicas = [member.learner.replica for member in members]
        first = replicas[0]
        centre = first.vector(mixing.load(members[0].start.weights))
        counters = first.space.counters() if isinstance(first.space, ArraySpace) else np.zeros(0, np.intp)
        for batches in _rounds(members, size, _longest(members, exchange)):
            for member, batch in zip(members, batches, strict=True):
                member.learner.train(batch)
            shared = exchange([(replica.model(for_file=False), replica.exhausted) for replica in replicas])
            located = [first.space.locate(model) for model, _ in shared]
            centre = np.pad(centre, (0, len(first.space) - len(centre)))
            moved = centre.copy()
            for ids, values in located:
                pull = -centre
                pull[ids] += values
                moved += rate * pull
            for replica in replicas:
                weights = replica.fit()
                pull = weights - centre
                pull[counters] = 0
                weights -= rate * pull
            moved[counters] = np.max([values[counters] for _, values in located], axis=0)
            first.check(np.arange(len(moved)), moved)
            centre = moved
            if all(exhausted for _, exhausted in shared):
                break
        if members[0].place.shard == 0:
            mixing.save(first.model(centre), members[0].out.centre(members[0].place.epoch))
        for member in members:
            member.save(member.learner.replica.model())

    def results(self, epoch: int) -> list[Checkpoint]:
        return [Checkpoint(self.plan.work.centre(epoch), None)]


SCHEMES: dict[str, type[Mix]] = {"mix": Mix, "all-reduce": AllReduce, "elastic": Elastic}


def scheme_of(plan: Plan, trainer: Trainer) -> Mix:
    return SCHEMES[plan.run.sync](plan, trainer)
