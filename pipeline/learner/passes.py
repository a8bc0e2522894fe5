"""Several passes over one shard, and the weights that come of them."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import mixing
from mixing.weights import Vector, grown
from pipeline.config.settings import Conf
from pipeline.learner.dense import shown_weights
from pipeline.learner.protocol import Figures, Learner
from shards.corpus import Line
from shards.streams import StrPath

log = logging.getLogger("shardtune")


def run_passes(
    learner: Learner, conf: Conf, lines: Callable[[], Iterable[Line]], kept: Callable[[int], StrPath]
) -> Any:
    """Train for `iterations`, and return the model to write. `kept` names the file of an iteration's weights."""
    replica, figures = learner.replica, Figures()
    summed: Vector = np.zeros(0)
    best, best_gold, passes = summed, -np.inf, 0
    while passes < conf.iterations and not (passes and replica.exhausted):
        learner.figures = Figures(samples=figures.samples)
        learner.train(lines())
        weights = replica.fit()
        summed = grown(summed, len(weights))[: len(weights)] + weights
        if learner.figures.mean_gold() > best_gold:
            best, best_gold = weights.copy(), learner.figures.mean_gold()
        if conf.keep:
            mixing.save(replica.model(), kept(passes))
        passes += 1
        _log_pass(learner, conf, passes)
        figures.add(learner.figures.statistics)
    learner.figures = figures
    if conf.average_steps:
        return replica.model(replica.mean_over_steps())
    selection = conf.select_weights or ("avg" if conf.average else "last")
    return replica.model({"avg": summed / passes, "last": replica.fit(), "best": best}[selection])


def _log_pass(learner: Learner, conf: Conf, number: int) -> None:
    figures = [f"{name} {value:.6g}" for name, value in learner.figures.statistics.items() if name != "gold"]
    if "gold" in learner.figures.statistics:
        figures.insert(0, f"mean gold of the 1-best {100 * learner.figures.mean_gold():.2f}")
    log.info("iteration %d of %d: %s", number, conf.iterations, ", ".join(figures))
    for name, value in shown_weights(learner.replica.model(for_file=False), conf).items():
        log.info("%24s %+.6g", name, value)
