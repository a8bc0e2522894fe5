"""Candidates from our decoder, under a cdec.ini that the user names."""

import logging
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import mixing
from mixing.files import load_weights
from pipeline._native import NgramModel
from pipeline.candidates.keeping import KeepingTrainer
from pipeline.config.keyfile import listed_files
from pipeline.config.request import Request
from pipeline.learning.columns import FamilyOf
from pipeline.learning.figures import Figures, Place
from pipeline.learning.ranking import RankingLearner
from pipeline.learning.replica import Replica
from pipeline.lm.files import open_model, read_tables
from pipeline.metrics.base import Metric
from pipeline.pytorch import require_torch
from pipeline.rows import CandidateSource
from pipeline.run import digests
from pipeline.run.attempt import Attempt
from pipeline.run.folder import Checkpoint, WorkFolder, remove
from pipeline.run.inputs import Digests
from pipeline.run.sentences import Spool, read_sentences
from pipeline.run.trainer import Checked, Corpora, Final, Launch
from pipeline.translation import neural
from pipeline.translation.decoded import DecoderSource
from pipeline.translation.decoder.ini import Ini, read_ini
from pipeline.translation.decoder.markup import parse_segment
from pipeline.translation.held_out import LeftOutSource, can_hold_out, copy_lines, slice_of
from pipeline.translation.kind import ModelFacts
from pipeline.translation.model.verification import verified_digest, verify
from pipeline.translation.neural import MODEL_FILE
from pipeline.translation.opening import open_decoder
from pipeline.translation.text.codes import parse_languages
from shards import flatfile, streams
from shards.bitext import Sentence
from shards.corpus import Corpus, Positions
from shards.errors import InputError, bad_line, describe

if TYPE_CHECKING:  # a task that trains sees only tokens, and does not pay for importing this
    from pipeline.run.folder_driver import FolderDriver
    from pipeline.translation.text.conventions import Conventions

log = logging.getLogger("shardtune")


def _grammars(corpus: Corpus) -> list[tuple[str, str]]:
    """The grammars that the sentences name, with their digests. This also finds broken markup and missing grammars."""
    found = list[tuple[str, str]]()
    if any(b"<seg" in block or b"((('" in block for block in corpus.text()):
        for sentence in map(Sentence.of, corpus):
            try:
                paths = parse_segment(sentence.source, corpus.name).grammars
                found += [(path, digests.of_sentence_grammar(path)) for path in paths]
            except (InputError, OSError) as error:
                cause = f"its grammar cannot be read: {describe(error)}" if isinstance(error, OSError) else str(error)
                raise bad_line(corpus.name, sentence.id + 1, cause) from None
    return found


def shard_inis(request: Request, shards: int | None = None) -> list[str]:
    """The cdec.ini of each shard, as `-o` lists them; none without `-o`. There must be `shards`, if that is given."""
    listing = request.run.per_shard_decoder_configs
    paths = listed_files(listing, request.conf.encoding) if listing else []
    if paths and shards not in (None, len(paths)):
        raise InputError(f"-o lists {len(paths)} files, but -i {shards} shards")
    return paths


class DecoderTrainer(KeepingTrainer):
    """Decodes with `decoder_conf`, or trains each shard with the cdec.ini that `-o` gives it."""

    def __init__(self, request: Request, work: WorkFolder) -> None:
        super().__init__(request, work)
        self._grammar_copies = (work.scratch or work.root / "tasks") / ".parsed-grammars"
        self._untrained: Positions = np.zeros(0, np.int64)  # the held-out slice, and its copies
        self._decoder = lru_cache(maxsize=1)(lambda ini: open_decoder(ini, self._conf.encoding, self._open_model))

    @cached_property
    def _shard_inis(self) -> list[str]:
        return shard_inis(self._request)

    @property
    def _main_ini(self) -> str:
        """The one for held-out sentences, and without `-o` for all."""
        return self._conf.decoder_conf or self._shard_inis[0]

    @cached_property
    def _inis(self) -> dict[str, Ini]:
        paths = dict.fromkeys([self._main_ini, *self._shard_inis])
        return {path: read_ini(path) for path in paths}

    @cached_property
    def _parsed_models(self) -> dict[str, Path]:
        """Where each language model lies once it is parsed. The name tells its place, whose content is in the plan."""
        parsed = dict[str, Path]()
        for number, ini in enumerate(self._inis.values(), 1):
            for place, model in enumerate(ini.language_models, 1):
                parsed.setdefault(model.path, self._work.prepared / f"lm.{number}.{place}.bin")
        return parsed

    def _open_model(self, path: str) -> NgramModel:
        parsed = self._parsed_models[path]
        return open_model(str(parsed) if parsed.exists() else path, self._conf.encoding)

    def check(self, spool: Spool) -> Checked:
        self._check_torch()
        verify(self._main_ini)
        if self._conf.lm or self._conf.alignment:
            raise InputError("lm and alignment are for building a model, but decoder_conf names one")
        corpora, facts = self._read(spool)
        shard_inis(self._request, len(corpora["train"].part_ends))
        found = self._digests_of_inis()
        if not self._request.alone and (pipes := [path for path in self._inis if not Path(path).is_file()]):
            raise InputError(f"{pipes[0]}: must be a plain file, as every worker reads it")
        start_file = self._inis[self._main_ini].weights
        files = [file for path, ini in self._inis.items() for file in (path, *ini.files())]
        for part, corpus in corpora.items():
            grammars = _grammars(corpus)
            found[f"sentence_grammars:{part}"] = digests.of_parts(digest for _, digest in grammars)
            files += [path for path, _ in grammars]
        facts = replace(facts, can_hold_out=can_hold_out(corpora["train"]))
        return Checked(corpora, found, facts, tuple(files), start_file)

    @cached_property
    def _conventions(self) -> "Conventions | None":
        """Those of a translation model for raw text."""
        if (path := self._inis[self._main_ini].raw_text) is None:
            return None
        from pipeline.translation.text.conventions import Conventions

        return Conventions.load(path)

    def _read(self, spool: Spool) -> tuple[Corpora, ModelFacts]:
        """The text is raw if the translation model is for raw text, whether or not `--languages` says so."""
        facts, given = (
            ModelFacts(prepared_model=any(ini.corpus_index for ini in self._inis.values())),
            self._conf.languages,
        )
        if len({ini.raw_text and digests.of_file(ini.raw_text) for ini in self._inis.values()}) > 1:
            raise InputError("the configurations of -o split text in different ways; give all the same raw_text")
        if self._conventions is None:
            if given:
                raise InputError(f"{self._main_ini}: is for tokenised text; prepare the model with --languages {given}")
            return read_sentences(self._request, spool), facts
        from pipeline.translation.raw import read_raw

        languages = "-".join(self._conventions.codes)
        if given and parse_languages(given) != self._conventions.codes:
            raise InputError(f"{self._main_ini}: is for {languages}, but --languages is {given}")
        corpora = read_raw(self._request, spool, self._conventions)[0]
        return corpora, replace(facts, languages=languages, tokenize=self._conventions.scoring_tokeniser)

    def _digests_of_inis(self) -> Digests:
        found, of_file = {}, cache(verified_digest)
        for number, ini in enumerate(self._inis.values(), 1):
            found[f"decoder_conf:{number}"] = digests.of_parts([ini.settings()])
            for kind, file in ini.files_by_kind():
                found[f"decoder_file:{kind.replace(' ', '_')}:{number}"] = of_file(file)
            if ini.weights and not self._conf.input_weights:
                found[f"decoder_weights:{number}"] = of_file(ini.weights)
        return found

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        if not self._request.alone:  # each language model is parsed once, and workers map the result
            remove(self._grammar_copies)  # a stopped run may have made them with another version
            for path, parsed in self._parsed_models.items():
                if not streams.starts_with(path, flatfile.MAGIC) and not self._work.holds(parsed):
                    with self._work.adding() as staged:
                        flatfile.save(staged(parsed), *read_tables(path, self._conf.encoding))
        start = None if self._conf.input_weights else self._inis[self._main_ini].weights
        weights = load_weights(start) if start else {}  # an exported translator's may count its sequence model
        return mixing.Weights({name: value for name, value in weights.items() if name not in neural.FEATURES})

    def with_held_out(self, corpora: Corpora, stack: ExitStack) -> Corpora:
        if "dev" in corpora or not self._conf.line_search:
            return corpora
        train = corpora["train"]
        positions, self._untrained = slice_of(train, self._conf.seed, self._request.run.sample)
        dev = stack.enter_context(Corpus(f"the held-out slice of {train.name}", train.folder))
        copy_lines(train, positions, dev)
        log.info("without --dev, %d of the training pairs stand in for it, and are not trained on", len(dev))
        return {**corpora, "dev": dev}

    def shards(self, corpus: Corpus, epoch: int) -> list[Positions]:
        is_trained = np.ones(len(corpus), bool)
        is_trained[self._untrained] = False
        return [positions[is_trained[positions]] for positions in super().shards(corpus, epoch)]

    def decoding(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        parts, is_train = self._request.parts, place.part == "train"
        stem = self._work.prepared / f"decoded.{place.shard}"  # a work folder of format 2 has its reused lists here
        if is_train and self._request.run.reuse_lists and Path(f"{stem}.index").exists():
            from pipeline.lists.store import Store, StoreSource

            return StoreSource(Store(stem), replica.names, self._conf.k, unique=False)
        path = self._shard_inis[place.shard] if is_train and self._shard_inis else self._main_ini
        ini = self._inis[path].without_sparse() if self._request.run.dense_only else self._inis[path]
        decoder = self._decoder(ini)
        passes = self._conf.iterations * (1 if self._request.alone else self._request.run.epochs)
        passes = 1 if is_train and self._request.run.reuse_lists else passes
        decoder.grammar_copies = self._grammar_copies if passes > 1 and place.part != "test" else None
        file = parts.get(place.part, parts["train"]).source_file
        source = DecoderSource(decoder, self._conf, metric, replica.names, file)
        if place.part not in parts:
            return LeftOutSource(source)
        return source if is_train else replace(source, conventions=self._conventions)

    @cached_property
    def _families(self) -> re.Pattern[str]:
        """Matches the start of each name that a template of sparse features makes."""
        starts = {start for ini in self._inis.values() for start in ini.sparse_families()}
        return re.compile("|".join(map(re.escape, sorted(starts, reverse=True))) or "(?!)")

    def family_of(self, feature: str) -> str | None:
        match = self._families.match(feature)
        return match[0] if match else None

    @property
    def saves_whole_shards(self) -> bool:
        """With an outside grammar, the work folder has the original's files."""
        return not any(ini.corpus_index for ini in self._inis.values())

    def _check_torch(self) -> None:
        if (run := self._request.run).neural:
            require_torch("--neural", run.device if run.executor == "local" else "auto")

    def given_start(self) -> mixing.Weights | None:
        """The weights of an earlier run's sequence model are of no use without that model."""
        start: mixing.Weights | None = super().given_start()
        if start is None or not neural.has_neural_features(start):
            return start
        log.info("note: the weights of the sequence model in %s are left out", self._conf.input_weights)
        return mixing.Weights({name: value for name, value in start.items() if name not in neural.FEATURES})

    def epoch_seconds(self, corpora: Corpora, is_prepared: bool) -> float | None:
        from pipeline.translation.estimate import decoding_seconds

        return decoding_seconds(self._request, corpora, self if is_prepared else None)

    def first_checkpoint(self, driver: "FolderDriver") -> Checkpoint:
        from pipeline.candidates.search import search_start

        searches = self._conf.line_search and not self._request.run.dense_only
        return search_start(driver, self) if searches else super().first_checkpoint(driver)

    def scorer(self, attempt: Attempt) -> RankingLearner:
        learner = super().scorer(attempt)
        assert isinstance(learner, RankingLearner)
        if not attempt.task.arguments["variant"].endswith(neural.VARIANT):
            return learner
        assert isinstance(learner.source, DecoderSource)
        from pipeline.pytorch.devices import device_for
        from pipeline.translation.neural.rescorer import Rescorer

        rescorer = Rescorer(self._work.file(MODEL_FILE), device_for(self._request.run.device))
        return replace(learner, source=replace(learner.source, rescorer=rescorer))

    def searched_families(self, attempt: Attempt) -> FamilyOf:
        return neural.family_of if attempt.task.arguments["variant"].endswith(neural.VARIANT) else self.family_of

    def conclude(self, driver: "FolderDriver", best: Checkpoint, launch: Launch) -> Final:
        final = Final(best)
        if self._request.run.neural:
            from pipeline.translation.neural.reranking import train_sequence_model, with_neural_weights

            train_sequence_model(driver, launch)
            final = with_neural_weights(driver, self, best)
        remove(self._grammar_copies)
        return final

    def review(self, figures: Figures) -> None:
        if not figures.statistics.get("sentences"):
            raise InputError("no sentence has a parse; check the grammar, or set add_pass_through_rules=true")
        if not figures.statistics.get("rankable"):
            cure = "; try cut=0" if self._conf.loss == "pairwise" else ""
            raise InputError(f"no sentence has two candidates that make a pair, so nothing can be learned{cure}")
