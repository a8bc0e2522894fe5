"""The step of refining in a work folder: one round of tasks that run together, and exchange a vector for each step."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import mixing
from mixing.refining import Gather
from mixing.results import Mixed
from pipeline.learning.figures import Figures, Place
from pipeline.run.attempt import Attempt
from pipeline.run.dispatch import files_of
from pipeline.run.folder import Checkpoint, WorkFolder
from pipeline.run.trainer import Refinement
from shards.executors.protocol import Exchange

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver
    from pipeline.run.online import OnlineTrainer


def _refined_file(work: WorkFolder, epoch: int) -> Checkpoint:
    return Checkpoint(work.weights_file(f"refined.{epoch}"), None)


def gather_of(attempts: Sequence[Attempt], exchange: Exchange) -> Gather:
    """A worker sends one message, however many shards it holds."""
    silent = [None] * (len(attempts) - 1)
    return lambda message: [each for each in exchange([message, *silent]) if each is not None]


def finish_refining(attempts: Sequence[Attempt], weights: Any, rounds: int, gain: float) -> None:
    """In a worker: all have the same result, and the one with the first shard hands it in."""
    for attempt in attempts:
        if attempt.place.shard == 0:
            mixing.save(weights, _refined_file(attempt.out, attempt.place.epoch).weights)
        attempt.finish(Figures({"rounds": rounds, "gain": gain}))


def run_refining(
    driver: "FolderDriver", method: Callable[..., None], epoch: int, start: Checkpoint, **arguments: Any
) -> tuple[int, float]:
    """Have workers call a trainer's `method` on all shards together. Returns the rounds that it took, and its gain."""
    how: dict[str, Any] = {"title": "refining {place} of {epoch}", "log": "refine", "together": True}
    places = [Place("train", epoch, shard) for shard in range(driver.plan.shards)]
    tasks = [driver.dispatcher.task(method, place, start, **how, **arguments) for place in places]
    found = driver.dispatcher.run("refining", tasks, [1] * len(tasks))[0]["statistics"]
    return int(found["rounds"]), found["gain"]


def refined_by_workers(
    driver: "FolderDriver", trainer: "OnlineTrainer", epoch: int, mixed: Mixed, **arguments: Any
) -> Refinement:
    """Have workers call `refine_shards` on the mixed weights and state. `arguments` go to their tasks."""
    work = driver.plan.work
    state = work.file(f"mixed.{epoch}") if mixed.state and trainer.refines_with_state else None
    start = Checkpoint(work.weights_file(f"mixed.{epoch}"), state)
    with work.adding(epoch) as staged:
        trainer.save(mixed, Checkpoint(staged(start.weights), state and staged(state)))
    rounds, gain = run_refining(driver, trainer.refine_shards, epoch, start, **arguments)
    weights = mixing.load(result := _refined_file(work, epoch).weights)
    work.remove([result, *files_of(trainer, start)])
    return trainer.refinement(mixed, weights, rounds, gain)
