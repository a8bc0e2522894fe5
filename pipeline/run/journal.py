"""A run's record: metrics.jsonl and its companions."""

import dataclasses
import itertools
import logging
from collections.abc import Iterable
from typing import Any

from pipeline.learning.figures import SAMPLES, Figures, Measure, Scored, Tested
from pipeline.run.folder import START
from pipeline.run.history import History, row_of
from pipeline.run.plan import Plan
from pipeline.run.schedule import Row, steer
from pipeline.run.table import Table
from shards.corpus import Line

log = logging.getLogger("shardtune")


class Journal(History):
    """Records each epoch, and shows it in the table. An epoch counts as finished once its row is in metrics.jsonl."""

    def __init__(self, plan: Plan, measure: Measure, table: type[Table]) -> None:
        super().__init__(plan.run, plan.shards, measure, plan.work.read("start") or {}, plan.work.history())
        self._work, self._table = plan.work, table(measure.decimals)
        self._work.forget("result")
        if self.rows:
            log.info("resuming after epoch %d", len(self.rows) - 1)
        self._table.show_head(measure.name)
        if self.start:
            self._table.show_start(self.start)
        for row in self.rows:
            self._show(row)

    def _show(self, row: Row) -> None:
        """One sentence stands for the epochs that only keep the weights, unless one is the first to score them."""
        epoch = row["epoch"]
        settled = sum(bool(earlier.get("settled")) for earlier in self.rows[:epoch])
        if settled == 1:
            log.info("further epochs can gain nothing, so they only keep the weights of epoch %d", epoch - 1)
        if not settled or (row["dev"] is not None and not self.settled_dev(epoch)):
            self._table.show_row(row)

    def record_start(self, sentences: Iterable[Line], dev: Scored | None, **details: Any) -> None:
        """Record the starting weights. The first of `sentences` are those whose translations the report shows."""
        first = itertools.takewhile(lambda line: line.id < SAMPLES, sentences)
        self._record_samples(START, dev.figures if dev else Figures())
        self.start = {
            **row_of(dev),
            "measure": self._measure.name,
            "higher_is_better": self._measure.higher_is_better,
            **details,
            "sentences": {line.id: line.text.decode() for line in first},
        }
        self._work.write("start", self.start)
        self._table.show_start(self.start)

    def record_search(self, dev: float) -> None:
        """Record the score of the starting weights after the line search."""
        self.start["searched_dev"] = dev
        self._work.write("start", self.start)

    def record(self, figures: Figures, train: float | None, dev: Scored | None, **details: Any) -> Row:
        row = super().record(figures, train, dev, **details)
        if dev or self.start["dev"] is None:
            self._record_samples(row["epoch"], dev.figures if dev else figures)
        self._work.write_history(self.rows)
        self._show(row)
        if (skipped := figures.statistics.get("skipped")) and not row["epoch"]:
            log.warning("skipped %d sentence(s) that have no parse or no list", skipped)
        if rounds := row.get("refined", {}).get("rounds"):
            log.info("epoch %d was refined in %d round(s)", row["epoch"], rounds)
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

    def show_end(self, test: Tested | None, reranked: float | None) -> None:
        self._table.show_end(self.course(), self._measure.name, self.start, test, reranked)
        log.info("final weights: %s", self._work.final_weights)

    def _prune(self) -> None:
        if self._run.prune_epochs:
            # If the run is extended, an extra score of its last epoch no longer counts, and another epoch may be best.
            longer = dataclasses.replace(self._run, epochs=len(self.rows) + 1)
            extended = steer(longer, self.start, self.rows, self._measure.higher_is_better)
            self._work.prune({len(self.rows) - 1, self.course().best_epoch, extended.best_epoch})

    def _record_samples(self, epoch: int, figures: Figures) -> None:
        if figures.samples:
            self._work.write("samples", (self._work.read("samples") or {}) | {str(epoch): figures.samples})
