"""Templates, which make a token's attributes: those of CRF++, with four more macros, and the built-in ones."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from mixing._native import NameTable
from pipeline._native import Passage, TokenEncoder
from pipeline.tagging.files import Form
from pipeline.tagging.labels import Numbers
from shards.errors import InputError, bad_line
from shards.lines import entries

EDGE_MARK = "\n"  # begins the name of an attribute of edges
TRANSITIONS = f"{EDGE_MARK}B"  # the attribute that every edge has

_REACH = 32  # tokens to either side
_MACRO = re.compile(
    r"%(x|prefix|suffix)\[\s*([-+]?\d{1,9})\s*,\s*(\d{1,9})\s*\]|%(lower|shape)\[\s*([-+]?\d{1,9})\s*\]", re.ASCII
)
_LIKE_A_MACRO = re.compile(r"%\w+\[|%x")
_RUN = re.compile(r"([^\0])\1+")


def _runs(name: str, macro: str, reach: int, longest: int) -> Iterable[str]:
    """A template for each run of up to `longest` tokens within `reach` to either side."""
    for length in range(1, longest + 1):
        for first in range(-reach, reach + 2 - length):
            offsets = range(first, first + length)
            yield f"U{name}[{','.join(map(str, offsets))}]:{'/'.join(macro.format(offset) for offset in offsets)}"


def built_in(form: Form) -> list[str]:
    """For words, their affixes and their shapes, and in a file of columns for all others but the label."""
    lines = [
        "B",
        "Ubias",
        "Uform:%x[0,0]",
        *_runs("word", "%lower[{}]", 1, 2),
        "Uword[-2]:%lower[-2]",
        "Uword[2]:%lower[2]",
    ]
    lines += [f"Uprefix{length}:%prefix[0,{length}]" for length in range(1, 5)]
    lines += [f"Usuffix{length}:%suffix[0,{length}]" for length in range(1, 6)]
    lines += [f"Usuffix2[{offset}]:%suffix[{offset},2]" for offset in (-1, 1)]
    lines += _runs("shape", "%shape[{}]", 1, 2)
    for column in range(1, form.label if form.format == "columns" else 0):
        lines += _runs(f"column{column}", f"%x[{{}},{column}]", 2, 3)
    return lines


def read_templates(path: str, encoding: str, form: Form) -> list[str]:
    """The lines of a file of templates, checked against the text that they are for."""
    found = entries(path, encoding)
    for number, line in found:
        try:
            Templates([line], form)
        except InputError as error:
            raise bad_line(path, number, str(error)) from None
    if not found:
        raise InputError(f"{path}: holds no template")
    return [line for _, line in found]


class _Shapes(dict[int, str]):
    """What stands for a character in a word's shape. A letter without case is known by the initial of its script."""

    def __missing__(self, code: int) -> str:
        kind, script = unicodedata.category(chr(code)), unicodedata.name(chr(code), "x")[0].lower()
        return self.setdefault(
            code,
            {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "0"}.get(kind) or {"L": script, "M": ""}.get(kind[0], chr(code)),
        )


_SHAPES = _Shapes()


class Templates:
    """Makes the attributes of tokens. Without `lines`, the tokens list their own, and all labels have transitions."""

    def __init__(self, lines: Sequence[str], form: Form) -> None:
        self._form, self.has_transitions = form, not lines
        self._columns: dict[int | str, int] = {}  # those of the file, and `lower` and `shape`, with their numbers
        self._sources: dict[tuple[int, int], int] = {}
        parsed = [self._parsed(line) for line in lines]
        self._encoder = TokenEncoder(list(self._sources), [each for each in parsed if each])

    def _cell(self, macro: re.Match[str]) -> tuple[int, int]:
        """The offset that a macro reads at, and the number of its source."""
        name, offset, number, form = macro[1] or macro[4], int(macro[2] or macro[5]), int(macro[3] or 0), self._form
        if abs(offset) > _REACH:
            raise InputError(f"{macro[0]} reaches further than the limit of {_REACH} tokens")
        if name == "x" and (number >= form.columns or number == form.label):
            cause = "the labels" if number == form.label else "a column that the text lacks"
            raise InputError(f"{macro[0]} reads {cause}; the text has {form.columns} columns, which count from 0")
        if name in ("prefix", "suffix") and not number:
            raise InputError(f"{macro[0]} has no characters")
        column = (number or form.word) if name == "x" else "shape" if name == "shape" else "lower"
        source = (
            self._columns.setdefault(column, len(self._columns)),
            {"prefix": number, "suffix": -number}.get(name, 0),
        )
        return offset, self._sources.setdefault(source, len(self._sources))

    def _parsed(self, line: str) -> tuple[list[str], list[tuple[int, int]]] | None:
        """A template's texts, and the cells between them. None for plain transitions."""
        texts, cells = _MACRO.split(line)[:: _MACRO.groups + 1], list(map(self._cell, _MACRO.finditer(line)))
        if line[0] not in "UB":
            raise InputError(f"a template begins with U, or for pairs of labels with B, but this is '{line:.60}'")
        if any(map(_LIKE_A_MACRO.search, texts)):
            raise InputError(f"'{line:.60}' has a faulty macro; write it as in %x[-1,0]")
        if line[0] == "B" and not cells:
            self.has_transitions = True
            return None
        return [EDGE_MARK * (line[0] == "B") + texts[0], *texts[1:]], cells

    def _column(self, passage: Passage, column: int | str) -> bytes:
        if isinstance(column, int):
            return passage.column(column)
        words = passage.column(self._form.word).decode()
        return (words.lower() if column == "lower" else _RUN.sub(r"\1", words.translate(_SHAPES))).encode()

    def encode(self, passage: Passage, attributes: NameTable, gold: Numbers | None = None) -> tuple[bytes, Numbers]:
        """The record of each sentence, and their sizes. Only with `gold` states are new attributes added."""
        columns = [self._column(passage, column) for column in self._columns]
        return self._encoder.encode(passage, columns, np.zeros(0, np.int32) if gold is None else gold, attributes)
