"""A run's record: metrics.jsonl and its companions."""

import dataclasses
import itertools
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pipeline.learning.figures import SAMPLES, Figures, Measure, Scored, Tested
from pipeline.run import table
from pipeline.run.folder import START
from pipeline.run.plan import Plan
from pipeline.run.schedule import Course, Row, steer
from shards.corpus import Line

log = logging.getLogger("shardtune")


class Stopwatch:
    """Times the steps of one epoch, by name."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[step] = round(self.seconds.get(step, 0) + time.monotonic() - start, 3)


class Journal:
    """Records each epoch, and shows it in the table. An epoch counts as finished once its row is in metrics.jsonl."""

    def __init__(self, plan: Plan, measure: Measure) -> None:
        self._plan, self._work, self._measure = plan, plan.work, measure
        self._start, self.rows = self._work.read("start"), self._work.history()
        self._work.forget("result")
        if self.rows:
            log.info("resuming after epoch %d", len(self.rows) - 1)
        self._table = table.table_for(plan, measure.decimals)
        self._table.show_head(measure.name)
        if self._start:
            self._table.show_start(self._start)
        for row in self.rows:
            self._table.show_row(row)

    @property
    def has_start(self) -> bool:
        return self._start is not None

    def course(self) -> Course:
        """What follows from the epochs so far."""
        return steer(self._plan.run, self._start, self.rows, self._measure.higher_is_better)

    def remaining(self) -> Iterator[int]:
        """The number of the next epoch, for as long as the schedule wants one."""
        while not self.course().stop:
            yield len(self.rows)

    def steps(self) -> list[int]:
        """The optimizer steps that each shard has made."""
        return list(self.rows[-1]["steps"]) if self.rows else [0] * self._plan.shards

    def record_start(self, sentences: Iterable[Line], dev: Scored | None, **details: Any) -> None:
        """Record the starting weights. The first of `sentences` are those whose translations the report shows."""
        first = itertools.takewhile(lambda line: line.id < SAMPLES, sentences)
        self._record_samples(START, dev.figures if dev else Figures())
        self._start = {
            "dev": dev.score if dev else None,
            "dev_statistics": dev.figures.statistics if dev else None,
            "measure": self._measure.name,
            "higher_is_better": self._measure.higher_is_better,
            **details,
            "sentences": {line.id: line.text.decode() for line in first},
        }
        self._work.write("start", self._start)
        self._table.show_start(self._start)

    def record_search(self, dev: float) -> None:
        """Record the score of the starting weights after the line search."""
        self._start["searched_dev"] = dev
        self._work.write("start", self._start)

    def record(self, figures: Figures, train: float | None, dev: Scored | None, **details: Any) -> Row:
        """Record the next epoch, whose shards counted `figures`. `details` are the other fields of its row."""
        row: Row = {
            "epoch": len(self.rows),
            "dev": dev.score if dev else None,
            "dev_statistics": dev.figures.statistics if dev else None,
            "train": train,
            "scale": self.course().scale,
            "statistics": figures.statistics,
            **details,
        }
        if dev or self._start["dev"] is None:
            self._record_samples(row["epoch"], dev.figures if dev else figures)
        self._work.write_history([*self.rows, row])
        self.rows.append(row)
        self._table.show_row(row)
        if (skipped := figures.statistics.get("skipped")) and not row["epoch"]:
            log.warning("skipped %d sentence(s) that have no parse or no list", skipped)
        self._prune()
        return row

    def finish(self, test: Tested | None, reranked: float | None) -> None:
        """Record that the final weights are written. `reranked` is their score on dev under `--neural`."""
        course = self.course()
        result = {"best_epoch": course.best_epoch, "dev": course.best_score, "stopped": course.stop}
        result |= {} if reranked is None else {"dev": reranked}
        on_test = zip(("test", "test_before", "test_p_value"), test or (None, None, None), strict=True)
        self._work.write("result", result | dict(on_test))
        self._prune()
        self._table.show_end(course, self._measure.name, self._start["dev"], test, reranked)
        log.info("final weights: %s", self._work.final_weights)

    def _prune(self) -> None:
        run = self._plan.run
        if run.prune_epochs:
            # If the run is extended, an extra score of its last epoch no longer counts, and another epoch may be best.
            longer = dataclasses.replace(run, epochs=len(self.rows) + 1)
            extended = steer(longer, self._start, self.rows, self._measure.higher_is_better)
            self._work.prune({len(self.rows) - 1, self.course().best_epoch, extended.best_epoch})

    def _record_samples(self, epoch: int, figures: Figures) -> None:
        if figures.samples:
            self._work.write("samples", (self._work.read("samples") or {}) | {str(epoch): figures.samples})
