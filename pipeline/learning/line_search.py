"""Setting a few weights for the best corpus score, by the exact line search of Och (2003).

A search on all sentences fits their noise. So each restart searches on a random half of them, the results are averaged,
and the move to that average is cut back to what pays on the halves that the restarts have not seen.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixing.weights import Vector
from pipeline.learning.pool import Pool
from pipeline.metrics.base import Metric, Table

Mask = NDArray[np.bool_]

RESTARTS = 12  # in pairs, which share out the sentences between them
_SWEEPS = 3  # over all columns, at most
_JITTER = 0.1  # how far a restart begins from the given weights, as a share of each
_GROUP_STEPS = (-1.0, 1.0)  # a sweep may remove a group, or double it
_SHARES = (0.25, 0.5, 0.75, 1.0)  # of the move to the average
_RESAMPLINGS, _DOUBT = 100, 0.5  # a gain counts for itself less this many of its standard errors

# These two are in units of the step that changes the scores by as much as their own size.
_FARTHEST = 1e6  # farther out, candidates change places whose slopes differ only by rounding
_TIE = 1e-12  # a narrower interval is a tie between candidates, up to rounding


class Found(NamedTuple):
    """The result of a search."""

    weights: Vector
    gain: float  # in the corpus score, on sentences that the restarts did not see; 0 if the weights stay


def _merits(metric: Metric, summed: Table) -> Vector:
    """Corpus scores, turned so that higher is better."""
    return metric.corpus_scores(summed) * (1 if metric.higher_is_better else -1)


def best_step(pool: Pool, metric: Metric, scores: Vector, slopes: Vector, low: float, high: float) -> float:
    """The step from `low` to `high` at which `scores + step * slopes` give the best corpus score.

    The score is constant between the steps at which some list's ranking changes. The result is the middle of the
    best such interval, and of equal ones the nearest to 0; it is 0 itself if that is no worse.
    """
    unit = (np.abs(scores).max() or 1.0) / (np.abs(slopes).max() or 1.0)
    low, high = max(low, -_FARTHEST * unit), min(high, _FARTHEST * unit)
    steps, sums = metric.along_line(pool.statistics, pool.starts, scores, slopes, low, high)
    if not len(steps):
        return 0.0
    merits = _merits(metric, sums)
    beyond = max(steps[-1] - steps[0], abs(steps[0]), abs(steps[-1])) or 1.0  # the width of an endless interval
    ends = np.concatenate([[max(low, steps[0] - beyond)], steps, [min(high, steps[-1] + beyond)]])
    merits[np.diff(ends) <= _TIE * np.maximum(unit, np.abs(ends[1:]))] = -np.inf
    best = np.flatnonzero(merits == merits.max())
    here = int(np.searchsorted(steps, 0.0))
    if here in best and 0.0 not in steps:
        return 0.0
    middles = (ends[best] + ends[best + 1]) / 2
    return float(middles[np.abs(middles).argmin()])


def _climb(
    pool: Pool, metric: Metric, start: Vector, bounds: Table, group: Mask, pick: np.random.RandomState
) -> Vector:
    """Take the best step along one column after another, in random order. A sweep first scales `group` as a whole."""
    weights, scores = start.copy(), pool.scores(start)
    for _ in range(_SWEEPS):
        before = weights.copy()
        if np.count_nonzero(group) > 1:
            slopes = pool.scores(weights * group)
            step = best_step(pool, metric, scores, slopes, *_GROUP_STEPS)
            weights += step * weights * group
            scores += step * slopes
        for column in pick.permutation(np.flatnonzero(bounds[0] < bounds[1])):
            low, high = bounds[:, column] - weights[column]
            if step := best_step(pool, metric, scores, pool.values[column], min(low, 0.0), max(high, 0.0)):
                weights[column] += step
                scores += step * pool.values[column]
        if (weights == before).all():
            break
    return weights


def _size(weights: Vector, spreads: Vector) -> float:
    """How far apart the weights put the candidates of a list. Only their direction matters for the ranking."""
    return math.fsum(np.abs(weights) * spreads)


def _best_share(pool: Pool, metric: Metric, start: Vector, unseen: Vector, seed: int) -> tuple[float, float]:
    """The share of the move from the scores of `start` to the scores `unseen` that pays best, and its gain."""
    pick, scores = np.random.RandomState([seed, RESTARTS]), pool.scores(start)
    draws = np.vstack([np.arange(pool.lists), pick.randint(pool.lists, size=(_RESAMPLINGS, pool.lists))])

    def merits(share: float) -> Vector:
        statistics = metric.of_lists(pool.statistics, pool.starts, scores + share * (unseen - scores))
        return _merits(metric, np.array([statistics[drawn].sum(axis=0) for drawn in draws]))

    at_start, found = merits(0.0), [(0.0, 0.0, 0.0)]
    for share in _SHARES:
        gains = merits(share) - at_start
        if (sure := gains[0] - _DOUBT * gains[1:].std()) > 0:
            found.append((sure, share, float(gains[0])))
    return max(found)[1:]


def search(
    pool: Pool, metric: Metric, start: Vector, seed: int, reach: float = math.inf, group: Mask | None = None
) -> Found:
    """Better weights for the columns of `pool`, of the same size as `start` unless that is zero.

    No column's weight moves so far that a usual difference in it counts for more than `reach` times that size, since a
    decoder's lists hold only the candidates that are good near the weights that made them.
    The columns of `group`, the sparse families, also move together.
    """
    (spreads, jumps), pick = pool.spreads(), np.random.RandomState(seed)
    group = np.zeros(len(start), bool) if group is None else group
    size, varies = _size(start, spreads), spreads > 0
    room = np.divide(reach * size if size else math.inf, jumps, out=np.zeros(len(start)), where=varies)
    bounds = np.array([start - room, start + room])
    results, seen = list[Vector](), list[Mask]()
    for _ in range(RESTARTS // 2):
        half = pick.permutation(pool.lists) % 2 == 0
        jitter = _JITTER * start * pick.uniform(-1, 1, len(start)) * varies
        for chosen, begin in ((half, start + jitter), (~half, start - jitter)):
            chosen = chosen if pool.lists > 1 else half
            weights = _climb(pool.part(chosen), metric, np.clip(begin, *bounds), bounds, group, pick)
            factor = (size or 1.0) / (_size(weights, spreads) or 1.0)
            results.append(np.where(varies, factor * weights, start))
            seen.append(chosen)
    # Each sentence is scored by the average of the restarts that have not seen it: one of each pair.
    lists, unseen = pool.list_of_candidate, np.zeros(pool.values.shape[1])
    for weights, chosen in zip(results, seen, strict=True):
        unseen += pool.scores(weights) * (~chosen if pool.lists > 1 else chosen)[lists] / (RESTARTS // 2)
    share, gain = _best_share(pool, metric, start, unseen, seed)
    weights = start + share * (np.mean(results, axis=0) - start)
    if share and size:
        weights = np.where(varies, weights * size / (_size(weights, spreads) or size), start)
    return Found(weights, gain)
