"""The ranks that `mpirun` has started as workers. Rank 0 is the driver too."""

import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

from shards.errors import InputError
from shards.executors.protocol import ExecutorSettings, Failure, Failures, Task, Watch, in_task_order
from shards.executors.worker import PeerFailed, perform


def launched_rank() -> int:
    """This process's rank as the launcher tells it, without starting MPI."""
    return next(
        (int(os.environ[name]) for name in ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK") if name in os.environ), 0
    )


class MpiExecutor:
    def __init__(self, timeout: float | None, start: bool = True) -> None:
        self._timeout = timeout
        if start:
            self.start()

    @classmethod
    def from_settings(cls, settings: ExecutorSettings) -> "MpiExecutor":
        return cls(settings.timeout, start=False)

    def describe(self, tasks: int) -> str:
        return f"{tasks} tasks, dealt out to the MPI ranks"

    def start(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"--executor mpi needs mpi4py and an MPI library; install the extra 'mpi' ({error})"
            ) from None
        self._world = MPI.COMM_WORLD
        self._in_round = False
        self.rank: int = self._world.rank
        self.outcome: Any = None  # what `serve` returns on the other ranks

    def _broadcast(self, message: Any) -> Any:
        self._meet()
        return self._world.bcast(message)

    def _meet(self) -> None:
        """MPI's own waiting spins, which would take the cores from a driver that mixes or prepares."""
        arrival = self._world.Ibarrier()
        while not arrival.Test():
            time.sleep(0.002)

    def serve(self) -> Any:
        """On the other ranks: run tasks until the driver closes."""
        while (message := self._broadcast(None))[0] == "run":
            self._take_part(*message[1:])
        return message[1]

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        self._in_round = True
        self._broadcast(("run", tasks, together))
        failures = self._take_part(tasks, together)
        self._in_round = False
        return failures

    def _take_part(self, tasks: Sequence[Task], together: bool) -> Failures:
        size, failures = self._world.size, Failures()
        if together:
            if failure := self._perform_together(tasks[self.rank :: size], len(tasks)):
                failures[self.rank] = failure
        else:
            for place in range(self.rank, len(tasks), size):
                if failure := self._perform([tasks[place]], list):
                    failures[place] = failure
                    break
        self._meet()
        return {place: failure for some in self._world.allgather(failures) for place, failure in some.items()}

    def _perform_together(self, tasks: Sequence[Task], count: int) -> Failure | None:
        """A rank that fails sends None in place of its next messages, so that no other waits for it."""
        group = self._world.Split(int(self.rank < count))

        def exchange(messages: list[Any] | None) -> list[Any]:
            gathered = group.allgather(messages)
            if any(some is None for some in gathered):
                raise PeerFailed
            return in_task_order(gathered)

        failure = None
        try:
            if tasks:
                failure = self._perform(tasks, exchange)
                exchange(None if failure else [None] * len(tasks))
        except PeerFailed:
            pass
        group.Free()
        return failure

    def _perform(self, tasks: Sequence[Task], exchange: Any) -> Failure | None:
        if self._timeout is None:
            return perform(tasks, exchange)
        with os.fdopen(os.dup(sys.stderr.fileno()), "w") as console:

            def give_up() -> None:
                print(
                    f"error: {tasks[0].title} ran longer than --shard-timeout {self._timeout:g}",
                    file=console,
                    flush=True,
                )
                self._world.Abort(1)

            timer = threading.Timer(self._timeout, give_up)
            timer.start()
            try:
                return perform(tasks, exchange)
            finally:
                timer.cancel()

    def close(self) -> None:
        if self._in_round:  # interrupted: the other ranks cannot be reached, and end with this one
            import mpi4py.run

            mpi4py.run.set_abort_status(1)
        elif self.rank == 0:
            self._broadcast(("close", self.outcome))
