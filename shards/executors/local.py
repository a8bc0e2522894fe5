"""A pool of worker processes that stay alive, each watched by a joblib thread.

A loky pool would break as a whole when one worker is killed; here only that worker's task fails.
"""

import queue
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from shards.executors.orphans import MARK_VARIABLE, kill_offspring, new_mark
from shards.executors.protocol import (
    WORKER,
    ExecutorSettings,
    Failure,
    Failures,
    Task,
    Watch,
    usable_cores,
    worker_environment,
)

_TICK = 0.2  # seconds between looks at progress and time

# Takes one worker's pickled messages, and returns those of all workers of the round.
_Relay = Callable[[bytes], list[bytes]]
# Keeps the worker of that number busy until the round is over.
_Supervisor = Callable[[int], None]


def exit_reason(status: int) -> str:
    """How a process has ended, in words that can follow its name. `status` is as `subprocess` gives it."""
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


class _Worker:
    """The driver's handle on one worker process."""

    def __init__(self, module: str) -> None:
        self._mark = new_mark()
        self._killed = False
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*WORKER, "serve", str(theirs.fileno()), module],
                stdin=subprocess.PIPE,  # never written to; the worker ends when it closes
                pass_fds=[theirs.fileno()],
                env=worker_environment() | {MARK_VARIABLE: self._mark},
                start_new_session=True,  # Ctrl-C is for the driver
            )
        self._connection = Connection(ours.detach())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @staticmethod
    def kill_all(workers: Sequence["_Worker"]) -> None:
        """Kill these workers and all that they have started, in one pass over the machine's processes."""
        if left := [worker for worker in workers if not worker._killed]:
            kill_offspring([worker._mark for worker in left], {worker._process.pid for worker in left})
        for worker in left:
            worker._killed = True  # once it has been awaited, its process id may go to a stranger
            worker._process.kill()
            worker._process.wait()

    def kill(self) -> None:
        self.kill_all([self])

    def close(self) -> None:
        self.kill()
        self._connection.close()
        assert self._process.stdin
        self._process.stdin.close()

    def perform(self, tasks: Sequence[Task], timeout: float | None, watch: Watch, relay: _Relay) -> Failure | None:
        start = time.monotonic()
        try:
            self._connection.send(tasks)
            while timeout is None or time.monotonic() - start < timeout:
                if not self._connection.poll(_TICK):
                    if not self.alive:  # a fork of it may still hold the connection open
                        return self._death()
                    watch()
                    continue
                kind, content = self._connection.recv()
                if kind == "outcome":
                    return content if isinstance(content, Failure) else None
                self._connection.send(relay(content))
        except (EOFError, ConnectionError):
            return self._death()
        self.kill()
        return Failure(f"it ran longer than --shard-timeout {timeout:g}")

    def _death(self) -> Failure:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # so that the status is its own, and not that of our signal
        self.kill()
        return Failure(f"its process {exit_reason(self._process.wait())}")


def _relay_to_itself(own: bytes) -> list[bytes]:
    return [own]


class LocalExecutor:
    """The executor for one machine. A worker that has died is replaced when it is next needed."""

    def __init__(self, settings: ExecutorSettings) -> None:
        self._timeout, self._module = settings.timeout, settings.module
        self._processes = min(settings.processes or usable_cores(), settings.most_tasks)
        self._workers: list[_Worker] = []
        self._lock = threading.Lock()
        self._closed = False

    def describe(self, tasks: int) -> str:
        return f"{tasks} tasks on this machine, {min(tasks, self._processes)} at a time"

    def start(self) -> None:
        self._workers = [_Worker(self._module) for _ in range(self._processes)]

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        from joblib import Parallel, delayed

        count = min(len(tasks), len(self._workers))
        failures = Failures()
        if together:
            supervise = self._all_at_once(tasks, count, watch, failures)
        else:
            supervise = self._one_by_one(tasks, watch, failures)
        Parallel(n_jobs=count, backend="threading")(delayed(supervise)(number) for number in range(count))
        return failures

    def _worker(self, number: int) -> _Worker:
        with self._lock:
            if not self._workers[number].alive and not self._closed:
                self._workers[number].close()
                self._workers[number] = _Worker(self._module)
            return self._workers[number]

    def _one_by_one(self, tasks: Sequence[Task], watch: Watch, failures: Failures) -> _Supervisor:
        """Each worker takes the next task when it is free, until one task has failed for good."""
        waiting = queue.SimpleQueue[int]()
        for place in range(len(tasks)):
            waiting.put(place)

        def supervise(number: int) -> None:
            with suppress(queue.Empty):
                while not self._closed and not any(failure.final for failure in list(failures.values())):
                    place = waiting.get_nowait()
                    if failure := self._worker(number).perform([tasks[place]], self._timeout, watch, _relay_to_itself):
                        failures[place] = failure
                    watch()

        return supervise

    def _all_at_once(self, tasks: Sequence[Task], count: int, watch: Watch, failures: Failures) -> _Supervisor:
        """The tasks are dealt out to `count` workers, which meet at each exchange. If one fails, all stop."""
        arriving = [b""] * count
        complete: list[bytes] = []

        def publish() -> None:
            """A copy, as a fast worker may post its next message while a slow one still reads these."""
            complete[:] = arriving

        barrier = threading.Barrier(count, publish)

        def watch_all() -> None:
            """A worker may be waiting for the one that has failed, by a connection of their own."""
            if barrier.broken:
                raise threading.BrokenBarrierError
            watch()

        def supervise(number: int) -> None:
            def relay(own: bytes) -> list[bytes]:
                arriving[number] = own
                barrier.wait()
                watch()
                return complete.copy()

            worker = self._worker(number)
            try:
                if failure := worker.perform(tasks[number::count], self._timeout, watch_all, relay):
                    failures[number] = failure
                    barrier.abort()
            except threading.BrokenBarrierError:
                worker.kill()

        return supervise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            _Worker.kill_all(self._workers)
