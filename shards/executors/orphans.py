"""Ending the processes that a worker has started, such as a decoder, when the worker itself is stopped or killed.

Killing the worker's process group is not enough: `timeout`, for one, moves its command to a group of its own.
So a worker's offspring inherit a mark in their environment, and are found by it.

This file also runs as a script, with a mark as its argument. It imports only the standard library.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MARK_VARIABLE = "SHARDTUNE_WORKER"


def new_mark() -> str:
    return os.urandom(8).hex()


def kill_offspring(marks: Collection[str], sessions: Collection[int] = ()) -> None:
    """Kill every process, younger than this one, that has one of these marks or is in one of these sessions.

    The session finds those that have cleared their environment. Give it only for a worker that leads its own.
    """
    entries = {f"{MARK_VARIABLE}={mark}".encode() for mark in marks}
    own_start = _start_time(os.getpid())
    spared = {os.getpid()}
    # Look again until nothing new is found, since a process may start another just before it is killed.
    while found := [pid for pid in _processes() - spared if _belongs(pid, entries, sessions, own_start)]:
        for pid in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        spared.update(found)


def _processes() -> set[int]:
    return {int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()}


def _start_time(pid: int) -> int:
    """Field 22 of the process's stat file. Field 2 is its name in parentheses, which may hold anything."""
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])


def _belongs(pid: int, entries: set[bytes], sessions: Collection[int], earliest: int) -> bool:
    try:
        if _start_time(pid) < earliest:
            return False
        if os.getsid(pid) in sessions:
            return True
        return not entries.isdisjoint(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))
    except (OSError, IndexError):  # it has ended, or is another user's
        return False


class Guardian:
    """Kills this process's marked offspring if it dies. Batch jobs and MPI ranks have one, as no driver is at hand.

    It is a shell that waits on a pipe from us, so it costs a millisecond, and Python starts only in the bad case.
    """

    def __init__(self) -> None:
        self._mark = new_mark()
        sweep = [sys.executable, "-I", "-S", __file__, self._mark]
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", 'read dismissed || exec "$@"', "guardian", *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # a signal to our process group must not reach it
        )

    @contextmanager
    def marking(self) -> Iterator[None]:
        """Processes that are started in this block are our offspring. They end if a signal interrupts it."""
        outer = os.environ.get(MARK_VARIABLE)
        os.environ[MARK_VARIABLE] = self._mark
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                kill_offspring([self._mark])
            raise
        finally:
            os.environ.pop(MARK_VARIABLE, None)
            if outer is not None:
                os.environ[MARK_VARIABLE] = outer

    def dismiss(self) -> None:
        self._shell.communicate(b"\n")


if __name__ == "__main__":
    kill_offspring(sys.argv[1:])
