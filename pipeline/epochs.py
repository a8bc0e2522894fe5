"""The epoch loop: shard, train, mix, refine, validate. Every run goes through it, in a work folder or in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mixing import Weights, trees
from mixing.arrays import is_array, to_numpy
from pipeline.run.driver import Driver
from pipeline.run.history import History, Stopwatch
from pipeline.run.schedule import Row, is_scored


def run_epochs(driver: Driver[Any], history: History, recorded: Callable[[Row], object]) -> None:
    """Go on after the last recorded epoch, until the schedule stops. `recorded` is called with each epoch's row."""
    for epoch in history.remaining():
        recorded(_idle_epoch(driver, history, epoch) if history.has_settled else _epoch(driver, history, epoch))


def _epoch(driver: Driver[Any], history: History, epoch: int) -> Row:
    run, clock, refined = driver.request.run, Stopwatch(), {}
    with clock("search"):
        weights, state = driver.start(epoch)
    with clock("shard"):
        shards = driver.shard(epoch)
    with clock("train"):
        trained = driver.train(epoch, shards, history.course().scale, history.steps())
    with clock("mix"):
        mixed = trained.mixed or driver.mixer.combine(weights, trained.results, state)
    if run.refine:
        with clock("refine"):
            mixed, rounds, gain, settled = driver.refine(epoch, mixed, trained.settings)
        refined = {"refined": {"rounds": rounds, "gain": gain}, "settled": settled}
    with clock("search"):
        mixed, dev = driver.search(epoch, mixed)
    with clock("mix"):
        driver.keep(epoch, mixed)
    with clock("validate"):
        reached = {"steps": trained.steps} | ({"progress": trained.progress} if trained.progress else {})
        dev = (dev or driver.validate(epoch)) if is_scored(run, [*history.rows, reached]) else None
    return history.record(
        trained.figures,
        driver.trainer.training_score(trained.figures),
        dev,
        features=_features(mixed.weights),
        **reached,
        seconds=clock.seconds,
        shard_seconds=trained.seconds,
        dense=driver.trainer.shown_weights(mixed.weights),
        **trained.settings,
        **refined,
    )


def _idle_epoch(driver: Driver[Any], history: History, epoch: int) -> Row:
    """An epoch that could gain nothing keeps the weights and the scores of the one before."""
    clock, last, dev = Stopwatch(), history.rows[-1], history.settled_dev(epoch)
    with clock("mix"):
        driver.keep(epoch, driver.start(epoch))
    with clock("validate"):
        dev = (dev or driver.validate(epoch)) if is_scored(driver.request.run, [*history.rows, last]) else None
    return history.repeat(dev, clock.seconds)


def _features(weights: Any) -> int:
    if isinstance(weights, Weights):
        return len(weights)
    return sum(int(np.count_nonzero(to_numpy(leaf))) for leaf in trees.leaves(weights).values() if is_array(leaf))
