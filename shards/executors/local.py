"""A pool of worker processes that stay alive, each watched by a joblib thread.

A loky pool would break as a whole when one worker is killed; here only that worker's task fails.
"""

import os
import queue
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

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


def exit_reason(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"


class _Worker:
    def __init__(self, module: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*WORKER, "serve", str(theirs.fileno()), module],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=worker_environment(),
                start_new_session=True,  # Ctrl-C is for the driver, and killing the group leaves no children
            )
        self._connection = Connection(ours.detach())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> int:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        assert self._process.stdin
        self._process.stdin.close()

    def perform(
        self, tasks: Sequence[Task], timeout: float | None, watch: Watch, relay: Callable[[bytes], list[bytes]]
    ) -> Failure | None:
        start = time.monotonic()
        try:
            self._connection.send(tasks)
            while timeout is None or time.monotonic() - start < timeout:
                if not self._connection.poll(_TICK):
                    watch()
                    continue
                kind, content = self._connection.recv()
                if kind == "outcome":
                    return content if isinstance(content, Failure) else None
                self._connection.send(relay(content))
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            with suppress(ProcessLookupError):  # what it has started
                os.killpg(self._process.pid, signal.SIGKILL)
            return Failure(f"its process {exit_reason(self.kill())}")
        self.kill()
        return Failure(f"it ran longer than --shard-timeout {timeout:g}")


class LocalExecutor:
    def __init__(self, processes: int, timeout: float | None, module: str) -> None:
        """Workers import `module` as soon as they start."""
        self._timeout, self._module = timeout, module
        self._processes = processes
        self._workers: list[_Worker] = []
        self._lock, self._closed = threading.Lock(), False

    @classmethod
    def from_settings(cls, settings: ExecutorSettings) -> "LocalExecutor":
        return cls(min(settings.processes or usable_cores(), settings.most_tasks), settings.timeout, settings.module)

    def describe(self, tasks: int) -> str:
        return f"{tasks} tasks on this machine, {min(tasks, self._processes)} at a time"

    def start(self) -> None:
        self._workers = self._workers or [_Worker(self._module) for _ in range(self._processes)]

    def _worker(self, number: int) -> _Worker:
        with self._lock:
            if not self._workers[number].alive and not self._closed:
                self._workers[number].close()
                self._workers[number] = _Worker(self._module)
            return self._workers[number]

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        from joblib import Parallel, delayed

        self.start()
        count, failures = min(len(tasks), len(self._workers)), Failures()
        supervise = (self._gang if together else self._pool)(tasks, count, watch, failures)
        Parallel(n_jobs=count, backend="threading")(delayed(supervise)(number) for number in range(count))
        return failures

    def _pool(self, tasks: Sequence[Task], count: int, watch: Watch, failures: Failures) -> Callable[[int], None]:
        waiting = queue.SimpleQueue[int]()
        for place in range(len(tasks)):
            waiting.put(place)

        def supervise(number: int) -> None:
            with suppress(queue.Empty):
                while not self._closed and not any(failure.final for failure in list(failures.values())):
                    place = waiting.get_nowait()
                    if failure := self._worker(number).perform([tasks[place]], self._timeout, watch, lambda own: [own]):
                        failures[place] = failure
                    watch()

        return supervise

    def _gang(self, tasks: Sequence[Task], count: int, watch: Watch, failures: Failures) -> Callable[[int], None]:
        messages, posted = [b""] * count, list[bytes]()
        barrier = threading.Barrier(count, lambda: posted.__setitem__(slice(None), messages))

        def supervise(number: int) -> None:
            def relay(own: bytes) -> list[bytes]:
                messages[number] = own
                barrier.wait()
                watch()
                return posted.copy()

            worker = self._worker(number)
            try:
                if failure := worker.perform(tasks[number::count], self._timeout, watch, relay):
                    failures[number] = failure
                    barrier.abort()
            except threading.BrokenBarrierError:
                worker.kill()

        return supervise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.kill()
