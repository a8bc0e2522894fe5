"""The driver's side of tasks: choosing the executor, handing out a round, and collecting its results."""

import json
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.config.resolve import BATCH_EXECUTORS
from pipeline.trainers.base import Place
from pipeline.work import digests
from pipeline.work.folder import START, remove
from pipeline.work.plan import Plan
from pipeline.workers import tasks
from shards.errors import InputError
from shards.executors.batch import BatchExecutor
from shards.executors.local import LocalExecutor
from shards.executors.protocol import Executor, Task, usable_cores
from shards.executors.retry import complete
from shards.executors.sge import GridEngine
from shards.executors.slurm import Slurm
from shards.progress import progress_bar


def batch_executor(plan: Plan) -> BatchExecutor:
    run = plan.run
    try:
        arguments = shlex.split(run.scheduler_args)
    except ValueError as error:
        raise InputError(f"--scheduler-args cannot be split into words: {error}") from None
    scheduler = (GridEngine if run.executor == "sge" else Slurm)(run.qsub_args, arguments)
    name = f"shardtune_{digests.of_parts([str(plan.work.root.resolve())])[:10]}"
    return BatchExecutor(scheduler, name, plan.work.tasks(plan.id).absolute(), run.processes_at_once, run.shard_timeout)


def start_executor(plan: Plan, most_tasks: int) -> Executor:
    if plan.run.executor in BATCH_EXECUTORS:
        return batch_executor(plan)
    return LocalExecutor(
        min(plan.run.processes_at_once or usable_cores(), most_tasks), plan.run.shard_timeout, tasks.__name__
    )


def _title(function: str, place: Place) -> str:
    when = "the starting weights" if place.epoch == START else f"epoch {place.epoch}"
    if function == "make_lists":
        return f"the decoder command on {place.part} for {when}"
    return f"shard {place.shard} of {when}" if place.part == "train" else f"{place.part} piece {place.shard} of {when}"


@dataclass
class Dispatcher:
    plan: Plan
    executor: Executor
    _driver: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def folder(self) -> Path:
        return self.plan.work.tasks(self.plan.id).absolute()

    def task(self, function: str, place: Place, **arguments: Any) -> Task:
        version = [self._driver] if place.part == "test" else []  # the test set may change from driver to driver
        kind = "decode" if function == "make_lists" else place.part
        return Task(
            title=_title(function, place),
            function=f"{tasks.__name__}:{function}",
            arguments={"run": [self.plan.run.work_dir, self.plan.id, self._driver], "place": place, **arguments},
            result=str(self.folder / "-".join(map(str, ["result", function, *place, *version]))),
            log=str(self.plan.work.log(kind, place.epoch, place.shard).absolute()),
        )

    def run(self, title: str, round_: Sequence[Task], sizes: Sequence[int], together: bool = False) -> list[Any]:
        """Returns each task's report. `sizes` are their lines, for the progress bar."""

        def lines_done() -> int:
            present, done = {str(path) for path in self.folder.iterdir()}, 0
            for task, size in zip(round_, sizes, strict=True):
                if task.result in present:
                    done += size
                elif str(tasks.progress_file(task)) in present:
                    with suppress(OSError, ValueError):
                        done += int(tasks.progress_file(task).read_text())
            return done

        retries = 0 if self.plan.run.executor == "mpi" else self.plan.run.retries
        with progress_bar(title, sum(sizes), lines_done) as watch:
            complete(self.executor, round_, retries, watch, together)
        return [self._collect(Path(task.result)) for task in round_]

    def _collect(self, result: Path) -> Any:
        for path in list(result.rglob("*")):
            if path.is_file() and path.name != tasks.REPORT:
                path.replace(self.plan.work.root / path.relative_to(result))
        return json.loads((result / tasks.REPORT).read_bytes())

    def tidy(self) -> None:
        """Forget the tasks of what has been recorded."""
        for path in list(self.folder.iterdir()):
            with suppress(OSError):  # renamed first, since half a result would pass for a whole one
                remove(path.rename(path.with_name(f"trash-{os.urandom(4).hex()}")))
