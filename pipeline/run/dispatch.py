"""The driver's side of tasks: handing out a round and collecting its results."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mixing.state import part_path
from pipeline.learning.figures import Figures, Place
from pipeline.run import digests
from pipeline.run.attempt import REPORT, progress_file
from pipeline.run.folder import START, Checkpoint, remove
from pipeline.run.ledger import Entry
from pipeline.run.plan import Plan
from pipeline.run.trainer import Trainer
from shards import checksums
from shards.errors import RunError
from shards.executors import EXECUTORS, Executor, ExecutorSettings
from shards.executors.protocol import Task
from shards.executors.retry import complete
from shards.progress import progress_bar


def executor_settings(plan: Plan, entry: str, most_tasks: int) -> ExecutorSettings:
    run = plan.run
    return ExecutorSettings(
        processes=run.processes_at_once,
        most_tasks=most_tasks,
        timeout=run.shard_timeout,
        module=entry.partition(":")[0],
        job_name=f"shardtune_{digests.of_parts([str(plan.work.root.resolve())])[:10]}",
        folder=plan.work.tasks(plan.id).absolute(),
        resources=run.qsub_args,
        scheduler_args=run.scheduler_args,
        dask_scheduler=run.dask_scheduler,
    )


def files_of(trainer: Trainer, checkpoint: Checkpoint) -> list[Path]:
    """The file of its weights, and those of its optimizer state."""
    weights, state = checkpoint
    return [weights, *(part_path(state, part, weights.suffix == ".npz") for part in trainer.state_parts if state)]


def summed(reports: Iterable[dict[str, Any]]) -> Figures:
    """The figures of a round, from its tasks' reports."""
    figures = Figures()
    for report in reports:
        figures.add(report["statistics"])
        figures.samples |= report["samples"]
        figures.by_sentence += report.get("by_sentence", [])
    return figures


def _report(task: Task) -> Any:
    """The report in a task's result; None if it is missing or damaged."""
    path = Path(task.result, REPORT)
    content = checksums.unsealed(path.read_bytes()) if path.is_file() else None
    return json.loads(content) if content else None


def _discard(path: Path) -> None:
    """It is renamed first, since half a result would pass for a whole one."""
    remove(path.rename(path.with_name(f"trash-{os.urandom(4).hex()}")))


@dataclass
class Dispatcher:
    """Makes the tasks of a run, has the executor run them, and moves their files into the work folder."""

    plan: Plan
    trainer: Trainer
    executor: Executor
    entry: str  # module:name of the function that does a task
    _driver: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def folder(self) -> Path:
        return self.plan.work.tasks(self.plan.id).absolute()

    def require(self, checkpoint: Checkpoint) -> None:
        """Refuse to go on from weights or state that are not as the run wrote them."""
        self.plan.work.require(*files_of(self.trainer, checkpoint))

    def task(
        self,
        method: Callable[..., None],
        place: Place,
        start: Checkpoint,
        *,
        title: str = "{place} of {epoch}",
        log: str = "",
        variant: str = "",
        together: bool = False,
        **arguments: Any,
    ) -> Task:
        """A call of a method of the trainer in a worker, which works at `place` from the weights in `start`.

        The method gets an `Attempt`. If the tasks run `together`, it gets those of a worker and an `Exchange`.
        `variant` tells apart the calls of one method at one place, and `log` is the kind of the task's log.
        """
        self.require(start)
        (part, epoch, number), work = place, self.plan.work
        version = filter(None, [self._driver if part == "test" else "", variant])  # a later driver may test other lines
        arguments |= {"run": [self.plan.run.work_dir, self.plan.id, self._driver], "method": method.__name__}
        arguments |= {"place": place, "start": [path and str(path) for path in start], "variant": variant}
        return Task(
            title=title.format(
                place=f"shard {number}" if part == "train" and log != "search" else f"{part} piece {number}",
                epoch="the starting weights" if epoch == START else f"epoch {epoch}",
            ),
            function=self.entry,
            arguments=arguments | {"together": together, "checksum": work.ledger.checksum(start.weights.name)},
            result=str(self.folder / "-".join(map(str, ["result", method.__name__, *place, *version]))),
            log=str(work.log(log or part, epoch, number).absolute()),
        )

    def run(self, title: str, round_: Sequence[Task], sizes: Sequence[int]) -> list[Any]:
        """Returns each task's report. `sizes` are their lines, for the progress bar."""

        def lines_done() -> int:
            present, done = {str(path) for path in self.folder.iterdir()}, 0
            for task, size in zip(round_, sizes, strict=True):
                if task.result in present:
                    done += size
                elif str(progress_file(task)) in present:
                    with suppress(OSError, ValueError):
                        done += int(progress_file(task).read_text())
            return done

        for task in round_:
            if task.done and not self._is_sound(task):
                _discard(Path(task.result))
        self.plan.work.ledger.reserve({Path(task.log).name: Place(*task.arguments["place"]).epoch for task in round_})
        retries = self.plan.run.retries if EXECUTORS[self.plan.run.executor].can_retry else 0
        with progress_bar(title, sum(sizes), lines_done) as watch:
            complete(self.executor, round_, retries, watch, round_[0].arguments["together"])
        return self._collect(round_)

    def _is_sound(self, task: Task) -> bool:
        """Whether a result that an earlier driver left is whole. It may have taken some of the files already."""
        if (report := _report(task)) is None:
            return False
        for name, checksum in report["files"].items():
            waiting = Path(task.result, name)
            if checksum != (checksums.of_file(waiting) if waiting.exists() else self.plan.work.ledger.checksum(name)):
                return False
        return True

    def _collect(self, round_: Sequence[Task]) -> list[Any]:
        """Move the results' files into the work folder. `--prune-epochs` removes those outside `prepared`."""
        reports, files = [_report(task) for task in round_], {}
        for task, report in zip(round_, reports, strict=True):
            if report is None:
                raise RunError(f"{task.title}: its result, {task.result}, is damaged")
            for name, checksum in report["files"].items():
                epoch = None if "/" in name else Place(*task.arguments["place"]).epoch
                if Path(task.result, name).exists():
                    files[name] = Path(task.result, name), Entry([checksum], epoch)
        if files:
            self.plan.work.ledger.add(files)
        return reports

    def tidy(self) -> None:
        """Forget the tasks of what has been recorded."""
        for path in list(self.folder.iterdir()):
            with suppress(OSError):
                _discard(path)
