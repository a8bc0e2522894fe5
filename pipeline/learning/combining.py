"""From the weights of all shards to those of the next round: the rule of mixing, and the outer optimizer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixing.mean import mix_selected
from mixing.selection import Selection
from mixing.spaces import ArraySpace, SparseSpace, space_of
from mixing.weights import Vector, Weights, grown
from pipeline.config.settings import MixingOptions
from pipeline.learning.columns import FamilyOf

_FEW_VISITS = 30  # up to about so many, the shards' changes of a feature simply add up


class Contribution(NamedTuple):
    """What one shard has made of a round."""

    weights: Any
    visits: Weights | None = None  # the steps in which each feature was in the direction, for `--mixing visits`


def _by_visits(start: Weights, contributions: Iterable[Contribution], family_of: FamilyOf) -> Weights:
    """Add up the shards' changes of each sparse feature, and divide by about the root of its visits in all of them.

    The mean would dilute a rare feature by the number of shards, and the plain sum would overshoot for a common one.
    The root is what AdaGrad would divide by, and it does not depend on how the sentences are shared out.
    """
    space, shards = SparseSpace(), 0
    base = space.locate(start)[1]
    changes, visits = np.zeros(0), np.zeros(0)
    for weights, visited in contributions:
        ids, values = space.locate(weights)
        visited_ids, counts = space.locate(visited)
        base, changes, visits = (grown(vector, len(space)) for vector in (base, changes, visits))
        change = -base[: len(space)]
        change[ids] += values
        changes[: len(space)] += change
        visits[visited_ids] += counts
        shards += 1
    divisors = np.sqrt(1 + visits[: len(space)] / _FEW_VISITS)
    # Every shard moves a dense feature all the way by itself. One that is visited only a few times does no harm.
    common = np.flatnonzero(visits >= _FEW_VISITS)
    names = space.names.pack(common).decode().split("\0")[:-1]
    divisors[common[np.array([family_of(name) is None for name in names], bool)]] = shards
    mixed = base[: len(space)] + changes[: len(space)] / divisors
    return space.model(np.flatnonzero(mixed), mixed[mixed != 0])


@dataclass
class Combiner:
    """Ends a round. The driver has one for each epoch, and under `--sync-every` each worker has one too."""

    options: MixingOptions
    selection: Selection
    family_of: FamilyOf | None  # needed for `--mixing visits`
    velocity: Any = None  # of the outer optimizer, in the form of the weights; None while it is at rest

    def combine(self, start: Any, contributions: Iterable[Contribution]) -> Any:
        """The weights after a round that began with `start`."""
        if self.options.mixing == "visits":
            assert self.family_of
            mixed = mix_selected([_by_visits(start, contributions, self.family_of)], self.selection)
        else:
            mixed = mix_selected((contribution.weights for contribution in contributions), self.selection)
        return self._outer_step(start, mixed) if self.options.has_outer_optimizer else mixed

    def _outer_step(self, start: Any, mixed: Any) -> Any:
        """Take the round's change as a step with Nesterov's momentum, as DiLoCo does (Douillard and others 2023).

        What the selection has dropped stays dropped, and integer arrays stay as they are mixed.
        """
        space = space_of(mixed)
        ids, values = space.locate(mixed)

        def at_ids(model: Any) -> Vector:
            if model is None:
                return np.zeros(len(ids))
            located, found = space.locate(model)
            return np.bincount(located, found, len(space)).astype(np.float64)[ids]

        moves = np.ones(len(ids), bool)
        if isinstance(space, ArraySpace):
            moves = values != 0
            moves[space.counters()] = False
        momentum, before = self.options.outer_momentum, at_ids(start)
        velocity = np.where(moves, momentum * at_ids(self.velocity) + values - before, 0.0)
        stepped = before + self.options.outer_rate * (values - before + momentum * velocity)
        self.velocity = space.model(ids, velocity)
        return space.model(ids, np.where(moves, stepped, values))
