"""Running a round on workers that stay alive, wherever they are."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any

from shards.executors.protocol import Failure, Failures, Order, Task, Watch


class Pool(ABC):
    """An executor whose workers are known by their numbers, which count from 0 in each round."""

    @abstractmethod
    def _hire(self, tasks: int, together: bool, watch: Watch) -> int:
        """Get ready for a round of that many tasks, and return the number of its workers."""

    @abstractmethod
    def _begin(self, worker: int, order: Order) -> None:
        """Give an order to a worker that has none."""

    @abstractmethod
    def _deliver(self, worker: int, parcels: list[Any]) -> None:
        """End the exchange in which the worker waits."""

    @abstractmethod
    def _replies(self) -> dict[int, Any]:
        """By worker: a Failure, None for an order carried out, or else a parcel. Waits for one tick at most."""

    @abstractmethod
    def _abandon(self) -> None:
        """Stop the workers that have not yet carried out their order."""

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        workers = self._hire(len(tasks), together, watch)
        failures = (self._all_at_once if together else self._one_by_one)(tasks, workers, watch)
        if failures:
            self._abandon()
        return failures

    def _one_by_one(self, tasks: Sequence[Task], workers: int, watch: Watch) -> Failures:
        """Each worker takes the next task when it is free.

        Once a task has failed for good, only earlier ones are awaited, so that the first such task is the one named.
        """
        failures, waiting, free = Failures(), deque(range(len(tasks))), deque(range(workers))
        places: dict[int, int] = {}  # of the task that each busy worker has
        end = len(tasks)
        while waiting or any(place < end for place in places.values()):
            while waiting and free:
                worker = free.popleft()
                places[worker] = waiting.popleft()
                self._begin(worker, Order([tasks[places[worker]]]))
            for worker, failure in self._replies().items():
                place = places.pop(worker)
                free.append(worker)
                if failure:
                    failures[place] = failure
                    if failure.final:
                        end = min(end, place)
                        waiting.clear()
            watch()
        return failures

    def _all_at_once(self, tasks: Sequence[Task], workers: int, watch: Watch) -> Failures:
        """The tasks are dealt out to the workers, which meet at each exchange. If one fails, the round has failed."""
        for worker in range(workers):
            self._begin(worker, Order(tasks[worker::workers], alone=workers == 1))
        while True:
            replies: dict[int, Any] = {}
            while len(replies) < workers:
                replies |= self._replies()
                watch()
                if failures := {worker: reply for worker, reply in replies.items() if isinstance(reply, Failure)}:
                    return failures
            parcels = [replies[worker] for worker in range(workers)]
            if finished := [worker for worker, parcel in enumerate(parcels) if parcel is None]:
                early = Failure("it ended while other tasks waited for its message", final=True)
                return {} if len(finished) == workers else {finished[0]: early}
            for worker in range(workers):
                self._deliver(worker, [*parcels[:worker], None, *parcels[worker + 1 :]])
