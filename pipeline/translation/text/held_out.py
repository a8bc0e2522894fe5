"""A held-out line of raw text in a corpus: its source is split, and its references stay as they were written.

Splitting hides how the source was capitalised, which decides how its translation is. So the markup says that, where
it is not the usual: `<seg style="small"> and so on </seg> ||| bjalobjalo`.
"""

import re
from collections.abc import Iterable, Sequence

from pipeline.translation.text.casing import STYLES, Style, style_of
from pipeline.translation.text.conventions import Conventions

_BARS, _HIDDEN_BARS = "|||", "|\1|\1|"
_STYLE = re.compile(rb'<seg style="(\w+)">')


def held_out_line(conventions: Conventions, source: str, references: Sequence[str]) -> str:
    tokens = conventions.source_splitter.split(source)
    if tokens and (style := style_of(source)) != "sentence":
        tokens = f'<seg style="{style}"> {tokens} </seg>'
    return " ||| ".join([tokens, *(reference.replace(_BARS, _HIDDEN_BARS) for reference in references)])


def raw_references(references: Iterable[bytes]) -> list[bytes]:
    return [reference.replace(_HIDDEN_BARS.encode(), _BARS.encode()) for reference in references]


def _style_of_source(source: bytes) -> Style:
    marked = _STYLE.match(source)
    return next((style for style in STYLES if marked and marked[1] == style.encode()), "sentence")


def raw_translations(conventions: Conventions, source: bytes, candidates: Iterable[bytes]) -> list[bytes]:
    """What `shardtune translate` would print for each candidate of a held-out source."""
    style, join = conventions.target_styles[_style_of_source(source)], conventions.joiner.join
    return [join(candidate, style).encode() for candidate in candidates]
