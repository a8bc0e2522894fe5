"""What a worker does for the driver: train shards, score held-out pieces, or run an outside decoder.

A task writes into a folder of its own, and renames that to its result when all is there. Only the driver, which
holds the lock, moves files from there into the work folder.
"""

import dataclasses
import itertools
import json
import logging
import os
import shutil
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import mixing
from mixing.spaces import Space, SparseSpace, space_of
from mixing.state import load_state
from pipeline.candidates.provider import EpochProvider
from pipeline.learner.optimizers import state_parts
from pipeline.learner.passes import run_passes
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.trainers import make_trainer
from pipeline.trainers.base import Trainer
from pipeline.work.figures import Figures, Place
from pipeline.work.folder import START, Checkpoint, WorkFolder, checksums_within
from pipeline.work.plan import Plan
from pipeline.workers.member import Member
from pipeline.workers.schemes import Mix, scheme_of
from pipeline.workers.shares import Share, Whole
from shards import checksums, streams
from shards.corpus import Line
from shards.errors import RunError
from shards.executors.protocol import Exchange, Task
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")

REPORT = "report.json"  # in every result: a line of JSON, which has the checksums of the other files, and its own

_PROGRESS_EVERY = 0.5  # seconds


def progress_file(task: Task) -> Path:
    return Path(f"{task.result}.progress")


@lru_cache(maxsize=1)
def _run(work_dir: str, run_id: str, driver: str) -> tuple[Plan, Trainer]:
    """Kept from task to task of one driver, with all that the trainer has loaded."""
    plan = Plan.load(WorkFolder(Path(work_dir)))
    if plan is None or plan.id != run_id:
        raise RunError(f"{work_dir} no longer holds this task's run")
    return plan, make_trainer(plan, plan.work)


class _Attempt:
    """One try at a task: its arguments, its folder, and its progress."""

    def __init__(self, task: Task) -> None:
        self.task, arguments = task, task.arguments
        self.plan, self.trainer = _run(*arguments["run"])
        self.conf = dataclasses.replace(self.plan.conf, **arguments.get("settings", {}))
        self.place = Place(*arguments["place"])
        weights, state = arguments["start"]
        self.start = Checkpoint(Path(weights), state and Path(state))
        self.out = WorkFolder(Path(f"{task.result}.{os.urandom(4).hex()}"), self.plan.arrays)
        self.out.root.mkdir()
        self._began, self._shown, self._lines = time.monotonic(), time.monotonic(), 0
        log.info("%s, in process %d on %s", task.title, os.getpid(), socket.gethostname())

    def __enter__(self) -> "_Attempt":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.out.root, ignore_errors=True)
        progress_file(self.task).unlink(missing_ok=True)

    @property
    def shard(self) -> ShardFile:
        return self.plan.work.shard(self.place.epoch if self.plan.run.shards_each_epoch else 0, self.place.shard)

    def lines(self) -> Iterator[Line]:
        """Those of its shard that are trained on."""
        for line in itertools.islice(self.shard, self.conf.stop_after):
            yield line
            self._advance()

    def _advance(self) -> None:
        self._lines += 1
        if time.monotonic() - self._shown > _PROGRESS_EVERY:
            self._shown = time.monotonic()
            with suppress(OSError):
                progress_file(self.task).write_text(str(self._lines))

    def finish(self, figures: Figures, steps: int = 0) -> None:
        report = {**vars(figures), "steps": steps, "seconds": time.monotonic() - self._began}
        report["files"] = checksums_within(self.out.root)
        streams.write(self.out.root / REPORT, checksums.sealed(json.dumps(report).encode() + b"\n"))
        try:
            self.out.root.rename(self.task.result)
        except OSError:
            if not self.task.done:  # else an earlier try has got there, with the same result
                raise


def _replica(attempt: _Attempt, scheme: Mix, space: Space | None = None) -> Replica:
    arguments, conf = attempt.task.arguments, attempt.conf
    weights, state = scheme.start(attempt.place, attempt.start)
    space = space_of(weights) if space is None else space
    replica = Replica(space, conf, arguments["scale"], arguments["steps"], attempt.plan.run.max_updates)
    replica.load(weights, load_state(state, state_parts(conf)) if state else None)
    if conf.pull_to_start:
        replica.pull_towards(mixing.load(attempt.plan.work.weights(START)))
    return replica


def _member(attempt: _Attempt, replica: Replica, files: ExitStack) -> Member:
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
        attempts = [stack.enter_context(_Attempt(task)) for task in tasks]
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
    return Whole(_run(*run)[0], start)


def train_share(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Train one shard of lists, on the weights of its own features alone."""
    from pipeline.candidates.stored import StoreProvider

    with _Attempt(tasks[0]) as attempt:
        conf, provider, arguments = attempt.conf, attempt.trainer.provider, attempt.task.arguments
        assert isinstance(provider, StoreProvider)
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
    with _Attempt(tasks[0]) as attempt:
        trainer: Any = attempt.trainer
        out = attempt.out.checkpoint(attempt.conf.optimizer, attempt.place.epoch, attempt.place.shard)
        trainer.train_shard(attempt.place, attempt.shard.text, attempt.start, out)
        attempt.finish(Figures())


def _scorer(attempt: _Attempt) -> Learner:
    """A learner that only looks at sentences, and takes no steps."""
    weights = mixing.load(attempt.start.weights)
    replica = Replica(space_of(weights), attempt.conf)
    replica.load(weights)
    return attempt.trainer.learner(attempt.place, attempt.conf, replica, Traces(replica.names))


def gather(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Find the lists of one piece for the line search."""
    from pipeline.learner.columns import Lists
    from pipeline.learner.ranking import RankingLearner

    with _Attempt(tasks[0]) as attempt:
        learner, provider, arguments = _scorer(attempt), attempt.trainer.provider, attempt.task.arguments
        assert isinstance(learner, RankingLearner) and provider
        part, epoch, piece = attempt.place
        found = learner.lists(itertools.islice(attempt.plan.work.held_out(part, piece), 0, None, arguments["every"]))
        lists = Lists.of(found, learner.replica.names, learner.replica.weights, provider.family_of)
        lists.save(attempt.out.trial_lists(epoch, arguments["round"], piece))
        attempt.finish(learner.figures)


def store_lists(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Decode one shard for `--reuse-lists`."""
    from pipeline.candidates import reused
    from pipeline.learner.ranking import RankingLearner

    with _Attempt(tasks[0]) as attempt:
        learner = _scorer(attempt)
        assert isinstance(learner, RankingLearner)
        attempt.out.prepared.mkdir()
        stem, lines = attempt.out.reused_lists(attempt.place.shard), attempt.lines()
        reused.store_lists(stem, learner.source, learner.replica, lines, attempt.conf.seed)
        attempt.finish(Figures())


def evaluate(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Add up the statistics of one held-out piece."""
    with _Attempt(tasks[0]) as attempt:
        learner = _scorer(attempt)
        learner.evaluate(attempt.plan.work.held_out(attempt.place.part, attempt.place.shard))
        attempt.finish(learner.figures)


def make_lists(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Run an outside decoder on all sentences of train, dev or test."""
    with _Attempt(tasks[0]) as attempt:
        provider = attempt.trainer.provider
        assert isinstance(provider, EpochProvider)
        provider.make_lists(attempt.place, mixing.load(attempt.start.weights), attempt.out)
        attempt.finish(Figures())
