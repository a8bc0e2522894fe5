"""Reading bitexts, parallel files and plain lines into a corpus."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from shards import _native, streams
from shards.corpus import Corpus, Line
from shards.errors import InputError, bad_line
from shards.lines import Block, blocks, printable
from shards.sides import has_separator, sentence_lines

log = logging.getLogger("shardtune")

NO_LIMIT = 1 << 30  # as a max_length
EVERY_LINE = (
    0  # as a max_length, for held-out text: no line is skipped, not even one that is blank or has an empty side
)

_BLANK = b"||| \n"  # such a line, as it is kept

ReadLines = Callable[[str, str], Iterator[bytes]]  # takes a path and an encoding


class Sentence(NamedTuple):
    """A line of a bitext, cut into its sides. Its id is its number in the input, from 0."""

    id: int
    source: bytes
    references: list[bytes]

    @classmethod
    def of(cls, line: Line) -> Self:
        """Cut a line that `add_bitext` has cleaned."""
        source, *references = (b" " + line.text).split(b" ||| ")
        return cls(line.id, source[1:], references)


class JoinedBlock(Block):
    """Lines whose separators we have put in ourselves, so that any other bars in them belong to words."""


def refuse_stray_tabs(by_columns: dict[int, tuple[int, int]], name: str) -> None:
    """The number of references may vary. But if most lines agree, a further column may come from a stray tab."""
    total = sum(count for count, _ in by_columns.values())
    usual = next((columns for columns, (count, _) in by_columns.items() if 2 * count > total), None)
    if usual and (firsts := [first for columns, (_, first) in by_columns.items() if columns > usual]):
        cure = "remove the stray tab, or separate with ' ||| ' if the number of references varies"
        raise bad_line(name, min(firsts), f"has more than the usual {usual} columns; {cure}")


def add_bitext(
    corpus: Corpus, text: Iterable[Block], name: str, max_length: int, needs_source: bool, at_least: int = 0
) -> None:
    """Add one bitext, and report the lines that it skips.

    Blank lines at its end are no sentences, except that `EVERY_LINE` keeps those among the first `at_least`.
    """
    cleaner = _native.BitextCleaner(max_length, needs_source)
    before = len(corpus)
    for block in text:
        corpus.append(*cleaner.clean(*block, isinstance(block, JoinedBlock)))
    if max_length == EVERY_LINE and len(ids := np.arange(cleaner.lines_used, min(at_least, cleaner.lines_read))):
        corpus.append(_BLANK * len(ids), ids, np.full(len(ids), len(_BLANK), np.int32), np.zeros(len(ids), np.int32))
    corpus.end_part(cleaner.lines_used, cleaner.lines_read)
    reasons = ("blank", "with an empty side", f"of more than max_length={max_length} words")
    for reason, (count, first) in zip(reasons, cleaner.skipped(), strict=True):
        if count:
            log.warning("%s: skipped %d line(s) %s; the first is line %d", name, count, reason, first)
    refuse_stray_tabs(cleaner.tab_columns(), name)
    if len(corpus) == before:
        raise InputError(f"{name}: no usable line; expected lines of the form 'source ||| reference'")


def add_lines(corpus: Corpus, path: str, encoding: str) -> None:
    """Add the lines of any text file as they are, apart from blank ones."""
    before, used = len(corpus), 0
    for block in blocks(path, encoding):
        kept = {number - 1: line for number, line in block.numbered() if line.strip()}
        if kept:
            used = max(kept) + 1
            sizes = np.array([len(line) + 1 for line in kept.values()], np.int32)
            lengths = np.array([len(line.split()) for line in kept.values()], np.int32)
            corpus.append(b"\n".join(kept.values()) + b"\n", np.array(list(kept), np.int64), sizes, lengths)
    corpus.end_part(used)
    if len(corpus) == before:
        raise InputError(f"{streams.label(path)}: no usable line")


def parallel_rows(paths: Sequence[str], encoding: str, read: ReadLines = sentence_lines) -> Iterator[list[bytes]]:
    """Line i of every file, for each i. The files may differ in length only by blank lines at the end."""
    files = [read(path, encoding) for path in paths]
    for number, row in enumerate(itertools.zip_longest(*files), 1):
        if None not in row:
            yield list(row)
        elif longer := [path for path, line in zip(paths, row, strict=True) if line and line.strip()]:
            shorter = streams.label(paths[row.index(None)])
            cause = f"{shorter} has only {number - 1} lines; parallel files must have one line per sentence"
            raise bad_line(streams.label(longer[0]), number, cause)


def parallel_blocks(
    source: str | None, references: Sequence[str], encoding: str, read: ReadLines = sentence_lines
) -> Iterator[Block]:
    """Parallel files as the blocks of one bitext. Without a source, that side is empty."""
    paths = [source, *references] if source else list(references)
    for number, row in enumerate(parallel_rows(paths, encoding, read), 1):
        for path, line in zip(paths, row, strict=True):
            if has_separator(line):
                raise bad_line(path, number, "'|||' inside a sentence; name a bitext with bitext=, or escape it")
        joined = b" ||| ".join(row if source else [b"", *row]) if b"".join(row).strip() else b""
        yield JoinedBlock(joined + b"\n", printable(paths[0]), number)


def bitext_or_references(path: str, encoding: str) -> Iterator[Block]:
    """For n-best lists, which need no source: a file whose first line has no separator holds references alone."""
    is_bitext = None
    for block in blocks(path, encoding):
        if is_bitext is None and (text := block.text.lstrip()):
            first_line = text.partition(b"\n")[0]
            is_bitext = b"|||" in first_line or b"\t" in first_line
        if is_bitext:
            yield block
        else:
            rows = (b"||| " + line if line.strip() else b"" for line in block.text.split(b"\n"))
            yield JoinedBlock(b"\n".join(rows), block.file, block.line)
