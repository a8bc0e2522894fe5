"""What a worker does for the driver: train shards, score held-out pieces, or run an outside decoder."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Any

import mixing
from mixing.spaces import Space, SparseSpace, space_of
from mixing.state import load_state
from pipeline.learning.figures import Figures
from pipeline.learning.optimizers import state_parts
from pipeline.learning.passes import run_passes
from pipeline.learning.protocol import Learner
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.run.attempt import Attempt, open_run
from pipeline.run.folder import START, Checkpoint
from pipeline.run.member import Member
from pipeline.run.schemes import Mix, scheme_of
from pipeline.run.shares import Share, Whole
from pipeline.translation import neural
from shards.executors.protocol import Exchange, Task


def _replica(attempt: Attempt, scheme: Mix, space: Space | None = None) -> Replica:
    arguments, conf = attempt.task.arguments, attempt.conf
    weights, state = scheme.start(attempt.place, attempt.start)
    space = space_of(weights) if space is None else space
    replica = Replica(space, conf, arguments["scale"], arguments["steps"], attempt.plan.run.max_updates)
    replica.load(weights, load_state(state, state_parts(conf)) if state else None)
    if conf.pull_to_start:
        replica.pull_towards(mixing.load(attempt.plan.work.weights(START)))
    return replica


def _member(attempt: Attempt, replica: Replica, files: ExitStack) -> Member:
    conf, (_, epoch, shard) = attempt.conf, attempt.place
    raw = attempt.out.trace("raw", epoch, shard) if conf.output_raw else None
    updates = attempt.out.trace("updates", epoch, shard) if conf.output_updates else None
    learner = attempt.trainer.learner(attempt.place, conf, replica, Traces.opened(replica.names, raw, updates, files))
    if counts_visits := attempt.plan.run.mixing == "visits":
        replica.count_visits()
    return Member(attempt.place, conf, attempt.shard, attempt.start, learner, attempt.out, counts_visits, attempt.lines)


def train(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Train the shards that this worker holds, under the run's scheme."""
    with ExitStack() as stack:
        attempts = [stack.enter_context(Attempt(task)) for task in tasks]
        scheme = scheme_of(attempts[0].plan, attempts[0].trainer)
        first = _replica(attempts[0], scheme)
        others = [first if scheme.shares_replica else _replica(other, scheme, first.space) for other in attempts[1:]]
        with ExitStack() as files:
            members = [_member(*pair, files) for pair in zip(attempts, [first, *others], strict=True)]
            scheme.train(members, exchange)
        for attempt, member in zip(attempts, members, strict=True):
            attempt.finish(member.learner.figures, member.learner.replica.steps)


@lru_cache(maxsize=1)
def _whole(run: tuple[str, str, str], start: Checkpoint) -> Whole:
    """Kept from task to task of one epoch."""
    return Whole(open_run(*run)[0], start)


def train_share(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Train one shard of lists, on the weights of its own features alone."""
    from pipeline.lists.trainer import StoreTrainer

    with Attempt(tasks[0]) as attempt:
        conf, provider, arguments = attempt.conf, attempt.trainer.provider, attempt.task.arguments
        assert isinstance(provider, StoreTrainer)
        features = provider.features_of(attempt.place, (line.id for line in attempt.shard))
        replica = Replica(SparseSpace(), conf, arguments["scale"], arguments["steps"], attempt.plan.run.max_updates)
        replica.load(*_whole(tuple(arguments["run"]), attempt.start).cut(features))
        with ExitStack() as files:
            member = _member(attempt, replica, files)
            weights = run_passes(member.learner, conf, member.lines, member.kept)
        Share.of(replica, weights).save(attempt.out.share(attempt.place.epoch, attempt.place.shard))
        attempt.finish(member.learner.figures, replica.steps)


def train_outside(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Have the program of `-d` train one shard."""
    with Attempt(tasks[0]) as attempt:
        trainer: Any = attempt.trainer
        out = attempt.out.checkpoint(attempt.conf.optimizer, attempt.place.epoch, attempt.place.shard)
        trainer.train_shard(attempt.place, attempt.shard.text, attempt.start, out)
        attempt.finish(Figures())


def _scorer(attempt: Attempt) -> Learner:
    """A learner that only looks at sentences, and takes no steps."""
    weights = mixing.load(attempt.start.weights)
    replica = Replica(space_of(weights), attempt.conf)
    replica.load(weights)
    learner = attempt.trainer.learner(attempt.place, attempt.conf, replica, Traces(replica.names))
    return _reranking(attempt, learner) if attempt.task.arguments.get("neural") else learner


def _reranking(attempt: Attempt, learner: Learner) -> Learner:
    from pipeline.learning.ranking import RankingLearner
    from pipeline.pytorch.devices import device_for
    from pipeline.translation.decoded import DecoderSource
    from pipeline.translation.neural.rescorer import Rescorer

    assert isinstance(learner, RankingLearner) and isinstance(learner.source, DecoderSource)
    rescorer = Rescorer(attempt.plan.work.sequence_model, device_for(attempt.plan.run.device, attempt.place.shard))
    return replace(learner, source=replace(learner.source, rescorer=rescorer))


def gather(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Find the lists of one piece for the line search."""
    from pipeline.learning.columns import Lists
    from pipeline.learning.ranking import RankingLearner

    with Attempt(tasks[0]) as attempt:
        learner, provider, arguments = _scorer(attempt), attempt.trainer.provider, attempt.task.arguments
        assert isinstance(learner, RankingLearner) and provider
        part, epoch, piece = attempt.place
        found = learner.lists(itertools.islice(attempt.plan.work.held_out(part, piece), 0, None, arguments["every"]))
        family_of = neural.family_of if arguments.get("neural") else provider.family_of
        lists = Lists.of(found, learner.replica.names, learner.replica.weights, family_of)
        lists.save(attempt.out.trial_lists(epoch, arguments["round"], piece))
        attempt.finish(learner.figures)


def store_lists(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Decode one shard for `--reuse-lists`."""
    from pipeline.learning.ranking import RankingLearner
    from pipeline.translation import reused

    with Attempt(tasks[0]) as attempt:
        learner = _scorer(attempt)
        assert isinstance(learner, RankingLearner)
        attempt.out.prepared.mkdir()
        stem, lines = attempt.out.reused_lists(attempt.place.shard), attempt.lines()
        reused.store_lists(stem, learner.source, learner.replica, lines, attempt.conf.seed)
        attempt.finish(Figures())


def evaluate(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Add up the statistics of one held-out piece."""
    with Attempt(tasks[0]) as attempt:
        learner = _scorer(attempt)
        learner.evaluate(attempt.plan.work.held_out(attempt.place.part, attempt.place.shard))
        attempt.finish(learner.figures)


def make_lists(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Run an outside decoder on all sentences of train, dev or test."""
    with Attempt(tasks[0]) as attempt:
        provider = attempt.trainer.provider
        provider.make_lists(attempt.place, mixing.load(attempt.start.weights), attempt.out)
        attempt.finish(Figures())


def train_module(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Train the shards that this worker holds, for a `TorchTrainer`."""
    from pipeline.pytorch import tasks as modules

    modules.train(tasks, exchange)


def evaluate_module(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Add up the statistics of one held-out piece, for a `TorchTrainer`."""
    from pipeline.pytorch import tasks as modules

    modules.evaluate(tasks)
