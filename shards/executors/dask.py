"""Tasks on a Dask cluster whose workers share the driver's file system."""

import itertools
import json
import logging
import os
import pickle
import queue
import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from shards.errors import InputError, RunError
from shards.executors.pool import Pool
from shards.executors.process import TICK
from shards.executors.protocol import (
    WORKER,
    ExecutorSettings,
    Failure,
    Failures,
    Order,
    Task,
    Watch,
    variables_for_nodes,
)
from shards.executors.reminder import Reminder

try:
    import dask.config
    import distributed
    from distributed.comm.core import CommClosedError

    from shards.executors import dask_plugins
except ImportError as missing:
    raise InputError(
        f"--executor dask needs Dask's package distributed; install the extra 'dask' ({missing})"
    ) from None

log = logging.getLogger("shardtune")

# In seconds
_ROLL_CALL_EVERY = 2
_FIRST_NOTICE = 30  # after which a wait for workers is mentioned


def _address(given: str) -> str:
    """Dask itself would wait for ever for a scheduler file that is missing or damaged."""
    if not Path(given).exists() and re.fullmatch(r"\w+://.+|[^/]+:\d+", given):
        return given
    try:
        return str(json.loads(Path(given).read_bytes())["address"])
    except FileNotFoundError:
        raise InputError(f"--dask-scheduler {given} is neither a file nor an address like tcp://host:8786") from None
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{given}: this is no scheduler file, as 'dask scheduler --scheduler-file' writes") from None


class DaskExecutor(Pool):
    """Each turn of a worker is a Dask task. So Dask sees the load, and an adaptive cluster grows with it."""

    def __init__(self, settings: ExecutorSettings) -> None:
        self._settings = settings
        self._name = f"shardtune-{os.urandom(8).hex()}"  # of its plugins
        self._closing = ExitStack()
        self._round = 0
        self._orders = itertools.count()
        self._homes: list[str] = []  # the Dask worker of each of ours, in a round that runs together
        self._stays: list[Any] = []  # the futures that keep those in the cluster
        self._turns: dict[int, tuple[dask_plugins.Turn, Any]] = {}  # the last of each worker, and its future
        self._ended = queue.SimpleQueue[int]()  # the workers whose turn is over
        self._next_roll_call = 0.0
        self._deserted = Reminder(_FIRST_NOTICE)

    def describe(self, tasks: int) -> str:
        limit = f", {self._settings.processes} at a time" if self._settings.processes else ""
        return f"{tasks} tasks on the Dask cluster {self._settings.dask_scheduler or 'of the current client'}{limit}"

    def start(self) -> None:
        settings, name = self._settings, self._name
        with ExitStack() as closing:
            client = self._client = self._connect(closing)
            crew = dask_plugins.Crew(name, settings.module, WORKER, variables_for_nodes(), Path.cwd(), settings.timeout)
            try:
                client.register_plugin(dask_plugins.Dismissal(name, client.id))
                closing.callback(client.unregister_scheduler_plugin, name)
                closing.callback(client.unregister_worker_plugin, name)
                client.register_plugin(crew)
            except Exception as error:
                needed = "its scheduler and workers need the same installation of shardtune as the driver"
                raise RunError(f"the Dask cluster could not be set up ({error!r}); {needed}") from None
            self._closing = closing.pop_all()

    def _connect(self, closing: ExitStack) -> Any:
        """Never a client without an address, which would start a cluster of its own."""
        if not (given := self._settings.dask_scheduler):
            with suppress(ValueError):
                return distributed.Client.current()  # type: ignore[no-untyped-call]
        if not (given := given or dask.config.get("scheduler-address", None)):
            raise InputError("--executor dask needs --dask-scheduler, with the scheduler's address or its file")
        address = _address(given)
        try:
            client = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except OSError as error:
            raise RunError(f"the Dask scheduler at {address} does not answer: {error}") from None
        except (ValueError, TypeError) as error:
            raise InputError(f"--dask-scheduler {given}: {error}") from None
        closing.callback(client.close)
        return client

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone, and our processes with it
            self._closing.close()

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        try:
            failures = super().run(tasks, watch, together)
            if together and not failures:
                self._abandon()  # only the tasks that stay are left
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise RunError("the connection to the Dask scheduler was lost") from None
        finally:
            self._turns, self._stays = {}, []  # which frees the last parcels
        return failures

    def _hire(self, tasks: int, together: bool, watch: Watch) -> int:
        """Tasks that run together get a thread each, as far as there are any, and stay where they have begun."""
        self._round += 1
        self._homes, self._ended = [], queue.SimpleQueue()
        most = min(tasks, self._settings.processes or tasks)
        if not together:
            return most
        while not (threads := self._client.nthreads()):
            demand = self._client.submit(int, pure=False)  # for an adaptive cluster
            while not demand.done():
                time.sleep(TICK)
                self._call_roll()
                watch()
        seats = sorted((seat, address) for address, count in threads.items() for seat in range(count))
        self._homes = [address for _, address in seats[:most]]
        stay = partial(dask_plugins.stay, self._name, self._round)
        self._stays = [self._client.submit(stay, pure=False, workers=[home]) for home in set(self._homes)]
        return len(self._homes)

    def _begin(self, worker: int, order: Order) -> None:
        token = self._settings.folder / f"{self._name}.{next(self._orders)}"
        turn, pickled = dask_plugins.Turn(self._round, worker, 0), pickle.dumps(order._replace(on_one_machine=False))
        self._submit(turn, partial(dask_plugins.begin, self._name, turn, pickled, token))

    def _deliver(self, worker: int, parcels: list[Any]) -> None:
        last, _ = self._turns[worker]
        turn = last._replace(number=last.number + 1)
        self._submit(turn, partial(dask_plugins.resume, self._name, turn), parcels)

    def _submit(self, turn: dask_plugins.Turn, function: Callable[..., object], *arguments: Any) -> None:
        home = [self._homes[turn.worker]] if self._homes else None
        future = self._client.submit(function, *arguments, key=f"shardtune-{os.urandom(16).hex()}", workers=home)
        self._turns[turn.worker] = turn, future
        ended = self._ended  # of this round
        future.add_done_callback(lambda _: ended.put(turn.worker))

    def _replies(self) -> dict[int, Any]:
        try:
            worker = self._ended.get(timeout=TICK)
        except queue.Empty:
            return self._call_roll()
        _, future = self._turns[worker]
        while True:
            try:
                return {worker: future if future.type is dask_plugins.Bulky else future.result(_ROLL_CALL_EVERY)}
            except TimeoutError:  # its Dask worker may have been lost along with the reply
                if lost := self._call_roll():
                    return lost
            except distributed.KilledWorker:
                return {worker: dask_plugins.LOST}
            except Exception as error:
                return {worker: Failure(f"Dask could not run it: {error!r}")}

    def _call_roll(self) -> dict[int, Failure]:
        """The failures of workers whose home has left the cluster. Dask would wait for it to come back."""
        if time.monotonic() < self._next_roll_call:
            return {}
        self._next_roll_call = time.monotonic() + _ROLL_CALL_EVERY
        if present := self._client.nthreads():
            self._deserted = Reminder(_FIRST_NOTICE)
        elif self._deserted.due:
            log.warning("the Dask cluster has had no worker for %s; waiting for one", self._deserted)
            self._deserted.snooze()
        return {worker: dask_plugins.LOST for worker, home in enumerate(self._homes) if home not in present}

    def _abandon(self) -> None:
        self._client.cancel([future for _, future in self._turns.values()])
        self._client.run(dask_plugins.end_round, self._name, self._round, on_error="ignore")
