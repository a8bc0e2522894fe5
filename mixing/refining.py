"""Refining: steps on the exact gradient of a penalised loss, summed over all shards.

A mean of the shards' weights depends on how the data was shared out, but a sum of their gradients does not.
Vowpal Wabbit also ends its mixed online pass with L-BFGS (Agarwal and others 2014).
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixing.spaces import Ids
from mixing.weights import Vector
from shards.errors import RunError

GRAIN = 2.0**-26  # each term of a sum over shards is rounded to a whole multiple of this
_MOST_GRAINS = 2.0**53

_REMEMBERED = 5  # steps, from which L-BFGS estimates the curvature
_SUFFICIENT = 1e-4  # a step is taken if it gains this share of what its slope promised
_LEAST_CUT, _MOST_CUT = 0.5, 0.02  # what is left of a step that was too long, at its first failure
_FAILURES = 8  # so many steps in a row that were too long end the search
_GROWTH = 4.0  # of the next step, after one along which the loss did not bend upwards
# The search ends once its last steps have together made less than a small share of its whole gain.
_LAST_STEPS, _SMALL_SHARE = 3, 0.004


class Slope(NamedTuple):
    """A loss and its gradient at some weights."""

    loss: float | None  # None if only the gradient is known, as with LambdaRank
    gradient: Vector


class Term(NamedTuple):
    """What some examples add to a `Slope`."""

    loss: float | None
    ids: Ids | slice  # the weights, all different, along which the gradient is given
    gradient: Vector


class Refined(NamedTuple):
    """The result of `refine`."""

    weights: Vector
    rounds: int  # how often the slope was asked for
    loss: float | None  # with the penalty
    gain: float  # by how much that has fallen; estimated from the gradients if the loss is unknown


Gather = Callable[[Any], Sequence[Any]]  # takes this worker's message, and returns those of all workers


def in_grains(values: Any) -> Any:
    """Rounded to whole multiples of `GRAIN`."""
    return np.rint(values / GRAIN) * GRAIN


def summed(terms: Iterable[Term], size: int, gather: Gather = lambda message: [message]) -> Slope:
    """The sum of the terms of all workers. It is exact, and so the same however the terms are shared out.

    If a term is not finite or past about 1e8, the gradient is NaN.
    """
    loss, grains, is_known, is_sound = 0, np.zeros(size, np.int64), True, True
    for term in terms:
        counts, is_known = np.rint(term.gradient / GRAIN), is_known and term.loss is not None
        if is_sound := is_sound and np.abs(counts).max(initial=0) < _MOST_GRAINS and math.isfinite(term.loss or 0):
            grains[term.ids] += counts.astype(np.int64)
            loss += round((term.loss or 0) / GRAIN)
    losses, vectors, known, sound = zip(*gather((loss, grains, is_known, is_sound)), strict=True)
    if not all(sound):
        return Slope(None, np.full(size, np.nan))
    return Slope(sum(losses) * GRAIN if all(known) else None, sum(vectors[1:], vectors[0]) * GRAIN)


def _dot(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """BLAS would sum in an order that depends on the processor and the threads."""
    return float(np.einsum("i,i", first, second, dtype=np.float64))


class _InverseCurvature:
    """L-BFGS's estimate (Nocedal 1980): a diagonal one, corrected by how the gradient changed in the last steps."""

    def __init__(self, diagonal: Vector) -> None:
        self._diagonal, self._scale = diagonal, 1.0
        self._steps = deque[tuple[NDArray[np.float32], NDArray[np.float32], float]](maxlen=_REMEMBERED)

    @property
    def is_guess(self) -> bool:
        """Whether no step has measured the size of the curvature."""
        return not self._steps

    def learn(self, step: Vector, change: Vector) -> None:
        """`change` is that of the gradient in this step."""
        if (bend := _dot(step, change)) > 0 and (weighted := _dot(change, self._diagonal * change)) > 0:
            self._steps.append((step.astype(np.float32), change.astype(np.float32), bend))
            self._scale = bend / weighted
        else:
            self._steps.clear()
            self._scale *= _GROWTH

    def times(self, gradient: Vector) -> Vector:
        result, shares = gradient.copy(), list[np.float64]()
        for step, change, bend in reversed(self._steps):
            shares.append(np.float64(_dot(step, result) / bend))
            result -= shares[-1] * change
        result *= self._scale * self._diagonal
        for step, change, bend in self._steps:
            result += (shares.pop() - _dot(change, result) / bend) * step
        return result


def refine(
    slope_at: Callable[[Vector], Slope],
    start: Vector,
    rounds: int,
    curvature: Vector | float = 1.0,
    penalty: Vector | float = 0.0,
    centre: Vector | float = 0.0,
) -> Refined:
    """Minimise a loss plus the sum of `penalty / 2 * (weights - centre) ** 2`, asking at most `rounds` slopes.

    `curvature` guesses the loss's second derivative along each weight, such as by the summed squares of the examples'
    gradients. Its proportions matter more than its size. A weight with infinite curvature stays as it is, as does one
    with neither curvature nor penalty. Equal slopes lead to equal weights, so every worker can take the steps itself.

    >>> refine(lambda w: Slope(None, w - [2, 4]), np.zeros(2), rounds=5, penalty=1.0).weights.tolist()
    [1.0, 2.0]
    """

    def penalised(weights: Vector) -> Slope:
        (loss, gradient), offset = slope_at(weights), weights - centre
        pull = penalty * offset
        return Slope(None if loss is None else loss + _dot(pull, offset) / 2, gradient + pull)

    stiffness = np.broadcast_to(curvature + penalty, start.shape)
    inverse = _InverseCurvature(np.divide(1, stiffness, out=np.zeros(len(start)), where=stiffness > 0))
    weights, here, asked = start, penalised(start), 1
    if not np.isfinite(here.gradient).all():
        raise RunError("the summed direction is not finite, or past 1e8, so it cannot be refined on; scale it down")
    step, gains, failures = -inverse.times(here.gradient), list[float](), 0
    while asked < rounds and failures < _FAILURES and (promised := -_dot(here.gradient, step)) > 0:
        there, asked = penalised(weights + step), asked + 1
        if here.loss is not None and there.loss is not None:
            gain = here.loss - there.loss
        elif (rise := _dot(there.gradient, step)) > 0 and inverse.is_guess:
            gain = 0.0  # such a step may be far too long, and the slope at its end need not show that
        else:
            gain = (promised - rise) / 2  # the trapezoid rule
        if not gain >= _SUFFICIENT * promised:
            failures += 1
            lowest = promised / (promised - gain) / 2  # on the parabola with this slope and this gain
            step *= min(lowest if lowest > _MOST_CUT else _MOST_CUT, _LEAST_CUT**failures)
            continue
        inverse.learn(step, there.gradient - here.gradient)
        weights, here, failures = weights + step, there, 0
        gains.append(gain)
        if sum(gains[-_LAST_STEPS:]) < _SMALL_SHARE * sum(gains):
            break
        step = -inverse.times(here.gradient)
    return Refined(weights, asked, here.loss, sum(gains))
