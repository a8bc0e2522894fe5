"""What a batch scheduler must offer, and how its clients are called."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from shards.errors import InputError, RunError
from shards.executors.protocol import Failure


class Status(NamedTuple):
    running: bool = False
    stuck: Failure | None = None  # why it will never start


class Scheduler(Protocol):
    """Tasks of an array count from 1."""

    task_variable: str

    def submit_command(self, name: str, tasks: int, limit: int | None) -> list[str]:
        """Given a script in the current folder, it prints the job's id."""

    def poll(self, job: str) -> dict[int, Status]:
        """The tasks that are still in the queue, with a number of calls that does not depend on theirs."""

    def endings(self, job: str) -> dict[int, str]:
        """For the ended tasks that are on record, what went wrong; empty if nothing did."""

    def has_jobs(self, name: str) -> bool: ...

    def cancel(self, name: str) -> None: ...

    def cancel_tasks(self, job: str, numbers: Sequence[int]) -> None: ...

    def most_tasks(self) -> int:
        """The size of the largest array."""


class ClientFailed(RunError):
    pass


def call(*command: str, folder: Path | None = None) -> str:
    """Run one of a scheduler's clients. Ctrl-C does not reach it, so a job is either known to us or not there."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not on the PATH; is this machine a submit host?") from None
    try:
        output, errors = (data.decode(errors="replace") for data in process.communicate(timeout=120))
    except subprocess.TimeoutExpired:
        process.kill()
        raise ClientFailed(f"{command[0]} did not answer") from None
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
    if process.returncode:
        raise ClientFailed(f"{command[0]} says: {' '.join((errors + ' ' + output).split())[:1000]}")
    return output
