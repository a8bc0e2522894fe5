"""The perceptron on candidates that our decoder finds afresh."""

import logging
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import mixing
from mixing.spaces import SparseSpace
from pipeline._native import NgramModel
from pipeline.candidates.decoded import DecoderSource
from pipeline.config.keyfile import listed_files
from pipeline.config.settings import Conf
from pipeline.lm.files import open_model, read_tables
from pipeline.metrics import Metric
from pipeline.rows import CandidateSource
from pipeline.trainers.base import Corpora, Place
from pipeline.trainers.ranking import RankingTrainer
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.ini import Ini, read_ini
from pipeline.translation.decoder.markup import parse_segment
from pipeline.work import digests
from pipeline.work.plan import Plan
from shards import flatfile, streams
from shards.bitext import Sentence
from shards.corpus import Corpus
from shards.errors import InputError, bad_line, describe

log = logging.getLogger("shardtune")


def _digest_of_grammars(corpus: Corpus) -> str:
    """Also finds broken markup and missing grammars before training starts."""
    found = list[str]()
    if any(b"<seg" in block or b"((('" in block for block in corpus.text()):
        for sentence in map(Sentence.of, corpus):
            try:
                found += map(digests.of_sentence_grammar, parse_segment(sentence.source, corpus.name).grammars)
            except (InputError, OSError) as error:
                cause = f"its grammar cannot be read: {describe(error)}" if isinstance(error, OSError) else str(error)
                raise bad_line(corpus.name, sentence.id + 1, cause) from None
    return digests.of_parts(found)


class DecodingTrainer(RankingTrainer):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._decoder = lru_cache(maxsize=1)(lambda ini: Decoder(ini, self.conf.encoding, self._open_model))

    def _open_model(self, path: str) -> NgramModel:
        return open_model(self.plan.prepared.get(path, path), self.conf.encoding)

    @cached_property
    def _ini_paths(self) -> list[str]:
        """One for all shards, or one for each."""
        per_shard = self.plan.run.per_shard_decoder_configs
        return listed_files(per_shard, self.conf.encoding) if per_shard else [self.conf.decoder_conf or ""]

    @cached_property
    def _inis(self) -> dict[str, Ini]:
        paths = [self.conf.decoder_conf, *self._ini_paths]
        return {path: read_ini(path, self.conf.encoding) for path in dict.fromkeys(paths) if path}

    def ini_path(self, place: Place) -> str:
        if place.part == "train" and self.plan.run.per_shard_decoder_configs:
            return self._ini_paths[place.shard]
        return self.conf.decoder_conf or self._ini_paths[0]

    @cached_property
    def _file_digests(self) -> dict[str, str]:
        return {path: digests.of_file(path) for path in {path for ini in self._inis.values() for path in ini.files()}}

    def with_defaults(self) -> Conf:
        """A prepared model trains alike whether it is named or built."""
        return self.steadied(self.conf) if any(ini.corpus_index for ini in self._inis.values()) else self.conf

    def check_settings(self, corpora: Corpora) -> None:
        if self.conf.score == "supplied" or self.conf.features or self.conf.normalize:
            raise InputError("score=supplied, features and normalize are for n-best lists")
        if self.plan.run.per_shard_decoder_configs and len(self._ini_paths) != len(corpora["train"].part_ends):
            raise InputError(f"-o lists {len(self._ini_paths)} files, but -i {len(corpora['train'].part_ends)} shards")

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        self.check_settings(corpora)
        if self.conf.lm or self.conf.alignment:
            raise InputError("lm and alignment are for building a model, but decoder_conf names one")
        found = {}
        for number, ini in enumerate(self._inis.values()):
            which = f" {number + 1}" if number else ""
            found[f"the decoder configuration{which}"] = digests.of_parts([ini.settings()])
            for kind, file in ini.files_by_kind():
                found[f"{kind} of decoder configuration{which}"] = self._file_digests[file]
            if ini.weights and not self.conf.input_weights:
                found[f"the weight file of decoder configuration{which}"] = digests.of_file(ini.weights)
        grammars = {part: _digest_of_grammars(corpus) for part, corpus in corpora.items()}
        return found | {f"a grammar of the {part} sentences": grammars[part] for part in grammars if part != "test"}

    def prepare(self, corpora: Corpora, folder: Path, shared: bool) -> dict[str, str]:
        """Each language model is parsed once; workers map the result."""
        prepared = {}
        if shared and (pipes := [path for path in self._inis if not Path(path).is_file()]):
            raise InputError(f"{pipes[0]}: must be a plain file, as every worker reads it")
        for _, path, _ in (model for ini in self._inis.values() for model in ini.language_models):
            if shared and not streams.starts_with(path, flatfile.MAGIC):
                prepared[path] = str(folder / f"lm.{self._file_digests[path][:16]}.bin")
                if not Path(prepared[path]).exists():
                    flatfile.save(prepared[path], *read_tables(path, self.conf.encoding))
        return prepared

    def default_start(self) -> Any:
        path = self._inis[self.ini_path(Place("dev", 0, 0))].weights
        return mixing.load(path, encoding=self.conf.encoding) if path else mixing.Weights()

    def review(self, statistics: dict[str, float]) -> None:
        if not statistics.get("sentences"):
            raise InputError("no sentence has a parse; check the grammar, or set add_pass_through_rules=true")
        if not statistics.get("rankable"):
            log.warning("no sentence has two candidates that make a pair, so nothing is learned; try cut=0")

    def source(self, place: Place, space: SparseSpace, metric: Metric) -> CandidateSource:
        decoder = self._decoder(self._inis[self.ini_path(place)])
        return DecoderSource(decoder, self.conf, metric, space.names, self.plan.file_of(place.part))


class BuildingTrainer(DecodingTrainer):
    """Decodes with a model that is built from the bitext itself."""

    def with_defaults(self) -> Conf:
        return self.steadied(self.conf)

    @cached_property
    def _ini_paths(self) -> list[str]:
        return [str(self.plan.work.model / "cdec.ini")]

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        self.check_settings(corpora)
        if any(b"<seg grammar" in block for block in corpora["train"].text()):
            raise InputError(f"{corpora['train'].name}: its sentences name grammars, so set decoder_conf too")
        files = {"the alignment": self.conf.alignment, "the language model": self.conf.lm}
        return {name: digests.of_file(path) for name, path in files.items() if path}

    def prepare(self, corpora: Corpora, folder: Path, shared: bool) -> dict[str, str]:
        from pipeline.translation.model.prepare import Recipe, prepare_model

        conf = self.conf
        if conf.lm:
            log.info("note: leave-one-out cannot apply to %s; it should not be trained on this bitext", conf.lm)
        prepare_model(corpora["train"], self.plan.work.model, Recipe(conf.alignment, conf.lm, encoding=conf.encoding))
        return {}
