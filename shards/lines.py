"""The one line reader. Whatever a file's encoding and line ends, parsers see UTF-8 and LF."""

import codecs
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shards import streams
from shards.errors import InputError, bad_line
from shards.streams import StrPath

UTF8 = "utf-8"
MAX_LINE = 1 << 20  # bytes

# The mark of UTF-32 begins like that of UTF-16, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, UTF8),
)


class Block(NamedTuple):
    """Whole lines, each with its LF. The fields are what every C++ parser takes."""

    text: bytes
    file: str
    line: int  # of the first line, from 1

    def numbered(self) -> Iterator[tuple[int, bytes]]:
        """Each line without its LF, after its number."""
        return enumerate(self.text.split(b"\n")[:-1], self.line)


def _refuse_bytes(file: str, line: int, encoding: str = "UTF-8") -> None:
    raise bad_line(file, line, f"bytes that are not {encoding}; convert the file, or name its encoding with --encoding")


def _as_utf8(chunks: Iterator[bytes], encoding: str, file: str) -> Iterator[bytes]:
    """Recode from `encoding`, or from the one that a byte order mark names."""
    head = streams.first_bytes(chunks, len(codecs.BOM_UTF32))
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), encoding)
    chunks, line = itertools.chain([head], chunks), 1
    try:
        "".encode(encoding).decode(encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"unknown encoding '{encoding}'; try a name such as latin-1 or cp1252") from None
    if codecs.lookup(encoding).name == UTF8:
        yield from chunks
        return
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode(errors="surrogatepass")
            line += text.count("\n")
    except UnicodeDecodeError as error:
        _refuse_bytes(file, line + error.object[: error.start].decode(encoding, "replace").count("\n"), encoding)
    except UnicodeError:  # UTF-16 without its mark
        _refuse_bytes(file, line, encoding)


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Turn CR into LF in a file whose lines end in CR alone. In any other file, a CR without LF is part of its line."""
    head = bytearray()
    for chunk in chunks:
        head += chunk
        if b"\n" in chunk or len(head) > MAX_LINE + 1:
            break
    if head.find(b"\n") == len(head) - 1 and head.count(b"\r") > 2:  # an editor may have added a last LF
        more = next(chunks, b"")
        head = head + more if more else head.rstrip(b"\n")
    only_cr = b"\n" not in head and b"\r" in head
    for chunk in itertools.chain([bytes(head)], chunks):
        yield chunk.replace(b"\r", b"\n") if only_cr else chunk


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Regroup so that each piece ends in LF. A line past the limit is cut off, for `_refuse_unless_text` to refuse."""
    rest = b""
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(chunk)[:end]))
            rest = chunk[end:]
        else:
            rest += chunk
            if len(rest) > MAX_LINE + 1:
                break
    if rest:
        yield rest + b"\n"


def _refuse_unless_text(block: Block) -> None:
    for number, line in block.numbered():
        if len(line) > MAX_LINE:
            raise bad_line(block.file, number, "the line is longer than the limit of 1 MB")
        if b"\0" in line:
            cause = "a NUL byte: this is no text, or UTF-16 without its mark; name it with --encoding"
            raise bad_line(block.file, number, cause)


def blocks(
    path: StrPath, encoding: str = UTF8, on_invalid: Callable[[str, int], None] = _refuse_bytes
) -> Iterator[Block]:
    """A text file in blocks of checked lines. `on_invalid` is told the file and line of a block's first bad byte."""
    file, line = printable(streams.label(path)), 1
    for text in _whole_lines(_with_line_feeds(_as_utf8(streams.chunks(path), encoding, file))):
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n")
        if len(text) > MAX_LINE or b"\0" in text:
            _refuse_unless_text(Block(text, file, line))
        try:
            may_have_marks = not text.isascii() and "\ufeff" in text.decode()
        except UnicodeDecodeError as error:
            on_invalid(file, line + text.count(b"\n", 0, error.start))
            may_have_marks = True
        if may_have_marks:  # joined files have a byte order mark where each began
            text = text.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        yield Block(text, file, line)
        line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # bytes.count is much slower


def lines(path: StrPath, encoding: str = UTF8) -> Iterator[bytes]:
    """A text file's lines as UTF-8, without their ends. Blank lines are included."""
    for block in blocks(path, encoding):
        yield from block.text.split(b"\n")[:-1]


def entries(path: StrPath, encoding: str = UTF8) -> list[tuple[int, str]]:
    """The stripped lines of a small file that are neither blank nor comments, with their numbers."""
    stripped = (line.strip().decode() for line in lines(path, encoding))
    return [(number, line) for number, line in enumerate(stripped, 1) if line and not line.startswith("#")]


def printable(path: str) -> str:
    """A path as valid Unicode, even if its bytes are not UTF-8."""
    return path.encode(errors="surrogateescape").decode(errors="replace")
