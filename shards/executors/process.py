"""A worker process that stays alive from task to task, as the process that has started it sees it."""

import math
import pickle
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

from shards.executors.orphans import MARK_VARIABLE, kill_offspring, new_mark
from shards.executors.parcels import Parcel
from shards.executors.protocol import WORKER, Failure, Order

TICK = 0.2  # seconds between looks at progress and time

# What a worker says next: its part of an exchange, why it has failed, or None if it has carried out its order.
Reply = Parcel | Failure | None


def exit_reason(status: int) -> str:
    """How a process has ended, in words that can follow its name. `status` is as `subprocess` gives it."""
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


class WorkerProcess:
    """It replies once to each order, and once to each list of parcels. It ends when this process does."""

    def __init__(
        self, module: str, environment: Mapping[str, str], folder: Path | None = None, command: Sequence[str] = WORKER
    ) -> None:
        self._mark = new_mark()
        self._killed = self._owes_reply = False
        self._timeout, self._began = math.inf, 0.0
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(
                [*command, "serve", str(theirs.fileno()), module],
                stdin=subprocess.PIPE,  # never written to; the worker ends when it closes
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env={**environment, MARK_VARIABLE: self._mark},
                start_new_session=True,  # Ctrl-C is for the driver
            )
            self._to_worker, self._from_worker = ours.makefile("wb"), ours.makefile("rb")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fileno(self) -> int:
        """Becomes readable when the worker replies."""
        return self._from_worker.fileno()

    def begin(self, order: Order, timeout: float | None) -> None:
        self._timeout, self._began = math.inf if timeout is None else timeout, time.monotonic()
        self.send(order)

    def send(self, content: Order | list[Parcel | None]) -> None:
        self._owes_reply = True
        with suppress(ConnectionError):  # its reply will be that it has died
            pickle.dump(content, self._to_worker, 5)
            self._to_worker.flush()

    @staticmethod
    def await_any(workers: Sequence["WorkerProcess"]) -> list["WorkerProcess"]:
        """Those whose `reply` is due, after at most one tick. A fork of a dead one may hold its connection open."""
        replying = wait([worker.fileno() for worker in workers], TICK)
        return [worker for worker in workers if worker.fileno() in replying or worker._is_late or not worker.alive]

    @property
    def _is_late(self) -> bool:
        """One that waits in an exchange is not to blame."""
        return self._owes_reply and time.monotonic() - self._began >= self._timeout

    def reply(self) -> Reply:
        with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
            if wait([self.fileno()], 0):
                reply: Reply = pickle.load(self._from_worker)
                if not (isinstance(reply, Parcel) and self._is_late):
                    self._owes_reply = False
                    return reply
        if self._is_late and self.alive:
            self.kill_all([self])
            return Failure(f"it ran longer than --shard-timeout {self._timeout:g}")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # so that the status is its own, and not that of our signal
        self.kill_all([self])
        return Failure(f"its process {exit_reason(self._process.wait())}")

    @staticmethod
    def kill_all(workers: Sequence["WorkerProcess"]) -> None:
        """Kill these workers and all that they have started, in one pass over the machine's processes."""
        if left := [worker for worker in workers if not worker._killed]:
            kill_offspring([worker._mark for worker in left], {worker._process.pid for worker in left})
        for worker in left:
            worker._killed = True  # once it has been awaited, its process id may go to a stranger
            worker._process.kill()
            worker._process.wait()

    @staticmethod
    def close_all(workers: Sequence["WorkerProcess"]) -> None:
        WorkerProcess.kill_all(workers)
        for worker in workers:
            assert worker._process.stdin
            for stream in (worker._process.stdin, worker._from_worker, worker._to_worker):
                with suppress(ConnectionError):
                    stream.close()
