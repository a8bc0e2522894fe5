"""A round as one array job. A task is judged by its result, never by what the scheduler's clients return."""

import json
import logging
import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shards import streams
from shards.errors import InputError, RunError
from shards.executors.protocol import ONE_THREAD, WORKER, ExecutorSettings, Failure, Failures, Task, Watch
from shards.executors.scheduler import ClientFailed, Scheduler, Status, call

log = logging.getLogger("shardtune")

_PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL")
_SCRIPT = "job.sh"
_ENDED = "The worker ended with status"

# In seconds
_SILENCE_LIMIT = 600  # for which the scheduler may fail to answer
_FILE_PATIENCE = 90  # until a finished job's result must show here; NFS caches folders for up to a minute
_ACCOUNTING_LAG = 20


@dataclass
class _Job:
    """An array in the queue, and what we know of its open tasks."""

    id: str
    folder: Path
    open: dict[int, Task]
    started: dict[int, float] = field(default_factory=dict)
    gone: dict[int, float] = field(default_factory=dict)
    failures: Failures = field(default_factory=dict)

    def fail(self, number: int, failure: Failure) -> None:
        self.failures[number] = failure
        del self.open[number]

    def collect(self) -> None:
        """One listing of the folder; it also makes NFS look again."""
        folders = {Path(task.result).parent for task in self.open.values()}
        present = {path for folder in folders for path in folder.iterdir()}
        for number, task in list(self.open.items()):
            if Path(task.result) in present:
                del self.open[number]
            elif task.verdict in present:
                self.fail(number, Failure(**json.loads(task.verdict.read_bytes())))

    def own_output(self, number: int) -> str:
        try:
            return " ".join((self.folder / f"{number}.log").read_text(errors="replace").split())[-500:]
        except OSError:
            return ""


class BatchExecutor:
    def __init__(self, scheduler: Scheduler, name: str, folder: Path, limit: int | None, timeout: float | None) -> None:
        """`name` is that of all jobs of one work folder. Their scripts go into `folder`."""
        self._scheduler, self._name, self._folder = scheduler, name, folder
        self._limit, self._timeout = limit, timeout
        self._queued = False

    @classmethod
    def from_settings(
        cls, settings: ExecutorSettings, scheduler: Callable[[str | None, Sequence[str]], Scheduler]
    ) -> "BatchExecutor":
        try:
            arguments = shlex.split(settings.scheduler_args)
        except ValueError as error:
            raise InputError(f"--scheduler-args cannot be split into words: {error}") from None
        clients = scheduler(settings.resources, arguments)
        return cls(clients, settings.job_name, settings.folder, settings.processes, settings.timeout)

    def start(self) -> None:
        """Nothing runs between rounds."""

    def script(self, folder: Path) -> str:
        """No path or argument passes through the scheduler, which would split and expand it again."""
        environment = ONE_THREAD | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        command = shlex.join([*WORKER, "job", str(folder / "tasks.jsonl")])
        exports = [f"export {name}={shlex.quote(value)}" for name, value in environment.items()]
        output = f'exec >>{shlex.quote(str(folder))}/"${self._scheduler.task_variable}".log 2>&1'
        # Any failure is status 1, since Grid Engine takes 99 and 100 as orders.
        last = f'{command} "${self._scheduler.task_variable}" || {{ echo "{_ENDED} $?"; exit 1; }}'
        return "\n".join(["#!/bin/sh", output, *exports, f"cd {shlex.quote(str(Path.cwd()))} || exit 1", last, ""])

    def describe(self, tasks: int) -> str:
        command = shlex.join(self._submit_command(tasks))
        return f"one job:\n{command}\nwhere {_SCRIPT} is:\n{self.script(self._folder / 'job')}"

    def _submit_command(self, tasks: int) -> list[str]:
        return [*self._scheduler.submit_command(self._name, tasks, self._limit), _SCRIPT]

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        assert not together, "batch jobs cannot exchange messages"
        failures, size = Failures(), self._scheduler.most_tasks()
        for first in range(0, len(tasks), size):
            job = self._submit(tasks[first : first + size])
            self._wait(job, watch)
            failures |= {first + number - 1: failure for number, failure in job.failures.items()}
        return failures

    def _submit(self, tasks: Sequence[Task]) -> _Job:
        if not self._queued:
            self._queued = True
            self._cancel_all()  # what a dead driver has left
        folder = self._folder / f"job.{os.urandom(4).hex()}"
        folder.mkdir()
        for task in tasks:
            task.verdict.unlink(missing_ok=True)
        streams.write(folder / "tasks.jsonl", "".join(f"{task.to_json()}\n" for task in tasks).encode())
        streams.write(folder / _SCRIPT, os.fsencode(self.script(folder)))
        try:
            printed = call(*self._submit_command(len(tasks)), folder=folder)
        except ClientFailed as error:
            raise RunError(f"the scheduler refused the job: {error}") from None
        ids = [line.replace(";", ".").split(".")[0] for line in printed.split("\n") if line[:1].isdigit()]
        if not ids:
            raise RunError(f"the scheduler gave no job id, but: {printed.strip()}")
        return _Job(ids[-1].strip(), folder, dict(enumerate(tasks, 1)))

    def _wait(self, job: _Job, watch: Watch) -> None:
        start = answered = time.monotonic()
        next_poll = start + 1
        while True:
            time.sleep(min(5.0, 0.1 + (time.monotonic() - start) / 100))
            job.collect()
            watch()
            now = time.monotonic()
            if not job.open or any(failure.final for failure in job.failures.values()):
                return
            if now >= next_poll:
                next_poll = now + min(30.0, 2 + (now - start) / 20)
                try:
                    self._judge(job, self._scheduler.poll(job.id), now)
                    answered = now
                except ClientFailed as error:
                    if now - answered > _SILENCE_LIMIT:
                        raise
                    log.warning("%s; asking again later", error)

    def _judge(self, job: _Job, queue: dict[int, Status], now: float) -> None:
        job.collect()
        endings = self._scheduler.endings(job.id) if job.open.keys() - queue.keys() else {}
        cancelled = []
        for number in list(job.open):
            name, status = f"job {job.id}.{number}", queue.get(number)
            if status is None:
                ending = endings.get(number) or ("failed" if _ENDED in job.own_output(number) else "")
                # Accounting knows nothing of a job that was deleted while it waited, so that is not awaited long.
                has_run = number in job.started or number in endings
                patience = _FILE_PATIENCE if has_run else _ACCOUNTING_LAG
                if ending or now - job.gone.setdefault(number, now) >= patience:
                    reason = f"{name} {ending or 'left the queue without a result'}. {job.own_output(number)}"
                    job.fail(number, Failure(reason.rstrip(". ")))
            elif status.stuck:
                job.fail(number, Failure(f"{name} {status.stuck.reason}", status.stuck.final))
                cancelled.append(number)
            elif status.running and now - job.started.setdefault(number, now) > (self._timeout or float("inf")):
                job.fail(number, Failure(f"{name} ran longer than --shard-timeout {self._timeout:g}"))
                cancelled.append(number)
        if cancelled:
            with suppress(ClientFailed):
                self._scheduler.cancel_tasks(job.id, cancelled)

    def _cancel_all(self) -> None:
        with suppress(ClientFailed, InputError):  # there may be none
            self._scheduler.cancel(self._name)

    def close(self) -> None:
        if not self._queued:
            return
        self._cancel_all()
        deadline = time.monotonic() + 10
        with suppress(ClientFailed, InputError):
            while self._scheduler.has_jobs(self._name) and time.monotonic() < deadline:
                time.sleep(0.5)
