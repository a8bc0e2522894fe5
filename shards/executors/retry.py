"""Running a round until every task has its result, or one has failed for good."""

import logging
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from shards.errors import InputError, RunError
from shards.executors.protocol import Executor, Failure, Task, Watch, open_log

log = logging.getLogger("shardtune")

_TAIL_LINES = 20
_FAILURES_SHOWN = 5  # before each new try


def _log_tail(task: Task) -> str:
    try:
        with open_log(task.log, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 8192))
            lines = file.read().decode(errors="replace").rstrip().splitlines()[-_TAIL_LINES:]
    except OSError:
        lines = []
    if not lines:
        return f"Its log, {task.log}, is empty."
    return "\n    ".join([f"The end of its log, {task.log}:", *lines])


def _error(task: Task, failure: Failure, tries: int) -> Exception:
    if failure.bad_input:
        return InputError(f"{failure.reason}\n(found by {task.title})")
    how_often = f" {tries} times" if tries > 1 else ""
    lines = [f"{task.title} failed{how_often}: {failure.reason}", _log_tail(task)]
    if shutil.disk_usage(Path(task.log).parent).free < 1 << 20:  # then a job may not even have said so
        lines.append("The disk is full; make room and run the same command again.")
    return RunError("\n".join(lines))


def complete(executor: Executor, tasks: Sequence[Task], retries: int, watch: Watch, together: bool = False) -> None:
    """Run the tasks until all have their result, or raise the error of one that has failed for good.

    Tasks that have their result are not run again, unless they must run together with one that lacks it.
    """
    for attempt in range(1, retries + 2):
        if not (open_tasks := [task for task in tasks if not task.done]):
            return
        if together:
            open_tasks = list(tasks)
        failures = executor.run(open_tasks, watch, together)
        if not (missing := [place for place, task in enumerate(open_tasks) if not task.done]):
            return
        failures = failures or {missing[0]: Failure("it ended without a result")}
        # Report a final failure before others, and then the first task that still lacks its result.
        worst = min(failures, key=lambda place: (not failures[place].final, place not in missing, place))
        if failures[worst].final or attempt > retries:
            raise _error(open_tasks[worst], failures[worst], attempt)
        for place, failure in sorted(failures.items())[:_FAILURES_SHOWN]:
            log.warning("%s failed: %s; trying again", open_tasks[place].title, failure.reason)
