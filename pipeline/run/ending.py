"""The end of a run: its final weights, and their score on test beside that of the starting weights."""

from pathlib import Path

import mixing
from pipeline.learning.figures import Tested
from pipeline.run.folder import START, WorkFolder
from pipeline.run.folder_driver import FolderDriver
from pipeline.run.results import Epoch, Result
from pipeline.run.resume import note_output
from pipeline.run.schedule import Row, updates_of
from pipeline.run.trainer import Final, Launch
from shards import streams


def epoch_of(row: Row, work: WorkFolder) -> Epoch:
    figures = {name: row[name] for name in ("epoch", "dev", "features", "scale", "statistics")}
    return Epoch(
        **figures, updates=updates_of([row]), seconds=sum(row["seconds"].values()), path=work.weights(row["epoch"])
    )


def _on_test(driver: FolderDriver, epoch: int, final: Final) -> Tested | None:
    """`epoch` is where the final weights come from. Without statistics of single lines, nothing is compared."""
    if (after := driver.score("test", epoch, final.checkpoint, warn=True, variant=final.variant)) is None:
        return None
    start = driver.trainer.checkpoint(START)
    if not after.figures.by_sentence or not driver.plan.work.holds(start.weights):
        return Tested(after.score, None, None)
    driver.dispatcher.tidy()  # the final weights may count as those of START too
    before = after if final.checkpoint.weights == start.weights else driver.score("test", START, start)
    assert before
    return Tested(after.score, before.score, driver.trainer.p_value(before, after))


def finish(driver: FolderDriver, launch: Launch, is_within: bool) -> Result:
    """Write the final weights, and score them on test. `launch` is for `Trainer.conclude`.

    A run that `is_within` another leaves the last word to that one.
    """
    plan, trainer, course = driver.plan, driver.trainer, driver.journal.course()
    assert course.stop
    best = trainer.first_checkpoint(driver) if course.searched_wins else trainer.checkpoint(course.best_epoch)
    plan.work.require(best.weights)
    final = trainer.conclude(driver, best, launch)
    weights = mixing.load(final.checkpoint.weights) if final.weights is None else final.weights
    test = _on_test(driver, course.best_epoch, final)
    driver.dispatcher.tidy()
    with plan.work.adding() as staged:
        streams.copy(final.checkpoint.weights, staged(plan.work.final_weights))
    if plan.run.output and plan.work.name_of(Path(plan.run.output)) != plan.work.final_weights.name:
        note_output(plan, weights)
        mixing.save(weights, plan.run.output)
    trainer.tidy()
    driver.journal.finish(test, final.dev)
    if not is_within:
        driver.journal.show_end(test, final.dev)
    return Result(
        weights=weights,
        path=plan.work.final_weights,
        history=tuple(epoch_of(row, plan.work) for row in driver.journal.rows),
        best_epoch=course.best_epoch,
        dev=course.best_score if final.dev is None else final.dev,
        test=test.score if test else None,
        stopped=course.stop,
    )
