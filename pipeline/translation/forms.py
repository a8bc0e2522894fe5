"""The two forms in which `shardtune translate` takes and gives text: tokenised, and raw."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from pipeline.metrics.preparation import looks_unsegmented, looks_untokenised
from pipeline.translation.decoder.markup import Segment, parse_segment
from pipeline.translation.text.conventions import Conventions
from pipeline.translation.text.signs import has_capitals
from pipeline.translation.text.translations import marked_source, raw_translations
from shards import flatfile
from shards.errors import InputError
from shards.lines import lines
from shards.sides import source_lines

log = logging.getLogger("shardtune")

_BARS = re.compile(rb"\|\|\|+")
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


class TokenisedForm:
    """Lines are tokens already, perhaps with markup. Each kind of line that seems to be otherwise is warned of once."""

    def __init__(self, corpus_index: str | None) -> None:
        corpus = flatfile.load(corpus_index)[0] if corpus_index else {}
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

    def segments(self, line: SourceLine, max_length: int) -> list[Segment]:
        try:
            segment = parse_segment(line.text, line.file)
        except InputError as error:
            raise InputError(f"{line.place}: {error}") from None
        for message, is_shown_by in list(self._signs.items()):
            if is_shown_by(segment.words.decode()):
                log.warning("%s: %s", line.place, message)
                del self._signs[message]
        return pieces(segment, max_length)

    def text(self, line: SourceLine, tokens: bytes) -> bytes:
        return tokens

    def list_text(self, line: SourceLine, tokens: bytes) -> bytes:
        return tokens


class RawForm:
    """Lines are split, and their translations joined, by a model's conventions. Nothing in them is markup."""

    def __init__(self, path: str) -> None:
        self._conventions = Conventions.load(path)
        self._marked = lru_cache(maxsize=1)(lambda text: marked_source(self._conventions, text.decode()))

    def lines(self, path: str, encoding: str) -> Iterator[bytes]:
        return lines(path, encoding)

    def segments(self, line: SourceLine, max_length: int) -> list[Segment]:
        if line.id == 0 and b" ||| " in line.text:
            log.warning("%s: '|||' is translated as text; of a bitext, give only the source", line.place)
        return pieces(parse_segment(self._marked(line.text).encode()), max_length)

    def text(self, line: SourceLine, tokens: bytes) -> bytes:
        return raw_translations(self._conventions, self._marked(line.text).encode(), [tokens])[0]

    def list_text(self, line: SourceLine, tokens: bytes) -> bytes:
        """Bars that a reader would take for the list's own get a space after each, which changes no BLEU score."""
        return _BARS.sub(lambda found: found[0].replace(b"|", b"| ").rstrip(), self.text(line, tokens))


def pieces(segment: Segment, most: int) -> list[Segment]:
    """A line that is too long for the decoder is cut after the last sentence that fits, or else after a clause."""
    tokens, start, found = segment.words.split(), 0, []
    while len(tokens) - start > most:
        ends = (end for marks in _BREAKS for end in range(start + most, start, -1) if tokens[end - 1] in marks)
        end = next(ends, start + most)
        found.append(tokens[start:end])
        start = end
    return [segment._replace(words=b" ".join(piece)) for piece in (*found, tokens[start:])]
