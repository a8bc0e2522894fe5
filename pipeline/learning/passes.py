"""Several passes over one shard, and the weights that come of them."""

import logging
from collections.abc import Callable, Iterable

import numpy as np

import mixing
from mixing.weights import Vector, from_packed, grown
from pipeline.learning.dense import shown_weights
from pipeline.learning.figures import Figures
from pipeline.learning.options import PassOptions
from pipeline.learning.protocol import LineLearner
from shards.corpus import Line
from shards.streams import StrPath

log = logging.getLogger("shardtune")


def run_passes(
    learner: LineLearner, options: PassOptions, lines: Callable[[], Iterable[Line]], kept: Callable[[int], StrPath]
) -> Vector:
    """Train for `iterations`, and return the weights to write. `kept` names the file of an iteration's weights."""
    replica, figures = learner.replica, Figures()
    summed: Vector = np.zeros(0)
    best, best_gold = summed, -np.inf
    for iteration in range(options.iterations):
        learner.figures = Figures(samples=figures.samples)
        learner.train(lines(), iteration)
        weights = replica.fit()
        summed = grown(summed, len(weights))[: len(weights)] + weights
        if learner.figures.mean_gold() > best_gold:
            best, best_gold = weights.copy(), learner.figures.mean_gold()
        if options.keep:
            mixing.save(replica.model(), kept(iteration))
        _log_pass(learner, options, iteration + 1)
        figures.add(learner.figures.statistics)
        if replica.exhausted:
            break
    learner.figures = figures
    if replica.averages_steps:
        return replica.mean_over_steps()
    selection = options.select_weights or ("avg" if options.average else "last")
    return {"avg": summed / (iteration + 1), "last": replica.fit(), "best": best}[selection]


def _log_pass(learner: LineLearner, options: PassOptions, number: int) -> None:
    figures = [f"{name} {value:.6g}" for name, value in learner.figures.statistics.items() if name != "gold"]
    if "gold" in learner.figures.statistics:
        figures.insert(0, f"mean gold of the 1-best {100 * learner.figures.mean_gold():.2f}")
    log.info("iteration %d of %d: %s", number, options.iterations, ", ".join(figures))
    names, weights = learner.replica.names, learner.replica.fit()
    for name, value in shown_weights(from_packed(names.packed(), weights[: len(names)]), options.print_weights).items():
        log.info("%24s %+.6g", name, value)
