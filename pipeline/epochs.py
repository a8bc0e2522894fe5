"""The epoch loop."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import mixing
from mixing import trees
from mixing.arrays import is_array, to_numpy
from pipeline.candidates.search import search_mixed, search_start
from pipeline.learning.dense import shown_weights
from pipeline.learning.figures import Scored
from pipeline.results import Epoch, Result
from pipeline.run.compare import compare_on_test
from pipeline.run.driver import Driver
from pipeline.run.folder import START, WorkFolder
from pipeline.run.journal import Journal, Stopwatch
from pipeline.run.mix import checkpoint_after, mix
from pipeline.run.resume import note_output
from pipeline.run.schedule import Row, is_scored
from pipeline.run.shard import shard
from pipeline.run.train import Trained, train
from pipeline.run.validate import validate
from pipeline.translation.neural import has_neural_features
from pipeline.translation.neural.reranking import with_neural_weights
from shards import streams


def run_epochs(driver: Driver, journal: Journal, callback: Callable[[Epoch], object] | None) -> None:
    """Go on after the last recorded epoch, until the schedule stops."""
    plan = driver.plan
    for epoch in journal.remaining():
        clock = Stopwatch()
        with clock("search"):
            start = checkpoint_after(plan, epoch - 1) if epoch else search_start(driver, journal.record_search)
        with clock("shard"):
            shards = [] if plan.run.dense_only else shard(driver, epoch)
        with clock("train"):
            trained = train(driver, epoch, shards, start, journal.course().scale, journal.steps())
        with clock("mix"):
            mixed = mix(driver, epoch, start, trained.results, trained.shares)
        with clock("search"):
            mixed, dev = search_mixed(driver, epoch, mixed)
        with clock("validate"):
            is_due = is_scored(plan.run, epoch, trained.steps)
            dev = (dev or validate(driver, "dev", epoch, mixed.checkpoint)) if is_due else None
        row = _record(driver, journal, trained, mixed.weights, dev, clock)
        driver.dispatcher.tidy()
        if callback:
            callback(_epoch(row, plan.work))


def _dense(driver: Driver, weights: Any) -> dict[str, float]:
    """By the kinds that the provider has recorded. Those of `decoder_command` come too late for the start."""
    plan, provider = driver.plan, driver.trainer.provider
    knows_kinds = plan.trainer == "ranking" and plan.provider != "command"
    family_of = provider.family_of if provider and knows_kinds else None
    return shown_weights(weights, plan.conf.print_weights, family_of)


def _record(
    driver: Driver, journal: Journal, trained: Trained, weights: Any, dev: Scored | None, clock: Stopwatch
) -> Row:
    return journal.record(
        trained.figures,
        driver.trainer.training_score(trained.figures),
        dev,
        features=_features(weights),
        steps=trained.steps,
        seconds=clock.seconds,
        shard_seconds=trained.seconds,
        dense=_dense(driver, weights),
        **trained.settings,
    )


def record_start(driver: Driver, journal: Journal, setup_seconds: float) -> None:
    """Score the starting weights on dev, as the row before the first epoch."""
    start = checkpoint_after(driver.plan, START)
    journal.record_start(
        driver.corpora.get("dev", driver.corpora["train"]),
        validate(driver, "dev", START, start),
        dense=_dense(driver, mixing.load(start.weights)),
        seconds=round(setup_seconds, 3),
    )


def finish(driver: Driver, journal: Journal) -> Result:
    """Write the final weights, and score them on test."""
    plan, course = driver.plan, journal.course()
    assert course.stop
    best, reranked = search_start(driver) if course.searched_wins else checkpoint_after(plan, course.best_epoch), None
    plan.work.require(best.weights)
    if plan.run.neural:
        best, reranked = with_neural_weights(driver, course.best_epoch, best)
    weights = mixing.load(best.weights)
    test = compare_on_test(driver, course.best_epoch, best, plan.run.neural and has_neural_features(weights))
    driver.dispatcher.tidy()
    with plan.work.adding() as staged:
        streams.copy(best.weights, staged(plan.work.final_weights))
    if plan.run.output and plan.work.name_of(Path(plan.run.output)) != plan.work.final_weights.name:
        note_output(plan, weights)
        mixing.save(weights, plan.run.output)
    journal.finish(test, reranked)
    return Result(
        weights=weights,
        path=plan.work.final_weights,
        history=tuple(_epoch(row, plan.work) for row in journal.rows),
        best_epoch=course.best_epoch,
        dev=course.best_score if reranked is None else reranked,
        test=test.score if test else None,
        stopped=course.stop,
    )


def _features(weights: Any) -> int:
    if isinstance(weights, mixing.Weights):
        return len(weights)
    arrays = trees.leaves(weights).values()
    return sum(int(np.count_nonzero(to_numpy(array))) for array in arrays if is_array(array))


def _epoch(row: Row, work: WorkFolder) -> Epoch:
    figures = {name: row[name] for name in ("epoch", "dev", "features", "scale", "statistics")}
    return Epoch(**figures, seconds=sum(row["seconds"].values()), path=work.weights(row["epoch"]))
