"""Files of tagged text: telling their form, and reading them in passages of whole sentences."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mixing._native import NameTable
from pipeline._native import Passage
from pipeline.tagging.kind import FORMATS
from pipeline.tagging.labels import Numbers
from shards import streams
from shards.errors import InputError, bad_line, nearest
from shards.lines import Block, blocks

CONLLU = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")

_MOST_LINES = 200_000  # without a blank one; twice the limit of a sentence's tokens
_SAMPLE_LINES = 1000
_UP_TO_LAST_BLANK = re.compile(rb"(?:.*\n)?[ \t\r\f\v]*\n", re.DOTALL)
_NO_TOKEN = re.compile(rb"\s*(-DOCSTART-.*|# .* = .*)?")
_CONLLU_LINE = re.compile(rb"\d+([-.]\d+)?(\t[^\t]*){9}")
_SPAN_LABEL = re.compile(rb"O|[BIESLU]-.+")


class Form(NamedTuple):
    """How a file's lines are cut."""

    format: str
    columns: int  # 0 for CRFsuite's lines, which may have any number
    label: int  # its column; `columns` if the tokens have none
    has_tabs: bool = True  # whether only tabs part the columns of a line that has some

    @property
    def word(self) -> int:
        """The column of the words."""
        return CONLLU.index("FORM") if self.format == "conllu" else 0

    def passage(self, block: Block) -> Passage:
        return Passage(*block, FORMATS.index(self.format), *self[1:])

    def __str__(self) -> str:
        return {"columns": f"{self.columns} column(s)", "conllu": "CoNLL-U", "crfsuite": "CRFsuite's lines"}[
            self.format
        ]


def whole_sentences(given: Iterable[Block]) -> Iterator[Block]:
    """Regroup blocks so that each ends with a blank line, or with the file."""
    held: list[bytes] = []
    file, line = "", 1
    for text, file, first in given:
        if first - line > _MOST_LINES:
            raise bad_line(file, line, "the sentence is past the limit of 100,000 tokens; put a blank line after each")
        if found := _UP_TO_LAST_BLANK.match(text):
            yield Block(b"".join([*held, found[0]]), file, line)
            held, line, text = [], first + found[0].count(b"\n"), text[found.end() :]
        held.append(text)
    if any(held):
        yield Block(b"".join(held), file, line)


def _commonest(counts: Iterable[int]) -> tuple[int, int]:
    """The first of the most frequent values, and how often it occurs."""
    return Counter(counts).most_common(1)[0]


def _lists_attributes(rows: list[list[bytes]]) -> bool:
    """Whether tab-separated lines are CRFsuite's, with the label first, and not columns, with the word first."""
    attributes = [field for row in rows for field in row[1:]]
    if not attributes:
        return False
    firsts, lasts = ({row[place] for row in rows} for place in (0, -1))
    most_values = max(len(set(column) - {None}) for column in itertools.zip_longest(*(row[1:] for row in rows)))
    are_named = 2 * sum(b"=" in field or b":" in field for field in attributes) > len(attributes)
    are_ragged = len(rows) - _commonest(map(len, rows))[1] > max(2, len(rows) / 5)
    begin_with_spans = all(map(_SPAN_LABEL.fullmatch, firsts)) and not all(map(_SPAN_LABEL.fullmatch, lasts))
    if firsts == {b""} or (begin_with_spans and len(firsts) > 1):
        return True
    return (are_named and len(firsts) <= most_values) or (are_ragged and len(firsts) < most_values)


def _conllu_column(label: str) -> int:
    names = CONLLU[CONLLU.index("LEMMA") :]
    name = CONLLU[int(label) - 1] if label.isdecimal() and 0 < int(label) <= len(CONLLU) else label.upper()
    if name not in names:
        raise InputError(f"--label cannot be '{label}'; {nearest(label, names)}")
    return CONLLU.index(name)


def _form_of(lines: list[bytes], format_: str | None, label: str | None) -> Form:
    """`lines` are the first of a file. Most of them decide, so that a faulty one is refused wherever it stands."""
    if not format_:
        uncommented = [line for line in lines if not line.startswith(b"#")]
        if 2 * sum(bool(_CONLLU_LINE.fullmatch(line.strip())) for line in uncommented) >= max(1, len(uncommented)):
            format_ = "conllu"
        elif _lists_attributes([line.rstrip().split(b"\t") for line in lines]):
            format_ = "crfsuite"
    if format_ == "conllu":
        return Form(format_, len(CONLLU), _conllu_column(label or "UPOS"))
    if format_ == "crfsuite":
        return Form(format_, 0, 0)
    by_spaces = _commonest([len(line.split()) for line in lines] or [0])
    by_tabs = _commonest([sum(1 for field in line.split(b"\t") if field.strip()) for line in lines] or [0])
    has_tabs = by_tabs[0] > 1 and (by_tabs[0] == by_spaces[0] or by_tabs[1] > by_spaces[1])
    columns = (by_tabs if has_tabs else by_spaces)[0]
    return Form("columns", columns, max(0, columns - 1), has_tabs)


class TaggedFile:
    """A file that is read once, as a stream. Its first lines give its `form`, in which the tokens have labels."""

    def __init__(self, path: str, encoding: str, format_: str | None = None, label: str | None = None) -> None:
        self.name, rest = streams.label(path), whole_sentences(blocks(path, encoding))
        first, lines = list[Block](), list[bytes]()
        for block in rest:
            first.append(block)
            some = block.text.split(b"\n", _SAMPLE_LINES)[:-1]
            lines += [line for line in some if not _NO_TOKEN.fullmatch(line)]
            # Whoever writes to a pipe may be waiting for an answer.
            if len(lines) >= _SAMPLE_LINES / 2 or (lines and format_):
                break
        self.form, self.is_empty = _form_of(lines, format_, label), not lines
        self._blocks = itertools.chain(first, rest)

    def __iter__(self) -> Iterator[Passage]:
        return (self.form.passage(block) for block in self._blocks)


def strings(packed: bytes) -> list[str]:
    """Names that are each followed by NUL."""
    return packed.decode().split("\0")[:-1]


def numbered(passage: Passage, column: int, table: NameTable | None = None) -> tuple[list[str], Numbers]:
    """The different values of a column, added to those of `table`, and the place of each token's among them."""
    table = NameTable() if table is None else table
    numbers = table.add(passage.column(column))
    return strings(table.packed()), np.asarray(numbers)
