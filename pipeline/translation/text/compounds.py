"""A target that writes nouns with a capital and joins them, as German does: `Zieldatei` is the tokens `Ziel⁀ Datei`.

A translation can then hold a compound that no reference has. As in Koehn and Knight (2003), a word is cut where its
parts are commoner than the whole, by their geometric mean.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import regex

from pipeline.translation.text.tokens import GLUE, Memo

_TIE, _DASH = "⁀", f"{GLUE}-{GLUE}"
_LINKS = ("", "s", "n")  # may stand between the parts
_SHORTEST_PART, _LONGEST_WORD = 4, 60
_LEAST_HEADS = 2  # occurrences of a last part as a word
_LEAST_SHARE = 0.015  # of a text's words; in other languages a few names look like compounds

_WORD = regex.compile(r"\p{L}+")
_NOUN = regex.compile(r"\p{Lu}\p{Ll}+")
_HYPHEN = regex.compile(r"(?<=\p{L})-(?=\p{L})")
_TIED = regex.compile(rf"{_TIE}(?<=\p{{L}}.)(?: (\p{{Lu}})(?=(\p{{L}}*)))?")
_LEADING_HYPHEN = regex.compile(rf"(?<!\S)-{GLUE} (?=\p{{L}})|(?<=(?<!\S)- ){_DASH} ")


def has_leading_hyphen(tokens: str) -> bool:
    return bool(_LEADING_HYPHEN.search(tokens))


def without_leading_hyphens(tokens: str) -> str:
    """A hyphen that has lost the first part of its compound would make the word look like a flag."""
    return str(_LEADING_HYPHEN.sub("", tokens))


def learn_nouns(lines: Iterable[str]) -> dict[str, int]:
    """The count of each noun in some lines of tokens; nothing unless many of their words are compounds."""
    words = Counter(_WORD.findall("\n".join(lines)))
    nouns = {word: count for word, count in sorted(words.items()) if _NOUN.fullmatch(word)}
    cut = Compounds(nouns).cut
    compounds = sum(count for word, count in nouns.items() if _TIE in cut(word))
    return nouns if compounds > _LEAST_SHARE * words.total() else {}


class Compounds:
    """Cuts and joins the compounds of a language that has these nouns. Words with hyphens are cut too."""

    def __init__(self, nouns: Mapping[str, int]) -> None:
        self._nouns, self._parts = nouns, Memo(self._cut_word)

    def _cut_word(self, word: str) -> str:
        if len(parts := _HYPHEN.split(word)) > 1:
            return f" {_DASH} ".join(map(self._cut_word, parts))
        best, most = word, self._nouns.get(word, 0) ** 2
        if len(word) > _LONGEST_WORD or not _NOUN.fullmatch(word):
            return word
        for at in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1):
            first, head = word[:at], word[at:].capitalize()
            if (heads := self._nouns.get(head, 0)) >= _LEAST_HEADS and head.lower() == word[at:]:
                count = heads * max(self._nouns.get(first.removesuffix(link), 0) for link in _LINKS)
                if count > most:
                    best, most = f"{first}{_TIE} {head}", count
        return best

    def cut(self, tokens: str) -> str:
        return " ".join(map(self._parts.__getitem__, tokens.split())) if self._nouns else tokens

    def joined(self, tokens: str, fixed: Collection[str]) -> str:
        """A first part joins a known noun. A name, or a word of `fixed`, keeps its capital behind a hyphen."""

        def join(match: regex.Match[str]) -> str:
            if not match[1]:
                return ""
            head = match[1] + match[2]
            return str(match[1].lower() if head in self._nouns and head not in fixed else f"-{match[1]}")

        tokens = tokens.removeprefix(f"{_DASH} ").removesuffix(f" {_DASH}")  # it has nothing to join there
        return str(_TIED.sub(join, tokens)) if _TIE in tokens else tokens
