"""The steps of an epoch on a work folder. Workers do tasks, and a step that is taken again finds their results."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import mixing
from mixing.results import Mixed
from pipeline.learning.figures import Figures, Place, Scored
from pipeline.run.dispatch import Dispatcher, summed
from pipeline.run.driver import Driver, Training
from pipeline.run.folder import START, Checkpoint
from pipeline.run.journal import Journal
from pipeline.run.plan import Plan
from pipeline.run.schedule import Progress, progress_of, updates_of
from pipeline.run.trainer import Corpora, Refinement, Trainer
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")


class FolderDriver(Driver[ShardFile]):
    """The process that holds the work folder's lock."""

    def __init__(
        self, plan: Plan, trainer: Trainer, corpora: Corpora, dispatcher: Dispatcher, journal: Journal
    ) -> None:
        super().__init__(plan, trainer)
        self.plan, self.corpora, self.dispatcher, self.journal = plan, corpora, dispatcher, journal
        self._kept: dict[int, Mixed] = {}  # the last epoch's, so that it need not be read back
        self._progress: Progress | None = None  # once the present segment is done

    def write_pieces(self, part: str) -> None:
        """Write a part in the pieces that workers score."""
        with self.plan.work.adding() as staged:
            for piece, positions in enumerate(self.trainer.pieces(self.corpora[part])):
                file = self.plan.work.held_out(part, piece)
                ShardFile(staged(file.text), staged(file.ids)).write(self.corpora[part], positions)

    def before(self, epoch: int) -> Checkpoint:
        """Where the epoch begins."""
        return self.trainer.checkpoint(epoch - 1) if epoch else self.trainer.first_checkpoint(self)

    def start(self, epoch: int) -> Mixed:
        if epoch - 1 in self._kept:
            return self._kept.pop(epoch - 1)
        self.dispatcher.require(start := self.before(epoch))
        if epoch and self.plan.run.outer_momentum:
            self.plan.work.require(self.plan.work.velocity(epoch - 1))
            self.mixer.velocity = mixing.load(self.plan.work.velocity(epoch - 1))
        return self.trainer.load(start)

    def shard(self, epoch: int) -> list[ShardFile]:
        plan, corpus = self.plan, self.corpora["train"]
        epoch = epoch if plan.run.shards_each_epoch else 0
        files = [plan.work.shard(epoch, number) for number in range(0 if plan.run.dense_only else plan.shards)]
        segment = None
        if every := plan.run.valid_every_updates:
            rows = self.journal.rows
            segment, self._progress = self.trainer.segment(corpus, progress_of(rows), every - updates_of(rows) % every)
        if not all(plan.work.holds(file.text, file.ids) for file in files):
            with plan.work.adding(epoch if plan.run.shards_each_epoch else None) as staged:
                for file, positions in zip(files, segment or self.trainer.shards(corpus, epoch), strict=True):
                    ShardFile(staged(file.text), staged(file.ids)).write(corpus, positions)
        return files

    def train(self, epoch: int, shards: Sequence[ShardFile], scale: float, steps: Sequence[int]) -> Training:
        trainer, conf, start = self.trainer, self.plan.conf, self.before(epoch)
        if not shards:  # the control trains nothing
            return Training([], Figures(), list(steps), [], mixed=Mixed(mixing.load(start.weights), {}))
        settings, in_rounds = trainer.before_pass(self, Place("train", epoch, 0), start), self.plan.run.in_rounds
        method: Any = trainer.train_in_rounds if in_rounds else trainer.train
        tasks = [
            self.dispatcher.task(
                method,
                Place("train", epoch, shard),
                start,
                together=in_rounds,
                scale=scale,
                steps=own,
                settings=settings,
            )
            for shard, own in enumerate(steps)
        ]
        lines = [conf.used(len(shard)) * conf.iterations for shard in shards]
        reports = self.dispatcher.run(f"epoch {epoch}", tasks, lines)
        figures = summed(reports)
        if epoch == 0 and not conf.disable_learning:
            trainer.review(figures)
        results = (trainer.result(epoch, shard, report["files"]) for shard, report in enumerate(reports))
        steps, seconds = [report["steps"] for report in reports], [round(report["seconds"], 3) for report in reports]
        mixed = self._mixed_in_rounds(epoch) if in_rounds else None
        return Training(results, figures, steps, seconds, settings, mixed, self._progress)

    def _mixed_in_rounds(self, epoch: int) -> Mixed:
        if self.plan.run.outer_momentum:
            self.mixer.velocity = mixing.load(self.plan.work.velocity(epoch))
        return self.trainer.load(self.trainer.mixed_in_rounds(self.plan.work, epoch))

    def refine(self, epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        return self.trainer.refine(self, epoch, mixed, settings)

    def search(self, epoch: int, mixed: Mixed) -> tuple[Mixed, Scored | None]:
        return self.trainer.search(self, epoch, mixed)

    def keep(self, epoch: int, mixed: Mixed) -> None:
        plan, out = self.plan, self.trainer.checkpoint(epoch)
        with plan.work.adding(epoch) as staged:
            if plan.run.outer_momentum and not (plan.run.in_rounds or plan.run.dense_only):
                mixing.save(self.mixer.velocity, staged(plan.work.velocity(epoch)))
            self.trainer.save(mixed, Checkpoint(staged(out.weights), out.state and staged(out.state)))
        if not len(mixed.weights) and not (plan.conf.disable_learning or plan.run.dense_only):
            log.warning("no feature is left after mixing with '%s'", plan.run.lplp_args)
        self._kept = {epoch: mixed}

    def validate(self, epoch: int) -> Scored | None:
        return self.score("dev", epoch, self.trainer.checkpoint(epoch), warn=epoch == START)

    def score(self, part: str, epoch: int, weights: Checkpoint, warn: bool = False, variant: str = "") -> Scored | None:
        """The corpus score of an epoch's weights on `part`; None if the run has no such part."""
        if (corpus := self.corpora.get(part)) is None:
            return None
        weights = weights._replace(state=None)
        self.trainer.before_pass(self, Place(part, epoch, 0), weights)
        sizes = [len(positions) for positions in self.trainer.pieces(corpus)]
        places = [Place(part, epoch, piece) for piece in range(len(sizes))]
        tasks = [self.dispatcher.task(self.trainer.evaluate, place, weights, variant=variant) for place in places]
        figures = summed(self.dispatcher.run(part, tasks, sizes))
        return Scored(self.trainer.score(figures, corpus.name, warn), figures)
