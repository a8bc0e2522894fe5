"""Cutting text that has spaces into words and punctuation, by the rules of Moses's tokeniser."""

from functools import lru_cache

import regex

from pipeline.translation.text.tokens import ADDRESS, GLUE, Punctuation

# What is never cut: an address, a date or telephone number, a number, a run of letters; else one character.
_ATOM = regex.compile(
    rf"(?P<word>{ADDRESS.pattern}|[\p{{L}}\p{{M}}\u200c\u200d]+)"
    r"|(?P<number>\p{N}+(?:-\p{N}+){2,}|\p{N}+(?:[.,:/]\p{N}+)*)|.",
    regex.IGNORECASE | regex.DOTALL,
)
# In a shape, each atom is one character. No language has these as abbreviations.
_WORD, _NUMBER, _SYMBOL = "ŋ", "0", "#"
_SIGNS = {".": ".", ",": ",", "-": "-", "'": "'", "’": "'"}
_LOOSE_HYPHEN = regex.compile(f"(?<!{_WORD})-|-(?![{_WORD}{_NUMBER}])")


class WordCutter:
    """Cuts what stands between two spaces.

    sacremoses sees only its shape, such as `(ŋ'ŋ),`, and each shape once. On English that is four times as fast as
    giving it every line, and it keeps the words of all scripts whole.
    """

    def __init__(self, language: str, punctuation: Punctuation) -> None:
        from sacremoses import MosesTokenizer

        # The rules for Chinese, Japanese and Korean only add letters, which no shape holds.
        self._moses = MosesTokenizer("en" if language in ("zh", "ja", "ko", "cjk") else language)
        self._abbreviations = frozenset(self._moses.NONBREAKING_PREFIXES)
        self._punctuation = punctuation
        self._token_sizes = lru_cache(maxsize=100_000)(self._ask_moses)

    def _ask_moses(self, shape: str) -> list[int]:
        """The number of atoms in each token."""
        shape = _LOOSE_HYPHEN.sub(_SYMBOL, shape)
        return [len(token) for token in self._moses.tokenize(shape, escape=False)]

    def _atoms(self, text: str) -> tuple[list[str], str]:
        """The atoms and their shape."""
        atoms, shape = list[str](), list[str]()
        for match in _ATOM.finditer(text):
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
            if tokens[right][0].isalnum():  # the mark goes on the punctuation, so that a word has one form
                marked[left] += GLUE
            else:
                marked[right] = GLUE + marked[right]
        return " ".join(marked)
