"""The files through which the driver and a batch job talk."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shards import streams
from shards.executors.protocol import WORKER, Task, variables_for_nodes

SCRIPT = "job.sh"

_WORKER_FAILED = "The worker ended with status"


@dataclass(frozen=True)
class JobFolder:
    """Holds the script and the tasks of one submission, and what each task prints outside its own log."""

    path: Path

    @classmethod
    def create(cls, parent: Path, tasks: Sequence[Task], task_variable: str, together: bool) -> "JobFolder":
        folder = cls(parent / f"job.{os.urandom(4).hex()}")
        folder.path.mkdir()
        for task in tasks:
            task.verdict.unlink(missing_ok=True)
        streams.write(folder._task_list, "".join(f"{task.to_json()}\n" for task in tasks).encode())
        streams.write(folder.path / SCRIPT, os.fsencode(folder.script(task_variable, together)))
        return folder

    @property
    def _task_list(self) -> Path:
        return self.path / "tasks.jsonl"

    def script(self, task_variable: str, together: bool = False) -> str:
        """Every path stands in the script, since a scheduler would split and expand its arguments again."""
        number = f'"${task_variable}"'
        worker = shlex.join([*WORKER, "job", str(self._task_list)]) + (" all" if together else f" {number}")
        lines = [
            "#!/bin/sh",
            f"exec >{shlex.quote(str(self.path))}/{number}.log 2>&1",
            f"[ -e {shlex.quote(str(self._task_list))} ] || exit 0",
            *(f"export {name}={shlex.quote(value)}" for name, value in variables_for_nodes().items()),
            f"cd {shlex.quote(str(Path.cwd()))} || exit 1",
            # Any failure is status 1, since Grid Engine takes 99 and 100 as orders.
            f'{worker} || {{ echo "{_WORKER_FAILED} $?"; exit 1; }}',
        ]
        return "\n".join(lines) + "\n"

    def revoke(self) -> None:
        """From now on a task of this submission that starts, against our will, ends at once."""
        self._task_list.unlink(missing_ok=True)

    def output(self, number: int) -> str:
        """The end of what a task has printed, on one line."""
        try:
            return " ".join((self.path / f"{number}.log").read_text(errors="replace").split())[-500:]
        except OSError:
            return ""

    def worker_failed(self, number: int) -> bool:
        return _WORKER_FAILED in self.output(number)
