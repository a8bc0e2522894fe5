"""A cdec.ini, loaded and ready to decode."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Protocol

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline import _native
from pipeline.lm.files import open_model
from pipeline.rows import Matrix, Texts
from pipeline.translation.decoder.ini import Ini
from pipeline.translation.decoder.markup import Segment
from shards.errors import RunError, bad_line
from shards.lines import UTF8, blocks, lines

log = logging.getLogger("shardtune")


def _read_classes(path: str, encoding: str) -> list[tuple[bytes, bytes, float]]:
    members = []
    for number, line in enumerate(lines(path, encoding), 1):
        if fields := line.split():
            try:
                name, word, logp = fields
                members.append((name, word, float(logp)))
            except ValueError:
                raise bad_line(path, number, "expected 'CLASS WORD logprob'") from None
            if not math.isfinite(members[-1][2]):
                raise bad_line(path, number, "the log probability is not finite")
    return members


class RuleCorpus(Protocol):
    """A bitext from which rules are made for each sentence, in addition to those of the grammar files."""

    def rule_source(self, workspace: _native.Workspace) -> _native.RuleSource:
        """What writes each sentence's rules into this decoder's workspace."""

    def is_counted_in(self, language_model: str, class_map: str | None) -> bool:
        """Whether that file counted this bitext, through that map. Only then can it leave a sentence out again."""


class Decoder:
    """Translates sentences as a cdec.ini says. `open_decoder` makes one. It serves one thread at a time."""

    def __init__(
        self,
        ini: Ini,
        encoding: str = UTF8,
        open_model: Callable[[str], _native.NgramModel] = open_model,
        corpus: RuleCorpus | None = None,
    ) -> None:
        if ini.corpus_index and not corpus:  # for callers that do not yet use open_decoder
            from pipeline.translation.opening import CorpusIndex

            corpus = CorpusIndex(ini.corpus_index, ini)
        self._encoding = encoding
        options = _native.DecoderOptions(
            goal=ini.goal,
            default_category=ini.scfg_default_nt,
            glue=not ini.scfg_no_hiero_glue_grammar,
            pass_through=ini.add_pass_through_rules,
            pass_through_lengths=ini.add_extra_pass_through_features,
            span_limit=ini.scfg_max_span_limit,
            pop_limit=0 if ini.intersection_strategy == "full" else ini.cubepruning_pop_limit,
            feature_functions=list(ini.functions),
        )
        self._core = _native.Decoder(options)
        self._read(self._core.global_rules, ini.grammar)
        self._read(self._core.extra_glue_rules, [ini.scfg_extra_glue_grammar] if ini.scfg_extra_glue_grammar else [])
        self._rule_source = corpus.rule_source(self._core) if corpus else None
        for name, path, classes in ini.language_models:
            model = open_model(path)
            is_own = bool(corpus and isinstance(model, _native.CountModel) and corpus.is_counted_in(path, classes))
            self._core.add_language_model(name, model, _read_classes(classes, encoding) if classes else None, is_own)
        self._warned_of_cycle = False

    def _read(self, grammar: _native.Grammar, paths: Sequence[str]) -> None:
        for path in paths:
            for block in blocks(path, self._encoding):
                self._core.read_rules(grammar, *block)

    def load_sentence(self, segment: Segment, without: bytes | None = None) -> None:
        """Make the sentence's own rules. A prepared model forgets its pair with the reference `without`."""
        self._core.start_sentence(segment.words, self._rule_source, without)
        self._read(self._core.sentence_rules, segment.grammars)

    def sentence_rules(self) -> bytes:
        """The rules that `load_sentence` made, as a grammar file."""
        return self._core.write_rules(self._core.sentence_rules)

    def decode(
        self,
        segment: Segment,
        names: NameTable,
        weights: Vector,
        k: int = 1,
        *,
        unique: bool = True,
        sample_seed: int | None = None,
        without: bytes | None = None,
    ) -> tuple[Texts, Matrix]:
        """Up to k candidates, best first; none if there is no parse. New features are added to `names`."""
        self.load_sentence(segment, without)
        try:
            found = self._core.decode(names, weights, k, unique, sample_seed)
        except OverflowError:
            largest = names.pack(abs(weights).argmax(0, keepdims=True)).decode()[:-1]
            raise RunError(f"the model score is not finite, as the weight of '{largest}' is too large") from None
        if self._core.dropped_cycle and not self._warned_of_cycle:
            log.warning("the unary rules form a cycle; those that close it are not used")
            self._warned_of_cycle = True
        return Texts(*found[:2], self._core.words), Matrix(*found[2:])
