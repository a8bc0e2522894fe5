"""Tasks, failures, and what every executor offers."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, Protocol

# Gives this worker's messages, one per task that it holds, and returns those of all tasks in their order.
# All workers call it equally often. Messages are copied only where they must be, so nobody may change one in place.
Exchange = Callable[[list[Any]], list[Any]]
# Called now and then while a round runs, to show its progress.
Watch = Callable[[], None]

# Threads of numerical libraries would fight over the cores, and use up a job's address space.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Where a task does ask for threads, they must not spin while they wait: on a busy machine that is 100 times as slow.
ONE_THREAD["OMP_WAIT_POLICY"] = "PASSIVE"

# -P keeps the current folder off the path: it may hold a user's own pipeline.py.
WORKER = (sys.executable, "-P", "-m", "shards.executors.worker")

_PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL")


@dataclass(frozen=True)
class Task:
    """Work that has succeeded if, and only if, its result exists. All paths are absolute."""

    title: str  # for messages
    function: str  # module:name, called with the tasks that a worker runs together and an Exchange
    arguments: dict[str, Any]  # JSON
    result: str
    log: str

    @property
    def done(self) -> bool:
        return Path(self.result).exists()

    @property
    def verdict(self) -> Path:
        """Where a batch job leaves its Failure."""
        return Path(f"{self.result}.failed")

    def to_json(self) -> str:
        return json.dumps(asdict(self))


class Order(NamedTuple):
    """The tasks that one worker is to run, in one call of their function."""

    tasks: Sequence[Task]
    alone: bool = True  # no other worker takes part in its exchanges
    on_one_machine: bool = True  # with those that do


@dataclass(frozen=True)
class Failure:
    """Why one try of a task has left no result."""

    reason: str
    final: bool = False  # another try would fail alike
    bad_input: bool = False  # the user's input is at fault, not the run


Failures = dict[int, Failure]  # by the task's place in its round


@dataclass(frozen=True)
class ExecutorSettings:
    """All that an executor is told about a run. Each executor takes the settings that concern it."""

    processes: int | None = None  # how many tasks may run at once; None leaves that to the executor
    most_tasks: int = 1  # in the largest round
    timeout: float | None = None  # the seconds after which a running task has failed
    module: str = "shards"  # holds the tasks' functions; a worker imports it before its first task arrives
    job_name: str = "shardtune"  # of all batch jobs of one work folder, and of no others
    folder: Path = Path()  # for the scripts and the output of batch jobs; absolute
    resources: str | None = None  # what each batch job asks for, such as mem=1G
    scheduler_args: str = ""  # more arguments for the command that submits a job, not yet split into words
    dask_scheduler: str | None = None  # an address or a scheduler file; None leaves that to Dask's own settings


class Executor(Protocol):
    """Runs rounds of tasks somewhere. Creating one starts nothing and writes nothing."""

    def describe(self, tasks: int) -> str:
        """How a round of that many tasks would run, in words that can follow "each round is"."""

    def start(self) -> None:
        """Get ready for the first round."""

    def run(self, tasks: Sequence[Task], watch: Watch, together: bool = False) -> Failures:
        """Try each task once, calling `watch` now and then. Tasks that run `together` can exchange messages."""

    def close(self) -> None:
        """Stop all workers and jobs."""


def open_log(path: str, mode: Literal["ab", "rb"]) -> BinaryIO:
    """A link is refused: in a work folder from someone else it could lead to any file of the user's."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o666))


def variables_for_nodes() -> dict[str, str]:
    """What a worker on another machine gets of the driver's environment."""
    return ONE_THREAD | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}


def usable_cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def in_task_order(by_worker: Sequence[list[Any]]) -> list[Any]:
    """Put the workers' messages in the order of their tasks. Worker w of n holds the tasks w, w + n, and so on."""
    ordered: list[Any] = [None] * sum(map(len, by_worker))
    for worker, messages in enumerate(by_worker):
        ordered[worker :: len(by_worker)] = messages
    return ordered
