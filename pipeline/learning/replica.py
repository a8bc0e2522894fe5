"""One copy of the weights in training, with its optimizer, and the step that changes them."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from mixing._native import NameTable
from mixing.results import Changes, Origin, State, Trained
from mixing.spaces import ArraySpace, Ids, Model, Space, SparseSpace
from mixing.weights import Vector, grown
from pipeline.learning.optimizers import OPTIMIZERS
from pipeline.learning.options import StepOptions
from pipeline.learning.penalties import Penalties
from shards.errors import RunError


class Direction(NamedTuple):
    """Where some sentences would move the weights: a sum over them, and over the terms of their loss."""

    ids: Ids
    values: Vector
    sentences: int
    terms: int = 0


NO_DIRECTION = Direction(np.zeros(0, np.int32), np.zeros(0), 0)


def total(directions: Iterable[Direction]) -> Direction:
    """The sum of directions. Each feature is summed in the order given."""
    result, waiting = NO_DIRECTION, list[Direction]()
    for direction in directions:
        waiting.append(direction)
        if len(waiting) == 256:
            result, waiting = _total([result, *waiting]), []
    return waiting[0] if result is NO_DIRECTION and len(waiting) == 1 else _total([result, *waiting])


def _total(parts: list[Direction]) -> Direction:
    ids, places = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
    values = np.bincount(places, np.concatenate([part.values for part in parts]), len(ids)).astype(np.float64)
    return Direction(ids, values, sum(part.sentences for part in parts), sum(part.terms for part in parts))


def _length(values: Vector) -> float:
    return math.sqrt(math.fsum((values * values).tolist()))  # exact, so the order of the ids cannot matter


class Replica:
    """The weights that a learner changes. A worker loads one for each shard, and a scheme saves or exchanges it."""

    def __init__(
        self, space: Space, options: StepOptions, scale: float = 1.0, steps: int = 0, limit: int | None = None
    ) -> None:
        """`scale` is the schedule's factor. The shard has made `steps` so far, and may make `limit` in all."""
        self.space, self.scale, self.steps = space, scale, steps
        self.weights: Vector = np.zeros(0)
        self._options, self._limit = options, limit
        self._optimizer = OPTIMIZERS[options.optimizer](options)
        self._spreads: Callable[[Ids], Vector] | None = None
        self._penalties = Penalties(options)
        self._frozen = np.zeros(0, bool)
        self._visits: Vector | None = None
        self._first_step, self._missed = steps, np.zeros(0)  # each change, times the steps that came before it

    @property
    def exhausted(self) -> bool:
        """Whether it has made all the steps that it may."""
        return self._limit is not None and self.steps >= self._limit

    @property
    def names(self) -> NameTable:
        """The names of sparse weights, to which a source of candidates adds its features. Arrays have none."""
        return self.space.names if isinstance(self.space, SparseSpace) else NameTable()

    @property
    def averages_steps(self) -> bool:
        """Whether it keeps what `mean_over_steps` needs."""
        return self._options.average_steps

    def fit(self) -> Vector:
        """The weights, with an entry for every feature that the space now has."""
        if len(self.weights) < len(self.space):
            self.weights = grown(self.weights, len(self.space))
            for accumulator in self._optimizer.state.values():
                accumulator.resize(len(self.weights))
        return self.weights[: len(self.space)]

    def vector(self, model: Model) -> Vector:
        """Named values as a vector like the weights."""
        ids, values = self.space.locate(model)
        vector = np.zeros(len(self.fit()))
        vector[ids] = values
        return vector

    def model(self, vector: Vector | None = None, *, for_file: bool = True) -> Any:
        """The weights, or another vector, under their names and without zeros. For a file they are sorted by name."""
        vector = self.fit() if vector is None else vector
        ids: Ids = np.flatnonzero(vector)
        ids = self.space.ordered(ids) if for_file else ids
        return self.space.model(ids, vector[ids])

    def arrays(self, vector: Vector, counters: bool = False) -> dict[str, Vector]:
        """Views of a vector like the weights: of the parts that are trained, or else of those that count something."""
        if not isinstance(space := self.space, ArraySpace):
            return {} if counters else {"weights": vector}
        return {name: vector[place] for name, place in space.places().items() if space.is_counter(name) == counters}

    def begin(self, origin: Origin) -> None:
        """Take the weights and the state of an origin, of whose space this replica's is a copy."""
        self.fit()[: len(origin.weights)] = origin.weights
        for part, vector in origin.state.items():
            self._optimizer.state[part][np.arange(len(vector))] = vector

    def load(self, model: Model, state: State | None = None) -> None:
        vector = self.vector(model)
        self.fit()[:] = vector
        for part, saved in (state or {}).items():
            vector = self.vector(saved)
            self._optimizer.state[part][np.arange(len(vector))] = vector

    def _accumulators(self) -> dict[str, Vector]:
        ids = np.arange(len(self.fit()))
        return {part: accumulator[ids] for part, accumulator in self._optimizer.state.items()}

    def result(self, weights: Vector | None = None) -> Trained:
        """The weights, or these in their place, with the state and with the visits since the last result."""
        visits = None if self._visits is None else self.model(self._visits)
        self._visits = None if self._visits is None else np.zeros(0)
        state = {part: self.model(vector) for part, vector in self._accumulators().items()}
        return Trained(self.model(weights), state, visits)

    def changes(self, origin: Origin, weights: Vector) -> Changes | Trained:
        """Like `result`, with only those sparse features that differ from the origin's. Arrays change as a whole."""
        if not isinstance(self.space, SparseSpace):
            return self.result(weights)
        size, state = len(self.fit()), self._accumulators()
        decays = {part: accumulator.total_decay for part, accumulator in self._optimizer.state.items()}
        weights, visits = (grown(np.zeros(0) if v is None else v, size)[:size] for v in (weights, self._visits))
        differs = (weights != origin.unchanged(size)) | (visits != 0)
        for part, vector in state.items():
            differs |= vector != origin.unchanged(size, part, decays[part])
        ids = np.flatnonzero(differs)
        return Changes(self.names.pack(ids), np.array([row[ids] for row in (weights, visits, *state.values())]), decays)

    def normalize(self, spreads: Callable[[Ids], Vector]) -> None:
        """Step as if each feature had been divided by its spread, where that is not zero."""
        self._spreads = spreads

    def pull_towards(self, centre: Model) -> None:
        """Have the penalties pull towards these weights, and not towards zero."""
        self._penalties.centre = self.vector(centre)

    def freeze(self, names: Iterable[str]) -> None:
        """Leave these features out of all directions."""
        self._frozen = self.vector(dict.fromkeys(names, 1.0)) != 0

    def count_visits(self) -> None:
        """From now on, count for each feature the steps whose direction has it."""
        self._visits = np.zeros(0)

    def step(self, direction: Direction, count: int) -> None:
        """Step on the mean of a direction that is a sum of `count` terms."""
        if self._options.disable_learning:
            return
        weights = self.fit()
        self.steps += 1
        if len(self._frozen):
            self._frozen = grown(self._frozen, len(weights))
            moves = ~self._frozen[direction.ids]
            direction = direction._replace(ids=direction.ids[moves], values=direction.values[moves])
        if self._visits is not None:
            self._visits = grown(self._visits, len(weights))
            self._visits[direction.ids] += 1
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._per_spread(direction.ids, direction.values / count)
            if (most := self._options.clip_gradient) and (length := _length(values)) > most:
                values = values * (most / length)
            ids, change = self._optimizer.change(direction.ids, values, self.steps)
            if self._options.gamma and direction.terms:
                self._penalties.shrink(weights, self.scale)
            before = weights[ids]
            after = before + self._per_spread(ids, change) * self.scale
        self.check(ids, after)
        weights[ids] = after
        if self._options.l1_reg:
            self._penalties.clip(weights, ids[after != before])
        if self._options.average_steps:
            self._missed = grown(self._missed, len(weights))
            self._missed[ids] += (self.steps - self._first_step - 1) * (weights[ids] - before)
        if self._options.rescale and (length := _length(weights[weights != 0])):
            weights /= length

    def mean_over_steps(self) -> Vector:
        """The averaged perceptron's weights (Collins 2002), over this replica's steps."""
        weights = self.fit()
        missed: Vector = grown(self._missed, len(weights))[: len(weights)]
        return weights - missed / max(1, self.steps - self._first_step)

    def check(self, ids: Ids, values: Vector) -> None:
        """Fail the run if one of these new weights is not finite."""
        if not np.isfinite(values).all():
            name = min(self.space.name(id) for id in ids[~np.isfinite(values)].tolist())
            raise RunError(f"the weight of '{name}' is no longer finite; lower learning_rate, or set clip_gradient")

    def _per_spread(self, ids: Ids, values: Vector) -> Vector:
        if self._spreads is None:
            return values
        spreads = self._spreads(ids)
        return values / np.where(spreads > 0, spreads, 1.0)
