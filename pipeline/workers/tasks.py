"""What a worker does for the driver: train shards, score held-out pieces, or run an outside decoder.

A task writes into a folder of its own, and renames that to its result when all is there. Only the driver, which
holds the lock, moves files from there into the work folder.
"""

import json
import logging
import os
import shutil
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import mixing
from mixing._native import NameTable
from mixing.spaces import Space, SparseSpace, space_of
from mixing.state import load_state
from pipeline.learner.protocol import Figures
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.trainers import trainer_class
from pipeline.trainers.base import Place, Trainer
from pipeline.work.folder import WorkFolder
from pipeline.work.plan import Plan
from pipeline.workers.member import Member
from pipeline.workers.schemes import Scheme, scheme_of
from shards import streams
from shards.errors import RunError
from shards.executors.protocol import Exchange, Task
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")

REPORT = "report.json"  # in every result

_PROGRESS_EVERY = 0.5  # seconds


def progress_file(task: Task) -> Path:
    return Path(f"{task.result}.progress")


@lru_cache(maxsize=1)
def _trainer(work_dir: str, run_id: str, driver: str) -> Trainer:
    """Kept from task to task of one driver, with all that it has loaded."""
    plan = Plan.load(WorkFolder(Path(work_dir)))
    if plan is None or plan.id != run_id:
        raise RunError(f"{work_dir} no longer holds this task's run")
    return trainer_class(plan)(plan)


class _Attempt:
    def __init__(self, task: Task) -> None:
        arguments = task.arguments
        self.task, self.trainer = task, _trainer(*arguments["run"])
        self.place = Place(*arguments["place"])
        self.out = WorkFolder(Path(f"{task.result}.{os.urandom(4).hex()}"), self.trainer.plan.arrays)
        self.out.root.mkdir()
        self._start, self._shown, self._lines = time.monotonic(), time.monotonic(), 0
        log.info("%s, in process %d on %s", task.title, os.getpid(), socket.gethostname())

    def __enter__(self) -> "_Attempt":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.out.root, ignore_errors=True)
        progress_file(self.task).unlink(missing_ok=True)

    @property
    def shard(self) -> ShardFile:
        plan = self.trainer.plan
        return plan.work.shard(self.place.epoch if plan.run.reshard else 0, self.place.shard)

    def advance(self) -> None:
        self._lines += 1
        if time.monotonic() - self._shown > _PROGRESS_EVERY:
            self._shown = time.monotonic()
            with suppress(OSError):
                progress_file(self.task).write_text(str(self._lines))

    def finish(self, figures: Figures, steps: int = 0) -> None:
        report = {**vars(figures), "steps": steps, "seconds": time.monotonic() - self._start}
        streams.write(self.out.root / REPORT, json.dumps(report).encode())
        try:
            self.out.root.rename(self.task.result)
        except OSError:
            if not self.task.done:  # else an earlier try has got there, with the same result
                raise


def _names(space: Space) -> NameTable:
    return space.names if isinstance(space, SparseSpace) else NameTable()


def _replica(attempt: _Attempt, scheme: Scheme, space: Space | None) -> Replica:
    plan, arguments = attempt.trainer.plan, attempt.task.arguments
    model, state = scheme.start(attempt.place.epoch, attempt.place.shard)
    space = space_of(model) if space is None else space
    replica = Replica(
        space, attempt.trainer.settings(attempt.place), arguments["scale"], arguments["steps"], plan.run.max_updates
    )
    replica.load(model, load_state(state, replica.state_parts) if state else None)
    return replica


def _member(attempt: _Attempt, replica: Replica, files: ExitStack) -> Member:
    conf, (_, epoch, shard) = attempt.trainer.conf, attempt.place
    raw = attempt.out.trace("raw", epoch, shard) if conf.output_raw else None
    updates = attempt.out.trace("updates", epoch, shard) if conf.output_updates else None
    learner = attempt.trainer.learner(attempt.place, replica, Traces.opened(_names(replica.space), raw, updates, files))
    return Member(attempt.place, conf, attempt.shard, learner, attempt.out, attempt.advance)


def train(tasks: Sequence[Task], exchange: Exchange) -> None:
    with ExitStack() as stack:
        attempts = [stack.enter_context(_Attempt(task)) for task in tasks]
        scheme = scheme_of(attempts[0].trainer.plan)
        replicas = [_replica(attempts[0], scheme, None)]
        replicas += [
            replicas[0] if scheme.shares_replica else _replica(a, scheme, replicas[0].space) for a in attempts[1:]
        ]
        with ExitStack() as files:
            members = [_member(attempt, replica, files) for attempt, replica in zip(attempts, replicas, strict=True)]
            scheme.train(members, exchange)
        for attempt, member in zip(attempts, members, strict=True):
            attempt.finish(member.learner.figures, member.learner.replica.steps)


def train_outside(tasks: Sequence[Task], exchange: Exchange) -> None:
    with _Attempt(tasks[0]) as attempt:
        trainer: Any = attempt.trainer
        trainer.train_shard(attempt.place, attempt.shard.text, attempt.out)
        attempt.finish(Figures())


def evaluate(tasks: Sequence[Task], exchange: Exchange) -> None:
    with _Attempt(tasks[0]) as attempt:
        plan, (part, epoch, piece) = attempt.trainer.plan, attempt.place
        model = mixing.load(plan.work.weights(epoch))
        replica = Replica(space_of(model), plan.conf)
        replica.load(model)
        learner = attempt.trainer.learner(attempt.place, replica, Traces(_names(replica.space)))
        learner.evaluate(plan.work.held_out(part, piece))
        attempt.finish(learner.figures)


def make_lists(tasks: Sequence[Task], exchange: Exchange) -> None:
    with _Attempt(tasks[0]) as attempt:
        attempt.trainer.make_lists(attempt.place, attempt.out.prepared)
        attempt.finish(Figures())
