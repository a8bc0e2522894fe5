"""Tokens to raw text.

A search for weights joins every candidate of every held-out sentence. So Moses's rules are asked once, when the
conventions are learned, and a line takes a few string operations: a third of the time of sacremoses's detokeniser.
"""

import re

import regex

from pipeline.translation.text.casing import Style, in_style
from pipeline.translation.text.scripts import Transcriber
from pipeline.translation.text.splitting import Language
from pipeline.translation.text.tokens import GLUE, SPACE, UNSPACED_LETTERS, UNSPACED_PUNCTUATION, Memo

# While a line is joined, control characters stand for a side without a space, a dropped word, and a kept space.
_TIGHT, _DROPPED, _SPACE = b"\1", b"\2", b"\3"
_EMPTIED = re.compile(rb"""\x01?[(\["']\x01 \x02(?: \x02| \x01[,;])* \x01[)\]"']\x01?""")
_UNSPACED = regex.compile(f"[{UNSPACED_LETTERS}{UNSPACED_PUNCTUATION}]")
_OPENING_QUOTES, _CLOSING_QUOTES = "「『〈《【〔", "」』〉》】〕、。・"


class Joiner:
    """Joins translations. Not for use from two threads at once."""

    def __init__(self, language: Language, transcriber: Transcriber) -> None:
        self._language, self._transcribe = language, transcriber
        self._written = Memo(self._write)

    def _write(self, token: bytes) -> bytes:
        text = token.decode()
        if text == SPACE:
            return _TIGHT + _SPACE + _TIGHT if self._language.segmenter else _DROPPED
        bare = text.strip(GLUE)
        if not (word := self._transcribe(bare)):
            return _DROPPED
        punctuation = self._language.punctuation
        is_unspaced = bool(self._language.segmenter and _UNSPACED.match(word))
        left = is_unspaced or text.startswith(GLUE) or punctuation.closes(word) or bare in _CLOSING_QUOTES
        right = is_unspaced or text.endswith(GLUE) or punctuation.opens(word) or bare in _OPENING_QUOTES
        return _TIGHT * left + word.encode() + _TIGHT * right

    def join(self, tokens: bytes, style: Style) -> str:
        line = b" ".join(map(self._written.__getitem__, tokens.split()))
        if _DROPPED in line:  # brackets and quotes go with their content
            line = b" ".join(_EMPTIED.sub(b" ", line).replace(_DROPPED, b"").split())
        line = line.replace(_TIGHT + b" ", _TIGHT).replace(b" " + _TIGHT, b"").replace(_TIGHT, b"")
        return in_style(line.replace(_SPACE, b" ").strip().decode(), style, self._language.code)
