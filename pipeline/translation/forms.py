"""The two forms in which `shardtune translate` takes and gives text: tokenised, and raw."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pipeline.metrics.preparation import looks_unsegmented, looks_untokenised
from pipeline.translation.decoder.markup import Segment, parse_segment
from pipeline.translation.text.conventions import Conventions
from pipeline.translation.text.signs import has_capitals
from shards import flatfile
from shards.errors import InputError

log = logging.getLogger("shardtune")

_SEPARATOR = re.compile(rb"(?<!\|)\|\|\|(?!\|)")
# What readers of n-best lists take for the end of a field, or for one of Moses's marks of spans.
_LIST_SYNTAX = re.compile(rb"\|\|\|+|(?<!\S)\|\d+-\d+[|,]")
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
            f"looks unsegmented; segment it and the corpus {_FOR_RAW_TEXT}": looks_unsegmented,
            "has a tab, which is taken as a space; of a bitext, give only the source": lambda text: "\t" in text,
        }
        if corpus.get("cased", 1.0) < _RARE:
            self._signs[f"looks cased, and the model's corpus does not; lowercase it {_FOR_RAW_TEXT}"] = has_capitals
        if corpus.get("untokenised", 1.0) < _RARE:
            message = f"looks untokenised, and the model's corpus does not; tokenise it {_FOR_RAW_TEXT}"
            self._signs[message] = looks_untokenised
        self._has_met_bitext = False

    def segments(self, line: SourceLine, max_length: int) -> list[Segment]:
        source, *references = _SEPARATOR.split(line.text, maxsplit=1)
        if references and not self._has_met_bitext:
            log.warning(
                "%s: has '|||', as a bitext does; in such lines, only what is before it is translated", line.place
            )
            self._has_met_bitext = True
        try:
            segment = parse_segment(source, line.file)
        except InputError as error:
            raise InputError(f"{line.place}: {error}") from None
        for message, is_shown_by in list(self._signs.items()):
            if is_shown_by(segment.words.decode()):
                log.warning("%s: %s", line.place, message)
                del self._signs[message]
        return [segment]

    def text(self, line: SourceLine, tokens: bytes) -> bytes:
        return tokens

    def list_text(self, line: SourceLine, tokens: bytes) -> bytes:
        if found := _LIST_SYNTAX.search(tokens):
            cause = f"a translation holds '{found[0].decode()}', which has another meaning in a list"
            raise InputError(f"{line.place}: {cause}; write each bar as &#124;")
        return tokens


class RawForm:
    """Lines are split, and their translations joined, by a model's conventions. Nothing in them is markup."""

    def __init__(self, path: str) -> None:
        self._conventions = Conventions.load(path)

    def segments(self, line: SourceLine, max_length: int) -> list[Segment]:
        if line.id == 0 and b" ||| " in line.text:
            log.warning("%s: '|||' is translated as text; of a bitext, give only the source", line.place)
        tokens = self._conventions.source_splitter.split(line.text.decode()).encode().split()
        return [Segment(b" ".join(piece), []) for piece in _pieces(tokens, max_length)]

    def text(self, line: SourceLine, tokens: bytes) -> bytes:
        return self._conventions.joiner.join(tokens, self._conventions.style_for(line.text.decode())).encode()

    def list_text(self, line: SourceLine, tokens: bytes) -> bytes:
        """Bars that a reader would take for the list's own get a space after each, which changes no BLEU score."""
        return _LIST_SYNTAX.sub(lambda found: found[0].replace(b"|", b"| ").rstrip(), self.text(line, tokens))


def _pieces(tokens: list[bytes], most: int) -> Iterator[list[bytes]]:
    """A line that is too long for the decoder is cut after the last sentence that fits, or else after a clause."""
    start = 0
    while len(tokens) - start > most:
        ends = (end for marks in _BREAKS for end in range(start + most, start, -1) if tokens[end - 1] in marks)
        end = next(ends, start + most)
        yield tokens[start:end]
        start = end
    yield tokens[start:]
