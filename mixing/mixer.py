"""`Mixer`: from the results of all shards to the start of the next round."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np

from mixing import selection
from mixing.mean import WeightMean, mix_selected, several
from mixing.outer import OuterOptimizer
from mixing.results import Changes, Located, Mixed, Origin, State, Trained
from mixing.selection import Selection
from mixing.spaces import SparseSpace, holds_arrays
from mixing.state import StateMean
from mixing.weights import Vector, grown
from shards.errors import InputError, nearest

RULES = ("mean", "visits")
_FEW_VISITS = 30  # up to about so many, the shards' changes of a feature simply add up


class Mixer:
    """What `parallelize` does after an epoch: the rule of mixing, the selection, the mean state and the outer step.

    `select` is as for `mix`, and the next three are the flags `--mixing`, `--outer-rate` and `--outer-momentum`.
    `is_dense` tells the rule `visits` which features take the mean. Neither the selection nor the outer step touches
    the arrays that `buffers` names.

    >>> mixer = Mixer("l2 select_k 1", outer_rate=2)
    >>> weights, state = mixer.combine({"a": 1.0}, [{"a": 2.0}, Trained({"a": 3.0, "b": 0.1}, {"squares": {"a": 8.0}})])
    >>> weights, state
    (Weights({'a': 4.0}), {'squares': Weights({'a': 4.0})})
    """

    def __init__(
        self,
        select: str | Selection | None = None,
        *,
        rule: str = "mean",
        outer_rate: float = 1.0,
        outer_momentum: float = 0.0,
        is_dense: Callable[[str], bool] = lambda name: False,
        buffers: Collection[str] = (),
    ) -> None:
        if rule not in RULES:
            raise InputError(f"the rule cannot be '{rule}'; {nearest(rule, RULES)}")
        if not (0 <= outer_rate < math.inf and 0 <= outer_momentum < 1):
            raise InputError("outer_rate must be at least 0, and outer_momentum at least 0 and below 1")
        self.selection = select if isinstance(select, Selection) else selection.parse(select)
        self.rule, self._is_dense, self._buffers = rule, is_dense, buffers
        self.outer = OuterOptimizer(outer_rate, outer_momentum, buffers)

    @property
    def velocity(self) -> Any:
        """The outer optimizer's state, in the form of a model. Save it, and set it again, to resume."""
        return self.outer.velocity

    @velocity.setter
    def velocity(self, velocity: Any) -> None:
        self.outer.velocity = velocity

    def combine(self, weights: Any, results: Iterable[Any], state: State | None = None) -> Mixed:
        """The weights and the state after a round that began with `weights` and `state`.

        Each result is a shard's model, or a `Trained` with its state. They are read once, in the order of the shards.
        """
        mixed = self.mean(Mixed(weights, state or {}), results)
        return mixed._replace(weights=self.outer.step(weights, mixed.weights))

    def mean(self, start: Mixed, results: Iterable[Any]) -> Mixed:
        """`combine` without the outer step."""
        given = several(results, "combine takes the results of all shards, as in combine(weights, [a, b])")
        shards: Iterator[Any] = (each if isinstance(each, Trained | Changes) else Trained(each) for each in given)
        if (first := next(shards, None)) is None:
            raise InputError("no models to mix")
        has_arrays, shards = (
            isinstance(first, Trained) and holds_arrays(first.weights),
            itertools.chain([first], shards),
        )
        if self.rule == "visits" and has_arrays:
            raise InputError("the rule 'visits' is for sparse weights")
        return self._of_arrays(shards) if has_arrays else self._of_sparse(Origin(start), shards)

    def _of_arrays(self, results: Iterable[Trained]) -> Mixed:
        state = StateMean()

        def models() -> Iterator[Any]:
            for result in results:
                state.take(result.state)
                yield result.weights

        weights = mix_selected(models(), self.selection, buffers=self._buffers)
        return Mixed(weights, state.of_model(weights))

    def _of_sparse(self, origin: Origin, results: Iterable[Trained | Changes]) -> Mixed:
        if not isinstance(space := origin.space, SparseSpace):
            raise InputError("a model of arrays cannot be combined with sparse weights")
        mean, state, by_visits = WeightMean(space, self.selection), StateMean(space), _ByVisits(origin)
        for result in results:
            weights, visits, accumulators = origin.located(result)
            if self.rule == "visits":
                if isinstance(result, Trained) and result.visits is None:
                    raise InputError("the rule 'visits' needs a Trained with visits from each shard")
                by_visits.add(weights, visits)
            else:
                mean.add(*weights)
            state.add(accumulators)
        models = state.shards
        if self.rule == "visits":  # the selection then goes by the size of the mixed weights
            mixed, models = by_visits.weights(state.shards, self._is_dense), 1
            mean.add(np.flatnonzero(mixed), mixed[mixed != 0])
        kept, values = mean.selected(models, models)
        return Mixed(space.model(kept, values), state.of_ids(kept))


class _ByVisits:
    """Adds up the shards' changes of each sparse feature, and divides by about the root of its visits in all of them.

    The mean would dilute a rare feature by the number of shards, and the plain sum would overshoot for a common one.
    The root is what AdaGrad would divide by, and it does not depend on how the sentences are shared out.
    """

    def __init__(self, origin: Origin) -> None:
        self._origin, self._changes, self._visits = origin, np.zeros(0), np.zeros(0)

    def add(self, weights: Located, visits: Located) -> None:
        size = len(self._origin.space)
        self._changes, self._visits = grown(self._changes, size)[:size], grown(self._visits, size)[:size]
        self._changes += np.bincount(*weights, size) - self._origin.unchanged(size)
        self._visits[visits[0]] += visits[1]

    def weights(self, shards: int, is_dense: Callable[[str], bool]) -> Vector:
        divisors = np.sqrt(1 + self._visits / _FEW_VISITS)
        # Every shard moves a dense feature all the way by itself. One that is visited only a few times does no harm.
        common = np.flatnonzero(self._visits >= _FEW_VISITS)
        divisors[[id for id in common.tolist() if is_dense(self._origin.space.name(id))]] = shards
        mixed: Vector = self._origin.unchanged(len(divisors)) + self._changes / divisors
        return mixed
