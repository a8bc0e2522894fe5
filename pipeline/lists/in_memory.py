"""The epochs of a `Ranker`: the steps of a run, on a matrix in memory and without a work folder."""

from typing import Any, NamedTuple

import numpy as np

from mixing import selection
from mixing.spaces import ArraySpace
from mixing.state import State, mix_state
from mixing.weights import Vector
from pipeline.config.request import Request
from pipeline.config.settings import Conf
from pipeline.learning.combining import Combiner, Contribution
from pipeline.learning.losses import LOSSES
from pipeline.learning.passes import run_passes
from pipeline.learning.ranking import RankingLearner
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.lists.queries import Queries
from pipeline.metrics import make_metric
from shards.corpus import Line, Positions
from shards.errors import InputError


class _Trained(NamedTuple):
    """What a shard has made of an epoch, or what it begins with. The weights are a list of one array."""

    weights: Any
    state: State
    steps: int = 0
    rankable: bool = True


def _train(
    conf: Conf, queries: Queries, spreads: Vector | None, shard: Positions, epoch: int, start: _Trained
) -> _Trained:
    replica, metric = Replica(ArraySpace(start.weights), conf, steps=start.steps), make_metric(conf)
    replica.load(start.weights, start.state)
    if spreads is not None:
        replica.normalize(spreads.take)
    learner = RankingLearner(
        conf, queries, metric, LOSSES[conf.loss](conf, metric), replica, Traces(replica.names), epoch
    )
    weights = run_passes(learner, conf, lambda: (Line(query, b"") for query in shard.tolist()), str)
    return _Trained(weights, replica.state(), replica.steps, bool(learner.figures.statistics["rankable"]))


def fit(request: Request, queries: Queries) -> Vector:
    """The weights of the last epoch. The request is resolved."""
    from joblib import Parallel, delayed

    conf, run, shards = request.conf, request.run, min(request.run.shards, len(queries))
    spreads, combiner = (
        queries.spreads() if conf.normalize else None,
        Combiner(run, selection.parse(run.lplp_args), None),
    )
    starts = [_Trained([np.zeros(queries.features.shape[1])], {})] * shards
    order, pick = np.arange(len(queries)), np.random.RandomState(conf.seed)
    with Parallel(min(run.processes_at_once or 1, shards)) as parallel:
        for epoch in range(run.epochs):
            order = pick.permutation(order) if run.reshard or (run.randomize and not epoch) else order
            tasks = zip(np.array_split(order, shards), starts, strict=True)
            trained = parallel(delayed(_train)(conf, queries, spreads, shard, epoch, start) for shard, start in tasks)
            if not any(each.rankable for each in trained):
                raise InputError("no query has two rows with different grades, so nothing can be learned")
            weights = combiner.combine(starts[0].weights, (Contribution(each.weights) for each in trained))
            state = mix_state((each.state for each in trained), keep=weights) if trained[0].state else {}
            starts = [_Trained(weights, state, each.steps) for each in trained]
    final: Vector = starts[0].weights[0]
    return final
