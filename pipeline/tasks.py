"""Where a worker enters: each task is a call of one method of the run's trainer."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from pipeline.kinds import KINDS, make_trainer
from pipeline.run.attempt import Attempt
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import Plan
from pipeline.run.trainer import Trainer
from shards.errors import RunError
from shards.executors.protocol import Exchange, Task


@lru_cache(maxsize=1)
def _open_run(work_dir: str, run_id: str, driver: str) -> tuple[Plan, Trainer]:
    """Kept from task to task of one driver, with all that the trainer has loaded."""
    plan = Plan.load(WorkFolder(Path(work_dir)), KINDS)
    if plan is None or plan.id != run_id:
        raise RunError(f"{work_dir} no longer holds this task's run")
    return plan, make_trainer(plan, plan.work)


def perform(tasks: Sequence[Task], exchange: Exchange) -> None:
    """Do one task, or those that this worker holds of a round whose tasks run together."""
    arguments = tasks[0].arguments
    plan, trainer = _open_run(*arguments["run"])
    with ExitStack() as stack:
        attempts = [stack.enter_context(Attempt(task, plan)) for task in tasks]
        getattr(trainer, arguments["method"])(*((attempts, exchange) if arguments["together"] else attempts))
