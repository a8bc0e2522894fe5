"""All that a translation model for raw text stores about its two languages."""

import dataclasses
import json
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

import regex

from pipeline.translation.text.casing import Initials, Style, learn_styles
from pipeline.translation.text.joining import Joiner
from pipeline.translation.text.masks import MASKS, given_token, token_of
from pipeline.translation.text.scripts import Transcriber, learn_scripts, learn_wide_marks
from pipeline.translation.text.segmenter import MECAB
from pipeline.translation.text.spans import (
    CHARACTERS,
    TERM,
    Place,
    Span,
    SpanFinder,
    as_span,
    hidden,
    learn_doubtful,
    restored,
)
from pipeline.translation.text.splitting import Language, Splitter
from pipeline.translation.text.tokens import Punctuation
from shards import streams
from shards.errors import InputError

log = logging.getLogger("shardtune")

VERSION = 2

_TOKENS = str.maketrans({CHARACTERS[kind]: token_of(kind) for kind in MASKS})
# The language model sees a term's translation if it is of this form. Any other is a span, so that it stays as written.
_WORDS = regex.compile(r"[\p{L}\p{M}]++(?:[ \-][\p{L}\p{M}]++)*+")


class Line(NamedTuple):
    """A line's tokens, and what they lack."""

    tokens: str
    style: Style
    spans: Sequence[Span]


@dataclass(frozen=True)
class Conventions:
    """How sources are split, and how translations are split for training and joined for reading.

    Those of version 1 split text as they always did, without spans, since their model knows no masks.
    """

    version: int
    source: Language
    target: Language
    target_scripts: list[str]
    target_styles: dict[Style, Style]  # by the style of the source
    doubtful_spans: Sequence[str] = ()  # see `learn_doubtful`
    wide_marks: str = ""  # see `learn_wide_marks`
    protected: Sequence[str] = ()  # the values of `--protect`
    stored: bytes = field(default=b"", repr=False)  # the file that they were read from, if any

    @classmethod
    def learn(cls, codes: tuple[str, str], pairs: Sequence[tuple[str, str]], protected: Sequence[str] = ()) -> Self:
        """From raw sentence pairs. The same pairs always give the same conventions."""
        doubtful = learn_doubtful(pairs)
        finder = SpanFinder(doubtful, True, protected)
        sources = [hidden(source, finder.find(source))[0] for source, _ in pairs]
        targets = [hidden(target, finder.find(target, source))[0] for source, target in pairs]
        source, target = Language.learn(codes[0], True, sources), Language.learn(codes[1], False, targets)
        styles = learn_styles(zip(sources, targets, strict=True), source.casing, target.casing)
        scripts, wide_marks = learn_scripts(targets), learn_wide_marks(sources, targets)
        return cls(VERSION, source, target, scripts, styles, doubtful, wide_marks, protected)

    def to_bytes(self) -> bytes:
        fields = {name: value for name, value in dataclasses.asdict(self).items() if name != "stored"}
        return self.stored or json.dumps(fields, ensure_ascii=False).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = json.loads(content)
        if not 1 <= stored["version"] <= VERSION:
            raise ValueError("another version")
        for side in ("source", "target"):
            parts = {"punctuation": Punctuation, "initials": Initials}
            built = {name: part(*stored[side][name]) for name, part in parts.items() if name in stored[side]}
            stored[side] = Language(**stored[side] | built)
        return cls(**stored, stored=content)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        content = b"".join(streams.chunks(path))
        try:
            return cls.from_bytes(content)
        except (ValueError, AttributeError, KeyError, TypeError):
            cause = "is damaged, or from a later version of shardtune"
            raise InputError(f"{path}: {cause}; prepare the model again") from None

    @property
    def codes(self) -> tuple[str, str]:
        return self.source.code, self.target.code

    @property
    def scoring_tokeniser(self) -> str:
        """sacrebleu's default for the target. Where that would find no words, characters are compared."""
        if self.target.code == "ko" and not find_spec("mecab_ko"):
            log.warning("scores use 13a, as sacrebleu's default for Korean needs: pip install 'sacrebleu[ko]'")
            return "13a"
        by_code = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
        return by_code.get(self.target.code, "char" if self.target.segmenter else "13a")

    @cached_property
    def finder(self) -> SpanFinder:
        """Where words have no spaces, a number is often part of one, as in 10月, and so is no span."""
        return SpanFinder(self.doubtful_spans, self.version > 1 and not self.source.segmenter, self.protected)

    @cached_property
    def _source_splitter(self) -> Splitter:
        return Splitter(self.source)

    @cached_property
    def target_splitter(self) -> Splitter:
        return Splitter(self.target)

    @cached_property
    def _joiner(self) -> Joiner:
        wide_marks = None if self.target.segmenter else self.wide_marks
        return Joiner(self.target, Transcriber(self.target_scripts, wide_marks, self.source.segmenter == MECAB))

    def spans(self, line: str, source: str | None = None) -> list[Place]:
        """Those of a source, or those of a reference with its source."""
        return self.finder.find(line, source, only_protected=self.version == 1)

    def split_source(self, line: str, places: Sequence[Place] | None = None) -> Line:
        """With the spans and terms at `places`, by default its `spans`."""
        if places is None:
            places = self.spans(line)
        places = [place if place.kind != TERM or _WORDS.fullmatch(place.text) else as_span(place) for place in places]
        found = _split(self._source_splitter, self.source, line, places)
        if not (terms := [place.text for place in places if place.kind == TERM]):
            return found
        tokens = found.tokens
        for term in terms:
            tokens = tokens.replace(CHARACTERS[TERM], given_token(self.target_splitter.cut(term).split()), 1)
        spans = [place for place in places if place.kind != TERM]
        return found._replace(tokens=tokens, style=self.source.casing.style_of(hidden(line, spans)[0]))

    def split_target(self, line: str, source: str | None) -> Line:
        """A reference, or without a source a line of monolingual text."""
        return _split(self.target_splitter, self.target, line, self.spans(line, source))

    def join(self, line: Line, copied: Collection[str] = ()) -> str:
        """The reverse of `split_target`. The tokens of `copied` are the source's, and may be foreign."""
        return restored(self.target.casing.in_style(self._joiner.join(line.tokens, copied), line.style), line.spans)


def _split(splitter: Splitter, language: Language, line: str, places: Sequence[Place]) -> Line:
    line, spans = hidden(line, places)
    tokens = splitter.split(line)
    return Line(tokens.translate(_TOKENS) if spans else tokens, language.casing.style_of(line), spans)
