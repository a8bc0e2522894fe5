"""What every task does before and after its work.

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
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pipeline.learning.figures import Figures, Place
from pipeline.run.folder import Checkpoint, WorkFolder, checksums_within
from pipeline.run.plan import Plan
from shards import checksums, streams
from shards.corpus import Line
from shards.executors.protocol import Task
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")

REPORT = "report.json"  # in every result: a line of JSON, which has the checksums of the other files, and its own

_PROGRESS_EVERY = 0.5  # seconds


def progress_file(task: Task) -> Path:
    return Path(f"{task.result}.progress")


class Attempt:
    """One try at a task: its arguments, its folder, and its progress."""

    def __init__(self, task: Task, plan: Plan) -> None:
        self.task, self.plan, arguments = task, plan, task.arguments
        self.conf = dataclasses.replace(self.plan.conf, **arguments.get("settings", {}))
        self.place = Place(*arguments["place"])
        weights, state = arguments["start"]
        self.start = Checkpoint(Path(weights), state and Path(state))
        self.out = WorkFolder(Path(f"{task.result}.{os.urandom(4).hex()}"), self.plan.arrays)
        self.out.root.mkdir()
        self._began, self._shown, self._lines = time.monotonic(), time.monotonic(), 0
        log.info("%s, in process %d on %s", task.title, os.getpid(), socket.gethostname())

    def __enter__(self) -> "Attempt":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.out.root, ignore_errors=True)
        progress_file(self.task).unlink(missing_ok=True)

    @property
    def shard(self) -> ShardFile:
        return self.plan.work.shard(self.place.epoch if self.plan.run.shards_each_epoch else 0, self.place.shard)

    @property
    def size(self) -> int:
        """How many lines of its shard are trained on."""
        return self.conf.used(len(self.shard))

    @property
    def piece(self) -> ShardFile:
        """Its held-out lines."""
        return self.plan.work.held_out(self.place.part, self.place.shard)

    @property
    def result(self) -> Checkpoint:
        """Where its shard's whole weights and state go."""
        return self.out.checkpoint(self.conf.optimizer, self.place.epoch, self.place.shard)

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
