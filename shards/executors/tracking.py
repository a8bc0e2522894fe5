"""Following one array job to its end. A task is judged by its result, never by what the scheduler's clients return."""

import json
import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shards.executors.job_folder import JobFolder
from shards.executors.protocol import Failure, Task, Watch
from shards.executors.reminder import Reminder
from shards.executors.scheduler import ClientFailed, Job, Phase, Scheduler, Status

log = logging.getLogger("shardtune")

# In seconds
SILENCE_LIMIT = 600  # for which the scheduler may fail to answer while no task ends
_FIRST_NOTICE = 30  # after which a wait shows its reason
_FILE_PATIENCE = 90  # until a finished task's result must show here; NFS caches folders for up to a minute
_ACCOUNTING_LAG = 20


@dataclass
class _OpenTask:
    """A task of the array that has neither results nor a failure yet, and what the polls have shown of it."""

    holds: Sequence[Task]  # one of ours, or all that run together
    has_run: bool = False
    started: str = ""  # the scheduler's mark of the present run
    seconds_run: float = 0.0  # in the present run, without the time for which it was suspended
    seen_running: float | None = None  # the time of the last poll, if it was running then
    gone_since: float | None = None

    def observe(self, status: Status | None, now: float) -> None:
        phase = status.phase if status else None
        if status and (phase is Phase.WAITING or status.started != self.started):  # the scheduler starts it anew
            self.started, self.seconds_run, self.seen_running = status.started, 0.0, None
        if phase is Phase.RUNNING and self.seen_running is not None:
            self.seconds_run += now - self.seen_running
        self.seen_running = now if phase is Phase.RUNNING else None
        self.has_run |= phase in (Phase.RUNNING, Phase.PAUSED, Phase.ENDED)
        if phase not in (None, Phase.ENDED):
            self.gone_since = None
        elif self.gone_since is None:
            self.gone_since = now

    def overdue(self, now: float) -> bool:
        """Whether its result would have shown by now. A task that was deleted while it waited has none to come."""
        patience = _FILE_PATIENCE if self.has_run else _ACCOUNTING_LAG
        return self.gone_since is not None and now - self.gone_since >= patience


class Tracker:
    """Waits for the tasks of one job, and finds out what has become of those without a result."""

    def __init__(
        self, scheduler: Scheduler, job: Job, folder: JobFolder, array: Sequence[Sequence[Task]], timeout: float | None
    ) -> None:
        self._scheduler, self._job, self._folder, self._timeout = scheduler, job, folder, timeout
        self._open = {number: _OpenTask(holds) for number, holds in enumerate(array, 1)}
        self._failures: dict[str, Failure] = {}
        self._standstill = Reminder(_FIRST_NOTICE)  # since a task last ended
        self._silence: Reminder | None = None  # since the scheduler stopped answering

    def wait(self, watch: Watch) -> dict[str, Failure]:
        """The failures by their task's result, once every task has ended or one has failed for good."""
        start = time.monotonic()
        next_poll = start + 1
        while True:
            # The longer a job has lasted, the less often we ask the file system and the scheduler.
            time.sleep(min(5.0, 0.1 + (time.monotonic() - start) / 100))
            self._collect()
            watch()
            if self._open and time.monotonic() >= next_poll:
                self._poll()
                now = time.monotonic()
                next_poll = now + min(30.0, 2 + (now - start) / 20)
            if not self._open or any(failure.final for failure in self._failures.values()):
                return self._failures

    def _close(self, number: int, failure: Failure | None = None, culprit: Task | None = None) -> None:
        holds = self._open.pop(number).holds
        if failure:
            self._failures[(culprit or holds[0]).result] = failure
        self._standstill, self._silence = Reminder(_FIRST_NOTICE), None

    def _collect(self) -> None:
        """Look for results in one listing of their folder, which also makes NFS ask the server again."""
        folders = {Path(task.result).parent for entry in self._open.values() for task in entry.holds}
        present = {path for folder in folders for path in folder.iterdir()}
        for number, entry in list(self._open.items()):
            if all(Path(task.result) in present for task in entry.holds):
                self._close(number)
            elif culprit := next((task for task in entry.holds if task.verdict in present), None):
                self._close(number, Failure(**json.loads(culprit.verdict.read_bytes())), culprit)

    def _poll(self) -> None:
        explain = self._standstill.due
        try:
            statuses = self._scheduler.poll(self._job, self._open.keys(), explain)
        except ClientFailed as error:
            self._bear_silence(error)
            return
        self._silence = None
        self._collect()  # a task may have ended while we asked
        now, given_up = time.monotonic(), []
        for number, entry in list(self._open.items()):
            entry.observe(statuses.get(number), now)
            if failure := self._failure(number, statuses.get(number), now):
                self._close(number, failure)
                if entry.gone_since is None:
                    given_up.append(number)
        if given_up:
            with suppress(ClientFailed):  # the executor cancels the whole job in the end
                self._scheduler.cancel(self._job, given_up)
        if explain:
            self._show_reasons([status for number, status in statuses.items() if number in self._open])

    def _bear_silence(self, error: ClientFailed) -> None:
        self._silence = self._silence or Reminder(0)
        if self._silence.waited > SILENCE_LIMIT:
            raise ClientFailed(f"the scheduler has not answered for {self._silence}: {error}")
        if self._silence.due:
            log.warning("%s; asking again later", error)
            self._silence.snooze()

    def _failure(self, number: int, status: Status | None, now: float) -> Failure | None:
        name, entry = f"job {self._job.id}.{number}", self._open[number]
        if status and status.phase in (Phase.STUCK, Phase.IMPOSSIBLE):
            return Failure(f"{name} {status.reason}", final=status.phase is Phase.IMPOSSIBLE)
        if entry.gone_since is None:
            if self._timeout is not None and entry.seconds_run > self._timeout:
                return Failure(f"{name} ran longer than --shard-timeout {self._timeout:g}")
            return None
        if status and status.reason:
            ending = status.reason
        elif self._folder.worker_failed(number):
            ending = "failed"
        elif entry.overdue(now):
            ending = "left the queue without a result"
        else:
            return None
        return Failure(f"{name} {ending}. {self._folder.output(number)}".rstrip(". "))

    def _show_reasons(self, statuses: Sequence[Status]) -> None:
        """Tasks that wait for their turn while others run are not worth a word."""
        running = any(status.phase is Phase.RUNNING for status in statuses)
        phases = (Phase.PAUSED,) if running else (Phase.PAUSED, Phase.WAITING)
        for reason, count in Counter(status.reason for status in statuses if status.phase in phases).most_common(3):
            tasks = "1 task" if count == 1 else f"{count} tasks"
            log.warning("after %s without a result, job %s (%s) %s", self._standstill, self._job.id, tasks, reason)
        self._standstill.snooze()
