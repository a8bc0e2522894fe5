"""The tasks of a trainer whose weights are one vector, which the optimizers of `learning` step."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import mixing
from mixing.mean import mix_selected
from mixing.refining import Gather, Term
from mixing.results import Changes, Mixed, Origin
from mixing.schemes import SCHEMES
from mixing.selection import Everything
from mixing.spaces import ArraySpace, Space
from mixing.state import mix_state
from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.learning.figures import Place
from pipeline.learning.optimizers import state_parts
from pipeline.learning.passes import run_passes
from pipeline.learning.protocol import LineLearner
from pipeline.learning.refining import HeldShard, Objective
from pipeline.learning.replica import Replica
from pipeline.learning.team import ReplicaTeam, ShardLearner
from pipeline.learning.traces import Traces
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START
from pipeline.run.refining import finish_refining, gather_of, refined_by_workers
from pipeline.run.trainer import Refinement, Trainer
from shards.executors.protocol import Exchange

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver


class OnlineTrainer(Trainer):
    """A subclass gives a learner for lines. Shards, schemes and files are then taken care of."""

    refines_with_state = False  # whether `objective` needs the mixed state of the optimizer
    _last_origin: tuple[object, Origin] | None = None

    @abstractmethod
    def learner(self, place: Place, conf: Conf, replica: Replica, traces: Traces) -> LineLearner:
        """What trains `replica` on one shard, or scores it on one held-out piece. `conf` is that of the epoch."""

    @property
    def saves_whole_shards(self) -> bool:
        """If not, a shard sends only the sparse weights that it has changed."""
        return False

    @property
    def conf(self) -> Conf:
        return self._conf

    @property
    def state_parts(self) -> list[str]:
        return state_parts(self._conf)

    def _origin(self, attempt: Attempt) -> Origin:
        """A worker reads the start once for all the tasks of a round."""
        key = attempt.start, attempt.task.arguments["checksum"]
        if self._last_origin is None or self._last_origin[0] != key:
            self._last_origin = None  # so that two are never in memory
            self._last_origin = key, Origin(self.load(attempt.start))
        return self._last_origin[1]

    def _replica(self, origin: Origin, conf: Conf, scale: float, steps: int, space: Space | None = None) -> Replica:
        """`space` is a copy of the origin's, which several replicas may share."""
        replica = Replica(
            origin.space.copy() if space is None else space, conf, scale, steps, self._request.run.max_updates
        )
        replica.begin(origin)
        if self._request.run.mixing == "visits":
            replica.count_visits()
        return replica

    def learner_from(self, origin: Origin, place: Place, scale: float = 1.0, steps: int = 0) -> LineLearner:
        """A learner that begins with a copy of `origin`, and writes no files."""
        replica = self._replica(origin, self._conf, scale, steps)
        return self.learner(place, self._conf, replica, Traces(replica.names))

    def scorer(self, attempt: Attempt) -> LineLearner:
        """The learner of a task that only looks at lines, and takes no steps."""
        return self.learner_from(self._origin(attempt), attempt.place)

    def _shard_replica(self, attempt: Attempt, space: Space | None = None) -> Replica:
        origin, arguments = self._origin(attempt), attempt.task.arguments
        replica = self._replica(origin, attempt.conf, arguments["scale"], arguments["steps"], space)
        if (own := self.own_start(attempt)) != attempt.start:
            weights, state = self.load(own)
            if isinstance(weights, mixing.Weights):  # the selection has cut the centre, and so cuts the shards
                weights = mix_state([{"weights": weights}], keep=mixing.load(attempt.start.weights))["weights"]
            replica.load(weights, state)
        if attempt.conf.pull_to_start:
            replica.pull_towards(mixing.load(self._work.weights(START)))
        return replica

    def _shard_learner(self, attempt: Attempt, replica: Replica, files: ExitStack) -> LineLearner:
        conf, (_, epoch, shard) = attempt.conf, attempt.place
        raw = attempt.out.trace("raw", epoch, shard) if conf.output_raw else None
        updates = attempt.out.trace("updates", epoch, shard) if conf.output_updates else None
        return self.learner(attempt.place, conf, replica, Traces.opened(replica.names, raw, updates, files))

    def train(self, attempt: Attempt) -> None:
        replica, out, (_, epoch, shard) = self._shard_replica(attempt), attempt.out, attempt.place
        with ExitStack() as files:
            learner = self._shard_learner(attempt, replica, files)
            weights = run_passes(learner, attempt.conf, attempt.lines, lambda number: out.kept(epoch, shard, number))
        result = replica.result(weights) if self.saves_whole_shards else replica.changes(self._origin(attempt), weights)
        if isinstance(result, Changes):
            result.save(out.changes(epoch, shard))
        else:
            self.save(Mixed(result.weights, result.state), attempt.result)
            if result.visits is not None:
                mixing.save(result.visits, out.visits(epoch, shard))
        attempt.finish(learner.figures, replica.steps)

    @contextmanager
    def team(self, attempts: Sequence[Attempt], exchange: Exchange) -> Iterator[tuple[ReplicaTeam, Mixed]]:
        first, shares = self._shard_replica(attempts[0]), SCHEMES[self._request.run.sync].shares_weights
        replicas = [first, *(first if shares else self._shard_replica(other, first.space) for other in attempts[1:])]
        with ExitStack() as files:
            learners = [
                ShardLearner(self._shard_learner(attempt, replica, files), attempt.lines(), attempt.size)
                for attempt, replica in zip(attempts, replicas, strict=True)
            ]
            start = Mixed(mixing.load(attempts[0].start.weights), {})
            yield ReplicaTeam(learners, exchange, attempts[0].conf), start
        for attempt, learner in zip(attempts, learners, strict=True):
            attempt.finish(learner.of_lines.figures, learner.replica.steps)

    def evaluate(self, attempt: Attempt) -> None:
        learner = self.scorer(attempt)
        learner.evaluate(attempt.piece)
        attempt.finish(learner.figures)

    # Refining

    def objective(self, origin: Origin, conf: Conf, shards: Sequence[HeldShard], gather: Gather) -> Objective:
        """In a worker: the loss on which the mix in `origin` is refined. Sparse features that it lacks stay at zero.

        By default that is the loss whose `direction` the learners sum, with the penalty of `gamma` for each line.
        """
        replica, size = self._replica(origin, conf, 1.0, 0), len(origin.weights)
        learners = [self.learner(shard.place, conf, replica, Traces(replica.names)) for shard in shards]
        lines = sum(gather(sum(1 for shard in shards for _ in shard.lines())))

        def terms(weights: Vector) -> Iterator[Term]:
            replica.fit()[:size] = weights
            for learner, shard in zip(learners, shards, strict=True):
                ids, values, *_ = learner.direction(shard.lines())
                yield Term(None, ids[ids < size], -values[ids < size])

        return Objective(origin.weights, terms, curvature=float(lines), penalty=2 * conf.gamma * lines)

    def minimise(
        self, origin: Origin, conf: Conf, shards: Sequence[HeldShard], gather: Gather
    ) -> tuple[Any, int, float]:
        """In a worker: the refined weights, the rounds that they took, and their gain."""
        objective, space = self.objective(origin, conf, shards, gather), origin.space
        if isinstance(space, ArraySpace):  # counters stay as they are, and so do the zeros of a selection or of l1_reg
            stays = (origin.weights == 0) & (conf.l1_reg > 0 or not isinstance(self.mixer().selection, Everything))
            for name, place in space.places().items():
                stays[place] |= space.is_counter(name)
            objective = replace(objective, curvature=np.where(stays, np.inf, objective.curvature))
        weights, rounds, _, gain = objective.minimum(self._request.run.refine, gather)
        return space.model(np.flatnonzero(weights), weights[weights != 0]), rounds, gain

    def refine_shards(self, attempts: Sequence[Attempt], exchange: Exchange) -> None:
        """In a worker: refine on the shards that it holds, together with all other workers."""
        shards = [HeldShard(attempt.place, attempt.lines) for attempt in attempts]
        origin = Origin(self.load(attempts[0].start))
        finish_refining(attempts, *self.minimise(origin, attempts[0].conf, shards, gather_of(attempts, exchange)))

    def refine(self, driver: "FolderDriver", epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        return refined_by_workers(driver, self, epoch, mixed, settings=settings)

    def refinement(self, mixed: Mixed, weights: Any, rounds: int, gain: float) -> Refinement:
        """The refined weights under the run's selection. If refining has stopped by itself, the run has settled."""
        run, weights = self._request.run, mix_selected([weights], self.mixer().selection)
        settled = rounds < run.refine and not (run.sample or run.in_rounds)
        return Refinement(Mixed(weights, mix_state([mixed.state], keep=weights)), rounds, gain, settled)
