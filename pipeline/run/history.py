"""The epochs of a run so far, a row for each."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pipeline.config.settings import Run
from pipeline.learning.figures import Figures, Measure, Scored
from pipeline.run.schedule import Course, Row, steer


class Stopwatch:
    """Times the steps of one epoch, by name."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[step] = round(self.seconds.get(step, 0) + time.monotonic() - start, 3)


def row_of(dev: Scored | None) -> Row:
    """What a row says of dev."""
    return {"dev": dev.score if dev else None, "dev_statistics": dev.figures.statistics if dev else None}


class History:
    """Keeps the rows in memory, and says what follows from them. A `Journal` writes them down too."""

    def __init__(self, run: Run, shards: int, measure: Measure, start: Row, rows: list[Row]) -> None:
        """`start` is like a row, for the starting weights."""
        self._run, self._shards, self._measure, self.start, self.rows = run, shards, measure, start, rows

    def course(self) -> Course:
        return steer(self._run, self.start, self.rows, self._measure.higher_is_better)

    def remaining(self) -> Iterator[int]:
        """The number of the next epoch, for as long as the schedule wants one."""
        while not self.course().stop:
            yield len(self.rows)

    @property
    def has_settled(self) -> bool:
        """Whether refining has left nothing for another epoch to gain."""
        return bool(self.rows and self.rows[-1].get("settled"))

    def settled_dev(self, before: int) -> Scored | None:
        """The score of the weights on which the run has settled, if an epoch `before` this one has it."""
        scored = (row for row in self.rows[:before] if row.get("settled") and row["dev"] is not None)
        return next((Scored(row["dev"], Figures(row["dev_statistics"])) for row in scored), None)

    def steps(self) -> list[int]:
        """The optimizer steps that each shard has made."""
        return list(self.rows[-1]["steps"]) if self.rows else [0] * self._shards

    def record(self, figures: Figures, train: float | None, dev: Scored | None, **details: Any) -> Row:
        """Record the next epoch, whose shards counted `figures`. `details` are the other fields of its row."""
        row = {"epoch": len(self.rows), **row_of(dev), "train": train, "scale": self.course().scale}
        self.rows.append(row | {"statistics": figures.statistics, **details})
        return self.rows[-1]

    def repeat(self, dev: Scored | None, seconds: dict[str, float]) -> Row:
        """Record an epoch that has kept the weights of the one before."""
        last, anew = self.rows[-1], ("epoch", "train", "scale", "statistics", *row_of(dev))
        details = {key: value for key, value in last.items() if key not in anew} | {"seconds": seconds}
        details |= {"shard_seconds": [0.0] * self._shards, "refined": {"rounds": 0, "gain": 0.0}}
        return self.record(Figures(last["statistics"]), last["train"], dev, **details)
