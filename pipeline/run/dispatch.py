"""The driver's side of tasks: handing out a round and collecting its results."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mixing.state import part_path
from pipeline.learning.figures import Place
from pipeline.learning.optimizers import state_parts
from pipeline.pytorch.state import PART
from pipeline.run import digests, tasks
from pipeline.run.attempt import REPORT, progress_file
from pipeline.run.folder import START, Checkpoint, remove
from pipeline.run.ledger import Entry
from pipeline.run.plan import Plan
from shards import checksums
from shards.errors import RunError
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


def files_of(plan: Plan, checkpoint: Checkpoint) -> list[Path]:
    """The file of its weights, and those of its optimizer state. An elastic centre has no state."""
    has_state = checkpoint.state and (plan.run.sync != "elastic" or checkpoint.weights == plan.work.weights(START))
    parts = () if not has_state else [PART] if plan.module else state_parts(plan.conf)
    return [checkpoint.weights, *(part_path(checkpoint.state or "", part, plan.arrays) for part in parts)]


def require_checkpoint(plan: Plan, checkpoint: Checkpoint) -> None:
    """Refuse to go on from weights or state that are not as the run wrote them."""
    plan.work.require(*files_of(plan, checkpoint))


def _report(task: Task) -> Any:
    """The report in a task's result; None if it is missing or damaged."""
    path = Path(task.result, REPORT)
    content = checksums.unsealed(path.read_bytes()) if path.is_file() else None
    return json.loads(content) if content else None


def _discard(path: Path) -> None:
    """It is renamed first, since half a result would pass for a whole one."""
    remove(path.rename(path.with_name(f"trash-{os.urandom(4).hex()}")))


def _title(function: str, place: Place) -> str:
    when = "the starting weights" if place.epoch == START else f"epoch {place.epoch}"
    if function == "make_lists":
        return f"the decoder command on {place.part} for {when}"
    if function == "store_lists":
        return f"decoding shard {place.shard}"
    if function == "gather":
        return f"{place.part} piece {place.shard} of the line search for {when}"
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
        """A call of a function of `pipeline.run.tasks`, which works at `place` from the weights in `start`."""
        require_checkpoint(self.plan, start)
        run, files = [self.plan.run.work_dir, self.plan.id, self._driver], [path and str(path) for path in start]
        version = [self._driver] if place.part == "test" else []  # the test set may change from driver to driver
        version += [arguments["round"]] if "round" in arguments else []
        version += ["neural"] if arguments.get("neural") else []
        kind = {"make_lists": "decode", "store_lists": "decode", "gather": "search"}.get(function, place.part)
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
            complete(self.executor, round_, retries, watch, together)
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
