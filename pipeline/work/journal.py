"""A run's record: metrics.jsonl and its companions."""

import dataclasses
import itertools
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

import mixing
from pipeline.learner.dense import shown_weights
from pipeline.learner.protocol import SAMPLES, Figures
from pipeline.results import Epoch, Result
from pipeline.trainers.base import Corpora
from pipeline.work import table
from pipeline.work.folder import START
from pipeline.work.plan import Plan
from pipeline.work.schedule import Course, Row, steer
from shards import streams

log = logging.getLogger("shardtune")

Scored = tuple[float, Figures]


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[step] = round(time.monotonic() - start, 3)


def _features(model: Any) -> int:
    if isinstance(model, mixing.Weights):
        return len(model)
    return sum(int(np.count_nonzero(array)) for array in (model.values() if isinstance(model, Mapping) else model))


class Journal:
    """An epoch counts as finished once its row is in metrics.jsonl."""

    def __init__(self, plan: Plan, measure: str, setup_seconds: float) -> None:
        self._plan, self._work, self._measure, self._setup_seconds = plan, plan.work, measure, setup_seconds
        self._start, self.rows = self._work.read("start"), self._work.history()
        self._work.forget("result")
        if self.rows:
            log.info("resuming after epoch %d", len(self.rows) - 1)
        table.show_head(measure)
        if self._start:
            table.show_start(self._start["dev"])
        for row in self.rows:
            table.show_row(row)

    @property
    def has_start(self) -> bool:
        return self._start is not None

    def course(self) -> Course:
        return steer(self._plan.run, self._start["dev"], self.rows)

    def steps(self) -> list[int]:
        """The optimizer steps that each shard has made."""
        return list(self.rows[-1]["steps"]) if self.rows else [0] * self._plan.shards

    def record_start(self, corpora: Corpora, dev: Scored | None) -> None:
        first = itertools.takewhile(lambda line: line.id < SAMPLES, corpora["dev" if dev else "train"])
        self._record_samples(START, dev[1] if dev else Figures())
        self._start = {
            "dev": dev and dev[0],
            "measure": self._measure,
            "dense": shown_weights(mixing.load(self._work.weights(START)), self._plan.conf),
            "seconds": round(self._setup_seconds, 3),
            "sentences": {line.id: line.text.decode() for line in first},
        }
        self._work.write("start", self._start)
        table.show_start(self._start["dev"])

    def record(self, figures: Figures, reports: list[Any], weights: Any, dev: Scored | None, clock: Stopwatch) -> Epoch:
        row: Row = {
            "epoch": len(self.rows),
            "dev": dev and dev[0],
            "train": 100 * figures.mean_gold() if "gold" in figures.statistics else None,
            "features": _features(weights),
            "scale": self.course().scale,
            "statistics": figures.statistics,
            "steps": [report["steps"] for report in reports],
            "seconds": clock.seconds,
            "shard_seconds": [round(report["seconds"], 3) for report in reports],
            "dense": shown_weights(weights, self._plan.conf),
        }
        if dev or self._start["dev"] is None:
            self._record_samples(row["epoch"], dev[1] if dev else figures)
        self._work.write_history([*self.rows, row])
        self.rows.append(row)
        table.show_row(row)
        if (skipped := figures.statistics.get("skipped")) and not row["epoch"]:
            log.warning("skipped %d sentence(s) that have no parse or no list", skipped)
        self._prune()
        return self._epoch(row)

    def finish(self, test: float | None) -> Result:
        course, work, run = self.course(), self._work, self._plan.run
        assert course.stop
        weights = mixing.load(work.weights(course.best_epoch))
        streams.copy(work.weights(course.best_epoch), work.final_weights)
        if run.output:
            mixing.save(weights, run.output)
        work.write(
            "result", {"best_epoch": course.best_epoch, "dev": course.best_score, "test": test, "stopped": course.stop}
        )
        self._prune()
        table.show_end(course, self._measure, self._start["dev"], test)
        log.info("final weights: %s", work.final_weights)
        return Result(
            weights=weights,
            path=work.final_weights,
            history=tuple(map(self._epoch, self.rows)),
            best_epoch=course.best_epoch,
            dev=course.best_score,
            test=test,
            stopped=course.stop,
        )

    def _prune(self) -> None:
        if (run := self._plan.run).prune_epochs:
            # Should the run be extended, the best regular score is the best again.
            regular = steer(dataclasses.replace(run, epochs=len(self.rows) + 1), self._start["dev"], self.rows)
            self._work.prune({len(self.rows) - 1, self.course().best_epoch, regular.best_epoch}, run.reshard)

    def _record_samples(self, epoch: int, figures: Figures) -> None:
        if figures.samples:
            self._work.write("samples", (self._work.read("samples") or {}) | {str(epoch): figures.samples})

    def _epoch(self, row: Row) -> Epoch:
        figures = {name: row[name] for name in ("epoch", "dev", "features", "scale", "statistics")}
        return Epoch(**figures, seconds=sum(row["seconds"].values()), path=self._work.weights(row["epoch"]))
