"""The way from a raw source to its raw translations, which `shardtune translate` and held-out scores both take.

Splitting hides how the source was capitalised, which decides how its translation is. So markup says that, where it is
not the usual. A held-out line keeps its references as they were written:

    <seg style="small"> and so on </seg> ||| bjalobjalo.
"""

import re
from collections.abc import Iterable, Sequence

from pipeline.translation.text.brackets import balanced, is_balanced
from pipeline.translation.text.casing import STYLES, Style, style_of
from pipeline.translation.text.conventions import Conventions

_BARS, _HIDDEN_BARS = "|||", "|\1|\1|"
_STYLE = re.compile(rb'<seg style="(\w+)">')


def marked_source(conventions: Conventions, line: str) -> str:
    tokens, style = conventions.source_splitter.split(line), style_of(line)
    return f'<seg style="{style}"> {tokens} </seg>' if tokens and style != "sentence" else tokens


def held_out_line(conventions: Conventions, source: str, references: Sequence[str]) -> str:
    hidden = [reference.replace(_BARS, _HIDDEN_BARS) for reference in references]
    return " ||| ".join([marked_source(conventions, source), *hidden])


def raw_references(references: Iterable[bytes]) -> list[bytes]:
    """Those of a `held_out_line`, as they were written."""
    return [reference.replace(_HIDDEN_BARS.encode(), _BARS.encode()) for reference in references]


def _style_of_marked(source: bytes) -> Style:
    marked = _STYLE.match(source)
    return next((style for style in STYLES if marked and marked[1] == style.encode()), "sentence")


def raw_translations(conventions: Conventions, source: bytes, candidates: Iterable[bytes]) -> list[bytes]:
    """Join the candidates of a `marked_source`. A lone bracket stays only if the source has one too, as in `a)`."""
    style, join = conventions.target_styles[_style_of_marked(source)], conventions.joiner.join
    if is_balanced(source):
        candidates = map(balanced, candidates)
    return [join(candidate, style).encode() for candidate in candidates]
