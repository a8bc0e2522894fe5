"""The penalised loss on lists: on those that a learner is given, and on those that were kept of a decoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from mixing.refining import GRAIN, Gather, Term, summed
from mixing.spaces import Ids, SparseSpace
from mixing.weights import Vector
from pipeline import _native
from pipeline.candidates import records
from pipeline.candidates.kept import KeptLists
from pipeline.candidates.summing import SummedLoss, bounded_gains, mass_of
from pipeline.learning.ranking import RankingLearner
from pipeline.learning.refining import Folds, HeldShard, Objective
from pipeline.rows import Matrix
from shards.bitext import Sentence

_FOLDS = 5  # one list in so many is held out while the penalty is chosen


class _List(NamedTuple):
    """The candidates of a sentence that take part under some weights."""

    features: Matrix
    rows: Ids
    gold: Vector
    model: Vector


@dataclass(frozen=True)
class GivenLists:
    """The lists that the learners of a worker's shards find. A feature is seen divided by its unit."""

    learners: Sequence[RankingLearner]
    shards: Sequence[HeldShard]
    loss: SummedLoss
    units: Vector

    def _lists(self, weights: Vector, held_out: bool | None = None) -> Iterator[_List]:
        for learner, shard in zip(self.learners, self.shards, strict=True):
            lines = (line for line in shard.lines() if held_out in (None, line.id % _FOLDS == _FOLDS - 1))
            for sentence in map(Sentence.of, lines):
                if found := learner.source.candidates(sentence, weights, 0):
                    rows, gold = np.sort(found.ranking), learner.metric.gold(found.statistics, found.ranking)
                    yield _List(found.features, rows, gold[rows], found.model[rows])

    def _direction(self, listed: _List, factors: Vector) -> tuple[Ids, Vector]:
        ids, values = listed.features.combine(factors, listed.rows)
        known = ids < len(self.units)
        return ids[known], values[known] / self.units[ids[known]]

    def terms(self, weights: Vector, held_out: bool | None = None) -> Iterator[Term]:
        """Of all lists, or only of those that are held out or that are not."""
        for listed in self._lists(weights, held_out):
            loss, factors = self.loss.of_lists(listed.gold, listed.model, np.array([0, len(listed.rows)]))
            ids, direction = self._direction(listed, factors)
            yield Term(loss, ids, -direction)

    def objective(self, start: Vector, centre: Vector, frozen: Ids, gather: Gather) -> Objective:
        """A first pass finds how much the lists move: in all, which sets the penalty, and along each feature."""
        count = 0

        def sizes() -> Iterator[Term]:
            nonlocal count
            for listed in self._lists(start):
                factors = self.loss.first_factors(listed.gold, listed.model)
                ids, direction = self._direction(listed, factors)
                count += 1
                yield Term(mass_of(factors), ids, np.abs(direction))

        mass, curvature = summed(sizes(), len(start), gather)
        curvature /= self.loss.unit
        curvature[frozen] = np.inf
        penalty = self.loss.penalty((mass or 0) / max(1, sum(gather(count))))
        folds = Folds(partial(self.terms, held_out=False), partial(self.terms, held_out=True))
        return Objective(start, self.terms, curvature, penalty, centre, units=self.units, folds=folds)


def kept_terms(
    kept: Sequence[KeptLists], space: SparseSpace, loss: SummedLoss, worths: Vector, mass: float, spool: IO[bytes]
) -> Callable[[Vector], Iterator[Term]]:
    """The loss of kept lists on the features of `space`. A gold score is the statistics times `worths`.

    `mass` is that of a usual list. How each store's features are numbered waits in the empty file `spool`, so that
    memory follows one store.
    """
    size, kinds = len(space), [np.int32]
    places = [records.append(spool, [space.names.copy().add(each.names()).clip(max=size)], kinds) for each in kept]
    spool.flush()

    def terms(weights: Vector) -> Iterator[Term]:
        weights = np.append(weights, 0.0)  # that of all other features
        for lists, place in zip(kept, places, strict=True):
            (ids,), total = records.read(spool, place, kinds), 0.0
            own, direction = weights[ids], np.zeros(len(ids))
            for block in lists.blocks():
                gold = bounded_gains(block.statistics @ worths, block.starts, mass)
                value, factors = loss.of_lists(gold, _native.edit_scores(block.edits, own), block.starts)
                _native.add_edits(block.edits, factors, GRAIN, direction)
                total += value or 0.0
            yield Term(total, ids[ids < size], -direction[ids < size])

    return terms
