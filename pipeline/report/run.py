"""What a work folder says about its run so far."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import mixing
from pipeline.learning import lengths
from pipeline.learning.figures import LOSS
from pipeline.metrics import make_metric
from pipeline.metrics.base import from_figures
from pipeline.run.folder import START, WorkFolder
from pipeline.run.plan import Plan
from pipeline.run.schedule import Course, Row, steer
from shards.errors import InputError

Curve = list[tuple[float, float]]  # (epoch, value); the starting weights stand at START


@dataclass(frozen=True)
class RunView:
    """The records of one run, finished or not, from which the report takes its figures."""

    name: str
    plan: Plan
    start: dict[str, Any]  # like a row, for the starting weights
    rows: list[Row]
    result: dict[str, Any] | None  # None until the run has finished
    samples: dict[str, dict[str, str]]  # epoch → input line → translation

    @classmethod
    def of(cls, folder: str) -> Self:
        work = WorkFolder(Path(folder))
        if not work.root.is_dir() or (plan := Plan.load(work)) is None:
            raise InputError(f"{folder}: is no work folder of 'parallelize', as it has no run.json")
        rows = work.history()  # read first, because a running driver writes a row after the files that belong to it
        work.check_records()
        return cls(folder, plan, work.read("start") or {}, rows, work.read("result"), work.read("samples") or {})

    @property
    def measure(self) -> str:
        return str(self.start.get("measure", "score"))

    @property
    def training(self) -> str:
        """The title of the curve of training. Where it was not recorded, the statistics show what was measured."""
        is_loss = any(LOSS in row.get("statistics", {}) for row in self.rows)
        return str(self.start.get("training", f"{'Mean loss' if is_loss else 'Gold score'} in training"))

    @property
    def _course(self) -> Course:
        return steer(self.plan.run, self.start, self.rows, self.start.get("higher_is_better", True))

    @property
    def best_epoch(self) -> int:
        return self._course.best_epoch

    @property
    def _rows_by_epoch(self) -> dict[int, Row]:
        return {START: self.start} | {row["epoch"]: row for row in self.rows}

    def curve(self, figure: str) -> Curve:
        """One field of the rows, in the epochs that have it."""
        return [(epoch, row[figure]) for epoch, row in self._rows_by_epoch.items() if row.get(figure) is not None]

    def dev_statistics(self, epoch: int) -> lengths.Statistics:
        """Empty where dev was not scored, and in the epochs of earlier releases."""
        return self._rows_by_epoch.get(epoch, {}).get("dev_statistics") or {}

    def length_curve(self, figure: Callable[[lengths.Statistics], float | None]) -> Curve:
        """A figure of the dev sentences, or in a run without them, of the training sentences."""
        field = "statistics" if self.start.get("dev") is None else "dev_statistics"
        values = {epoch: figure(row.get(field) or {}) for epoch, row in self._rows_by_epoch.items()}
        return [(epoch, value) for epoch, value in values.items() if value is not None]

    def score(self, statistics: lengths.Statistics) -> float | None:
        """The corpus score of some dev sentences, if there are any."""
        return make_metric(self.plan.conf).corpus_score(from_figures(statistics)) if statistics else None

    def dense_curves(self) -> dict[str, Curve]:
        """The weights that the latest epoch shows, the largest first."""
        dense = {epoch: row.get("dense", {}) for epoch, row in self._rows_by_epoch.items()}
        latest = dense[max(dense)]
        names = sorted(latest, key=lambda name: -abs(latest[name]))
        return {name: [(epoch, weights.get(name, 0.0)) for epoch, weights in dense.items()] for name in names}

    def best_weights(self) -> mixing.Weights:
        """Empty if they are arrays."""
        if self.plan.arrays:
            return mixing.Weights()
        work = self.plan.work
        try:
            weights = mixing.load(
                work.searched_weights if self._course.searched_wins else work.weights(self.best_epoch)
            )
        except InputError:  # not yet written, or pruned a moment ago
            return mixing.Weights()
        return weights if isinstance(weights, mixing.Weights) else mixing.Weights()
