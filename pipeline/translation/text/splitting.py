"""Raw text to tokens."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import regex

from pipeline.translation.text.casing import Truecaser, learn_usual_forms
from pipeline.translation.text.segmenter import learn_segmenter, open_segmenter
from pipeline.translation.text.tokens import (
    GLUE,
    PHRASE_LETTERS,
    SPACE,
    UNSPACED_LETTERS,
    UNSPACED_PUNCTUATION,
    Memo,
    Punctuation,
)
from pipeline.translation.text.words import WordCutter

_INVISIBLE = regex.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff]+")
_OTHER_WIDTH = regex.compile("[\uff01-\uffee]+")
_UNSPACED = regex.compile(f"([{UNSPACED_LETTERS}]+|[{UNSPACED_PUNCTUATION}])")
_PHRASE_BREAK = regex.compile(rf"(?<=[{PHRASE_LETTERS}])\s++|(?<!\s)\s++(?=[{PHRASE_LETTERS}])")
_PHRASE_LETTER = regex.compile(PHRASE_LETTERS)


@dataclass(frozen=True)
class Language:
    """What has been learned about how one side of a bitext is written."""

    code: str
    is_source: bool
    punctuation: Punctuation
    segmenter: str | None  # see `learn_segmenter`
    usual_forms: str  # words, with spaces between them

    @classmethod
    def learn(cls, code: str, is_source: bool, lines: Sequence[str]) -> Self:
        segmenter = learn_segmenter([_normalised(line, is_source) for line in lines])
        uncased = cls(code, is_source, Punctuation.of(code), segmenter, "")
        cased_lines = (line for line in lines if line.lower() != line.upper())
        return replace(uncased, usual_forms=" ".join(learn_usual_forms(map(Splitter(uncased).split, cased_lines))))


def _normalised(text: str, is_source: bool) -> str:
    """NFKC as a whole would turn m² into m2, so only a source's wide and narrow forms are folded."""
    if text.isascii() and text.isprintable():
        return text
    text = _INVISIBLE.sub("", text).replace(GLUE, "■")
    if is_source:
        text = _OTHER_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return unicodedata.normalize("NFC", text)


class Splitter:
    """Splits the lines of one language. Not for use from two threads at once."""

    def __init__(self, language: Language) -> None:
        self._is_source = language.is_source
        self._tokens_of = Memo(WordCutter(language.code, language.punctuation).cut)
        self._segment = open_segmenter(language.segmenter) if language.segmenter else None
        self._truecase = Truecaser(language.usual_forms.split())

    def split(self, line: str) -> str:
        """The tokens, with one space between them."""
        line = _normalised(line, self._is_source)
        if self._segment is None:
            return self._truecase(self._split_spaced(line))
        phrases = _PHRASE_BREAK.split(line.strip()) if _PHRASE_LETTER.search(line) else [line]
        return self._truecase(f" {SPACE} ".join(map(self._split_unspaced, phrases)))

    def _split_spaced(self, text: str) -> str:
        return " ".join(map(self._tokens_of.__getitem__, text.split()))

    def _split_unspaced(self, text: str) -> str:
        assert self._segment
        parts = _UNSPACED.split(text)
        parts[::2] = [part and self._split_spaced(part) for part in parts[::2]]
        parts[1::2] = [run if len(run) == 1 else self._segment(run) for run in parts[1::2]]
        return " ".join(filter(None, parts))
