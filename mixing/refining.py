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

_SUFFICIENT = 1e-4  # a step is taken if it gains this share of what its slope promised
_LEAST_CUT, _MOST_CUT = 0.5, 0.02  # what is left of a step that was too long, at its first failure
_FAILURES = 8  # so many steps in a row that were too long end the search
_GROWTH = 4.0  # of the next step, after one along which the loss did not bend upwards
_LAST_STEPS = 3  # whose gain decides whether the search goes on

Floats = NDArray[Any]  # a vector of float64, or of float32
Dot = Callable[[Floats, Floats], float]
Gather = Callable[[Any], Sequence[Any]]  # takes this worker's message, and returns those of all workers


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


def dot(first: Floats, second: Floats) -> float:
    """BLAS would sum in an order that depends on the processor and the threads."""
    return float(np.einsum("i,i", first, second, dtype=np.float64))


class _InverseCurvature:
    """L-BFGS's estimate (Nocedal 1980): a diagonal one, corrected by how the gradient changed in the last steps."""

    def __init__(self, diagonal: Floats, remembered: int, dot: Dot) -> None:
        self._diagonal, self._scale, self._dot = diagonal, 1.0, dot
        self._steps = deque[tuple[Floats, Floats, float]](maxlen=remembered)

    @property
    def is_guess(self) -> bool:
        """Whether no step has measured the size of the curvature."""
        return not self._steps

    def learn(self, step: Floats, change: Floats) -> None:
        """`change` is that of the gradient in this step."""
        if (bend := self._dot(step, change)) > 0 and (weighted := self._dot(change, self._diagonal * change)) > 0:
            self._steps.append((step, change, bend))
            self._scale = bend / weighted
        else:
            self._steps.clear()
            self._scale *= _GROWTH

    def step_against(self, gradient: Floats) -> Floats:
        result, shares, spare = -gradient, list[float](), np.empty_like(gradient)
        for step, change, bend in reversed(self._steps):
            shares.append(self._dot(step, result) / bend)
            result -= np.multiply(shares[-1], change, out=spare)
        result *= np.multiply(self._scale, self._diagonal, out=spare)
        for step, change, bend in self._steps:
            result += np.multiply(shares.pop() - self._dot(change, result) / bend, step, out=spare)
        return result


def refine(
    slope_at: Callable[[Floats], Slope],
    start: Floats,
    rounds: int,
    curvature: Floats | float = 1.0,
    penalty: Floats | float = 0.0,
    centre: Floats | float = 0.0,
    *,
    tolerance: float = 0.004,
    remembered: int = 5,
    dot: Dot = dot,
) -> Refined:
    """Minimise a loss plus the sum of `penalty / 2 * (weights - centre) ** 2`, asking at most `rounds` slopes.

    `curvature` guesses the loss's second derivative along each weight, such as by the summed squares of the examples'
    gradients. A weight with infinite curvature stays as it is, as does one with neither curvature nor penalty.
    The search ends once its last steps have together made less than the share `tolerance` of its whole gain.

    Equal slopes lead to equal weights, so every worker can take the steps itself. A worker may also hold only a part
    of each vector, if the loss and `dot` are those of the whole. All vectors keep the type of `start`.

    >>> refine(lambda w: Slope(None, w - [2, 4]), np.zeros(2), rounds=5, penalty=1.0).weights.tolist()
    [1.0, 2.0]
    """

    def penalised(weights: Floats) -> Slope:
        (loss, gradient), offset = slope_at(weights), weights - centre
        pull = penalty * offset
        return Slope(None if loss is None else loss + dot(pull, offset) / 2, gradient + pull)

    stiffness = np.broadcast_to(curvature + penalty, start.shape)
    diagonal = np.divide(1, stiffness, out=np.zeros_like(start), where=stiffness > 0)
    inverse, weights, here, asked = _InverseCurvature(diagonal, remembered, dot), start, penalised(start), 1
    if not math.isfinite(dot(here.gradient, here.gradient)):
        raise RunError("the summed direction is not finite, or past 1e8, so it cannot be refined on; scale it down")
    step, gains, failures = inverse.step_against(here.gradient), list[float](), 0
    while asked < rounds and failures < _FAILURES and (promised := -dot(here.gradient, step)) > 0:
        there, asked = penalised(trial := weights + step), asked + 1
        if here.loss is not None and there.loss is not None:
            gain = here.loss - there.loss
        elif (rise := dot(there.gradient, step)) > 0 and inverse.is_guess:
            gain = 0.0  # such a step may be far too long, and the slope at its end need not show that
        else:
            gain = (promised - rise) / 2  # the trapezoid rule
        if not gain >= _SUFFICIENT * promised:
            failures += 1
            lowest = promised / (promised - gain) / 2  # on the parabola with this slope and this gain
            step *= min(lowest if lowest > _MOST_CUT else _MOST_CUT, _LEAST_CUT**failures)
            continue
        inverse.learn(step, there.gradient - here.gradient)
        weights, here, failures = trial, there, 0
        gains.append(gain)
        if sum(gains[-_LAST_STEPS:]) < tolerance * sum(gains):
            break
        step = inverse.step_against(here.gradient)
    return Refined(weights, asked, here.loss, sum(gains))
