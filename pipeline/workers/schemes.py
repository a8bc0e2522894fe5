"""Ways to keep shards together. Each has a worker's side, `train`, and a driver's side, `to_mix`.

Every worker of a round gets all shards' messages and sums them in shard order, so the result does not depend on
how the shards are spread over the workers.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

import mixing
from mixing import selection
from mixing.mean import mix_selected
from mixing.spaces import ArraySpace
from mixing.state import mix_state
from pipeline.learner.passes import run_passes
from pipeline.learner.replica import Direction, total
from pipeline.work.folder import START
from pipeline.work.plan import Plan
from pipeline.workers.member import Member
from shards.corpus import Line
from shards.executors.protocol import Exchange


class Scheme(Protocol):
    shares_replica: bool  # whether the shards of one worker train the same copy of the model

    def start(self, epoch: int, shard: int) -> tuple[Any, Path | None]:
        """The model with which a shard begins an epoch, and the prefix of its optimizer state."""

    def train(self, members: list[Member], exchange: Exchange) -> None:
        """Train one worker's shards for an epoch, and save their results."""

    def to_mix(self, epoch: int) -> tuple[list[Path], range]:
        """The models whose mean is the epoch's, and the shards whose optimizer state is mixed."""


def _rounds(members: list[Member], size: int, longest: int) -> Iterator[list[list[Line]]]:
    """Every worker makes as many rounds as the longest shard needs, so none waits for another in vain."""
    shards = [member.lines() for member in members]
    for _ in range(0, longest, size):
        yield [list(itertools.islice(lines, size)) for lines in shards]


def _longest(members: list[Member], exchange: Exchange) -> int:
    return int(max(exchange([len(member) for member in members])))


@dataclass(frozen=True)
class Mix:
    """Each shard learns alone for an epoch."""

    plan: Plan
    shares_replica = False

    def start(self, epoch: int, shard: int) -> tuple[Any, Path | None]:
        work, conf = self.plan.work, self.plan.conf
        has_state = epoch - 1 != START or conf.adadelta_input
        return mixing.load(work.weights(epoch - 1)), work.state(conf.optimizer, epoch - 1) if has_state else None

    def train(self, members: list[Member], exchange: Exchange) -> None:
        for member in members:
            member.save(run_passes(member.learner, self.plan.conf, member.lines, member.kept))

    def to_mix(self, epoch: int) -> tuple[list[Path], range]:
        return [self.plan.work.weights(epoch, shard) for shard in range(self.plan.shards)], range(self.plan.shards)


class MixInRounds(Mix):
    """Mixes every `sync_every` sentences. The epoch's last round is mixed by the driver."""

    def train(self, members: list[Member], exchange: Exchange) -> None:
        chosen = selection.parse(self.plan.run.lplp_args, self.plan.conf.encoding)
        replicas = [member.learner.replica for member in members]
        for number, batches in enumerate(_rounds(members, self.plan.run.sync_every or 1, _longest(members, exchange))):
            if number:
                shared = exchange(
                    [
                        (replica.model(for_file=False), replica.state(for_file=False), replica.exhausted)
                        for replica in replicas
                    ]
                )
                if all(exhausted for *_, exhausted in shared):
                    break
                mixed = mix_selected((model for model, *_ in shared), chosen)
                state = mix_state((state for _, state, _ in shared), mixed)
                for replica in replicas:
                    replica.load(mixed, state)
            for member, batch in zip(members, batches, strict=True):
                member.learner.train(batch)
        for member in members:
            member.save(member.learner.replica.model())


class AllReduce(Mix):
    """One step per round, on the mean direction over all shards. All copies of the model stay equal."""

    shares_replica = True

    def train(self, members: list[Member], exchange: Exchange) -> None:
        replica = members[0].learner.replica
        size = -(-self.plan.conf.batch_size // self.plan.shards)
        for batches in _rounds(members, size, _longest(members, exchange)):
            if replica.exhausted:
                break
            own = [member.learner.direction(batch) for member, batch in zip(members, batches, strict=True)]
            shared = exchange([(replica.space.model(ids, values), *counts) for ids, values, *counts in own])
            summed = total(Direction(*replica.space.locate(named), *counts) for named, *counts in shared)
            if summed.sentences:
                replica.step(summed, summed.sentences)
        for member in members:
            member.save(replica.model() if member.place.shard == 0 else None)

    def to_mix(self, epoch: int) -> tuple[list[Path], range]:
        return [self.plan.work.weights(epoch, 0)], range(1)


class Elastic(Mix):
    """EASGD (Zhang, Choromanska and LeCun 2015). Shards keep their own weights and state from epoch to epoch."""

    def start(self, epoch: int, shard: int) -> tuple[Any, Path | None]:
        centre, state = super().start(epoch, shard)
        if epoch == 0:
            return centre, state
        work = self.plan.work
        own = mixing.load(work.weights(epoch - 1, shard))
        if not self.plan.arrays:  # -l has cut the centre, and so cuts the shards
            own = mix_state([{"weights": own}], keep=centre)["weights"]
        return own, work.state(self.plan.conf.optimizer, epoch - 1, shard)

    def train(self, members: list[Member], exchange: Exchange) -> None:
        run, epoch = self.plan.run, members[0].place.epoch
        rate = 0.9 / self.plan.shards if run.elasticity is None else run.elasticity
        replicas = [member.learner.replica for member in members]
        first = replicas[0]
        centre = first.vector(mixing.load(self.plan.work.weights(epoch - 1)))
        counters = first.space.counters() if isinstance(first.space, ArraySpace) else np.zeros(0, np.intp)
        for batches in _rounds(members, run.sync_every or 1, _longest(members, exchange)):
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
            first.check(np.arange(len(moved)), centre := moved)
            if all(exhausted for _, exhausted in shared):
                break
        if members[0].place.shard == 0:
            mixing.save(first.model(centre), members[0].out.centre(epoch))
        for member in members:
            member.save(member.learner.replica.model())

    def to_mix(self, epoch: int) -> tuple[list[Path], range]:
        return [self.plan.work.centre(epoch)], range(0)


def scheme_of(plan: Plan) -> Scheme:
    if plan.run.sync == "mix":
        return MixInRounds(plan) if plan.run.sync_every else Mix(plan)
    return AllReduce(plan) if plan.run.sync == "all-reduce" else Elastic(plan)
