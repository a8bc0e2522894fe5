"""Tokens to raw text.

A search for weights joins every candidate of every held-out sentence, so a line takes only a few string operations.
"""

from collections.abc import Callable, Collection

import regex

from pipeline.translation.text.masks import MASKS, given_words, token_of
from pipeline.translation.text.spans import CHARACTERS
from pipeline.translation.text.splitting import Language
from pipeline.translation.text.tokens import GLUE, SPACE, SPACES, UNSPACED_LETTERS, UNSPACED_PUNCTUATION, Memo

# While a line is joined, control characters stand for a side without a space, and for a space that is kept.
_TIGHT, _SPACE = "\1", "\3"
_SPACES = str.maketrans({mark: _TIGHT + space.replace(" ", _SPACE) + _TIGHT for space, mark in SPACES.items()})
_HIDDEN = {token_of(kind): CHARACTERS[kind] for kind in MASKS}
_UNSPACED = regex.compile(f"[{UNSPACED_LETTERS}{UNSPACED_PUNCTUATION}]")
_OPENING_QUOTES, _CLOSING_QUOTES = "「『〈《【〔", "」』〉》】〕、。・"


class Joiner:
    """Joins translations. Not for use from two threads at once."""

    def __init__(self, language: Language, transcribe: Callable[[str], str]) -> None:
        self._language, self._transcribe = language, transcribe
        self._own, self._copied = Memo(self._write), Memo(self._write_copied)

    def _write(self, token: str) -> str:
        if token == SPACE:
            return _TIGHT + _SPACE + _TIGHT
        word, punctuation = token.strip(GLUE), self._language.punctuation
        bare = word.strip("".join(SPACES.values()))
        is_unspaced = bool(self._language.segmenter and _UNSPACED.match(bare))
        left = is_unspaced or token.startswith(GLUE) or punctuation.closes(bare)
        right = is_unspaced or token.endswith(GLUE) or punctuation.opens(bare)
        return _TIGHT * left + _HIDDEN.get(word, word).translate(_SPACES) + _TIGHT * right

    def _write_copied(self, token: str) -> str:
        word = token.strip(GLUE)
        if not word:  # a space between the source's phrases
            return self._write(token) if self._language.segmenter else _SPACE
        if token in _HIDDEN or (written := self._transcribe(word)) == word:
            return self._write(token)
        token = token.replace(word, written)
        return _TIGHT * (word in _CLOSING_QUOTES) + self._write(token) + _TIGHT * (word in _OPENING_QUOTES)

    def join(self, tokens: str, copied: Collection[str] = ()) -> str:
        """The line, with its spans still hidden. The tokens of `copied` are the source's, and may be foreign."""
        if self._language.nouns:
            tokens = self._language.compounds.joined(tokens, given_words(copied))
        own, foreign = self._own, self._copied
        line = " ".join([foreign[token] if token in copied else own[token] for token in tokens.split()])
        line = line.replace(_TIGHT + " ", _TIGHT).replace(" " + _TIGHT, "").replace(_TIGHT, "")
        return " ".join(filter(None, line.replace(_SPACE, " ").split(" ")))
