"""The tasks of a trainer whose weights are one vector, which the optimizers of `learning` step."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import mixing
from mixing.results import Changes, Mixed, Origin
from mixing.schemes import SCHEMES
from mixing.spaces import Space
from mixing.state import mix_state
from pipeline.config.settings import Conf
from pipeline.learning.figures import Place
from pipeline.learning.optimizers import state_parts
from pipeline.learning.passes import run_passes
from pipeline.learning.protocol import LineLearner
from pipeline.learning.replica import Replica
from pipeline.learning.team import ReplicaTeam, ShardLearner
from pipeline.learning.traces import Traces
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START
from pipeline.run.trainer import Trainer
from shards.executors.protocol import Exchange


class OnlineTrainer(Trainer):
    """A subclass gives a learner for lines. Shards, schemes and files are then taken care of."""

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
            result.save(out.share(epoch, shard))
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
