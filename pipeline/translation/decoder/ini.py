"""cdec.ini, as far as tuning uses it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline import _native
from pipeline.config import keyfile
from pipeline.config.keyfile import Entry
from pipeline.translation.decoder.functions import LanguageModel, Template, UnsupportedError, read_function
from shards.errors import InputError, nearest
from shards.options import declared, option

log = logging.getLogger("shardtune")

USE_CDEC = "to tune with cdec itself, give its dtrain to 'parallelize -d'"

_IGNORED = ("k_best", "unique_k_best", "quiet", "density_prune", "beam_prune")
# Keys that have an effect only together with another
_NEEDS = {
    "split_unknown_words": "corpus_index",
    "pass_through_common_words": "corpus_index",
    "extra_rule_features": "corpus_index",
    "min_rule_share": "corpus_index",
    "add_extra_pass_through_features": "add_pass_through_rules",
}


@dataclass(frozen=True)
class Ini:
    """The keys of a cdec.ini."""

    formalism: str = option("scfg", "The kind of grammar.", choices=("scfg",))
    grammar: tuple[str, ...] = option((), "A grammar for all sentences; may be repeated.", file=True)
    corpus_index: str | None = option(None, "Extract rules from this prepared corpus.", file=True)
    raw_text: str | None = option(None, "Take and give raw text, by these prepared conventions.", file=True)
    split_unknown_words: bool = option(False, "With an index: read unknown words as known ones.")
    pass_through_common_words: bool = option(True, "With an index: let common words pass through too.")
    extra_rule_features: bool = option(False, "With an index: add features for low counts and unlinked words.")
    min_rule_share: float = option(0.0, "With an index: drop rules that fewer samples yield.", low=0, high=1)
    keep_names_and_numbers: bool = option(
        False, "With an index: split no names, let all numbers pass, and count those that a rule changes."
    )
    add_pass_through_rules: bool = option(False, "Let every source word translate to itself.")
    add_extra_pass_through_features: int = option(0, "The largest L of `PassThrough_L`.", low=0, high=100)
    scfg_max_span_limit: int = option(10, "The most words that a grammar rule covers.", low=1)
    goal: str = option("S", "The category of a whole sentence.")
    scfg_default_nt: str = option("X", "The category of pass-through rules, which glue joins.")
    scfg_no_hiero_glue_grammar: bool = option(False, "Leave out the two glue rules.")
    inverting_glue: bool = option(False, "Join any two neighbours within the span limit, in order or swapped.")
    scfg_extra_glue_grammar: str | None = option(None, "Rules for any span from word 0.", file=True)
    intersection_strategy: str = option("cube_pruning", "The search.", choices=("cube_pruning", "full"))
    cubepruning_pop_limit: int = option(200, "Hypotheses per category and span.", low=1)
    weights: str | None = option(None, "The starting weights, unless others are given.", file=True)

    # From the `feature_function` lines
    templates: tuple[Template, ...] = ()
    language_models: tuple[LanguageModel, ...] = ()

    def files_by_kind(self) -> list[tuple[str, str]]:
        """What decoding reads."""
        kinds: dict[str, Iterable[str | None]] = {
            "grammar": (*self.grammar, self.scfg_extra_glue_grammar),
            "corpus index": (self.corpus_index,),
            "raw text conventions": (self.raw_text,),
            "language model": [model.path for model in self.language_models],
            "class map": [model.classes for model in self.language_models],
            "class map for features": dict.fromkeys(
                file.path for template in self.templates for file in template.class_files if file
            ),
        }
        return [(f"{kind} {n}", path) for kind, paths in kinds.items() for n, path in enumerate(paths, 1) if path]

    def files(self) -> list[str]:
        return [path for _, path in self.files_by_kind()]

    def sparse_families(self) -> tuple[str, ...]:
        """How the names of the sparse features start. All other features of these functions are dense."""
        return tuple(dict.fromkeys(family for template in self.templates for family in template.families))

    def without_sparse(self) -> "Ini":
        """The same, without the functions that make sparse features."""
        return replace(self, templates=tuple(template for template in self.templates if not template.families))

    def settings(self) -> str:
        """All but the paths and the defaults. Stored runs hold a digest of this text, so its form must stay."""
        changed = [
            (name, getattr(self, name))
            for name, key in declared(Ini).items()
            if not key.file and getattr(self, name) != key.default
        ]
        return repr([changed, tuple(map(_described, self.templates)), [model.name for model in self.language_models]])


def _described(template: Template) -> object:
    """The template's name, with the rest only where the name does not imply it."""
    sees_classes = [file is not None for file in template.class_files]
    if template.name in _native.context_families() or template.arguments or any(sees_classes):
        return template.name, template.families, template.arguments, sees_classes
    return template.name


def _values(entry: Entry) -> dict[str, Any]:
    options = declared(Ini)
    if entry.key == "feature_function":
        parts = read_function(entry)
        return {
            "templates": tuple(part for part in parts if isinstance(part, Template)),
            "language_models": tuple(part for part in parts if isinstance(part, LanguageModel)),
        }
    if entry.key not in options:
        raise UnsupportedError(f"the key '{entry.key}' ({nearest(entry.key, [*options, 'feature_function'])})")
    if choices := options[entry.key].choices:
        entry = entry._replace(value=entry.value.lower())
        if entry.value not in choices:
            raise UnsupportedError(f"{entry.key}={entry.value} ({nearest(entry.value, choices)})")
    return {entry.key: entry.parse(options[entry.key])}


def _warn_of_idle_keys(ini: Ini, entries: dict[str, Entry]) -> None:
    for key, needed in _NEEDS.items():
        if getattr(ini, key) != declared(Ini)[key].default and not getattr(ini, needed):
            log.warning("%s", entries[key].error(f"'{key}' has no effect without '{needed}'"))


def read_ini(path: str) -> Ini:
    """Read and check a cdec.ini. All that we do not support is reported in one message."""
    values, entries, lacking = dict[str, Any](), dict[str, Entry](), []
    for entry in keyfile.read(path):
        if entry.key in _IGNORED:
            log.info("note: %s, line %d: '%s' is ignored", path, entry.line, entry.key)
            continue
        try:
            parsed = _values(entry)
        except UnsupportedError as what:
            lacking.append(f"{path}, line {entry.line}: not supported: {what}")
            continue
        for file in Ini(**parsed).files():
            if not Path(file).exists():
                raise entry.error(f"{file}: no such file")
        for key, value in parsed.items():
            if isinstance(value, tuple):  # of a key that may be repeated
                values[key] = values.get(key, ()) + value
                continue
            if values.get(key, value) != value:
                log.warning("%s", entry.error(f"'{key}' is set again, so line {entries[key].line} has no effect"))
            values[key] = value
            entries[key] = entry
    if lacking:
        raise InputError("\n".join([*lacking, f"Correct or remove these lines; or, {USE_CDEC}."]))
    ini = Ini(**values)
    _warn_of_idle_keys(ini, entries)
    return ini
