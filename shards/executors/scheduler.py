"""What a batch scheduler must offer, and how its client programs are called."""

import os
import signal
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from shards.errors import InputError, RunError

_CLIENT_TIMEOUT = 120  # seconds


class Job(NamedTuple):
    """An array of tasks that a scheduler has accepted."""

    id: str
    cluster: str | None = None  # where the scheduler serves several, each with its own ids


class Phase(Enum):
    """Where a task stands with the scheduler."""

    WAITING = auto()
    RUNNING = auto()
    PAUSED = auto()  # it has started, but gets nowhere for now
    ENDED = auto()
    STUCK = auto()  # it stays in the queue and will not run, though another try may
    IMPOSSIBLE = auto()  # no try can ever start


class Status(NamedTuple):
    """What the scheduler says about one task."""

    phase: Phase
    reason: str = ""  # why it does not run, in words that can follow "job 12.3"; empty if it ended well
    started: str = ""  # when it began to run, in any form; this changes when the scheduler starts it anew


class Refusal(Enum):
    """Why a job was not accepted, which decides what is tried next."""

    UNREACHABLE = auto()  # the scheduler did not answer, though it may have received the job
    TOO_MANY_JOBS = auto()  # the queue has no room until other jobs end
    TOO_MANY_TASKS = auto()  # the same, but a smaller array may fit at once
    ARRAY_TOO_LARGE = auto()
    IMPOSSIBLE = auto()
    UNKNOWN = auto()


class ClientFailed(RunError):
    """One of the scheduler's programs failed. `status` is its exit status, or None if it never answered."""

    def __init__(self, message: str, status: int | None = 1, output: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.output = output  # all that it printed, of which the message has only the start


class Scheduler(Protocol):
    """A batch system, as the batch executor uses it. The tasks of a job count from 1.

    It is created from the run's resources (a string or None) and further arguments (a list of words).
    Its answers must not depend on the filters that a user has set for the scheduler's clients.
    """

    task_variable: str  # the environment variable that tells a task its number

    def submit_command(self, name: str, tasks: int, limit: int | None) -> list[str]:
        """The command, without the script, for a job of which at most `limit` tasks run at once."""

    def submit(self, command: list[str], folder: Path) -> Job:
        """Run such a command, completed by a script in `folder`."""

    def diagnose(self, error: ClientFailed) -> Refusal:
        """Why `submit` or `find` has failed."""

    def find(self, name: str, folder: Path | None = None) -> list[Job]:
        """This user's jobs of that name in the queue; with `folder`, only those that were submitted from there."""

    def poll(self, job: Job, numbers: Collection[int], explain: bool) -> dict[int, Status]:
        """The status of each of these tasks that is in the queue or on record, in a fixed number of calls.

        Only with `explain` must it give those reasons for waiting or pausing that take further calls.
        """

    def cancel(self, job: Job, numbers: Collection[int] = ()) -> None:
        """Remove these tasks, or else the whole job. A job that has already left the queue is no error."""


def call(*command: str, folder: Path | None = None, environment: Mapping[str, str] | None = None) -> str:
    """Run one of a scheduler's clients, and return what it prints.

    Ctrl-C does not reach the client, so a submission is over before the driver cancels its jobs.
    """
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not on the PATH; is this machine a submit host?") from None
    try:
        output, errors = process.communicate(timeout=_CLIENT_TIMEOUT)
    except subprocess.TimeoutExpired as expired:
        _kill(process)
        so_far = _one_line((expired.stderr or b"").decode(errors="replace"))
        raise ClientFailed(f"{command[0]} did not answer{so_far and ', after: '}{so_far}", None, so_far) from None
    except BaseException:
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        _kill(process)
        raise
    if process.returncode:
        printed = f"{errors}\n{output}"
        said = _one_line(printed) or f"nothing, and ends with status {process.returncode}"
        raise ClientFailed(f"{command[0]} says: {said}", process.returncode, printed)
    return output


def _kill(client: "subprocess.Popen[str]") -> None:
    """Ends its whole process group, since many sites wrap the clients in scripts."""
    if client.poll() is None:
        os.killpg(client.pid, signal.SIGKILL)
        client.wait()


def _one_line(text: str) -> str:
    return " ".join(text.split())[:1000]
