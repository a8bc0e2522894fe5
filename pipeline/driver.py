"""The steps of an epoch, as the driver takes them."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

import mixing
from mixing import selection
from mixing.mean import mix_selected
from mixing.state import load_state, mix_state, save_state
from pipeline.learner.optimizers import make_optimizer
from pipeline.learner.protocol import Figures
from pipeline.trainers.base import Corpora, Place, Trainer
from pipeline.work.folder import START
from pipeline.work.plan import Plan
from pipeline.workers.dispatch import Dispatcher
from pipeline.workers.schemes import scheme_of
from shards import sharding
from shards.corpus import Corpus, Positions

log = logging.getLogger("shardtune")

_PIECE_LINES, _MOST_PIECES = 128, 64


def shard_positions(plan: Plan, corpus: Corpus, epoch: int) -> list[Positions]:
    run, order = plan.run, np.arange(len(corpus))
    if run.shards == 0:
        return sharding.cut(order, corpus.part_ends)
    if run.randomize or run.reshard:
        order = sharding.shuffled(len(corpus), plan.conf.seed, epoch)
    if run.balance:
        return sharding.cut(order, sharding.equal_work(corpus.lengths[order], run.shards))
    return sharding.cut(order, sharding.equal_counts(len(corpus), run.shards))


def piece_positions(corpus: Corpus) -> list[Positions]:
    """Held-out sentences are cut by their number alone, so that sums do not depend on the workers."""
    return np.array_split(np.arange(len(corpus)), min(math.ceil(len(corpus) / _PIECE_LINES), _MOST_PIECES))


def _summed(reports: Iterable[dict[str, Any]]) -> Figures:
    figures = Figures()
    for report in reports:
        figures.add(report["statistics"])
        figures.samples |= report["samples"]
    return figures


@dataclass
class Driver:
    plan: Plan
    trainer: Trainer
    corpora: Corpora
    dispatcher: Dispatcher

    def shard(self, epoch: int) -> list[int]:
        """Write the epoch's shards unless they are there, and return their sizes."""
        epoch = epoch if self.plan.run.reshard else 0
        files = [self.plan.work.shard(epoch, shard) for shard in range(self.plan.shards)]
        if not all(file.exists() for file in files):
            for file, chosen in zip(files, shard_positions(self.plan, self.corpora["train"], epoch), strict=True):
                if not file.exists():
                    file.write(self.corpora["train"], chosen)
        return [len(file) for file in files]

    def train(self, epoch: int, sizes: list[int], scale: float, steps: list[int]) -> tuple[Figures, list[Any]]:
        """Returns the shards' summed figures, and each one's report."""
        conf, dispatcher = self.plan.conf, self.dispatcher
        self._make_lists("train", epoch)
        tasks = [
            dispatcher.task(self.trainer.train_task, Place("train", epoch, shard), scale=scale, steps=steps[shard])
            for shard in range(self.plan.shards)
        ]
        lines = [conf.used(size) * conf.iterations for size in sizes]
        reports = dispatcher.run(f"epoch {epoch}", tasks, lines, self.plan.run.in_rounds)
        figures = _summed(reports)
        if epoch == 0 and not conf.disable_learning:
            self.trainer.review(figures.statistics)
        return figures, reports

    def mix(self, epoch: int) -> Any:
        conf, work = self.plan.conf, self.plan.work
        models, stateful = scheme_of(self.plan).to_mix(epoch)
        mixed = mix_selected(map(mixing.load, models), selection.parse(self.plan.run.lplp_args, conf.encoding))
        if stateful and (parts := list(make_optimizer(conf).state)):
            states = (load_state(work.state(conf.optimizer, epoch, shard), parts) for shard in stateful)
            save_state(mix_state(states, keep=mixed), work.state(conf.optimizer, epoch))
        if not len(mixed) and not conf.disable_learning:
            log.warning("no feature is left after mixing with '%s'", self.plan.run.lplp_args)
        mixing.save(mixed, work.weights(epoch))
        return mixed

    def write_held_out(self) -> None:
        for part in self.corpora.keys() - {"train"}:
            for piece, positions in enumerate(piece_positions(self.corpora[part])):
                self.plan.work.held_out(part, piece).write(self.corpora[part], positions)

    def evaluate(self, part: str, epoch: int) -> tuple[float, Figures]:
        """The corpus score of an epoch's weights on dev or test."""
        self._make_lists(part, epoch)
        sizes = [len(positions) for positions in piece_positions(self.corpora[part])]
        tasks = [self.dispatcher.task("evaluate", Place(part, epoch, piece)) for piece in range(len(sizes))]
        figures = _summed(self.dispatcher.run(part, tasks, sizes))
        self.trainer.review_held_out(self.corpora[part].name, figures.statistics, part == "test" or epoch == START)
        return self.trainer.score(figures.statistics), figures

    def _make_lists(self, part: str, epoch: int) -> None:
        if self.trainer.lists_each_epoch:
            self.dispatcher.run("decoding", [self.dispatcher.task("make_lists", Place(part, epoch, 0))], [1])
