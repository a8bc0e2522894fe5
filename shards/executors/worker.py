"""The worker's side: runs tasks with their output in their logs.

`WORKER serve DESCRIPTOR MODULE` is a worker that stays alive, and `WORKER job TASK_LIST NUMBER` a task of a batch
job. With `all` for its number, the job runs the whole list together.
"""

import gc
import importlib
import json
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from shards import streams
from shards.errors import DISK_FULL, InputError, RunError, Transient, describe
from shards.executors import EXECUTORS, ExecutorSettings
from shards.executors.orphans import MARK_VARIABLE, Guardian, kill_offspring
from shards.executors.protocol import Exchange, Failure, Failures, Order, Task, open_log, usable_cores
from shards.messages import show_messages


class PeerFailed(BaseException):
    """Another worker of the round has failed, and reports why."""


@contextmanager
def _output_to(log: str) -> Iterator[None]:
    """Send standard output and error to `log`, at the level of descriptors, so that C++ and children follow."""
    saved = os.dup(1), os.dup(2)

    def switch(targets: tuple[int, int]) -> None:
        for descriptor, stream in enumerate((sys.stdout, sys.stderr), 1):
            try:
                stream.flush()
            except OSError:  # what a full disk has refused is still in the buffer, and must not reach the next target
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), descriptor)
                stream.flush()
            os.dup2(targets[descriptor - 1], descriptor)

    try:
        with open_log(log, "ab") as file:
            switch((file.fileno(), file.fileno()))
        yield
    finally:
        switch(saved)
        for descriptor in saved:
            os.close(descriptor)


def _failure(error: Exception) -> Failure:
    if isinstance(error, InputError | RunError):
        return Failure(str(error), final=not isinstance(error, Transient), bad_input=isinstance(error, InputError))
    if isinstance(error, OSError):
        return Failure(describe(error))
    return Failure(traceback.format_exception_only(error)[-1].strip())


def perform(tasks: Sequence[Task], exchange: Exchange = list) -> Failure | None:
    """Run tasks that share a function, in this process. Their output goes to the first one's log."""
    try:
        with _output_to(tasks[0].log):
            try:
                module, name = tasks[0].function.split(":")
                getattr(importlib.import_module(module), name)(tasks, exchange)
            except Exception as error:
                expected = isinstance(error, InputError | RunError) or getattr(error, "errno", 0) in DISK_FULL
                with suppress(OSError):  # the disk may be full
                    print(f"error: {error}" if expected else traceback.format_exc(), file=sys.stderr)
                raise
    except Exception as error:
        return _failure(error)
    return None


def _die_with_driver() -> threading.Thread:
    """End, with all that tasks have started, when standard input closes: only the driver holds its other end."""
    mark = os.environ[MARK_VARIABLE]
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(lifeline, 1)
        kill_offspring([mark], [os.getpid()])
        os.killpg(0, signal.SIGKILL)

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    return waiter


def _serve(descriptor: int, module: str) -> None:
    from shards.executors import parcels  # not above, where every batch job would pay for it

    os.set_inheritable(descriptor, False)
    from_driver, to_driver = os.fdopen(descriptor, "rb"), os.fdopen(os.dup(descriptor), "wb")

    def ask(reply: object) -> Any:
        pickle.dump(reply, to_driver, 5)
        to_driver.flush()
        return pickle.load(from_driver)

    waiter = _die_with_driver()
    importlib.import_module(module)  # while the driver still reads its input
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        order: Order = pickle.load(from_driver)
        while True:
            exchange: Exchange = list if order.alone else partial(parcels.exchange, ask, order.on_one_machine)
            order = ask(perform(order.tasks, exchange))
    waiter.join()  # the driver is gone, and leaving now would cut the cleaning up short


def _perform_on_own_cores(tasks: Sequence[Task]) -> Failures:
    """Run the tasks of one job together, in a process for each core that the scheduler has given it."""
    cores = min(len(tasks), int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("NSLOTS") or 1))
    if cores > 1 and (cores := min(cores, usable_cores())) > 1:  # Grid Engine counts the slots of other hosts too
        settings = ExecutorSettings(cores, len(tasks), module=tasks[0].function.partition(":")[0])
        with closing(EXECUTORS["local"].start(settings)) as executor:
            return executor.run(tasks, lambda: None, together=True)
    return {0: failure} if (failure := perform(tasks)) else {}


def _run_job(task_list: str, number: str) -> int:
    lines = Path(task_list).read_bytes().splitlines()
    tasks = [Task(**json.loads(line)) for line in (lines if number == "all" else [lines[int(number) - 1]])]
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    guardian = Guardian()
    with guardian.marking():
        failures = _perform_on_own_cores(tasks)
    guardian.dismiss()
    gc.freeze()  # so that the exit does not search them for cycles
    for place, failure in failures.items():
        with suppress(OSError):
            streams.write(tasks[place].verdict, json.dumps(asdict(failure)).encode())
    return 1 if failures else 0


if __name__ == "__main__":
    show_messages()
    if sys.argv[1] == "serve":
        _serve(int(sys.argv[2]), sys.argv[3])
    else:
        sys.exit(_run_job(sys.argv[2], sys.argv[3]))
