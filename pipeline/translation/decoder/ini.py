"""cdec.ini, as far as tuning uses it."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.config import keyfile
from pipeline.config.keyfile import Entry
from pipeline.config.options import Option, declared, option
from shards.errors import InputError, nearest

log = logging.getLogger("shardtune")

USE_CDEC = "to tune with cdec itself, give its dtrain to 'parallelize -d'"

_IGNORED = ("k_best", "unique_k_best", "quiet", "density_prune", "beam_prune")
FEATURE_FUNCTIONS = {
    "KLanguageModel [-n NAME] [-m CLASSES] FILE": "`LanguageModel` in log10, and `LanguageModel_OOV`; with lines of "
    "`CLASS WORD logprob` the model sees classes, and `LanguageModel_Emit` sums the logprobs",
    "WordPenalty": "−1 / ln 10 for each target word",
    "SourceWordPenalty": "−1 / ln 10 for each source word",
    "ArityPenalty": "`Arity_0`, `Arity_1`, ... for each rule",
    "NonLatinCount": "the target words with a character outside ASCII",
    "RuleIdentityFeatures": "`R:X:ein_NX:a_N1`",
    "RuleSourceBigramFeatures": "`RBS:<r>_ein`, `RBS:ein_X`, `RBS:X_</r>`",
    "RuleTargetBigramFeatures": "`RBT:<r>_a`, `RBT:a_X1`, `RBT:X1_</r>`",
    "RuleShape": "`Shape_S11000_T11000`: where each side has words and nonterminals",
    "LexicalFeatures [T I D]": "`LT:ein:a` for links, `LI:` and `LD:` for unlinked target and source words",
}


class LanguageModel(NamedTuple):
    name: str
    path: str
    classes: str | None


@dataclass(frozen=True)
class Ini:
    """The keys of a cdec.ini."""

    formalism: str = option("scfg", Option("The kind of grammar.", choices=("scfg",)))
    grammar: tuple[str, ...] = option((), Option("A grammar for all sentences; may be repeated.", file=True))
    corpus_index: str | None = option(None, Option("Extract rules from this prepared corpus.", file=True))
    raw_text: str | None = option(None, Option("Take and give raw text, by these prepared conventions.", file=True))
    split_unknown_words: bool = option(False, Option("With an index: read unknown words as known ones."))
    pass_through_common_words: bool = option(True, Option("With an index: let common words pass through too."))
    extra_rule_features: bool = option(False, Option("With an index: add features for low counts and unlinked words."))
    min_rule_share: float = option(0.0, Option("With an index: drop rules that fewer samples yield.", low=0, high=1))
    add_pass_through_rules: bool = option(False, Option("Let every source word translate to itself."))
    add_extra_pass_through_features: int = option(0, Option("The largest L of `PassThrough_L`.", low=0, high=100))
    scfg_max_span_limit: int = option(10, Option("The most words that a grammar rule covers.", low=1))
    goal: str = option("S", Option("The category of a whole sentence."))
    scfg_default_nt: str = option("X", Option("The category of pass-through rules, which glue joins."))
    scfg_no_hiero_glue_grammar: bool = option(False, Option("Leave out the two glue rules."))
    scfg_extra_glue_grammar: str | None = option(None, Option("Rules for any span from word 0.", file=True))
    intersection_strategy: str = option("cube_pruning", Option("The search.", choices=("cube_pruning", "full")))
    cubepruning_pop_limit: int = option(200, Option("Hypotheses per category and span.", low=1))
    weights: str | None = option(None, Option("The starting weights, unless others are given.", file=True))

    # From the `feature_function` lines
    functions: tuple[str, ...] = ()
    language_models: tuple[LanguageModel, ...] = ()

    def files_by_kind(self) -> list[tuple[str, str]]:
        """What decoding reads."""
        kinds = {
            "grammar": (*self.grammar, self.scfg_extra_glue_grammar),
            "corpus index": (self.corpus_index,),
            "raw text conventions": (self.raw_text,),
            "language model": [model.path for model in self.language_models],
            "class map": [model.classes for model in self.language_models],
        }
        return [(f"{kind} {n}", path) for kind, paths in kinds.items() for n, path in enumerate(paths, 1) if path]

    def files(self) -> list[str]:
        return [path for _, path in self.files_by_kind()]

    def settings(self) -> str:
        """All but the paths and the defaults."""
        changed = [
            (name, getattr(self, name))
            for name, key in declared(Ini).items()
            if not key.file and getattr(self, name) != key.default
        ]
        return repr([changed, self.functions, [model.name for model in self.language_models]])


class _Lacking(Exception):
    """Something that cdec may have, and we do not."""


def _language_model(entry: Entry, text: str) -> LanguageModel:
    flags = {"-n": "LanguageModel", "-m": ""}
    while text.startswith("-"):
        flag, value, text = [*re.split(r"""\s+("[^"]*"|'[^']*'|\S+)\s*""", text, maxsplit=1), "", ""][:3]
        if flag not in flags:
            raise _Lacking(f"KLanguageModel {flag}")
        flags[flag] = keyfile.unquoted(value)
    if not text:
        raise entry.error("expected 'KLanguageModel [-n NAME] [-m CLASSES] FILE'")
    classes = keyfile.locate(flags["-m"], entry.file) if flags["-m"] else None
    return LanguageModel(flags["-n"], keyfile.locate(keyfile.unquoted(text), entry.file), classes)


def _feature_function(entry: Entry) -> dict[str, Any]:
    name, arguments = [*entry.value.split(None, 1), "", ""][:2]
    if name == "KLanguageModel":
        return {"language_models": (_language_model(entry, arguments),)}
    if name == "LexicalFeatures":
        switches = arguments.split() or ["1"] * 3
        if len(switches) != 3 or set(switches) - {"0", "1"}:
            raise entry.error("LexicalFeatures takes three switches, each 0 or 1")
        return {"functions": tuple(kind for kind, on in zip(("LT", "LI", "LD"), switches, strict=True) if on == "1")}
    if name not in FEATURE_FUNCTIONS:
        known = [usage.split()[0] for usage in FEATURE_FUNCTIONS]
        raise _Lacking(f"the feature function '{name}' ({nearest(name, known)})")
    if arguments:
        raise _Lacking(f"arguments to {name}")
    return {"functions": (name,)}


def _values(entry: Entry) -> dict[str, Any]:
    options = declared(Ini)
    if entry.key == "feature_function":
        return _feature_function(entry)
    if entry.key not in options:
        raise _Lacking(f"the key '{entry.key}' ({nearest(entry.key, [*options, 'feature_function'])})")
    if choices := options[entry.key].choices:
        entry = entry._replace(value=entry.value.lower())
        if entry.value not in choices:
            raise _Lacking(f"{entry.key}={entry.value} ({nearest(entry.value, choices)})")
    return {entry.key: entry.parse(options[entry.key])}


def read_ini(path: str) -> Ini:
    values, lacking = dict[str, Any](), []
    for entry in keyfile.read(path):
        if entry.key in _IGNORED:
            log.info("note: %s, line %d: '%s' is ignored", path, entry.line, entry.key)
            continue
        try:
            parsed = _values(entry)
        except _Lacking as what:
            lacking.append(f"{path}, line {entry.line}: not supported: {what}")
            continue
        for file in Ini(**parsed).files():
            if not Path(file).exists():
                raise entry.error(f"{file}: no such file")
        for key, value in parsed.items():
            values[key] = values.get(key, ()) + value if isinstance(value, tuple) else value
    if lacking:
        raise InputError("\n".join([*lacking, f"Correct or remove these lines; or, {USE_CDEC}."]))
    return Ini(**values)
