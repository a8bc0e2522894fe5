"""Shards that hold only their share of the weights: those of the features that their lists have.

With many small shards, loading and saving all weights in each would cost far more than training. The driver fills in
what a shard has not touched, so the mixed weights and state are the same bit for bit.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

import mixing
from mixing.mean import Mixer
from mixing.selection import Selection
from mixing.spaces import Ids, SparseSpace
from mixing.state import State, load_state
from mixing.weights import Vector, Weights, grown
from pipeline.learning.optimizers import OPTIMIZERS, state_parts
from pipeline.learning.replica import Replica
from pipeline.run.folder import Checkpoint
from pipeline.run.plan import Plan

_MANY_WEIGHTS = 5_000_000  # in the copies of all shards together


def shares_pay(plan: Plan, start: Checkpoint) -> bool:
    """Whether whole copies would be costly, and a weight stays as it is in the shards that lack its feature."""
    conf, run = plan.conf, plan.run
    is_plain_mix = not (run.in_rounds or run.has_outer_optimizer) and run.mixing == "mean"
    if plan.module:
        return False
    moves_all = conf.gamma or conf.rescale or OPTIMIZERS[conf.optimizer].has_momentum
    needs_all = conf.keep or conf.pull_to_start or conf.iterations > 1
    if plan.provider != "lists" or plan.trainer != "ranking" or not is_plain_mix or moves_all or needs_all:
        return False
    return plan.shards > 1 and plan.shards * len(mixing.load(start.weights)) >= _MANY_WEIGHTS


class Share(NamedTuple):
    """What one shard has made of its features."""

    names: bytes  # each followed by NUL
    values: np.ndarray  # a row of weights, and one for each accumulator of the optimizer
    decays: Vector  # for each row, the factor on the values of all other features

    @classmethod
    def of(cls, replica: Replica, weights: Weights) -> Self:
        rows = [replica.vector(model) for model in (weights, *replica.state(for_file=False).values())]
        return cls(replica.names.packed(), np.array(rows), np.array([1.0, *replica.decays()]))

    def save(self, path: Path) -> None:
        np.savez(path, names=np.frombuffer(self.names, np.uint8), values=self.values, decays=self.decays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(arrays["names"].tobytes(), arrays["values"], arrays["decays"])


class Whole:
    """The weights and the state with which an epoch begins. Shares are cut from it, and completed by it."""

    def __init__(self, plan: Plan, start: Checkpoint) -> None:
        self._space, self._parts = SparseSpace(), state_parts(plan.conf)
        state = load_state(start.state, self._parts) if start.state else dict.fromkeys(self._parts, Weights())
        located = [self._space.locate(model) for model in (mixing.load(start.weights), *state.values())]
        self._rows: list[Vector] = [np.bincount(*row, len(self._space)).astype(np.float64) for row in located]
        self._known = len(self._space)

    def cut(self, names: bytes) -> tuple[Weights, State]:
        """The weights and the state of these features alone."""
        ids = self._space.names.add(names)
        ids = ids[ids < self._known]
        weights, *state = (self._space.model(ids, row[ids]) for row in self._rows)
        return weights, dict(zip(self._parts, state, strict=True))

    def _completed(self, share: Share) -> Iterable[tuple[Ids, Vector]]:
        """For each row, the ids and values that the shard's whole file would have had."""
        ids = self._space.names.add(share.names)
        is_known = ids < self._known
        for row, values, decay in zip(self._rows, share.values, share.decays, strict=True):
            known = row * decay
            known[ids[is_known]] = values[is_known]
            kept, is_new = np.flatnonzero(known), ~is_known & (values != 0)
            yield np.concatenate([kept, ids[is_new]]), np.concatenate([known[kept], values[is_new]])

    def mixed(self, shares: Iterable[Share], chosen: Selection) -> tuple[Weights, State]:
        """The selected mean of the weights, and the mean of the state."""
        space, mixer, count = self._space, Mixer(self._space, chosen), 0
        is_held, sums = np.zeros(0, bool), [np.zeros(0) for _ in self._parts]
        for share in shares:
            count += 1
            (ids, values), *state = self._completed(share)
            mixer.add(ids, values)
            is_held, sums = grown(is_held, len(space)), [grown(total, len(space)) for total in sums]
            is_held[ids] = True
            for total, row in zip(sums, state, strict=True):
                np.add.at(total, *row)
        means = (space.model(np.arange(len(space)), total[: len(space)] / count) for total in sums)
        return mixer.mean(count, count, among=np.flatnonzero(is_held)), dict(zip(self._parts, means, strict=True))
