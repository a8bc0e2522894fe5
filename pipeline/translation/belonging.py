"""Whether weights belong to a prepared model. They still do once pairs have been added, and it is built again."""

from collections.abc import Mapping
from pathlib import Path

from pipeline.translation import neural
from pipeline.translation.decoder.ini import Ini
from pipeline.translation.model import MODEL_FOLDER
from pipeline.translation.model.template import INVERTING_WEIGHTS, START_WEIGHTS
from shards import flatfile
from shards.errors import InputError

_LEAST_SHARE = 0.9  # of the words that the weights were tuned on; more pairs change the usual form of a few
_LINK = "LT:"  # begins the feature of a source word and a target word, with a colon between them
_SAMPLE = 2000
_CURE = "use the model that they were tuned with, or tune this one"

Vocabulary = tuple[set[str], set[str]]  # of the source and of the target


def _vocabulary(index: str | Path) -> Vocabulary:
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


def _refuse_other_words(names: list[str], path: str, index: str) -> None:
    """The model of the weights' own work folder tells their words, and failing that their features."""
    beside = (
        [*Path(path).parent.glob(f"{MODEL_FOLDER}/index.*.bin")] if Path(path).with_name("run.json").exists() else []
    )
    if any(map(Path(index).samefile, beside)):
        return
    words, links = _vocabulary(index), [name.removeprefix(_LINK) for name in names if name.startswith(_LINK)]
    fitting = [fits for link in links[:: len(links) // _SAMPLE + 1] if (fits := _fits(link, words)) is not None]
    shares = [sum(fitting) / len(fitting)] if fitting else []
    if len(beside) == 1:
        shares += [len(theirs & ours) / len(theirs) for theirs, ours in zip(_vocabulary(beside[0]), words, strict=True)]
    if (share := min(shares, default=1)) < _LEAST_SHARE:
        cause = f"this one lacks {1 - share:.0%} of the words that they were tuned on"
        raise InputError(f"{path}: these weights are another model's: {cause}; {_CURE}")


def refuse_foreign_weights(weights: Mapping[str, float], path: str, ini: Ini) -> None:
    """A grammar file may have any features and words, so only a model that has none is checked."""
    if ini.corpus_index and not ini.grammar:
        names = [name for name, value in weights.items() if value]
        _refuse_other_features(names, path, ini)
        _refuse_other_words(names, path, ini.corpus_index)
