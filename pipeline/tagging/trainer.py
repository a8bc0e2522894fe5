"""The trainer of a tagger.

Its features are known once the text is prepared, so a run's weights are one vector. Each file of named weights has a
twin, such as weights.0.bin, with that vector and the optimizer's state, and that is what workers read.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import mixing
from mixing._native import NameTable
from mixing.results import Mixed
from mixing.schemes import SCHEMES
from pipeline.config.kind import Facts
from pipeline.learning.figures import Figures, Measure
from pipeline.run import digests
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START, Checkpoint, WorkFolder
from pipeline.run.refining import gather_of, run_refining
from pipeline.run.schedule import Row
from pipeline.run.sentences import Spool
from pipeline.run.table import Table
from pipeline.run.trainer import Checked, Corpora, Final, Launch, Refinement, Trainer
from pipeline.tagging.corpus import Prepared, Sentences, write_prepared
from pipeline.tagging.files import TaggedFile, numbered
from pipeline.tagging.learning import WEIGHTS, Changed, ShardLearner, ShardTeam, VectorMixer, mixed_of, vectors_of
from pipeline.tagging.model import COMPILED, DESCRIPTION, Description, Model, save_compiled
from pipeline.tagging.refining import Refiner
from pipeline.tagging.scores import count_spans, count_tokens, overall
from pipeline.tagging.space import Floats, SplitWeights, new_attributes
from pipeline.tagging.templates import Templates, built_in, read_templates
from shards import flatfile, sharding, streams
from shards.corpus import Corpus, Positions
from shards.errors import InputError, in_file
from shards.executors.protocol import Exchange
from shards.lines import Block

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver

log = logging.getLogger("shardtune")

_PIECE_TOKENS = 50_000  # each worker that scores a piece first builds the model


class _Table(Table):
    """The statistics of single labels are left to the report."""

    _LINE = "%5s %10s %12s %9s %9s %9s"

    def show_head(self, measure: str) -> None:
        log.info(self._LINE, "epoch", "train loss", f"dev {measure}", "features", "scale", "seconds")

    def show_start(self, start: Row) -> None:
        if start["dev"] is not None:
            log.info(self._LINE, "start", "-", f"{start['dev']:.2f}", "-", "-", "-")

    def show_row(self, row: Row) -> None:
        dev, seconds = "-" if row["dev"] is None else f"{row['dev']:.2f}", f"{sum(row['seconds'].values()):.1f}"
        log.info(self._LINE, row["epoch"], f"{row['train']:.4f}", dev, row["features"], f"{row['scale']:.3g}", seconds)


def _twin(weights: Path) -> Path:
    return weights.with_suffix(".bin")


def _changes(work: WorkFolder, epoch: int, shard: int) -> Path:
    return _twin(work.changes(epoch, shard))


class TaggingTrainer(Trainer):
    """A linear chain on tagged text."""

    training_title, table = "Mean loss of a sentence in training", _Table
    _loaded: tuple[object, Mixed] | None = None
    _model: tuple[object, Model] | None = None
    _named: tuple[Floats, mixing.Weights] | None = None  # the weights that were last saved, in both forms

    # Before the first epoch

    def check(self, spool: Spool) -> Checked:
        conf, corpora = self._conf, dict[str, Sentences]()
        for name, part in self._request.parts.items():
            train = corpora.get("train")
            file = TaggedFile(
                part.bitext or "", conf.encoding, train.form.format if train else conf.tagged_format, conf.label
            )
            if train and not file.is_empty and str(file.form) != str(train.form):
                raise InputError(f"{file.name}: has {file.form}, but {train.name} has {train.form}")
            if file.form.format == "columns" and file.form.columns == 1:
                raise InputError(f"{file.name}: has one column, but each line needs a word and, last, its label")
            corpora[name] = spool.corpus(part, Sentences)
            corpora[name].read(file)
        train = corpora["train"]
        train.templates = self._templates(train)
        if conf.label and train.form.format != "conllu":
            raise InputError(f"--label names a column of CoNLL-U, but {train.name} has {train.form}")
        if train.labels == ["_"]:
            raise InputError(f"{train.name}: has no labels but '_'; name another column with --label")
        return Checked(
            corpora, {"the list of templates": digests.of_parts([str(train.form), *train.templates])}, Facts()
        )

    def _templates(self, train: Sentences) -> list[str]:
        path = self._conf.templates
        if train.form.format == "crfsuite" and path:
            raise InputError(f"--templates needs columns, but {train.name} lists its attributes, as for CRFsuite")
        if not path:
            return [] if train.form.format == "crfsuite" else built_in(train.form)
        lines = read_templates(path, self._conf.encoding, train.form)
        if not Templates(lines, train.form).has_transitions:
            log.warning("%s: has no line 'B', so, as in CRF++, no weights are learned for pairs of labels alone", path)
        return lines

    def given_start(self) -> Any:
        if (start := super().given_start()) is not None:
            with in_file(self._conf.input_weights):
                SplitWeights(start, new_attributes())
        return start

    @property
    def _prepared_files(self) -> tuple[Path, Path]:
        return self._work.prepared / "train.0.bin", self._work.prepared / "train.1.bin"

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        train, work = corpora["train"], self._work
        assert isinstance(train, Sentences)
        if not work.holds(*self._prepared_files):
            start = mixing.load(work.weights(START)) if work.holds(work.weights(START)) else super().given_start()
            with work.adding() as staged:
                write_prepared(train, start or {}, *map(staged, self._prepared_files))
        states = self._prepared.space.states
        if not work.holds(work.file(DESCRIPTION)):
            with work.adding() as staged:
                description = Description(train.form, tuple(train.templates), states)
                streams.write(staged(work.file(DESCRIPTION)), description.as_json())
        scheme = f" in {states.scheme}" if states.scheme else ""
        features = len(self._prepared.space.tables["targets"])
        log.info("%s: %s, %d labels%s, %d features", train.name, train.form, len(states.labels), scheme, features)
        for corpus in corpora.values():
            if isinstance(corpus, Sentences) and (unseen := sorted(set(corpus.labels) - set(states.labels))):
                log.info(
                    "note: %s has %d label(s) that training lacks, such as '%s'", corpus.name, len(unseen), unseen[0]
                )
        return mixing.Weights()

    def first_weights(self, weights: Any) -> Any:
        return [self._prepared.space.vector(weights)]

    @cached_property
    def _prepared(self) -> Prepared:
        return Prepared(*self._prepared_files)

    @cached_property
    def _description(self) -> Description:
        return Description.load(self._work.file(DESCRIPTION))

    # Weights and their files

    @property
    def state_parts(self) -> list[str]:
        """The state has no files of its own."""
        return []

    def mixer(self, **options: Any) -> mixing.Mixer:
        """Where there is refining, that makes the selection."""
        run = self._request.run
        select = None if run.refine else super().mixer().selection
        return VectorMixer(
            self._prepared.space, select=select, outer_rate=run.outer_rate, outer_momentum=run.outer_momentum
        )

    def load(self, checkpoint: Checkpoint) -> Mixed:
        if checkpoint.weights == self._work.weights(START) and not self._work.holds(_twin(checkpoint.weights)):
            return Mixed(self.first_weights(mixing.load(checkpoint.weights)), {})
        self._work.require(_twin(checkpoint.weights))
        mixed = mixed_of(flatfile.load(_twin(checkpoint.weights))[1])
        return mixed if checkpoint.state else Mixed(mixed.weights, {})

    def save(self, mixed: Mixed, checkpoint: Checkpoint) -> None:
        self._named = mixed.weights[0], self._prepared.space.named(mixed.weights[0])
        mixing.save(self._named[1], checkpoint.weights)
        flatfile.save(
            _twin(checkpoint.weights), {}, vectors_of(mixed if checkpoint.state else Mixed(mixed.weights, {}))
        )

    def result(self, epoch: int, shard: int, files: Sequence[str]) -> Changed:
        _, tables = flatfile.load(_changes(self._work, epoch, shard))
        return Changed(tables.pop("ids"), tables)

    # In a worker

    def _start(self, attempt: Attempt) -> Mixed:
        """A worker checks and maps it once for all the tasks of a round."""
        key = attempt.start, attempt.task.arguments["checksum"]
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = key, self.load(attempt.start)
        return self._loaded[1]

    def _sentences(self, attempt: Attempt) -> Positions:
        return np.asarray(np.load(attempt.shard.ids)[: attempt.size])

    def _steps_left(self, attempt: Attempt) -> int | None:
        most = self._request.run.max_updates
        return most and max(0, most - attempt.task.arguments["steps"])

    def _order(self, attempt: Attempt) -> Positions:
        """Text comes in documents and genres, so each pass takes the shard in an order of its own."""
        sentences, conf, left = self._sentences(attempt), attempt.conf, self._steps_left(attempt)
        passes = (attempt.place.epoch * conf.iterations + number for number in range(conf.iterations))
        order = np.concatenate([sentences[sharding.shuffled(len(sentences), conf.seed, each)] for each in passes])
        return order if left is None else order[: left * conf.batch_size]

    def _learner(self, attempt: Attempt) -> ShardLearner:
        own = self.own_start(attempt)
        start = self._start(attempt) if own == attempt.start else self.load(own)
        return ShardLearner(self._prepared, attempt.conf, start, self._order(attempt), attempt.task.arguments["scale"])

    def _finish(self, attempt: Attempt, learner: ShardLearner) -> None:
        attempt.finish(learner.figures, attempt.task.arguments["steps"] + learner.chain.steps)

    def train(self, attempt: Attempt) -> None:
        learner, (_, epoch, shard) = self._learner(attempt), attempt.place
        learner.train(len(learner.sentences))
        ids, vectors = learner.changes()
        flatfile.save(_changes(attempt.out, epoch, shard), {}, {"ids": np.asarray(ids), **vectors})
        self._finish(attempt, learner)

    @contextmanager
    def team(self, attempts: Sequence[Attempt], exchange: Exchange) -> Iterator[tuple[ShardTeam, Mixed]]:
        first, shares = self._learner(attempts[0]), SCHEMES[self._request.run.sync].shares_weights
        learners = [
            first,
            *(first.for_other(self._order(each)) if shares else self._learner(each) for each in attempts[1:]),
        ]
        team = ShardTeam(learners, exchange, self._prepared, attempts[0].conf, self._steps_left(attempts[0]))
        yield team, self._start(attempts[0])
        for attempt, learner in zip(attempts, learners, strict=True):
            self._finish(attempt, learner)

    def refine_shards(self, attempts: Sequence[Attempt], exchange: Exchange) -> None:
        """Refine on the shards that this worker holds. All workers get the same result, and the first hands it in."""
        first, sentences = attempts[0], np.concatenate([self._sentences(attempt) for attempt in attempts])
        refiner = Refiner(self._prepared, sentences, first.place.shard, gather_of(attempts, exchange))
        (start,), (centre,) = self._start(first).weights, self.load(self.checkpoint(START)).weights
        rounds, selection = self._request.run.refine, super().mixer().selection
        weights, rounds, gain = refiner.minimum(start, centre, self._conf.penalty, rounds, selection)
        if first.place.shard == 0:
            flatfile.save(first.out.file(f"refined.{first.place.epoch}.bin"), {}, {WEIGHTS: weights})
        for attempt in attempts:
            attempt.finish(Figures({"rounds": rounds, "gain": gain}))

    def evaluate(self, attempt: Attempt) -> None:
        key = attempt.start, attempt.task.arguments["checksum"]
        if self._model is None or self._model[0] != key:
            self._model = key, Model(self._description, *self._prepared.space.cut_to(self._start(attempt).weights[0]))
        model, form, known = self._model[1], self._description.form, NameTable()
        passage = form.passage(Block(b"".join(streams.chunks(attempt.piece.text)), attempt.place.part, 1))
        known.add("".join(f"{label}\0" for label in model.labels).encode())
        count = count_spans if self._description.states.scheme else count_tokens
        counted = count(*numbered(passage, form.label, known), model.tag(passage).labels, passage.starts)
        attempt.finish(Figures(counted.statistics()))

    # In the driver

    def pieces(self, corpus: Corpus, most: int = 64) -> list[Positions]:
        pieces = int(corpus.lengths.sum(dtype=np.int64)) // _PIECE_TOKENS + 1
        return super().pieces(corpus, min(most, pieces))

    def refine(self, driver: "FolderDriver", epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        run, work = self._request.run, self._work
        start, result = Checkpoint(work.file(f"mixed.{epoch}.bin"), None), work.file(f"refined.{epoch}.bin")
        with work.adding(epoch) as staged:
            flatfile.save(staged(start.weights), {}, {WEIGHTS: mixed.weights[0]})
        rounds, gain = run_refining(driver, self.refine_shards, epoch, start)
        weights = flatfile.load(result)[1][WEIGHTS].copy()
        work.remove([start.weights, result])
        settled = rounds < run.refine - 1 and not (run.sample or run.in_rounds)
        return Refinement(Mixed([weights], mixed.state), rounds, gain, settled)

    def conclude(self, driver: "FolderDriver", best: Checkpoint, launch: Launch) -> Final:
        space, (vector,) = self._prepared.space, self.load(best._replace(state=None)).weights
        with self._work.adding() as staged:
            save_compiled(staged(self._work.file(COMPILED)), self._description, *space.cut_to(vector), best.weights)
        is_at_hand = self._named is not None and np.array_equal(self._named[0], vector)
        return Final(best, weights=self._named[1] if self._named and is_at_hand else space.named(vector))

    # Scores

    @property
    def measure(self) -> Measure:
        return Measure("F1" if self._description.states.scheme else "accuracy")

    def score(self, figures: Figures, file: str, warn: bool = False) -> float:
        return overall(figures.statistics).f1

    def training_score(self, figures: Figures) -> float:
        return figures.mean_loss()

    def shown_weights(self, weights: Any) -> dict[str, float]:
        """Only those that `print_weights` names, as none of a tagger's is dense."""
        if not self._conf.print_weights:
            return {}
        return super().shown_weights(self._prepared.space.named(weights[0]) if isinstance(weights, list) else weights)
