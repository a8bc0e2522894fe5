"""A glossary: terms of the source, each with the translation that it must get."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Self

import regex

from pipeline.translation.text.spans import LETTER, TERM, Place
from shards import streams
from shards.errors import InputError
from shards.lines import lines

log = logging.getLogger("shardtune")

_MOST_CHARACTERS = 1000  # of a term, and of its translation
_HEADINGS = (["source", "target"], ["term", "translation"])
_QUOTED = regex.compile(r'"((?:[^"]|"")*)"')
# A term begins and ends where one of these does. In a script without spaces, that is at any letter.
_UNIT = regex.compile(rf"{LETTER}++|\s++|\X")


def _spelling(unit: str) -> str:
    return " " if unit.isspace() else unicodedata.normalize("NFKC", unit).replace("’", "'")


def _unquoted(fields: list[str]) -> list[str]:
    """A spreadsheet puts quotes around all fields, or around those that hold one, and doubles the inner ones."""
    quoted = [_QUOTED.fullmatch(field) for field in fields]
    return [
        match[1].replace('""', '"').strip() if match and (all(quoted) or '""' in match[1]) else field
        for field, match in zip(fields, quoted, strict=True)
    ]


def _entries(path: str, encoding: str) -> Iterator[tuple[str, str, str]]:
    is_first = True
    for number, line in enumerate(map(bytes.decode, lines(path, encoding)), 1):
        place, fields = f"{streams.label(path)}, line {number}", _unquoted([each.strip() for each in line.split("\t")])
        fields = list(filter(None, fields))
        if not fields or (len(fields) == 1 and line.lstrip().startswith("#")):
            continue
        if len(fields) != 2:
            raise InputError(f"{place}: expected a term, a tab and its translation, found {line[:60]!r}")
        if not (is_first and [field.lower() for field in fields] in _HEADINGS):
            yield place, fields[0], fields[1]
        is_first = False


class Glossary:
    """A term in small letters also stands for its forms with capitals. Any other is found only as it is written."""

    def __init__(self, entries: Iterable[tuple[str, str, str]]) -> None:
        """Each entry is its place, for messages, a term and a translation."""
        self._translations, self._beginnings = dict[str, str](), set[str]()
        for place, term, translation in entries:
            if not all(isinstance(text, str) and text.strip() for text in (term, translation)):
                raise InputError(f"{place}: a term and its translation must both be text, and not empty")
            if max(len(term), len(translation)) > _MOST_CHARACTERS:
                raise InputError(f"{place}: a term or its translation has over {_MOST_CHARACTERS} characters")
            key, translation = "", regex.sub(r"[ \t\r\n]+", " ", unicodedata.normalize("NFC", translation).strip())
            for unit in _UNIT.findall(term.strip()):
                key += _spelling(unit)
                self._beginnings.add(key.casefold())
            if (earlier := self._translations.setdefault(key, translation)) != translation:
                raise InputError(f"{place}: '{term}' has the translation '{earlier}' already; keep one of them")

    @classmethod
    def read(cls, path: str, encoding: str) -> Self:
        if not (entries := list(_entries(path, encoding))):
            log.warning("%s: holds no terms", streams.label(path))
        return cls(entries)

    def _longest(self, units: Sequence[regex.Match[str]], first: int) -> Iterator[Place]:
        """The terms that begin with this unit, the longest first."""
        key, found = "", []
        for number in range(first, len(units)):
            key += _spelling(units[number][0])
            if key.casefold() not in self._beginnings:
                break
            if translation := self._translations.get(key) or self._translations.get(key.lower()):
                found.append(Place(units[first].start(), units[number].end(), TERM, translation))
        return reversed(found)

    def among(self, line: str, spans: Sequence[Place]) -> list[Place]:
        """The spans and the terms of a line, in order. A term replaces the spans that it holds, and cuts none."""
        if not self._translations:
            return list(spans)
        edges = sorted({0, len(line), *(edge for span in spans for edge in span[:2])})
        units = [unit for stretch in pairwise(edges) for unit in _UNIT.finditer(line, *stretch)]
        within = {at for span in spans for at in range(span.start + 1, span.end)}
        terms, covered = list[Place](), set[int]()
        for number, unit in enumerate(units):
            if unit.start() in within or unit.start() in covered:
                continue
            if term := next((each for each in self._longest(units, number) if each.end not in within), None):
                terms.append(term)
                covered.update(range(term.start, term.end))
        return sorted(terms + [span for span in spans if span.start not in covered])
