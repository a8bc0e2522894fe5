"""The `feature_function` lines of a cdec.ini: each names a language model, or some of the decoder's templates."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from pipeline import _native
from pipeline.config import keyfile
from pipeline.config.keyfile import Entry
from shards.errors import nearest

_ARGUMENT = r"""(?:"[^"]*"|'[^']*'|\S+)"""


class UnsupportedError(Exception):
    """Something that cdec may have, and we do not."""


class LanguageModel(NamedTuple):
    """A `KLanguageModel` line. `name` is that of its feature, and `classes` the path of its class map."""

    name: str
    path: str
    classes: str | None


class ClassFile(NamedTuple):
    """A class map, with the name of the `_native.ClassFormat` that its columns have."""

    path: str
    format: Literal["EMISSIONS", "CLUSTERS", "WORD_FIRST"] = "CLUSTERS"


class Template(NamedTuple):
    """One of the decoder's templates, as a line asks for it. The fields are those of `FeatureSpec` in C++."""

    name: str
    families: tuple[str, ...] = ()  # none if its features are dense
    arguments: tuple[str, ...] = ()
    context_classes: ClassFile | None = None
    source_classes: ClassFile | None = None
    target_classes: ClassFile | None = None

    @property
    def class_files(self) -> tuple[ClassFile | None, ...]:
        return self.context_classes, self.source_classes, self.target_classes


_Reader = Callable[[Entry, str, str], list[Template] | list[LanguageModel]]  # of a line, its function and the rest


class Function(NamedTuple):
    """A row of `FUNCTIONS`: what the manual says of a function, and how its line is read."""

    arguments: str
    features: str
    read: _Reader


def _in_name(text: str) -> str:
    """Feature names cannot hold the separators of cdec's formats."""
    return re.sub(r"[=;\s]", "_", text)


def _split_flags(entry: Entry, name: str, text: str, defaults: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The value of each flag in `defaults`, and the other arguments."""
    flags, others = dict(defaults), []
    arguments = iter(re.findall(_ARGUMENT, text))
    for argument in arguments:
        if not re.fullmatch(r"-\w", argument):
            others.append(keyfile.unquoted(argument))
        elif argument not in flags:
            raise UnsupportedError(f"{name} {argument}")
        elif value := keyfile.unquoted(next(arguments, "")):
            flags[argument] = value
        else:
            raise entry.error(f"{name} {argument} needs a value")
    return flags, others


def _misused(entry: Entry, name: str) -> Exception:
    return entry.error(f"expected '{name} {FUNCTIONS[name].arguments}'")


def _plain(*families: str) -> _Reader:
    def read(entry: Entry, name: str, text: str) -> list[Template]:
        if text:
            raise UnsupportedError(f"arguments to {name}")
        return [Template(name, families)]

    return read


def _language_model(entry: Entry, name: str, text: str) -> list[LanguageModel]:
    flag = rf"-\w(?:\s+{_ARGUMENT})?(?=\s|$)"
    # The path is all that stands between the flags, so it may hold spaces without quotes.
    parts = re.fullmatch(rf"((?:{flag}\s*)*)(.*?)((?:\s+{flag})*)", text)
    assert parts
    flags = _split_flags(entry, name, parts[1] + parts[3], {"-n": "LanguageModel", "-m": ""})[0]
    if not parts[2]:
        raise _misused(entry, name)
    classes = keyfile.locate(flags["-m"], entry.file) if flags["-m"] else None
    return [LanguageModel(flags["-n"], keyfile.locate(keyfile.unquoted(parts[2]), entry.file), classes)]


def _lexical(entry: Entry, name: str, text: str) -> list[Template]:
    switches = text.split() or ["1"] * 3
    if len(switches) != 3 or set(switches) - {"0", "1"}:
        raise entry.error(f"{name} takes three switches, each 0 or 1")
    return [Template(kind, (f"{kind}:",)) for kind, on in zip(("LT", "LI", "LD"), switches, strict=True) if on == "1"]


def _context_families() -> dict[str, tuple[str, dict[str, str]]]:
    """For each family, its template, and the side whose class map each of `Template`'s fields takes."""
    families = dict[str, tuple[str, dict[str, str]]]()
    for name, (context_side, further_sides) in _native.context_families().items():
        families[name] = name, {}
        if context_side:
            families[f"{name}c"] = name, {"context_classes": context_side}
        if further_sides:
            further = {f"{side}_classes": side for side in further_sides}
            families[f"{name}cc"] = name, {"context_classes": context_side, **further}
    return families


def _context(entry: Entry, name: str, text: str) -> list[Template]:
    flags, wanted = _split_flags(entry, name, text, {"-n": "", "-s": "", "-t": ""})
    if not wanted:
        raise _misused(entry, name)
    known, templates = _context_families(), []
    for family in dict.fromkeys(wanted):
        if family not in known:
            raise entry.error(f"{name} has no family '{family}'; {nearest(family, known)}")
        template, sides = known[family]
        maps = {}
        for field, side in sides.items():
            if not (path := flags[f"-{side[0]}"]):
                raise entry.error(f"the family '{family}' needs classes of {side} words; give -{side[0]} FILE")
            maps[field] = ClassFile(keyfile.locate(path, entry.file))
        templates.append(Template(template, (_in_name(f"{flags['-n']}{family}:"),), (), **maps))
    return templates


def _cdec_ngrams(entry: Entry, name: str, text: str) -> list[Template]:
    prefixes = {f"-{letter}": f"{letter}:" for letter in "UBT45"}
    flags, others = _split_flags(entry, name, text, {"-o": "3", "-n": "", "-c": "", "-S": "_", **prefixes})
    if others:
        raise _misused(entry, name)
    if flags["-o"] not in list("12345"):
        raise entry.error(f"the order of {name} is '{flags['-o']}', but must be from 1 to 5")
    classes = ClassFile(keyfile.locate(flags["-c"], entry.file)) if flags["-c"] else None
    return [
        Template(f"N{order}", (_in_name(flags["-n"] + flags[flag]),), (_in_name(flags["-S"]),), classes)
        for order, flag in enumerate(list(prefixes)[: int(flags["-o"])], 1)
    ]


def _cdec_spans(entry: Entry, name: str, text: str) -> list[Template]:
    files = _split_flags(entry, name, text, {})[1]
    if len(files) > 1:
        raise UnsupportedError(f"a file of values for {name}")
    classes = ClassFile(keyfile.locate(files[0], entry.file), "WORD_FIRST") if files else None
    return [Template(name, ("BS:", "ES:", "BBI:", "EBI:", "S:", "S_S:", "LS:", "S_LS:"), (), classes)]


def _cdec_rule_context(entry: Entry, name: str, text: str) -> list[Template]:
    flags, others = _split_flags(entry, name, text, {"-t": ""})
    if others or not flags["-t"]:
        raise _misused(entry, name)
    pieces = re.split(r"%(?:x\[(?=-?[0-9]{1,9}\])|(?=y\[0\]))(-?[0-9]+|y)(?:\[0)?\]", _in_name(flags["-t"]))
    texts, macros = pieces[::2], set(pieces[1::2])
    if not texts[0] or "y" not in macros or macros == {"y"} or any(re.search(r"%[xy]\[", text) for text in texts):
        raise entry.error("a template starts with a name, and holds %y[0] and some %x[N], as in U1:%x[-1]_%x[0]|%y[0]")
    return [Template(name, (texts[0],), tuple(pieces))]


FUNCTIONS = {
    "KLanguageModel": Function(
        "[-n NAME] [-m CLASSES] FILE",
        "`LanguageModel` in log10, and `LanguageModel_OOV`; with lines of `CLASS WORD logprob` the model sees classes, "
        "and `LanguageModel_Emit` sums the logprobs",
        _language_model,
    ),
    "WordPenalty": Function("", "−1 / ln 10 for each target word", _plain()),
    "SourceWordPenalty": Function("", "−1 / ln 10 for each source word", _plain()),
    "ArityPenalty": Function("", "`Arity_0`, `Arity_1`, ... for each rule", _plain()),
    "NonLatinCount": Function("", "the target words with a character outside ASCII", _plain()),
    "RuleIdentityFeatures": Function("", "`R:X:ein_NX:a_N1`", _plain("R:")),
    "RuleSourceBigramFeatures": Function("", "`RBS:<r>_ein`, `RBS:ein_X`, `RBS:X_</r>`", _plain("RBS:")),
    "RuleTargetBigramFeatures": Function("", "`RBT:<r>_a`, `RBT:a_X1`, `RBT:X1_</r>`", _plain("RBT:")),
    "RuleShape": Function("", "`Shape_S11000_T11000`: where each side has words and nonterminals", _plain("Shape_")),
    "LexicalFeatures": Function(
        "[T I D]", "`LT:ein:a` for links, `LI:` and `LD:` for unlinked target and source words", _lexical
    ),
    "ContextFeatures": Function(
        "[-n NAME] [-s SOURCE_CLASSES] [-t TARGET_CLASSES] FAMILY...",
        "`N2:a_dog`, `LSB:hund_dog_ein` and other [families that see context](decoder.md#features-that-see-context)",
        _context,
    ),
    "NgramFeatures": Function(
        "[-o ORDER] [-n NAME] [-c CLASSES] [-S SEPARATOR] [-U PREFIX] [-B ...] [-T ...] [-4 ...] [-5 ...]",
        "`U:a`, `B:<s>_a`, `T:<s>_a_dog`: the target's n-grams up to the order, 3 by default",
        _cdec_ngrams,
    ),
    "SpanFeatures": Function(
        "[CLASSES]",
        "`BS:`, `ES:`, `BBI:`, `EBI:`, `S:` and `LS:`: the source words at the edges of each rule's span, or their "
        "classes from lines of `WORD CLASS`",
        _cdec_spans,
    ),
    "RuleContextFeatures": Function(
        "-t TEMPLATE",
        "for a rule from one word to one word, the template with `%y[0]` as the target word, and `%x[N]` as the source "
        "word N places further",
        _cdec_rule_context,
    ),
    "CMR2008ReorderingFeatures": Function(
        "",
        "`CMRMono` or `CMRReorder` for a rule with two gaps, and the same with the span's length, as in `CMRMono_3`",
        _plain("CMR"),
    ),
}


def read_function(entry: Entry) -> list[Template] | list[LanguageModel]:
    """What one `feature_function` line asks for."""
    name, text = [*entry.value.split(None, 1), "", ""][:2]
    if name not in FUNCTIONS:
        raise UnsupportedError(f"the feature function '{name}' ({nearest(name, FUNCTIONS)})")
    return FUNCTIONS[name].read(entry, name, text)


def renamed(entry: Entry, names: Mapping[str, str], for_features: Mapping[str, str]) -> str:
    """The value of a `feature_function` line, with a new name for each path of a language model or of a template."""
    if isinstance(model := [*read_function(entry), None][0], LanguageModel):
        classes = f" -m {names[model.classes]}" if model.classes else ""
        return f'KLanguageModel -n "{model.name}"{classes} {names[model.path]}'
    return re.sub(
        _ARGUMENT,
        lambda word: for_features.get(keyfile.locate(keyfile.unquoted(word[0]), entry.file), word[0]),
        entry.value,
    )
