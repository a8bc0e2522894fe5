"""A trainer whose candidates are dear to find, so that it keeps them to train and to refine on."""

import math
import tempfile
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import mixing
from mixing import selection
from mixing.results import Mixed
from mixing.spaces import SparseSpace
from mixing.weights import Vector, Weights, grown
from pipeline.candidates.kept import Keeper, KeptLists, KeptSource, files_of_lists, keeping
from pipeline.candidates.objectives import kept_terms
from pipeline.candidates.summing import SummedLoss, Survey, Totals
from pipeline.candidates.trainer import RankingTrainer
from pipeline.config.conflicts import needs_each_shard
from pipeline.learning.figures import Figures, Place
from pipeline.learning.protocol import LineLearner, line_seed
from pipeline.learning.ranking import RankingLearner, by_gold
from pipeline.learning.refining import Objective
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.metrics.base import Metric
from pipeline.rows import CandidateSource
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START, Checkpoint, WorkFolder
from pipeline.run.refining import finish_refining, gather_of, refined_by_workers
from pipeline.run.trainer import Refinement
from shards.bitext import Sentence
from shards.corpus import Corpus, Positions
from shards.executors.protocol import Exchange

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver

_TURNS = 3  # where lists are not reused, refining takes so many of each sentence, which keeps it from swinging
_ENOUGH_ROUNDS = 40  # on the same lists; more only fit them closer
_ALIKE = 0.95  # weights at such a cosine would find much the same lists
_SHAPING = """
    adadelta_decay clip_gradient l1_reg gamma rescale repeat batch batch_size
    mixing outer_rate outer_momentum sync sync_every schedule max_updates
""".split()  # noqa: SIM905


def _stem(work: WorkFolder, epoch: int, shard: int) -> Path:
    return work.prepared / f"kept.{shard}.{epoch}"


def _vectors(space: SparseSpace, *models: Weights) -> list[Vector]:
    """The models' features join the space."""
    located = [space.locate(model) for model in models]
    return [np.bincount(*each, len(space)).astype(np.float64) for each in located]


def _cosine(first: Weights, second: Weights, squares: Weights) -> float:
    """Of two weights, with each feature counted by how much it tells candidates apart."""
    one, other, sizes = _vectors(SparseSpace(), first, second, squares)
    lengths = math.fsum(one * one * sizes) * math.fsum(other * other * sizes)
    return math.fsum(one * other * sizes) / math.sqrt(lengths) if lengths else 0.0


class KeepingTrainer(RankingTrainer):
    """Keeps each shard's lists, under `--reuse-lists` to train on them, and under `--refine` to refine on them.

    Under `--reuse-lists`, an epoch with new sentences first decodes them with the weights that it begins with, so the
    lists do not depend on the shards. Otherwise each shard keeps the lists that it finds while it trains.
    """

    lists_follow_weights = True

    @abstractmethod
    def decoding(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        """Like `open`, with candidates that are found afresh."""

    @property
    def epochs_are_alike(self) -> bool:
        run = self._request.run
        return not run.reuse_lists or bool(run.sample and run.refine)

    def _turn(self, lines: int) -> int:
        """The number of epochs in which all lines are seen. Without refining, reused lists are those of one."""
        run = self._request.run
        return math.ceil(lines / run.sample) if run.sample and run.refine else 1

    def _kept_epochs(self, lines: int, epoch: int) -> range:
        """The epochs whose lists this one refines on. Its shards train on those of the last."""
        if self._request.run.reuse_lists:
            return range(min(epoch + 1, self._turn(lines)))
        return range(max(0, epoch + 1 - _TURNS * self._turn(lines)), epoch + 1)

    def shards(self, corpus: Corpus, epoch: int) -> list[Positions]:
        return super().shards(corpus, self._kept_epochs(len(corpus), epoch)[-1])

    def open(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        if not self._request.run.reuse_lists or place.part != "train" or place.epoch == START:
            return self.decoding(place, replica, metric)
        stems = (_stem(self._work, epoch, place.shard) for epoch in range(place.epoch, -1, -1))
        return KeptSource(KeptLists(next(stem for stem in stems if files_of_lists(stem)[1].exists())), replica.names)

    # Keeping

    def _keeping(self, attempt: Attempt, source: CandidateSource, replica: Replica) -> AbstractContextManager[Keeper]:
        metric = self.metric_of(attempt.place, self._conf)
        attempt.out.prepared.mkdir()
        stem = _stem(attempt.out, attempt.place.epoch, attempt.place.shard)
        return keeping(stem, source, replica.names, Survey(metric, SummedLoss.of_kept_lists(self._conf, metric)))

    def _shard_learner(self, attempt: Attempt, replica: Replica, files: ExitStack) -> LineLearner:
        if (run := self._request.run).reuse_lists:  # kept lists hold only differences, so `decode_shard` writes this
            attempt.conf = replace(attempt.conf, output_raw=None)
        learner = super()._shard_learner(attempt, replica, files)
        assert isinstance(learner, RankingLearner)
        if run.refine and not run.reuse_lists:
            learner.source = files.enter_context(self._keeping(attempt, learner.source, replica))
        return learner

    def before_pass(self, driver: "FolderDriver", place: Place, start: Checkpoint) -> dict[str, Any]:
        if place.part == "train" and self._request.run.reuse_lists:
            for epoch in self._kept_epochs(len(driver.corpora["train"]), place.epoch):
                self._decode_missing(driver, epoch)
        return {}

    def _decode_missing(self, driver: "FolderDriver", epoch: int) -> None:
        work, places = self._work, [Place("train", epoch, shard) for shard in range(driver.plan.shards)]
        if missing := [place for place in places if not work.holds(*files_of_lists(_stem(work, *place[1:])))]:
            start, shards = driver.before(epoch)._replace(state=None), driver.shard(epoch)
            how: dict[str, Any] = {"title": "decoding {place} of {epoch}", "log": "decode"}
            tasks = [driver.dispatcher.task(self.decode_shard, place, start, **how) for place in missing]
            driver.dispatcher.run("decoding", tasks, [self._conf.used(len(shards[place.shard])) for place in missing])

    def decode_shard(self, attempt: Attempt) -> None:
        """In a worker: find and keep the lists of one shard."""
        conf, place = self._conf, attempt.place
        replica, metric = self._replica(self._origin(attempt), conf, 1.0, 0), self.metric_of(place, conf)
        raw = attempt.out.trace("raw", place.epoch, place.shard) if conf.output_raw else None
        with ExitStack() as files:
            source = files.enter_context(self._keeping(attempt, self.decoding(place, replica, metric), replica))
            traces = Traces.opened(replica.names, raw, None, files)
            for line in attempt.lines():
                seed = line_seed(conf.seed, place.epoch, line.id)
                if (found := source.candidates(Sentence.of(line), replica.weights, seed)) and raw:
                    gold = metric.gold(found.statistics, found.ranking)
                    traces.candidates(line.id, found, by_gold(found, gold), gold)
        attempt.finish(Figures())

    def tidy(self) -> None:
        """Under `--prune-epochs`, a run that has settled needs no lists, even if it is extended."""
        if self._request.run.prune_epochs and self._work.history()[-1].get("settled"):
            self._work.remove(list(self._work.prepared.glob("kept.*")))

    # Refining

    @property
    def _begins_afresh(self) -> bool:
        """Whether refining begins where the epoch began, so that the mix is only a rival of its result.

        The expected gold score has many maxima, and from the mix the number of shards would choose among them.
        But a call that shapes the steps or the mixing wants their result, so refining then begins from the mix.
        """
        conf, run = self._conf, self._request.run
        values, options = vars(conf) | vars(run), conf.options | run.options
        is_shaped = any(values[name] != options[name].default for name in _SHAPING) or needs_each_shard(run.lplp_args)
        return bool(run.reuse_lists) and (conf.loss, conf.optimizer) == ("expected", "adadelta") and not is_shaped

    def _surveyed(self, stems: Sequence[Path], mixed: Weights) -> tuple[Totals, Weights]:
        """The sums over all lists, and `Survey.squares` of the features that may be refined, in the order of the names.

        Where refining begins afresh, `select_k` goes by these squares: by the l2 norm over the sentences' directions.
        """
        space, squares, totals = SparseSpace(), np.zeros(0), Totals()
        for lists in map(KeptLists, stems):
            ids, values = space.locate(lists.squares())
            squares, totals = grown(squares, len(space)), totals + lists.totals
            squares[ids] += values
        squares = squares.astype(np.float32).astype(np.float64)  # the largest sums are not quite exact
        ids, chosen = np.flatnonzero(squares), self.mixer().selection
        if not self._begins_afresh:
            ids = np.intersect1d(ids, space.locate(mixed)[0])
        elif isinstance(chosen, selection.Largest | selection.Named):
            ids = chosen.choose(space, ids, squares)
        ids = space.ordered(ids)
        return totals, space.model(ids, squares[ids])

    def refine(self, driver: "FolderDriver", epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        work, run, lines = self._work, self._request.run, len(driver.corpora["train"])
        epochs, file = self._kept_epochs(lines, epoch), work.weights_file(f"squares.{epoch}")
        stems = [_stem(work, kept, shard) for kept in epochs for shard in range(driver.plan.shards)]
        work.require(*(file for stem in stems for file in files_of_lists(stem)))
        if run.prune_epochs and epochs.start:
            work.remove(list(work.prepared.glob(f"kept.*.{epochs.start - 1}.*")))
        totals, squares = self._surveyed(stems, mixed.weights)
        if not totals.lists:
            return Refinement(mixed, 0, 0.0, settled=False)
        with work.adding(epoch) as staged:
            mixing.save(squares, staged(file))
        files = [file, driver.before(epoch).weights, driver.before(0).weights]
        arguments = {"epochs": list(epochs), "totals": totals.to_json(), "files": [path.name for path in files]}
        refined = refined_by_workers(driver, self, epoch, mixed, **arguments)
        work.remove([file])
        if len(epochs) < self._turn(lines) or run.in_rounds:
            return refined._replace(settled=False)
        if run.reuse_lists:
            spent = (epoch + 2 - len(epochs)) * run.refine  # on all lists
            return refined._replace(settled=refined.rounds < run.refine or spent >= _ENOUGH_ROUNDS)
        return refined._replace(settled=_cosine(mixing.load(files[1]), refined.mixed.weights, squares) > _ALIKE)

    def refine_shards(self, attempts: Sequence[Attempt], exchange: Exchange) -> None:
        conf, work, arguments, space = self._conf, self._work, attempts[0].task.arguments, SparseSpace()
        metric, totals = self.metric_of(attempts[0].place, conf), Totals.from_json(arguments["totals"])
        squares, before, centre = (mixing.load(work.file(name)) for name in arguments["files"])
        mixed = mixing.load(attempts[0].start.weights)
        first = before if self._begins_afresh else mixed
        (squares, start, centre), loss = _vectors(space, squares, first, centre), SummedLoss.of_kept_lists(conf, metric)
        mass = float(totals.mass / totals.lists) or 1.0
        curvature = np.where(squares > 0, loss.curvature(squares, mass), np.inf)
        dense = self.dense_among(space, start)
        centre[dense], curvature[dense] = start[dense], curvature[dense] if conf.learn_dense else np.inf
        rival = _vectors(space.copy(), mixed)[0][: len(space)] if self._begins_afresh else None
        kept = [KeptLists(_stem(work, epoch, each.place.shard)) for epoch in arguments["epochs"] for each in attempts]
        with tempfile.TemporaryFile(dir=attempts[0].out.root) as spool:
            terms = kept_terms(kept, space, loss, totals.worths(metric), mass, spool)
            objective = Objective(start, terms, curvature, loss.penalty_of_kept(squares, mass, dense), centre, rival)
            weights, rounds, _, gain = objective.minimum(self._request.run.refine, gather_of(attempts, exchange))
        finish_refining(attempts, space.model(np.flatnonzero(weights), weights[weights != 0]), rounds, gain)
