"""Bringing translations to about the length of their references, by the one weight that stands for length.

Lists hold only candidates that are nearly as long as the best one. If that is far too short, a line search on them
pushes every weight that adds a word as far as it may, and the decoder then overshoots by far.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixing.weights import Vector
from pipeline.learning.pool import Pool
from pipeline.rows import best_rows

FAR = 0.05  # from 1, for a length ratio

_WANTED, _CLOSE = 0.99, 0.015
_TRUSTED = 0.015  # the change of the log ratio that lists can show
_MOST_TRIALS = 4


class Lever(NamedTuple):
    """The column that counts words."""

    column: int
    slope: float  # of the log of the length ratio, in that column's weight


def find_lever(pool: Pool, weights: Vector, length_column: int) -> Lever | None:
    """None if no column is proportional to the length, or the lists hold no other lengths."""
    firsts = np.repeat(pool.starts[:-1], np.diff(pool.starts))
    lengths = pool.statistics[:, length_column]
    longer, changes = lengths - lengths[firsts], pool.values - pool.values[:, firsts]
    norms = np.sqrt((changes * changes).sum(axis=1) * (longer * longer).sum())
    likeness = np.divide((changes * longer).sum(axis=1), norms, out=np.zeros(len(norms)), where=norms > 0)
    column = int(np.abs(likeness).argmax())
    scores = pool.scores(weights)
    if abs(likeness[column]) < 0.8 or not (gap := np.abs(scores - scores[firsts]).mean()):
        return None
    for step in math.copysign(gap, likeness[column]) * 1.5 ** np.arange(-12.0, 8.0):
        moved = (scores + sign * step * pool.values[column] for sign in (-1, 1))
        shorter, longest = (lengths[best_rows(each, pool.starts)].sum() for each in moved)
        if shorter and (change := math.log(longest / shorter)) >= 2 * _TRUSTED:
            return Lever(column, change / (2 * step))
    return None


def step_to_length(lever: Lever, ratio: float, ratio_after: Callable[[float], float]) -> float:
    """The change of the lever's weight that brings `ratio` near 1. `ratio_after` decodes under such a change."""
    misses, slope, step = {0.0: math.log(ratio / _WANTED)}, lever.slope, 0.0
    for _ in range(_MOST_TRIALS):
        last, step = step, step - misses[step] / slope
        misses[step] = math.log(max(ratio_after(step), 0.01) / _WANTED)
        if abs(misses[step]) < _CLOSE or (slope := (misses[step] - misses[last]) / (step - last)) * lever.slope <= 0:
            break
    return min(misses, key=lambda tried: abs(misses[tried]))
