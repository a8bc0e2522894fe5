"""The driver's side of tasks: handing out a round and collecting its results."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.work import digests
from pipeline.work.figures import Place
from pipeline.work.folder import START, Checkpoint, remove
from pipeline.work.plan import Plan
from pipeline.workers import tasks
from shards.executors import EXECUTORS, Executor, ExecutorSettings
from shards.executors.protocol import Task
from shards.executors.retry import complete
from shards.progress import progress_bar


def executor_settings(plan: Plan, most_tasks: int) -> ExecutorSettings:
    run = plan.run
    return ExecutorSettings(
        processes=run.processes_at_once,
        most_tasks=most_tasks,
        timeout=run.shard_timeout,
        module=tasks.__name__,
        job_name=f"shardtune_{digests.of_parts([str(plan.work.root.resolve())])[:10]}",
        folder=plan.work.tasks(plan.id).absolute(),
        resources=run.qsub_args,
        scheduler_args=run.scheduler_args,
    )


def _title(function: str, place: Place) -> str:
    when = "the starting weights" if place.epoch == START else f"epoch {place.epoch}"
    if function == "make_lists":
        return f"the decoder command on {place.part} for {when}"
    return f"shard {place.shard} of {when}" if place.part == "train" else f"{place.part} piece {place.shard} of {when}"


@dataclass
class Dispatcher:
    """Makes the tasks of a run, has the executor run them, and moves their files into the work folder."""

    plan: Plan
    executor: Executor
    _driver: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def folder(self) -> Path:
        return self.plan.work.tasks(self.plan.id).absolute()

    def task(self, function: str, place: Place, start: Checkpoint, **arguments: Any) -> Task:
        """A call of a function of `pipeline.workers.tasks`, which works at `place` from the weights in `start`."""
        run, files = [self.plan.run.work_dir, self.plan.id, self._driver], [path and str(path) for path in start]
        version = [self._driver] if place.part == "test" else []  # the test set may change from driver to driver
        kind = "decode" if function == "make_lists" else place.part
        return Task(
            title=_title(function, place),
            function=f"{tasks.__name__}:{function}",
            arguments={"run": run, "place": place, "start": files, **arguments},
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

        retries = self.plan.run.retries if EXECUTORS[self.plan.run.executor].can_retry else 0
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
