"""A round as an array job: submitting it exactly once, and leaving no job behind."""

import logging
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain

from shards.errors import InputError, RunError
from shards.executors.job_folder import SCRIPT, JobFolder
from shards.executors.protocol import ExecutorSettings, Failure, Failures, Task, Watch
from shards.executors.reminder import Reminder
from shards.executors.scheduler import ClientFailed, Job, Refusal, Scheduler
from shards.executors.tracking import SILENCE_LIMIT, Tracker

log = logging.getLogger("shardtune")

_TRIES_AFTER_UNKNOWN_REFUSAL = 2
_CLOSING_PATIENCE = 10  # seconds for cancelled jobs to leave the queue


class _Backoff:
    """Pauses between the tries of one submission, and ends them when there is no more hope."""

    def __init__(self) -> None:
        self._pause = 1.0
        self._unknown_refusals = 0
        self._answered = time.monotonic()
        self._reminder = Reminder(0)

    def wait(self, error: ClientFailed, refusal: Refusal) -> None:
        """A full queue is awaited for as long as it takes."""
        if refusal is Refusal.UNKNOWN:
            self._unknown_refusals += 1
        if refusal is not Refusal.UNREACHABLE:
            self._answered = time.monotonic()
        hopeless = refusal in (Refusal.IMPOSSIBLE, Refusal.ARRAY_TOO_LARGE)
        if hopeless or self._unknown_refusals > _TRIES_AFTER_UNKNOWN_REFUSAL:
            raise RunError(f"the scheduler refused the job: {error}") from None
        if time.monotonic() - self._answered > SILENCE_LIMIT:
            raise RunError(f"the scheduler has not answered for {self._reminder}: {error}") from None
        if self._reminder.due:
            log.warning("the job could not be submitted: %s; trying again", error)
            self._reminder.snooze()
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, 60.0)


class BatchExecutor:
    """The executor for every `Scheduler`. Each task is a process of its own, somewhere on the cluster."""

    def __init__(self, settings: ExecutorSettings, scheduler: Callable[[str | None, Sequence[str]], Scheduler]) -> None:
        try:
            arguments = shlex.split(settings.scheduler_args)
        except ValueError as error:
            raise InputError(f"--scheduler-args cannot be split into words: {error}") from None
        self._scheduler = scheduler(settings.resources, arguments)
        self._name, self._folder = settings.job_name, settings.folder
        self._limit, self._timeout = settings.processes, settings.timeout
        self._has_submitted = False
        self._unwanted: set[Job] = set()  # those that must be cancelled if the run ends now

    def describe(self, tasks: int) -> str:
        script = JobFolder(self._folder / "job").script(self._scheduler.task_variable)
        return f"one job:\n{shlex.join(self._command(tasks))}\nwhere {SCRIPT} is:\n{script}"

    def start(self) -> None:
        """Nothing runs between rounds."""

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        """An array that is refused for its size is halved, and the round runs as several, one after the other.

        Tasks that run together are an array of one, since the scheduler need not start several at the same time.
        """
        left = [tasks] if together else [[task] for task in tasks]
        failures: dict[str, Failure] = {}
        size, backoff = len(left), _Backoff()
        # Each pass submits one array of the first tasks that are left, and follows it to its end if it was accepted.
        while left and not any(failure.final for failure in failures.values()):
            array = left[:size]
            folder = JobFolder.create(self._folder, list(chain(*array)), self._scheduler.task_variable, together)
            try:
                job: Job | None = self._submit(folder, len(array))
            except ClientFailed as error:
                refusal = self._scheduler.diagnose(error)
                if refusal in (Refusal.ARRAY_TOO_LARGE, Refusal.TOO_MANY_TASKS) and len(array) > 1:
                    folder.revoke()
                    size = (len(array) + 1) // 2
                    continue
                backoff.wait(error, refusal)
                job = self._find_submitted(folder, backoff)
            if job is None:
                folder.revoke()  # in case it still arrives
                left = [held for held in left if not all(task.done for task in held)]  # or has come and gone
                continue
            failures |= self._follow(job, folder, array, watch)
            left = left[len(array) :]
            size, backoff = len(left), _Backoff()
        return {place: failures[task.result] for place, task in enumerate(tasks) if task.result in failures}

    def _command(self, tasks: int) -> list[str]:
        return [*self._scheduler.submit_command(self._name, tasks, self._limit), SCRIPT]

    def _submit(self, folder: JobFolder, tasks: int) -> Job:
        if not self._has_submitted:
            self._cancel_leftovers()
            self._has_submitted = True
        return self._scheduler.submit(self._command(tasks), folder.path)

    def _cancel_leftovers(self) -> None:
        """Cancel the jobs that a dead driver has left in the queue."""
        try:
            self._cancel_by_name()
        except ClientFailed as error:
            if self._scheduler.diagnose(error) is Refusal.UNREACHABLE:
                raise

    def _find_submitted(self, folder: JobFolder, backoff: _Backoff) -> Job | None:
        """The job of a submission that seemed to fail. It may have arrived, and only the answer got lost."""
        while True:
            try:
                return next(iter(self._scheduler.find(self._name, folder.path)), None)
            except ClientFailed as error:
                if self._scheduler.diagnose(error) is not Refusal.UNREACHABLE:
                    return None
                backoff.wait(error, Refusal.UNREACHABLE)

    def _follow(self, job: Job, folder: JobFolder, array: Sequence[Sequence[Task]], watch: Watch) -> dict[str, Failure]:
        self._unwanted.add(job)
        try:
            failures = Tracker(self._scheduler, job, folder, array, self._timeout).wait(watch)
        finally:
            folder.revoke()  # so that tasks which cannot be cancelled do nothing
        with suppress(ClientFailed):  # `close` tries again
            if failures:  # a task that we have given up must not run beside its next try
                self._scheduler.cancel(job)
            self._unwanted.remove(job)
        return failures

    def close(self) -> None:
        if not self._has_submitted:
            return
        deadline = time.monotonic() + _CLOSING_PATIENCE
        while trouble := self._cancel_all():
            if time.monotonic() > deadline:
                log.warning("jobs named %s may be left in the queue: %s", self._name, trouble)
                return
            time.sleep(0.5)

    def _cancel_all(self) -> str | None:
        """Returns why the queue is not yet free of our jobs.

        They go both by id, as the user may have renamed them, and by name, as an id may have got lost.
        """
        try:
            while self._unwanted:
                job = next(iter(self._unwanted))
                self._scheduler.cancel(job)
                self._unwanted.remove(job)
            queued = self._cancel_by_name()
        except ClientFailed as error:
            return str(error)
        return f"job {queued[0].id} has been cancelled, but is still there" if queued else None

    def _cancel_by_name(self) -> list[Job]:
        try:
            queued = self._scheduler.find(self._name)
        except InputError:  # no clients are installed, which the submission says
            return []
        for job in queued:
            self._scheduler.cancel(job)
        return queued
