"""Worker processes on this machine.

The pools of joblib and of the standard library break as a whole when one worker is killed. Here only its task fails.
"""

import os
from typing import Any

from shards.executors.parcels import Parcel
from shards.executors.pool import Pool
from shards.executors.process import WorkerProcess
from shards.executors.protocol import ONE_THREAD, ExecutorSettings, Order, Watch, usable_cores


class LocalExecutor(Pool):
    """The executor for one machine. A worker that has died is replaced when it is next needed."""

    def __init__(self, settings: ExecutorSettings) -> None:
        self._timeout, self._module = settings.timeout, settings.module
        self._processes = min(settings.processes or usable_cores(), settings.most_tasks)
        self._workers: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, int] = {}  # those that have an order, and their numbers

    def describe(self, tasks: int) -> str:
        return f"{tasks} tasks on this machine, {min(tasks, self._processes)} at a time"

    def start(self) -> None:
        self._workers = [self._new_worker() for _ in range(self._processes)]

    def close(self) -> None:
        WorkerProcess.close_all(self._workers)

    def _new_worker(self) -> WorkerProcess:
        return WorkerProcess(self._module, os.environ | ONE_THREAD)

    def _hire(self, tasks: int, together: bool, watch: Watch) -> int:
        return min(tasks, len(self._workers))

    def _begin(self, worker: int, order: Order) -> None:
        if not self._workers[worker].alive:
            WorkerProcess.close_all([self._workers[worker]])
            self._workers[worker] = self._new_worker()
        self._workers[worker].begin(order, self._timeout)
        self._busy[self._workers[worker]] = worker

    def _deliver(self, worker: int, parcels: list[Any]) -> None:
        self._workers[worker].send(parcels)

    def _replies(self) -> dict[int, Any]:
        replies = {self._busy[process]: process.reply() for process in WorkerProcess.await_any(list(self._busy))}
        for worker, reply in replies.items():
            if not isinstance(reply, Parcel):
                del self._busy[self._workers[worker]]
        return replies

    def _abandon(self) -> None:
        WorkerProcess.kill_all(list(self._busy))
        self._busy.clear()
