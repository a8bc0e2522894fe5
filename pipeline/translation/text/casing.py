"""Capitals that belong to a sentence and not to its words: they are taken off before translating, and put back after.

The usual form of a word is the commonest one inside sentences, as in Moses's truecaser. Counting them here is four
times as fast as the truecaser of sacremoses.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import regex

from pipeline.translation.text.tokens import ADDRESS

# How a line is written: with a small first letter, all in capitals, or in any other way.
Style = Literal["small", "capitals", "sentence"]
STYLES: tuple[Style, ...] = ("sentence", "small", "capitals")

_FIRST_WORD = regex.compile(r"[^\p{L}\p{N}]*+(\p{L}\S*)")
_CAPITALS = regex.compile(r"\P{L}*+(?:\p{Lu}\P{L}*+){4,}+")
_SENTENCE_ENDS = frozenset(".!?:")
_DOTTED_I = ("tr", "az")  # the languages in which the capital of i is İ


def style_of(line: str) -> Style:
    if line.isupper() and _CAPITALS.fullmatch(line):
        return "capitals"
    first = _FIRST_WORD.match(line)
    return "small" if first and first[1].islower() else "sentence"


def learn_usual_forms(lines: Iterable[str]) -> list[str]:
    """The usual form of each word of some tokenised lines."""
    counts = Counter[str]()
    for line in lines:
        if style_of(line) != "capitals":
            first = _FIRST_WORD.match(line)
            words = line[first.end() if first else 0 :].split()
            counts.update(
                word for before, word in zip(["", *words], words, strict=False) if before not in _SENTENCE_ENDS
            )
    usual = dict[str, str]()
    for word in sorted(counts, key=lambda word: (-counts[word], word.swapcase())):
        if word.lower() != word.upper():
            usual.setdefault(_folded(word), word)
    return list(usual.values())


def learn_styles(pairs: Iterable[tuple[str, str]]) -> dict[Style, Style]:
    """The style that most translations have, for each style of the source. Lines without a first word do not vote."""
    votes = {style: Counter[Style]() for style in STYLES}
    for source, target in pairs:
        if (first := _FIRST_WORD.match(target)) and first[1][0].lower() != first[1][0].upper():
            votes[style_of(source)][style_of(target)] += 1
    overall = sum(votes.values(), Counter[Style]())
    usual = max(STYLES, key=overall.__getitem__)
    unseen: dict[Style, Style] = {
        "sentence": usual,
        "small": usual,
        "capitals": usual if usual == "small" else "capitals",
    }
    return {style: max(STYLES, key=votes[style].__getitem__) if votes[style] else unseen[style] for style in STYLES}


def _folded(word: str) -> str:
    return word.replace("İ", "i").lower()


class Truecaser:
    """Gives the first word of a tokenised line its usual form, and every word if the line is in capitals."""

    def __init__(self, usual_forms: Sequence[str]) -> None:
        self._usual = {_folded(word): word for word in usual_forms}

    def _usual_form(self, word: str) -> str:
        return self._usual.get(_folded(word), word)

    def __call__(self, line: str) -> str:
        if line.isupper() and _CAPITALS.fullmatch(line):
            return " ".join(map(self._usual_form, line.split()))
        first = _FIRST_WORD.match(line)
        if first is None:
            return line
        # Only the first letter is changed: US is not us, and Takano does not become TAKANO.
        usual = self._usual_form(first[1])
        return line[: first.start(1)] + usual + line[first.end() :] if usual[1:] == first[1][1:] else line


def in_style(line: str, style: Style, language: str) -> str:
    """A joined line with the capitals of its style. Addresses, and a first word such as iPhone, stay as they are."""
    if style == "small":
        return line
    if style == "capitals":
        return " ".join(word if ADDRESS.search(word) else _dotted(word, language).upper() for word in line.split(" "))
    first = _FIRST_WORD.match(line)
    if first is None or not first[1].partition("-")[0].islower() or ADDRESS.match(first[1]):
        return line
    at = first.start(1)
    return line[:at] + _dotted(line[at], language).title() + line[at + 1 :]


def _dotted(text: str, language: str) -> str:
    return text.replace("i", "İ") if language in _DOTTED_I else text
