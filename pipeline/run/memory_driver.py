"""The steps of an epoch without a work folder, for an estimator whose data is in memory."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from mixing.results import Changes, Mixed, Origin, Trained
from pipeline.config.request import Request
from pipeline.learning.figures import Figures, Place, Scored
from pipeline.learning.passes import run_passes
from pipeline.learning.refining import HeldShard
from pipeline.run.driver import Driver, Training
from pipeline.run.online import OnlineTrainer
from pipeline.run.shard import shard_positions
from pipeline.run.trainer import Refinement
from shards.corpus import Line, Positions


def _lines(positions: Positions) -> list[Line]:
    return [Line(position, b"") for position in positions.tolist()]


def _train(
    trainer: OnlineTrainer, place: Place, shard: Positions, origin: Origin, scale: float, steps: int
) -> tuple[Trained | Changes, Figures, int, float]:
    began, learner = time.monotonic(), trainer.learner_from(origin, place, scale, steps)
    weights = run_passes(learner, trainer.conf, lambda: _lines(shard), str)
    return learner.replica.changes(origin, weights), learner.figures, learner.replica.steps, time.monotonic() - began


class MemoryDriver(Driver[Positions]):
    """Its lines have no text: the trainer knows its examples by their numbers. `sizes` has those of train and dev."""

    trainer: OnlineTrainer

    def __init__(
        self, request: Request, trainer: OnlineTrainer, sizes: dict[str, int], start: Mixed, parallel: Parallel
    ) -> None:
        super().__init__(request, trainer)
        self._sizes, self._parallel, self.mixed = sizes, parallel, start

    def start(self, epoch: int) -> Mixed:
        return self.mixed

    def shard(self, epoch: int) -> list[Positions]:
        return shard_positions(self.request, self._sizes["train"], epoch)

    def train(self, epoch: int, shards: Sequence[Positions], scale: float, steps: Sequence[int]) -> Training:
        origin, figures = Origin(self.mixed), Figures()
        tasks = (
            delayed(_train)(self.trainer, Place("train", epoch, number), shard, origin, scale, steps[number])
            for number, shard in enumerate(shards)
        )
        results, counted, own_steps, seconds = zip(*self._parallel(tasks), strict=True)
        for each in counted:
            figures.add(each.statistics)
        if epoch == 0:
            self.trainer.review(figures)
        return Training(results, figures, list(own_steps), list(seconds))

    def refine(self, epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        """This process holds all shards."""
        shards = [
            HeldShard(Place("train", epoch, number), partial(_lines, shard))
            for number, shard in enumerate(self.shard(epoch))
        ]
        found = self.trainer.minimise(Origin(mixed), self.trainer.conf, shards, lambda message: [message])
        return self.trainer.refinement(mixed, *found)

    def keep(self, epoch: int, mixed: Mixed) -> None:
        self.mixed = mixed

    def validate(self, epoch: int) -> Scored | None:
        if "dev" not in self._sizes:
            return None
        learner = self.trainer.learner_from(Origin(Mixed(self.mixed.weights, {})), Place("dev", epoch, 0))
        learner.evaluate(Line(number, b"") for number in range(self._sizes["dev"]))
        return Scored(self.trainer.score(learner.figures, "the held-out data"), learner.figures)
