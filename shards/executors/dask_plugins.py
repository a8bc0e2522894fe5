"""What runs on a Dask cluster for one driver.

A task redirects the descriptors of its process, needs the driver's current folder and runs a user's code, so it cannot
run in a thread of a Dask worker. That thread only attends to a worker process of ours, from one reply to the next.
"""

import asyncio
import os
import pickle
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import distributed
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from shards.errors import describe
from shards.executors.parcels import Parcel
from shards.executors.process import WorkerProcess
from shards.executors.protocol import Failure, Order

LOST = Failure("its Dask worker was lost")

_BULKY = 2**14  # bytes
_secede: Callable[[], None] = distributed.secede  # frees the thread's place for another Dask task


class Bulky(bytes):
    """A pickled parcel that goes from Dask worker to Dask worker. Smaller ones are plain bytes, and pass the driver."""


class Turn(NamedTuple):
    """One stretch of a worker's part in a round, which begins with its order or with the end of an exchange."""

    round: int
    worker: int
    number: int


@dataclass
class Crew(WorkerPlugin):
    """The worker processes that one driver has on one Dask worker. They end when this plugin is removed."""

    name: str
    module: str
    command: tuple[str, ...]
    variables: dict[str, str]
    folder: Path
    timeout: float | None
    idle: list[WorkerProcess] = field(default_factory=list)
    running: dict[Turn, WorkerProcess] = field(default_factory=dict)
    exchanging: dict[Turn, WorkerProcess] = field(default_factory=dict)  # by the turn for which they wait
    ended: float = -1  # the last round that is over

    def setup(self, worker: Any) -> None:
        self._lock = threading.Condition()

    def teardown(self, worker: Any) -> None:
        self.end_round(float("inf"))
        WorkerProcess.close_all(self.idle)

    def end_round(self, round_: float) -> None:
        with self._lock:
            self.ended = round_
            WorkerProcess.kill_all(list(self.running.values()))  # their threads close them
            WorkerProcess.close_all(list(self.exchanging.values()))
            self.exchanging.clear()
            self._lock.notify_all()

    def stay(self, round_: int) -> None:
        with self._lock:
            self._lock.wait_for(lambda: self.ended >= round_)

    def begin(self, turn: Turn, order: Order, token: Path) -> bytes | Failure | None:
        try:
            token.touch(exist_ok=False)
            with self._lock:
                if turn.round <= self.ended:
                    return LOST
                process = self.running[turn] = self._free_process()
        except FileExistsError:  # Dask starts anew what a lost worker held, but whether to try again is for --retries
            return LOST
        except OSError as error:
            needed = "it must see the current folder, the work folder and Python under the driver's paths"
            return Failure(f"on the Dask worker at {socket.gethostname()}, {describe(error)}; {needed}", final=True)
        process.begin(order, self.timeout)
        return self._attend(turn, process)

    def resume(self, turn: Turn, parcels: list[Any]) -> bytes | Failure | None:
        """A turn that Dask repeats finds no process, and so cannot hand one the same messages twice."""
        with self._lock:
            if turn not in self.exchanging or any(isinstance(parcel, Failure) for parcel in parcels):
                return LOST
            process = self.running[turn] = self.exchanging.pop(turn)
        process.send([None if parcel is None else Parcel(bytes(parcel)) for parcel in parcels])
        return self._attend(turn, process)

    def _free_process(self) -> WorkerProcess:
        while self.idle:
            if (process := self.idle.pop()).alive:
                return process
            WorkerProcess.close_all([process])
        environment = os.environ | self.variables
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask sets it, and it makes numpy up to ten times as slow
        return WorkerProcess(self.module, environment, self.folder, self.command)

    def _attend(self, turn: Turn, process: WorkerProcess) -> bytes | Failure | None:
        while not WorkerProcess.await_any([process]):
            pass
        reply = process.reply()
        with self._lock:
            del self.running[turn]
            if turn.round <= self.ended:
                WorkerProcess.close_all([process])
                return LOST
            if not isinstance(reply, Parcel):
                self.idle.append(process)
                return reply
            self.exchanging[turn._replace(number=turn.number + 1)] = process
        return Bulky(reply.pickled) if len(reply.pickled) >= _BULKY else reply.pickled


def _crew(name: str) -> Any:
    return get_worker().plugins.get(name)


def begin(name: str, turn: Turn, pickled_order: bytes, token: Path) -> bytes | Failure | None:
    """The Dask task of a first turn. The order is pickled so that Dask does not search it for keys and calls."""
    order: Order = pickle.loads(pickled_order)
    if not order.alone:
        _secede()  # its peers may wait for it by a connection of their own, so none may queue behind another
    return crew.begin(turn, order, token) if (crew := _crew(name)) else LOST


def resume(name: str, turn: Turn, parcels: list[Any]) -> bytes | Failure | None:
    """The Dask task of each further turn."""
    _secede()
    return crew.resume(turn, parcels) if (crew := _crew(name)) else LOST


def stay(name: str, round_: int) -> None:
    """A Dask task as long as the round. Without it an adaptive cluster would retire a worker that waits for others."""
    _secede()
    if crew := _crew(name):
        crew.stay(round_)


def end_round(name: str, round_: int, dask_worker: Any) -> None:
    if crew := dask_worker.plugins.get(name):
        crew.end_round(round_)


@dataclass
class Dismissal(SchedulerPlugin):
    """Removes a driver's `Crew` from all workers when its client is gone, as after `kill -9`."""

    name: str  # that of the crew too
    client: str

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                self._removal = asyncio.create_task(scheduler.unregister_worker_plugin(None, self.name))
