"""A cdec.ini, loaded and ready to decode."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline import _native
from pipeline.rows import Matrix, Texts
from pipeline.translation.decoder.copies import packed_grammar
from pipeline.translation.decoder.functions import ClassFile
from pipeline.translation.decoder.ini import Ini
from pipeline.translation.decoder.markup import Segment
from shards.errors import InputError, RunError
from shards.lines import blocks

log = logging.getLogger("shardtune")


class RuleCorpus(Protocol):
    """A bitext from which rules are made for each sentence, in addition to those of the grammar files."""

    def rule_source(self, workspace: _native.Workspace) -> _native.RuleSource:
        """What writes each sentence's rules into this decoder's workspace."""

    def is_counted_in(self, language_model: str, class_map: str | None) -> bool:
        """Whether that file counted this bitext, through that map. Only then can it leave a sentence out again."""


class Decoder:
    """Translates sentences as a cdec.ini says. `open_decoder` makes one. It serves one thread at a time."""

    def __init__(
        self, ini: Ini, encoding: str, open_model: Callable[[str], _native.NgramModel], corpus: RuleCorpus | None
    ) -> None:
        self.grammar_copies: Path | None = None  # a folder for parsed copies of sentences' grammars, if they recur
        self._encoding = encoding
        options = _native.DecoderOptions(
            goal=ini.goal,
            default_category=ini.scfg_default_nt,
            glue=not ini.scfg_no_hiero_glue_grammar,
            inverting_glue=ini.inverting_glue,
            pass_through=ini.add_pass_through_rules,
            pass_through_lengths=ini.add_extra_pass_through_features,
            span_limit=ini.scfg_max_span_limit,
            pop_limit=0 if ini.intersection_strategy == "full" else ini.cubepruning_pop_limit,
        )
        self._core = _native.Decoder(options)
        self._class_maps = dict[ClassFile, _native.ClassMap]()
        for template in ini.templates:
            maps = [self._class_map(file) if file else None for file in template.class_files]
            self._core.add_feature_function(template.name, template.families, template.arguments, *maps)
        grammars = [(self._core.global_rules, path) for path in ini.grammar]
        if ini.scfg_extra_glue_grammar:
            grammars.append((self._core.extra_glue_rules, ini.scfg_extra_glue_grammar))
        for grammar, path in grammars:
            if not self._read_rules(grammar, path):
                log.warning("%s: holds no rules", path)
        self._rule_source = corpus.rule_source(self._core) if corpus else None
        for name, path, classes in ini.language_models:
            model = open_model(path)
            is_own = bool(corpus and isinstance(model, _native.CountModel) and corpus.is_counted_in(path, classes))
            class_map = self._class_map(ClassFile(classes, "EMISSIONS")) if classes else None
            self._core.add_language_model(name, model, class_map, is_own)
        self._names: NameTable | None = None  # those of the last call
        self._warned_of_cycle = False

    def add_mask(self, token: str, order: int, role: str) -> None:
        """Make every translation keep this token, as decoder/native/masks.h says."""
        self._core.add_mask(token.encode(), order, getattr(_native.MaskRole, role))

    def _class_map(self, file: ClassFile) -> _native.ClassMap:
        if file not in self._class_maps:
            class_map = self._class_maps[file] = self._core.add_class_map(getattr(_native.ClassFormat, file.format))
            for block in blocks(file.path, self._encoding):
                class_map.read(*block)
            if class_map.is_empty():
                raise InputError(f"{file.path}: holds no classes")
        return self._class_maps[file]

    def _read_rules(self, grammar: _native.Grammar, path: str) -> int:
        """Add a file's rules to `grammar`, and return their number."""
        before = len(grammar)
        for block in blocks(path, self._encoding):
            self._core.read_rules(grammar, *block)
        return len(grammar) - before

    def _pack_rules(self, path: str) -> bytes:
        grammar = _native.Grammar()
        self._read_rules(grammar, path)
        return self._core.pack_rules(grammar)

    def load_sentence(self, segment: Segment, without: bytes | None = None) -> None:
        """Make the sentence's own rules. A prepared model forgets its pair with the reference `without`."""
        self._core.start_sentence(segment.words, self._rule_source, without)
        for path in segment.grammars:  # these may well be empty, if no word of the sentence is known
            if self.grammar_copies is None:
                self._read_rules(self._core.sentence_rules, path)
            else:
                reading = self._encoding, self._core.needs_links
                packed = packed_grammar(self.grammar_copies, path, reading, partial(self._pack_rules, path))
                self._core.unpack_rules(self._core.sentence_rules, packed)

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
        if names is not self._names:
            self._core.forget_names()
            self._names = names
        try:
            found = self._core.decode(names, weights, k, unique, sample_seed)
        except OverflowError:
            largest = names.pack(abs(weights).argmax(0, keepdims=True)).decode()[:-1]
            raise RunError(f"the model score is not finite, as the weight of '{largest}' is too large") from None
        if self._core.dropped_cycle and not self._warned_of_cycle:
            log.warning("the unary rules form a cycle; those that close it are not used")
            self._warned_of_cycle = True
        return Texts(*found[:2], self._core.words), Matrix(*found[2:])
