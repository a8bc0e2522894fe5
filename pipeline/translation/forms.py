"""The two forms in which `shardtune translate` takes and gives text: tokenised, and raw."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipeline.metrics.preparation import looks_unsegmented, looks_untokenised
from pipeline.translation.decoder.ini import Ini
from pipeline.translation.decoder.markup import Segment, parse_segment
from pipeline.translation.text.conventions import Conventions
from pipeline.translation.text.glossary import Glossary
from pipeline.translation.text.masks import given_token
from pipeline.translation.text.signs import has_capitals
from pipeline.translation.text.spans import Place, compiled, found_by
from pipeline.translation.text.translations import raw_translations
from shards import flatfile
from shards.errors import InputError
from shards.lines import lines
from shards.sides import source_lines

log = logging.getLogger("shardtune")

_BARS = re.compile(rb"\|\|\|+")
_TOKEN = re.compile(r"\S+", re.ASCII)
_RARE = 0.05  # the share of a corpus's sentences below which a form is foreign to it
_FOR_RAW_TEXT = "alike, or build the model from raw text with --languages"
# The tokens after which a long line is best cut, and the next best.
_BREAKS = [set(marks.encode().split()) for marks in (". ! ? 。 । ؟", ", ; : 、 ، ￭￭")]


class SourceLine(NamedTuple):
    """A line of the input."""

    file: str
    id: int  # from 0
    text: bytes

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.id + 1}"


class Opened(NamedTuple):
    """A line as the decoder takes it, and the way from a candidate's tokens to the line's translation."""

    line: SourceLine
    segments: list[Segment]
    text_of: Callable[[bytes], bytes]


class TokenisedForm:
    """Lines are tokens already, perhaps with markup. Each kind of line that seems to be otherwise is warned of once."""

    def __init__(self, ini: Ini, glossary: Glossary, protect: Sequence[str]) -> None:
        self._glossary, self._protected = glossary, [*map(compiled, protect)]
        corpus = flatfile.load(ini.corpus_index)[0] if ini.corpus_index else {}
        self._signs: dict[str, Callable[[str], bool]] = {
            f"looks unsegmented; segment it and the corpus {_FOR_RAW_TEXT}": looks_unsegmented
        }
        if corpus.get("cased", 1.0) < _RARE:
            self._signs[f"looks cased, and the model's corpus does not; lowercase it {_FOR_RAW_TEXT}"] = has_capitals
        if corpus.get("untokenised", 1.0) < _RARE:
            message = f"looks untokenised, and the model's corpus does not; tokenise it {_FOR_RAW_TEXT}"
            self._signs[message] = looks_untokenised

    def lines(self, path: str, encoding: str) -> Iterator[bytes]:
        return source_lines(path, encoding)

    def _with_given(self, words: str) -> str:
        """Each term, and each token that holds protected text, becomes a token with a given translation."""
        spans = [span for pattern in self._protected for span in found_by(pattern, words)]
        tokens = [Place(*token.span(), "") for token in _TOKEN.finditer(words)]
        kept = [token for token in tokens if any(start < token.end and token.start < end for start, end in spans)]
        places = [place for place in self._glossary.among(words, tokens) if place.text or place in kept]
        for start, end, _, text in reversed(places):
            words = words[:start] + given_token(_TOKEN.findall(text or words[start:end])) + words[end:]
        return words

    def open(self, line: SourceLine, max_length: int) -> Opened:
        try:
            segment = parse_segment(line.text, line.file)
        except InputError as error:
            raise InputError(f"{line.place}: {error}") from None
        words = segment.words.decode()
        for message, is_shown_by in list(self._signs.items()):
            if is_shown_by(words):
                log.warning("%s: %s", line.place, message)
                del self._signs[message]
        return Opened(line, pieces(segment._replace(words=self._with_given(words).encode()), max_length), bytes)

    def in_list(self, text: bytes) -> bytes:
        return text


class RawForm:
    """Lines are split, and their translations joined, by a model's conventions. Nothing in them is markup."""

    def __init__(self, ini: Ini, glossary: Glossary, protect: Sequence[str]) -> None:
        stored, self._glossary = Conventions.load(ini.raw_text or ""), glossary
        self._conventions = replace(stored, protected=[*stored.protected, *protect])
        self._conventions.spans("")  # so that a wrong pattern is refused before any input is read
        self._lacks_masks = stored.version == 1

    def lines(self, path: str, encoding: str) -> Iterator[bytes]:
        return lines(path, encoding)

    def open(self, line: SourceLine, max_length: int) -> Opened:
        if line.id == 0 and b" ||| " in line.text:
            log.warning("%s: '|||' is translated as text; of a bitext, give only the source", line.place)
        text, conventions = line.text.decode(), self._conventions
        if self._lacks_masks and (span := next(conventions.finder.matches(text), None)):
            log.warning("%s: this model is too old to keep '%s' untouched; prepare it again", line.place, span[0])
            self._lacks_masks = False
        source = conventions.split_source(text, self._glossary.among(text, conventions.spans(text)))
        segments = pieces(Segment(source.tokens.encode(), []), max_length)
        return Opened(line, segments, lambda tokens: raw_translations(conventions, source, [tokens])[0])

    def in_list(self, text: bytes) -> bytes:
        """Bars that a reader would take for the list's own get a space after each, which changes no BLEU score."""
        return _BARS.sub(lambda found: found[0].replace(b"|", b"| ").rstrip(), text)


def pieces(segment: Segment, most: int) -> list[Segment]:
    """A line that is too long for the decoder is cut after the last sentence that fits, or else after a clause."""
    tokens, start, found = segment.words.split(), 0, []
    while len(tokens) - start > most:
        ends = (end for marks in _BREAKS for end in range(start + most, start, -1) if tokens[end - 1] in marks)
        end = next(ends, start + most)
        found.append(tokens[start:end])
        start = end
    return [segment._replace(words=b" ".join(piece)) for piece in (*found, tokens[start:])]
