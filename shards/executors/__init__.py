"""Executors run one round's tasks, and say which of them failed. `EXECUTORS` is the table of them."""

from dataclasses import dataclass
from pkgutil import resolve_name

from shards.executors.protocol import Executor, ExecutorSettings

__all__ = ["EXECUTORS", "Executor", "ExecutorKind", "ExecutorSettings"]


@dataclass(frozen=True)
class ExecutorKind:
    """A value of `--executor`, and what it can do. Its classes are given as module:name, and imported on first use."""

    executor: str
    scheduler: str | None = None  # the batch system that the executor submits its jobs to
    keeps_workers: bool = False  # tasks that run together can have a worker each, and need not share one job
    can_retry: bool = True  # a failed task can be run again
    runs_in_every_process: bool = False  # a launcher starts the user's command once for each worker

    @property
    def takes_scheduler_args(self) -> bool:
        """Whether the settings `resources` and `scheduler_args` have an effect."""
        return self.scheduler is not None

    def start(self, settings: ExecutorSettings) -> Executor:
        """An executor that is ready for tasks. The caller closes it."""
        executor = self._create(settings)
        executor.start()
        return executor

    def describe(self, settings: ExecutorSettings, tasks: int) -> str:
        """How a round of that many tasks would run. Nothing is started or written."""
        return self._create(settings).describe(tasks)

    def _create(self, settings: ExecutorSettings) -> Executor:
        scheduler = [resolve_name(self.scheduler)] if self.scheduler else []
        executor: Executor = resolve_name(self.executor)(settings, *scheduler)
        return executor


_BATCH = "shards.executors.batch:BatchExecutor"

EXECUTORS: dict[str, ExecutorKind] = {
    "local": ExecutorKind("shards.executors.local:LocalExecutor", keeps_workers=True),
    "sge": ExecutorKind(_BATCH, scheduler="shards.executors.sge:GridEngine"),
    "slurm": ExecutorKind(_BATCH, scheduler="shards.executors.slurm:Slurm"),
    "dask": ExecutorKind("shards.executors.dask:DaskExecutor", keeps_workers=True),
    "mpi": ExecutorKind(
        "shards.executors.mpi:MpiExecutor", keeps_workers=True, can_retry=False, runs_in_every_process=True
    ),
}
