"""Capitals that belong to a sentence and not to its words: they are taken off before translating, and put back after.

The usual form of a word is the commonest one inside sentences, as in Moses's truecaser. Counting them here is four
times as fast as the truecaser of sacremoses.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

import regex

from pipeline.translation.text.spans import CHARACTERS
from pipeline.translation.text.tokens import GLUE

# How a line is written: with a small first letter, all in capitals, or in any other way.
Style = Literal["small", "capitals", "sentence"]
STYLES: tuple[Style, ...] = ("sentence", "small", "capitals")

# A span takes the place of the first word, unless it is only layout.
_WORDLIKE = "".join(character for kind, character in CHARACTERS.items() if kind not in ("open", "close", "break"))
_NO_WORD = rf"[^\p{{L}}\p{{N}}{_WORDLIKE}]*+"
_CAPITALS = regex.compile(r"\P{L}*+(?:\p{Lu}\P{L}*+){4,}+")
_CLITIC = regex.compile(r"\s*['’](\p{Ll}{1,2}) (\p{L})")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_GREEK_ACCENTS = regex.compile(r"(?<=\p{Greek}\p{M}*)[\u0300\u0301\u0313\u0314\u0342]")
_ADDRESS = regex.compile(r"[a-z]://|\w@\w+\.|\bwww\.")  # version 1 does not hide these
_SENTENCE_ENDS = frozenset(".!?:")


class Initials(NamedTuple):
    """How a language begins a sentence, where that is not by a capital for its first letter."""

    clitics: Sequence[str] = ()  # these follow an apostrophe, and leave the capital to the next word: 's Morgens
    digraphs: Sequence[str] = ()  # both letters become capitals: IJs
    before_capitals: bool = False  # whether a word with a capital inside takes one too: IThekwini, but iPhone

    @classmethod
    def learn(cls, lines: Sequence[str], usual_forms: Iterable[str], clitics: Sequence[str]) -> Self:
        usual, digraphs, mixed = set(usual_forms), Counter[str](), 0
        for first in filter(None, map(_LETTERS.match, lines)):
            word = first[0]
            if len(word) > 2 and word[0].isupper() and word[2:].islower() and word.lower() in usual:
                digraphs[word[:2].lower()] += 1 if word[1].isupper() else -1
            elif word[1:] != word[1:].lower() and word[0].lower() + word[1:] in usual:
                mixed += 1 if word[0].isupper() else -1
        return cls(clitics, sorted(+digraphs), mixed > 0)


def learn_clitics(lines: Iterable[str]) -> list[str]:
    votes = Counter[str]()
    for match in filter(None, map(_CLITIC.match, lines)):
        votes[match[1]] += 1 if match[2].isupper() else -1
    return sorted(+votes)


def _in_capitals(line: str) -> bool:
    return line.isupper() and bool(_CAPITALS.fullmatch(line))


def _without_accents(text: str) -> str:
    """Greek in capitals has none."""
    if text.isascii() or not (bare := _GREEK_ACCENTS.subn("", unicodedata.normalize("NFD", text)))[1]:
        return text
    return unicodedata.normalize("NFC", bare[0])


class Casing:
    """The capitals of one language, in lines whose spans are hidden. Without `initials`, those of version 1."""

    def __init__(self, usual_forms: Sequence[str], initials: Initials | None, has_dotted_i: bool) -> None:
        self._initials, self._has_dotted_i = initials, has_dotted_i  # the capital of i is then İ, and that of ı is I
        self._usual = {self._folded(word): word for word in usual_forms}
        self._in_capitals = {_without_accents(key): word for key, word in reversed(self._usual.items())}
        clitics = "|".join(initials.clitics if initials else ()) or "(?!)"
        word = _LETTERS.pattern if initials else r"\p{L}\S*"
        self._first_word = regex.compile(rf"{_NO_WORD}(?:(?<=['’](?:{GLUE} )?)(?:{clitics}) {_NO_WORD})?+({word})")

    def _folded(self, word: str) -> str:
        return (word.replace("I", "ı") if self._has_dotted_i and self._initials else word).replace("İ", "i").lower()

    def _dotted(self, text: str) -> str:
        return text.replace("i", "İ") if self._has_dotted_i else text

    def _capitalised(self, word: str) -> str:
        initials = self._initials or Initials()
        if not (word.islower() or initials.before_capitals):
            return word
        return (
            word[:2].upper() + word[2:] if word[:2] in initials.digraphs else self._dotted(word[0]).title() + word[1:]
        )

    def style_of(self, line: str) -> Style:
        if _in_capitals(line):
            return "capitals"
        first = self._first_word.match(line)
        return "small" if first and first[1].islower() else "sentence"

    def vote(self, line: str) -> tuple[Style, float]:
        """The line's style, and how much that says. A name or a German noun has a capital in any style."""
        if (first := self._first_word.match(line)) is None:
            return "sentence", 0
        if first[1].lower() == first[1].upper():  # a script without capitals leaves its Latin words as they are
            return "small", 1
        is_telling = _in_capitals(line) or self._usual.get(self._folded(first[1]), "").islower()
        return self.style_of(line), 1 if is_telling else 0.001

    def learn_usual_forms(self, lines: Iterable[str]) -> list[str]:
        """The usual form of each word of some tokenised lines."""
        counts = Counter[str]()
        for line in lines:
            if not _in_capitals(line):
                first = self._first_word.match(line)
                words = line[first.start(1) :].split()[1:] if first else line.split()
                befores = ["", *words]
                counts.update(
                    word for before, word in zip(befores, words, strict=False) if before not in _SENTENCE_ENDS
                )
        usual = dict[str, str]()
        for word in sorted(counts, key=lambda word: (-counts[word], word.swapcase())):
            if word.lower() != word.upper():
                usual.setdefault(self._folded(word), word)
        return list(usual.values())

    def truecased(self, tokens: str, is_source: bool) -> str:
        """The first word in its usual form, and every word if the line is in capitals."""
        if _in_capitals(tokens):
            forms = self._in_capitals if self._initials else self._usual
            return " ".join(forms.get(self._folded(word), word) for word in tokens.split())
        if (first := self._first_word.match(tokens)) is None:
            return tokens
        before, (word, space, rest) = tokens[: first.start(1)], tokens[first.start(1) :].partition(" ")
        usual = self._usual.get(self._folded(word), word)
        # US is not us, and Takano does not become TAKANO. A reference loses only a capital that its style gives back.
        has_other_initial = usual[1:] == word[1:] and (is_source or not self._initials)
        is_restored = self._initials and self.in_style(usual, "sentence") == word
        return before + usual + space + rest if has_other_initial or is_restored else tokens

    def in_style(self, line: str, style: Style) -> str:
        """A joined line with the capitals of its style."""
        if style == "capitals":
            words = (word if _ADDRESS.search(word) else self._dotted(word).upper() for word in line.split(" "))
            return _without_accents(" ".join(words))
        if style == "small" or (first := self._first_word.match(line)) is None:
            return line
        if not self._initials and (_ADDRESS.search(first[1]) or not first[1].partition("-")[0].islower()):
            return line
        letters = _LETTERS.match(line, first.start(1))
        assert letters
        return line[: letters.start()] + self._capitalised(letters[0]) + line[letters.end() :]


def learn_styles(pairs: Iterable[tuple[str, str]], source: Casing, target: Casing) -> dict[Style, Style]:
    """The style that most translations have, for each style of the source."""
    votes = {style: dict.fromkeys(STYLES, 0.0) for style in STYLES}
    for line, reference in pairs:
        style, weight = target.vote(reference)
        votes[source.style_of(line)][style] += weight
    usual = max(STYLES, key=lambda style: sum(each[style] for each in votes.values()))
    unseen: dict[Style, Style] = {
        "sentence": usual,
        "small": usual,
        "capitals": usual if usual == "small" else "capitals",
    }
    return {
        style: max(STYLES, key=votes[style].__getitem__) if any(votes[style].values()) else unseen[style]
        for style in STYLES
    }
