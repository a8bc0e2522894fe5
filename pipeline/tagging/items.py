"""Sentences as Python's objects. They take the way of CRFsuite's lines, so a `Tagger` needs no reader of its own."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pipeline._native import crfsuite_lines
from pipeline.tagging.labels import THEN, Numbers
from pipeline.tagging.model import Model
from shards.errors import InputError
from shards.lines import Block

_PICTURES = 0x2400  # Unicode's block of pictures for the control characters and the space
_UNFIT, _PICTURE = re.compile(r"[\0-\x1f]|^ | \Z"), re.compile("[␀-␠]")
_BATCH_TOKENS = 10_000
_END = object()


def restored(text: str) -> str:
    """A label or an attribute, whose characters a line could hold only as their pictures."""
    return _PICTURE.sub(lambda picture: chr(ord(picture[0]) - _PICTURES), text)


def _listed(given: Any, what: str) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list with an entry for each token, but is {given!r:.60}")
    return list(given)


def _tokens(sentence: Any, number: int) -> list[Any]:
    """python-crfsuite's `ItemSequence` gives its tokens only through `items`."""
    is_sequence = hasattr(sentence, "items") and not isinstance(sentence, Iterable)
    return _listed(sentence.items() if is_sequence else sentence, f"sentence {number} of X")


def _each(given: Any, name: str) -> Iterable[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"{name} must have an entry for each sentence, but is {given!r:.60}")
    return given


def paired(X: Any, y: Any) -> Iterator[tuple[int, list[Any], list[Any]]]:
    """Each sentence's number, tokens and labels."""
    for number, (sentence, given) in enumerate(itertools.zip_longest(_each(X, "X"), _each(y, "y"), fillvalue=_END)):
        if sentence is _END or given is _END:
            raise InputError(f"{'X' if sentence is _END else 'y'} ends after {number} sentences, but the other goes on")
        tokens, labels = _tokens(sentence, number), _listed(given, f"sentence {number} of y")
        if len(tokens) != len(labels):
            raise InputError(f"sentence {number} has {len(tokens)} tokens in X, but {len(labels)} labels in y")
        yield number, tokens, labels


def _lines(tokens: list[Any], labels: list[str], number: int) -> bytes:
    try:
        return crfsuite_lines(tokens, labels) + b"\n"
    except (InputError, RuntimeError, TypeError) as error:
        cause = (
            error if isinstance(error, InputError) else "holds a string that is no valid Unicode, or a strange number"
        )
        raise InputError(f"sentence {number} of X: {cause}") from None


def write_sentences(X: Any, y: Any, path: Path) -> Path:
    spelled = dict[str, str]()

    def spell(label: Any, number: int) -> str:
        if not (isinstance(label, str) and label):
            raise InputError(
                f"sentence {number} of y: a label must be a string that is not empty, but is {label!r:.60}"
            )
        if label not in spelled:
            spelled[label] = _UNFIT.sub(lambda unfit: chr(_PICTURES + ord(unfit[0])), label)
        return spelled[label]

    with path.open("wb") as file:
        for number, tokens, labels in paired(X, y):
            file.write(_lines(tokens, [spell(label, number) for label in labels], number))
    if not spelled:
        raise InputError(f"{path.name} holds no token")
    return path


def tagged_sentences(model: Model, X: Any, with_probabilities: bool) -> Iterator[Numbers]:
    """For each sentence the numbers of its labels, or else the probabilities of all."""
    sentences = enumerate(_each(X, "X"))
    while True:
        texts, ends = list[bytes](), [0]
        for number, sentence in sentences:
            tokens = _tokens(sentence, number)
            texts.append(_lines(tokens, ["?"] * len(tokens), number))
            ends.append(ends[-1] + len(tokens))
            if ends[-1] >= _BATCH_TOKENS:
                break
        if not texts:
            return
        labels, probabilities = model.tag(
            model.description.form.passage(Block(b"".join(texts), "X", 1)), with_probabilities
        )
        yield from np.split(labels if probabilities is None else probabilities, ends[1:-1])


def features(weights: Mapping[str, float], of_pairs: bool) -> dict[tuple[str, ...], float]:
    """The weights of pairs of states, or those of attributes with states."""
    split = ((*name.rpartition("→")[::2], value) for name, value in weights.items())
    if of_pairs:
        return {
            tuple(restored(unquote(state)) for state in target.split(THEN)): value
            for _, target, value in split
            if THEN in target
        }
    return {(restored(name), restored(unquote(target))): value for name, target, value in split if THEN not in target}
