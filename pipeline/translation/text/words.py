"""Cutting text that has spaces into words and punctuation, by the rules of Moses's tokeniser."""

from collections.abc import Sequence
from functools import lru_cache

import regex

from pipeline.translation.text.tokens import GLUE, HIDDEN, UNSPACED_LETTERS, Punctuation

# What is never cut: a date or telephone number, a number, a run of letters; else one character.
_ATOM = r"(?P<word>{})|(?P<number>\p{{N}}+(?:-\p{{N}}+){{2,}}|\p{{N}}+(?:[.,:/]\p{{N}}+)*)|."
_LETTERS = r"[\p{L}\p{M}\u200c\u200d]+"
_WORDS = rf'{_LETTERS}(?:"{_LETTERS})*'  # a quotation mark between letters is none, as in Hebrew's abbreviations
_WORDS_OF_VERSION_1 = (
    r"(?:[a-z]{2,8}://|www\.)(?:[\w~:/?#@!$&*+,;=%.\-]|\([\w.%\-]*\))*(?:[\w/=#]|\([\w.%\-]*\))"
    rf"|\w[\w.+\-]{{0,63}}@[\w\-]+(?:\.[\w\-]+)+|{_LETTERS}"
)  # it has no spans, so addresses are words
_HIDDEN = regex.compile(f"[{HIDDEN}]")
_ELISION = regex.compile(rf"(?<!\p{{L}})(?![{UNSPACED_LETTERS}])(\p{{L}}++)['’](\p{{L}}++)")
# In a shape, each atom is one character. No language has these as abbreviations.
_WORD, _NUMBER, _SYMBOL = "ŋ", "0", "#"
_SIGNS = {".": ".", ",": ",", "-": "-", "'": "'", "’": "'"}
_LOOSE_HYPHEN = regex.compile(f"(?<!{_WORD})-|-(?![{_WORD}{_NUMBER}])")


def learn_elisions(lines: Sequence[str]) -> str | None:
    """The language by whose rule Moses is to cut at an apostrophe: it goes with the side that has fewer forms.

    That is the left one in l'eau and d'or, and the right one in it's and Ali'nin. None if the text does not tell.
    """
    found = [parts for line in lines if "'" in line or "’" in line for parts in _ELISION.findall(line.lower())]
    lefts, rights = (len({parts[side] for parts in found}) for side in (0, 1))
    return "fr" if 2 * lefts <= rights > 0 else "en" if 2 * rights <= lefts > 0 else None


class WordCutter:
    """Cuts what stands between two spaces.

    sacremoses sees only its shape, such as `(ŋ'ŋ),`, and each shape once. On English that is four times as fast as
    giving it every line, and it keeps the words of all scripts whole.
    """

    def __init__(self, language: str, elisions: str | None, punctuation: Punctuation, has_spans: bool) -> None:
        from sacremoses import MosesTokenizer

        # The rules for Chinese, Japanese and Korean only add letters, which no shape holds.
        self._moses = MosesTokenizer("en" if language in ("zh", "ja", "ko", "cjk") else language)
        self._abbreviations = frozenset(self._moses.NONBREAKING_PREFIXES)
        self._moses.lang = elisions or self._moses.lang
        self._atom = regex.compile(_ATOM.format(_WORDS if has_spans else _WORDS_OF_VERSION_1), regex.I | regex.DOTALL)
        self._punctuation = punctuation
        self._token_sizes = lru_cache(maxsize=100_000)(self._ask_moses)

    def _ask_moses(self, shape: str) -> list[int]:
        """The number of atoms in each token."""
        shape = _LOOSE_HYPHEN.sub(_SYMBOL, shape)
        return [len(token) for token in self._moses.tokenize(shape, escape=False)]

    def _atoms(self, text: str) -> tuple[list[str], str]:
        """The atoms and their shape."""
        atoms, shape = list[str](), list[str]()
        for match in self._atom.finditer(text):
            if match[0] == "." and atoms and atoms[-1] in self._abbreviations:
                atoms[-1] += "."
                continue
            atoms.append(match[0])
            shape.append(_WORD if match["word"] else _NUMBER if match["number"] else _SIGNS.get(match[0], _SYMBOL))
        return atoms, "".join(shape)

    def cut(self, text: str) -> str:
        """The tokens, with spaces between them."""
        if text.isalnum():
            return text
        atoms, shape = self._atoms(text)
        tokens, start = [], 0
        for size in self._token_sizes(shape):
            tokens.append("".join(atoms[start : start + size]))
            start += size
        marked = tokens.copy()
        for right in range(1, len(tokens)):
            left = right - 1
            if self._punctuation.opens(tokens[left]) or self._punctuation.closes(tokens[right]):
                continue
            # The mark goes on the punctuation, so that a word has one form. It never goes on a span.
            if _HIDDEN.match(tokens[right]) and _HIDDEN.match(tokens[left]):
                continue
            if _HIDDEN.match(tokens[right]) or (tokens[right][0].isalnum() and not _HIDDEN.match(tokens[left])):
                marked[left] += GLUE
            else:
                marked[right] = GLUE + marked[right]
        return " ".join(marked)
