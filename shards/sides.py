"""Files that should hold one side of a bitext, a sentence a line, but are easily mixed up with a whole bitext.

The first line that is not blank decides, so that a pipe can be answered line by line.
"""

import re
from collections.abc import Iterable, Iterator

from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import UTF8, lines

_SEPARATOR = re.compile(rb"(?:^|\s)\|\|\|(?:\s|$)")


def has_separator(line: bytes) -> bool:
    """Whether `|||` stands in the line as a word of its own."""
    return b"|||" in line and _SEPARATOR.search(line) is not None


def _classified(text: Iterable[bytes], file: str) -> Iterator[tuple[int, bytes, bool]]:
    """Each line, with its number before it and whether the file is a bitext after it."""
    is_bitext, filled, has_spaces = None, 0, False
    columns = dict[bytes, int]()  # plain text may hold tabs and bars too, but not equally many in every line
    for number, line in enumerate(text, 1):
        if words := line.strip():
            if is_bitext is None:
                is_bitext = has_separator(line)
                columns = {mark: words.count(mark) for mark in (b"\t", b"|||") if mark in words and not is_bitext}
            if columns:
                columns = {mark: count for mark, count in columns.items() if words.count(mark) == count}
                filled, has_spaces = filled + 1, has_spaces or b" " in words
        yield number, line, bool(is_bitext)
    if columns and filled > 1 and has_spaces:
        mark = "tabs" if b"\t" in columns else "'|||'"
        raise InputError(f"{file}: its lines have columns with {mark} between them, like a bitext; cut out one side")


def checked_sentences(text: Iterable[bytes], file: str) -> Iterator[bytes]:
    """Lines of plain text, blank ones included. A bitext is refused, as nothing says which side is meant."""
    for number, line, is_bitext in _classified(text, file):
        if is_bitext:
            cause = "has '|||' like a bitext or an n-best list, but plain sentences are expected"
            raise bad_line(file, number, f"{cause}; cut out the right field")
        yield line


def sentence_lines(path: str, encoding: str = UTF8) -> Iterator[bytes]:
    return checked_sentences(lines(path, encoding), streams.label(path))


def source_lines(path: str, encoding: str = UTF8) -> Iterator[bytes]:
    """The lines of plain text, or the sources of a bitext. Blank lines are included."""
    file = streams.label(path)
    for number, line, is_bitext in _classified(lines(path, encoding), file):
        separator = _SEPARATOR.search(line) if b"|||" in line else None
        if is_bitext and separator:
            yield line[: separator.start()]
        elif is_bitext and line.strip():
            raise bad_line(file, number, "no ' ||| ', though the first line is that of a bitext; give one form only")
        elif separator:
            raise bad_line(file, number, "has ' ||| ', though the first line is plain text; escape it, as in '&#124;'")
        else:
            yield line
