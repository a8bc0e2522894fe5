"""Files that should hold one side of a bitext, a sentence a line, but are easily mixed up with a whole bitext.

The first line that is not blank decides, so that a pipe can be answered line by line.
"""

import logging
import re
from collections.abc import Iterator

from shards import streams
from shards.errors import bad_line
from shards.lines import UTF8, lines

log = logging.getLogger("shardtune")

_SEPARATOR = re.compile(rb"(?:^|\s)\|\|\|(?:\s|$)")


def has_separator(line: bytes) -> bool:
    """Whether `|||` stands in the line as a word of its own."""
    return b"|||" in line and _SEPARATOR.search(line) is not None


def _classified(path: str, encoding: str) -> Iterator[tuple[int, bytes, bool]]:
    """Each line, with its number before it and whether the file is a bitext after it."""
    file = streams.label(path)
    is_bitext = None
    # Plain text may hold tabs and bars too. So these forms of a bitext only get a warning, if all lines have them.
    other_forms = {b"\t": "a tab", b"|||": "'|||'"}
    for number, line in enumerate(lines(path, encoding), 1):
        if is_bitext is None and line.strip():
            is_bitext = has_separator(line)
        if other_forms and line.strip():
            other_forms = {mark: name for mark, name in other_forms.items() if mark in line.strip()}
        yield number, line, bool(is_bitext)
    if is_bitext is False and other_forms:
        message = "%s: every line has %s, as in a bitext, but all of it was taken as one sentence; cut out one side"
        log.warning(message, file, next(iter(other_forms.values())))


def sentence_lines(path: str, encoding: str = UTF8) -> Iterator[bytes]:
    """The lines of plain text, blank ones included. A bitext is refused, as nothing says which side is meant."""
    for number, line, is_bitext in _classified(path, encoding):
        if is_bitext:
            cause = (
                "has '|||' like a bitext or an n-best list, but plain sentences are expected; cut out the right field"
            )
            raise bad_line(streams.label(path), number, cause)
        yield line


def source_lines(path: str, encoding: str = UTF8) -> Iterator[bytes]:
    """The lines of plain text, or the sources of a bitext. Blank lines are included."""
    file = streams.label(path)
    for number, line, is_bitext in _classified(path, encoding):
        separator = _SEPARATOR.search(line) if b"|||" in line else None
        if is_bitext and separator:
            yield line[: separator.start()]
        elif is_bitext and line.strip():
            raise bad_line(file, number, "no ' ||| ', though the first line is that of a bitext; give one form only")
        elif separator:
            raise bad_line(file, number, "has ' ||| ', though the first line is plain text; escape it, as in '&#124;'")
        else:
            yield line
