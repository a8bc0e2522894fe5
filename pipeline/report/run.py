"""What a work folder says about its run so far."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import mixing
from pipeline.work.folder import START, WorkFolder
from pipeline.work.plan import Plan
from pipeline.work.schedule import Row, steer
from shards.errors import InputError


@dataclass(frozen=True)
class RunView:
    name: str
    plan: Plan
    start: dict[str, Any]
    rows: list[Row]
    result: dict[str, Any] | None  # None until the run has finished
    samples: dict[str, dict[str, str]]  # epoch → input line → translation

    @classmethod
    def of(cls, folder: str) -> Self:
        work = WorkFolder(Path(folder))
        if not work.root.is_dir() or (plan := Plan.load(work)) is None:
            raise InputError(f"{folder}: is no work folder of 'parallelize', as it has no run.json")
        rows = work.history()  # first: the other files of a row are written before it
        return cls(folder, plan, work.read("start") or {}, rows, work.read("result"), work.read("samples") or {})

    @property
    def measure(self) -> str:
        return str(self.start.get("measure", "score"))

    @property
    def best_epoch(self) -> int:
        return steer(self.plan.run, self.start.get("dev"), self.rows).best_epoch

    def curve(self, figure: str) -> list[tuple[float, float]]:
        """By the number of epochs done."""
        rows = [self.start | {"epoch": START}, *self.rows]
        return [(row["epoch"] + 1, row[figure]) for row in rows if row.get(figure) is not None]

    def dense_curves(self) -> dict[str, list[tuple[float, float]]]:
        rows = [self.start, *self.rows]
        last = rows[-1].get("dense", {})
        names = sorted(last, key=lambda name: -abs(last[name]))
        return {name: [(done, row.get("dense", {}).get(name, 0.0)) for done, row in enumerate(rows)] for name in names}

    def best_weights(self) -> mixing.Weights:
        try:
            weights = mixing.load(self.plan.work.weights(self.best_epoch))
        except InputError:  # not yet written, or pruned a moment ago
            return mixing.Weights()
        return weights if isinstance(weights, mixing.Weights) else mixing.Weights()
