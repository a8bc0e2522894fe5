"""Whether weights belong to a prepared model. They still do once pairs have been added, and it is built again."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.translation import neural
from pipeline.translation.decoder.ini import Ini
from pipeline.translation.locating import model_of
from pipeline.translation.model.template import INVERTING_WEIGHTS, START_WEIGHTS
from shards import flatfile
from shards.errors import InputError

_LEAST_SHARE = 0.9  # of the words that the weights were tuned on; more pairs change the usual form of a few
_LINK = "LT:"  # begins the feature of a source word and a target word, with a colon between them
_SAMPLE = 2000
_CURE = "use the model that they were tuned with, or tune this one"

Vocabulary = tuple[set[str], set[str]]  # of the source and of the target


def _vocabulary(index: str) -> Vocabulary:
    tables = flatfile.load(index)[1]
    source, target = (tables[side].tobytes().decode(errors="replace") for side in ("source_names", "target_names"))
    return set(source.split("\0")), set(target.split("\0"))


def _fits(link: str, words: Vocabulary) -> bool | None:
    """Whether the model has both words. None for a word that passed through, which any model can do."""
    pairs = [(link[:at], link[at + 1 :]) for at, character in enumerate(link) if character == ":"]
    if any(source == target for source, target in pairs):
        return None
    return any(source in words[0] and target in words[1] for source, target in pairs)


def _refuse_other_features(names: list[str], path: str, ini: Ini) -> None:
    dense = [
        *START_WEIGHTS,
        *INVERTING_WEIGHTS,
        *neural.FEATURES,
        "Arity_",
        *(model.name for model in ini.language_models),
        *(template.name for template in ini.templates),
    ]
    others = [name for name in names if not name.startswith((*dense, *ini.sparse_families()))]
    if 2 * len(others) > len(names):
        cause = f"the model lacks {len(others)} of their {len(names)} features, such as '{min(others)}'"
        raise InputError(f"{path}: these weights are another model's: {cause}; {_CURE}")


def _refuse_other_words(names: list[str], path: str, index: str, own_index: str | None) -> None:
    """The weights' own model tells their words, and so do their features."""
    if own_index and Path(index).samefile(own_index):
        return
    words, links = _vocabulary(index), [name.removeprefix(_LINK) for name in names if name.startswith(_LINK)]
    fitting = [fits for link in links[:: len(links) // _SAMPLE + 1] if (fits := _fits(link, words)) is not None]
    shares = [sum(fitting) / len(fitting)] if fitting else []
    if own_index:
        shares += [len(theirs & ours) / len(theirs) for theirs, ours in zip(_vocabulary(own_index), words, strict=True)]
    if (share := min(shares, default=1)) < _LEAST_SHARE:
        cause = f"this one lacks {1 - share:.0%} of the words that they were tuned on"
        raise InputError(f"{path}: these weights are another model's: {cause}; {_CURE}")


def _forms(ini: Ini) -> list[object]:
    return [(each.name, each.families, each.arguments, [*map(bool, each.class_files)]) for each in ini.templates]


def for_weights(ini: Ini, weights: Mapping[str, float], path: str) -> Ini:
    """Refuse foreign weights. Otherwise, features get the word classes that they were tuned with, if those are known.

    Each build numbers its classes anew. A grammar file may have any features and words, so with one, none are refused.
    """
    if not ini.corpus_index:
        return ini
    own = model_of(path)
    if not ini.grammar:
        names = [name for name, value in weights.items() if value]
        _refuse_other_features(names, path, ini)
        _refuse_other_words(names, path, ini.corpus_index, own.corpus_index if own else None)
    return replace(ini, templates=own.templates) if own and _forms(own) == _forms(ini) else ini
