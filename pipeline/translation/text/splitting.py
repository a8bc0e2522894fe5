"""Raw text to tokens."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import regex

from pipeline.translation.text.brackets import USUAL_PAIRS, Brackets, learn_pairs
from pipeline.translation.text.casing import Casing, Initials, learn_clitics
from pipeline.translation.text.compounds import Compounds, learn_nouns
from pipeline.translation.text.segmenter import learn_segmenter, open_segmenter
from pipeline.translation.text.tokens import (
    GLUE,
    PHRASE_LETTERS,
    SPACE,
    SPACES,
    UNSPACED_LETTERS,
    UNSPACED_PUNCTUATION,
    Memo,
    Punctuation,
)
from pipeline.translation.text.words import WordCutter, learn_elisions

_INVISIBLE = regex.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff]+")
_OTHER_WIDTH = regex.compile("[\uff01-\uffee]+")
_UNSPACED = regex.compile(f"([{UNSPACED_LETTERS}]+|[{UNSPACED_PUNCTUATION}])")
_FIXED_SPACES = "".join(SPACES).strip(" ")
_GAP = regex.compile(r"(\s+)")


@dataclass(frozen=True)
class Language:
    """What has been learned about how one side of a bitext is written. Version 1 lacks the fields with defaults."""

    code: str
    is_source: bool
    punctuation: Punctuation
    segmenter: str | None  # see `learn_segmenter`
    usual_forms: str  # words, with spaces between them
    initials: Initials | None = None
    elisions: str | None = None  # see `learn_elisions`
    pairs: Sequence[str] = USUAL_PAIRS
    nouns: Mapping[str, int] = field(default_factory=dict)  # see `learn_nouns`

    @classmethod
    def learn(cls, code: str, is_source: bool, lines: Sequence[str]) -> Self:
        """From lines whose spans are hidden."""
        lines = [normalised(line, is_source) for line in lines]
        clitics, marks = learn_clitics(lines), (learn_elisions(lines), learn_pairs(lines))
        punctuation = Punctuation.learn([] if is_source else lines)  # only a target is ever joined
        uncased = cls(code, is_source, punctuation, learn_segmenter(lines), "", Initials(clitics), *marks)
        tokens = [*map(Splitter(uncased).cut, (line for line in lines if line.lower() != line.upper()))]
        usual = uncased.casing.learn_usual_forms(tokens)
        cased = replace(uncased, usual_forms=" ".join(usual), initials=Initials.learn(lines, usual, clitics))
        if is_source:  # the decoder splits its unknown words
            return cased
        return replace(cased, nouns=learn_nouns(cased.casing.truecased(line, is_source) for line in tokens))

    @cached_property
    def compounds(self) -> Compounds:
        return Compounds(self.nouns)

    @cached_property
    def casing(self) -> Casing:
        forms = self.usual_forms
        has_dotted_i = self.code in ("tr", "az") or bool(self.initials and 10 * forms.count("ı") > forms.count("i"))
        return Casing(forms.split(), self.initials, has_dotted_i)

    @cached_property
    def brackets(self) -> Brackets:
        return Brackets(self.pairs)


def normalised(text: str, is_source: bool) -> str:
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
        self._language, is_current = language, language.initials is not None
        self._tokens_of = Memo(WordCutter(language.code, language.elisions, language.punctuation, is_current).cut)
        self._segment = open_segmenter(language.segmenter) if language.segmenter else None
        # A translation must be written as the references are, so their tokens show each space that is not the usual.
        self._keeps_spaces = is_current and not language.is_source
        letters = UNSPACED_LETTERS + UNSPACED_PUNCTUATION if self._keeps_spaces else PHRASE_LETTERS
        self._phrase_break = regex.compile(rf"((?<=[{letters}])\s++|(?<!\s)\s++(?=[{letters}]))")
        closing, opening = (f"[{regex.escape(marks)}]" if marks else "(?!)" for marks in language.punctuation)
        self._unusual_space = regex.compile(rf"[{_FIXED_SPACES}]| (?={closing})| (?<={opening} )")

    def split(self, line: str) -> str:
        """The tokens, with one space between them."""
        language = self._language
        return language.compounds.cut(language.casing.truecased(self.cut(line), language.is_source))

    def cut(self, line: str) -> str:
        """The tokens, with the capitals of the line."""
        line = normalised(line, self._language.is_source)
        if self._segment is None:
            return self._split_spaced(line)
        parts = self._phrase_break.split(line.strip()) if _GAP.search(line) else [line]
        parts[::2] = map(self._split_unspaced, parts[::2])
        parts[1::2] = [SPACES.get(gap.strip(" "), SPACE) if self._keeps_spaces else SPACE for gap in parts[1::2]]
        return " ".join(parts)

    def _split_spaced(self, text: str) -> str:
        if not (self._keeps_spaces and self._unusual_space.search(text)):
            return " ".join(map(self._tokens_of.__getitem__, text.split()))
        punctuation, (first, *rest) = self._language.punctuation, _GAP.split(text.strip())
        tokens = self._tokens_of[first].split()
        for gap, word in zip(rest[::2], rest[1::2], strict=True):
            following, mark = self._tokens_of[word].split(), SPACES.get(gap, SPACES[" "])
            last, is_fixed = tokens[-1].lstrip(GLUE + "".join(SPACES.values())), mark != SPACES[" "]
            if punctuation.closes(following[0].rstrip(GLUE)) or (is_fixed and _is_mark(following[0])):
                following[0] = mark + following[0]
            elif punctuation.opens(last) or (is_fixed and _is_mark(last)):
                tokens[-1] += mark
            elif is_fixed:
                tokens.append(mark)
            tokens += following
        return " ".join(tokens)

    def _split_unspaced(self, text: str) -> str:
        assert self._segment
        parts = _UNSPACED.split(text)
        parts[::2] = [part and self._split_spaced(part) for part in parts[::2]]
        parts[1::2] = [run if len(run) == 1 else self._segment(run) for run in parts[1::2]]
        return " ".join(filter(None, parts))


def _is_mark(token: str) -> bool:
    return unicodedata.category(token[0])[0] in "PS"
