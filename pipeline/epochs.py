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
        clock = Stopwatch()
        with clock("search"):
            weights, state = driver.start(epoch)
        with clock("shard"):
            shards = driver.shard(epoch)
        with clock("train"):
            trained = driver.train(epoch, shards, history.course().scale, history.steps())
        with clock("mix"):
            mixed = trained.mixed or driver.mixer.combine(weights, trained.results, state)
        with clock("search"):
            mixed, dev = driver.refine(epoch, mixed)
        with clock("mix"):
            driver.keep(epoch, mixed)
        with clock("validate"):
            dev = (dev or driver.validate(epoch)) if is_scored(driver.request.run, epoch, trained.steps) else None
        row = history.record(
            trained.figures,
            driver.trainer.training_score(trained.figures),
            dev,
            features=_features(mixed.weights),
            steps=trained.steps,
            seconds=clock.seconds,
            shard_seconds=trained.seconds,
            dense=driver.trainer.shown_weights(mixed.weights),
            **trained.settings,
        )
        recorded(row)


def _features(weights: Any) -> int:
    if isinstance(weights, Weights):
        return len(weights)
    return sum(int(np.count_nonzero(to_numpy(leaf))) for leaf in trees.leaves(weights).values() if is_array(leaf))
