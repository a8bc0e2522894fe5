"""The ranks that `mpirun` has started as workers. Rank 0 is the driver too."""

import itertools
import os
import pickle
import sys
import threading
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from shards.errors import InputError
from shards.executors.orphans import Guardian
from shards.executors.protocol import Exchange, ExecutorSettings, Failure, Failures, Task, Watch, in_task_order
from shards.executors.worker import PeerFailed, perform

# In bytes
_TOO_LARGE = 2**31  # for one call, since MPI counts them in an int before its version 4
_LARGE_BUFFER = 2**26  # such as an array, which is not worth copying into a pickle


def _from_launcher(*variables: str) -> int | None:
    for name in variables:
        if name in os.environ:
            return int(os.environ[name])
    return None


def launched_rank() -> int:
    """This process's rank as the launcher tells it, without starting MPI."""
    return _from_launcher("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK") or 0


def allgather(group: Any, message: Any) -> list[Any]:
    """Every rank's message, on every rank of the communicator `group`, whatever their size.

    Small messages go in one collective call. Large ones go through mpi4py's pkl5, which has no limit and copies no
    array, but sends from each rank to each.
    """
    from mpi4py.util import pkl5

    large_buffers: list[pickle.PickleBuffer] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if memoryview(buffer).nbytes < _LARGE_BUFFER:
            return True
        large_buffers.append(buffer)  # pickle leaves it out
        return False

    own = pickle.dumps(message, 5, buffer_callback=is_small)
    sizes = array("q", [0] * group.size)
    group.Allgather(array("q", [_TOO_LARGE if large_buffers else len(own)]), sizes)
    if sum(sizes) >= _TOO_LARGE:
        return pkl5.Intracomm(group).allgather(message)
    joined = memoryview(bytearray(sum(sizes)))
    group.Allgatherv(own, (joined, sizes.tolist()))
    return [pickle.loads(joined[start:end]) for start, end in itertools.pairwise([0, *itertools.accumulate(sizes)])]


class MpiExecutor:
    """The executor under `mpirun`. Every rank starts one: rank 0 calls `run`, and the others `serve` meanwhile."""

    def __init__(self, settings: ExecutorSettings) -> None:
        self._timeout = settings.timeout
        self._in_round = False
        self.outcome: Any = None  # rank 0 sets it before it closes, and `serve` returns it on the other ranks

    @property
    def rank(self) -> int:
        return int(self._world.rank)

    def describe(self, tasks: int) -> str:
        return f"{tasks} tasks, dealt out to the MPI ranks"

    def start(self) -> None:
        try:
            from mpi4py import MPI
            from mpi4py.util import pkl5
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"--executor mpi needs mpi4py and an MPI library; install the extra 'mpi' ({error})"
            ) from None
        launched = _from_launcher("OMPI_COMM_WORLD_SIZE", "PMI_SIZE") or 1
        if launched > MPI.COMM_WORLD.size == 1:
            library = MPI.get_vendor()[0]
            raise InputError(
                f"{launched} ranks were started, but each is alone: use the mpirun of mpi4py's library, {library}"
            )
        self._world = pkl5.Intracomm(MPI.COMM_WORLD)  # its messages may exceed 2 GiB
        self._guardian = Guardian()

    def serve(self) -> Any:
        """On the other ranks: run tasks until the driver closes, and return its `outcome`."""
        while True:
            order, content = self._broadcast(None)
            if order == "close":
                return content
            self._take_part(*content)

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        self._in_round = True
        self._broadcast(("run", (tasks, together)))
        failures = self._take_part(tasks, together)
        self._in_round = False
        return failures

    def close(self) -> None:
        if self._in_round:  # interrupted: the other ranks cannot be reached, and end with this one
            import mpi4py.run

            mpi4py.run.set_abort_status(1)
        elif self.rank == 0:
            self._broadcast(("close", self.outcome))
        self._guardian.dismiss()

    def _broadcast(self, message: Any) -> Any:
        self._meet()
        return self._world.bcast(message)

    def _meet(self) -> None:
        """Wait for all ranks. MPI's own waiting spins, and would take the cores from a driver that mixes."""
        arrival = self._world.Ibarrier()
        while not arrival.Test():
            time.sleep(0.002)

    def _take_part(self, tasks: Sequence[Task], together: bool) -> Failures:
        """Run this rank's share of a round, and return the failures of all ranks."""
        size, failures = self._world.size, Failures()
        with self._guardian.marking():
            if together:
                if failure := self._perform_together(tasks[self.rank :: size]):
                    failures[self.rank] = failure
            else:
                for place in range(self.rank, len(tasks), size):
                    if failure := self._perform([tasks[place]], list):
                        failures[place] = failure
                        break
        self._meet()
        return {place: failure for some in allgather(self._world, failures) for place, failure in some.items()}

    def _perform_together(self, tasks: Sequence[Task]) -> Failure | None:
        """A rank that fails sends None in place of its next messages, so that no other waits for it."""
        group = self._world.Split(int(bool(tasks)))  # ranks without a task stay out of the exchanges

        def exchange(messages: list[Any] | None) -> list[Any]:
            gathered: list[Any] = allgather(group, messages) if group.size > 1 else [messages]
            if any(some is None for some in gathered):
                raise PeerFailed
            return in_task_order(gathered)

        failure = None
        with suppress(PeerFailed):
            if tasks:
                failure = self._perform(tasks, exchange)
                exchange(None if failure else [None] * len(tasks))
        group.Free()
        return failure

    def _perform(self, tasks: Sequence[Task], exchange: Exchange) -> Failure | None:
        with self._time_limit(tasks[0].title):
            return perform(tasks, exchange)

    @contextmanager
    def _time_limit(self, title: str) -> Iterator[None]:
        """A task runs in the rank's own process, so the only way to stop it is to end all ranks."""
        if self._timeout is None:
            yield
            return
        message = f"error: {title} ran longer than --shard-timeout {self._timeout:g}"
        with os.fdopen(os.dup(sys.stderr.fileno()), "w") as console:  # standard error will lead to the task's log

            def give_up() -> None:
                print(message, file=console, flush=True)
                self._world.Abort(1)

            timer = threading.Timer(self._timeout, give_up)
            timer.start()
            try:
                yield
            finally:
                timer.cancel()
