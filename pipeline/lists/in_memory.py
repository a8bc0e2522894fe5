"""The epochs of a `Ranker`, on a matrix in memory."""

from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from joblib import Parallel

from mixing.results import Mixed
from mixing.spaces import Ids, Space
from mixing.weights import Vector
from pipeline.candidates.trainer import RankingTrainer
from pipeline.config.request import Request
from pipeline.epochs import run_epochs
from pipeline.learning.figures import Figures, Place
from pipeline.learning.replica import Replica
from pipeline.lists.queries import Queries
from pipeline.metrics.base import Metric
from pipeline.run.folder import WorkFolder
from pipeline.run.history import History
from pipeline.run.memory_driver import MemoryDriver
from pipeline.run.schedule import Row
from shards.errors import InputError


class Fitted(NamedTuple):
    """A weight for each column: the best on the held-out queries, or without them the last."""

    coef: Vector
    best_epoch: int
    dev_scores: list[float]  # of each epoch; none without held-out queries


class _QueryTrainer(RankingTrainer):
    """Its weights are a list of one array, and its lines are the numbers of queries."""

    def __init__(self, request: Request, parts: dict[str, Queries]) -> None:
        super().__init__(request, WorkFolder(Path()))
        needs_spreads = request.conf.normalize or request.run.refine
        self._parts, self._spreads = parts, parts["train"].spreads() if needs_spreads else np.zeros(0)

    def check(self, *_: object) -> NoReturn:
        raise TypeError("queries in memory have no files to check or to prepare")

    def prepare(self, *_: object) -> NoReturn:
        self.check()

    def open(self, place: Place, replica: Replica, metric: Metric) -> Queries:
        if self._conf.normalize:
            replica.normalize(self._spreads.take)
        return self._parts[place.part]

    def review(self, figures: Figures) -> None:
        if not figures.statistics.get("rankable"):
            raise InputError("no query has two rows with different grades, so nothing can be learned")

    def family_of(self, feature: str) -> None:
        """All columns are dense."""

    def centre(self, space: Space) -> Vector:
        return np.zeros(len(space))

    def spreads(self, space: Space, ids: Ids) -> Vector:
        return self._spreads[ids]


def fit(request: Request, queries: Queries, dev: Queries | None = None) -> Fitted:
    """The request is resolved."""
    parts = {"train": queries} | ({"dev": dev} if dev else {})
    trainer, sizes = _QueryTrainer(request, parts), {name: len(part) for name, part in parts.items()}
    start = Mixed([np.zeros(queries.features.shape[1])], {})
    with Parallel(min(request.run.processes_at_once or 1, request.run.shards)) as parallel:
        driver = MemoryDriver(request, trainer, sizes, start, parallel)
        before = {"dev": -np.inf if dev else None}  # weights of zero rank nothing, so they do not compete
        history = History(request.run, len(driver.shard(0)), trainer.measure, before, [])
        weights = dict[int, Vector]()

        def keep_best(row: Row) -> None:
            weights[row["epoch"]] = driver.mixed.weights[0]
            for epoch in weights.keys() - {history.course().best_epoch}:
                del weights[epoch]

        run_epochs(driver, history, keep_best)
    ((best, coef),) = weights.items()
    return Fitted(coef, best, [row["dev"] for row in history.rows if row["dev"] is not None])
