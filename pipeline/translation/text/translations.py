"""The way from a raw source to its raw translations, which `shardtune translate` and held-out scores both take.

Splitting hides how the source was capitalised, and its spans. In a held-out line, markup says that, and the references
stay as they were written:

    <seg style="small"> and so on </seg> ||| bjalobjalo.
"""

import json
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote

from pipeline.translation.text.casing import STYLES
from pipeline.translation.text.compounds import has_leading_hyphen, without_leading_hyphens
from pipeline.translation.text.conventions import Conventions, Line
from pipeline.translation.text.spans import Span

_BARS, _HIDDEN_BARS = "|||", "|\1|\1|"
_MARKED = re.compile(r'<seg style="(\w+)"(?: spans="(\S*)")?> (.*) </seg>')


def held_out_line(conventions: Conventions, source: str, references: Sequence[str]) -> str:
    tokens, style, spans = conventions.split_source(source)
    if tokens and (style != "sentence" or spans):
        listed = f' spans="{quote(json.dumps(spans))}"' if spans else ""
        tokens = f'<seg style="{style}"{listed}> {tokens} </seg>'
    return " ||| ".join([tokens, *(reference.replace(_BARS, _HIDDEN_BARS) for reference in references)])


def held_out_source(source: bytes) -> Line:
    """That of a `held_out_line`."""
    if (marked := _MARKED.fullmatch(source.decode().strip())) is None:
        return Line(source.decode(), "sentence", [])
    spans = [Span(*fields) for fields in json.loads(unquote(marked[2] or "[]"))]
    return Line(marked[3], next(style for style in STYLES if style == marked[1]), spans)


def raw_references(references: Iterable[bytes]) -> list[bytes]:
    """Those of a `held_out_line`, as they were written."""
    return [reference.replace(_HIDDEN_BARS.encode(), _BARS.encode()) for reference in references]


def raw_translations(conventions: Conventions, source: Line, candidates: Iterable[bytes]) -> list[bytes]:
    """Join the candidates of a source. A lone bracket stays only if the source has one too, as in `a)`."""
    style, copied = conventions.target_styles[source.style], set(source.tokens.split())
    texts: Iterable[str] = map(bytes.decode, candidates)
    if conventions.source.brackets.are_balanced(source.tokens):
        texts = map(conventions.target.brackets.balanced, texts)
    if conventions.target.nouns and not has_leading_hyphen(source.tokens):
        texts = map(without_leading_hyphens, texts)
    return [conventions.join(Line(text, style, source.spans), copied).encode() for text in texts]
