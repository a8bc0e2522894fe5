"""Finding the spans of a line that are no language, hiding each behind one character, and putting them back."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from pipeline.translation.text.masks import IN_ORDER, MASKS
from pipeline.translation.text.tokens import GLUE, HIDDEN, SPACES, UNSPACED_LETTERS
from shards.errors import InputError

TERM = "term"  # the kind of a glossary's terms, which are hidden in the same way
CHARACTERS = {kind: chr(0xFDD0 + number) for number, kind in enumerate([*MASKS, TERM])}  # all are `HIDDEN`
_KINDS = {character: kind for kind, character in CHARACTERS.items()}

# A letter or digit that would be part of a span which it touches. A Chinese word or a Korean particle is not.
LETTER = _W = rf"[^\W{UNSPACED_LETTERS}\p{{Hangul}}]"
_SIZE = r"(?:\d+|\*(?:\d+\$)?)"
_CONVERSION = rf"[-+#0'_^]*{_SIZE}?(?:\.{_SIZE}?)?(?:(?:hh|ll|[hlLjzt])[diouxXfeEgGaAcsn]|[A-Za-z@]|<PRI\w+>)"
_BRACES = rf"\{{(?:[^{{}}{UNSPACED_LETTERS}]|\{{[^{{}}]{{0,200}}+\}}){{0,300}}+\}}"
_HOLE = rf"(?:%(?:\d+\$|\(\w+\))?{_CONVERSION}|\$?{_BRACES}|\$[A-Za-z_]{_W}*|<{_W}[\w\-]*>)"
_NAME = rf"(?:{_W}|[*+~@\-]|{_HOLE}){{1,100}}+"  # the bounds keep a search linear
_FILE = rf"\.{{0,2}}{_NAME}(?:\.{_NAME}){{0,20}}+"
_BELOW = rf"(?:/+(?:{_FILE}|\.\.?(?=/)))*+/?"
_EXTENSION = r"\.[a-z][A-Za-z0-9_\-]*+"
_AFTER_SPAN = r"(?<=\\[nrt]|%[sd])"
_FRESH = rf"(?:(?<!{_W}|[\-./*+~@%\\])|{_AFTER_SPAN})"  # not inside a word or a name
_NUMBER_START = rf"(?:(?<![^\s(\[=\"'“„«»])[-+−]|(?<!{_W}|{_W}\.|\p{{L}}-|\d[,:/\-])|{_AFTER_SPAN})"
_IN_ADDRESS = rf"(?:(?<=[/=])\w++|{_W}|\([\w.%\-]*\)|{_HOLE}|[/=#])"


class _Pattern(NamedTuple):
    """One form of span. If it is doubtful, prose may look like it, and the references decide whether it counts."""

    kind: str
    text: str
    is_doubtful: bool = False


# The first that matches counts. Models store the names of the doubtful ones.
_PATTERNS = {
    "address": _Pattern(
        "address",
        rf"{_FRESH}(?i:[a-z][a-z+]{{1,11}}://|www\.|mailto:)(?:[~:?@!$&*+,;%.\-]*?{_IN_ADDRESS})*+"
        rf"|{_FRESH}{_W}(?:{_W}|[.+\-]){{0,63}}+@(?:{_W}|-)++(?:\.(?:{_W}|-)++)++",
    ),
    "windows": _Pattern("path", rf"{_FRESH}(?:[A-Za-z]:|%\w+%|\.\.?|\\(?=\\\w+\\))(?:\\+{_FILE})++\\?"),
    "path": _Pattern(
        "path",
        rf"{_FRESH}(?:(?<![>)\]}}])(?:~|\.\.?)?/{_FILE}{_BELOW}|\.{_NAME}/{_FILE}{_BELOW}"
        rf"|(?:{_FILE}/)++(?:{_NAME})?(?:{_EXTENSION})++)",
    ),
    "line_break": _Pattern("break", r"\\[nrt]|%?%0[AD]|(?i:<br ?/?>)"),
    "escape": _Pattern(
        "code",
        rf"\\(?:u\p{{AHex}}{{4}}|U\p{{AHex}}{{8}}|x\p{{AHex}}{{2}}|\d{{1,3}}|(?!%)[!-~]|)|&#?\w{{2,8}};|\x1b\[[\d;]*m"
        rf"|[{HIDDEN}{GLUE}{''.join(SPACES.values())}]",
    ),
    "tag": _Pattern("tag", rf"<[/!?]?(?:{_W}|%|--)[^<>]{{0,300}}+>"),
    "named": _Pattern(
        "named", rf"%(?:\d+\$|\({_W}+\)){_CONVERSION}|%[A-Z_]{{3,}}%|[$%]?(?!\{{[:!}}]){_BRACES}|\$[A-Za-z_]{_W}*"
    ),
    "count": _Pattern("count", rf"(?<!\d)%{_CONVERSION}(?<=[diuf])(?:[A-Za-z]{{1,3}}(?!{_W}))?"),  # or %dms
    "string": _Pattern(
        "string", rf"%%(?:\([^()\s]*\))?|(?<!\d)%{_CONVERSION}(?:[A-Z]{{1,2}}(?!{_W}))?(?:{_EXTENSION})*+|{_BRACES}"
    ),
    "after_digit": _Pattern("string", rf"%{_CONVERSION}", True),  # or 20%ige
    "numbered": _Pattern("named", r"(?<!\d)%L?\d{1,2}(?![\d.,]?\d)", True),  # or Turkish for 5%
    "flag": _Pattern(
        "flag",
        rf"(?:(?<!{_W}|-)|(?<=\\[nrt])|{_AFTER_SPAN}(?=--))(?:--(?:\[no-\])?[A-Za-z0-9]++(?:[\-_][A-Za-z0-9]++)*+|-[A-Za-z](?!{_W}))"
        rf"(?:={_W}(?:[\-+.,:/]?{_W})*+)?+|(?<!{_W}|[\-\"'“«»”)>}}])--?(?={_HOLE})",
    ),
    "long_flag": _Pattern("flag", rf"(?<![^\s(\[|'\"`]|\w['\"`])(?:-[A-Za-z]++(?:-?{_W})*+|--(?![\w\-]))", True),
    "helper": _Pattern("code", rf"{_FRESH}[a-z]++(?:-[a-z]++)*+--[a-z]++(?:-[a-z]++)*+", True),
    "quoted": _Pattern("code", r"`[^`'\s][^`']{0,200}+`", True),
    "slashes": _Pattern("path", rf"{_FRESH}(?!\d){_FILE}/(?:{_FILE}/{_BELOW}(?:{_FILE}{_BELOW})?|(?![^\s'\"]))", True),
    "dotted": _Pattern(
        "code", rf"{_FRESH}(?:(?=\p{{L}}){_W}(?:{_W}|-)++|\*|(?=\.\w\w))(?:{_EXTENSION})++(?:\(\))?", True
    ),
    "identifier": _Pattern(
        "code",
        rf"{_FRESH}(?:(?:[a-z][a-z0-9]++(?:_[a-z0-9]++)++|[A-Z][A-Z0-9]++(?:_[A-Z0-9]++)++)(?:\(\))?(?!{_W})"
        rf"|{_W}++\(\))",
        True,
    ),
    "number": _Pattern("number", rf"{_NUMBER_START}\d++(?:[.,:/\-]\d++|[ \u00a0\u202f]\d{{3}}(?!\d))*+(?!{_W})"),
}
DOUBTFUL = [name for name, pattern in _PATTERNS.items() if pattern.is_doubtful]
_ONLY_IF_SHARED = {*DOUBTFUL, "number"}
# Every span holds one of these signs, or a digit, in its first word. Looking only there makes the search fast.
_SIGNS = (
    rf"[%{{<\\/$&@`_\x1b{HIDDEN}{GLUE}{''.join(SPACES.values())}]|-(?<![A-Za-z]-)|-(?<=\\[nrt]-)|\.\w|\(\)|:(?<=[oO]:)"
)
_WORD_BEFORE = regex.compile(rf"(?r)[^\s{UNSPACED_LETTERS}]*")
_PROSE = r"\p{L}++[,.]?\s"

_JOINS = regex.compile(r"[:=/.,@_+\-]?")
_HOLDS_HOLE = regex.compile(rf"%{_CONVERSION}|\{{[:!}}]")
_TAG_NAME = regex.compile(r"<(/?)([^\s/>]+)(?:[^>]*[^/>])?>")
_HIDDEN = regex.compile(f"([{HIDDEN}])")
_IS_LETTER = regex.compile(_W)
_LAYOUT = ("open", "close", "break")  # these kinds never merge with a neighbour
_MAY_START_COMPOUND = ("string", "count", "named", "small", "year", "number", "tag", *_LAYOUT)  # as in %s-Datei
_CLINGS_LEFT, _CLINGS_RIGHT = regex.compile(rf"(?<={_W})[\-/.:=_@]$"), regex.compile(rf"^[\-/.:=_@](?={_W})")


class Place(NamedTuple):
    """Where a span or a term stands in its line."""

    start: int
    end: int
    kind: str
    text: str = ""  # what it comes out as, if not as itself


class Span(NamedTuple):
    """Text that comes through untouched, with the character on either side. That is `HIDDEN` for another span."""

    kind: str
    text: str
    before: str
    after: str

    @property
    def clings_left(self) -> bool:
        """Whether it touches what stands before it in any translation, as in `file%s` and `Save</b>`."""
        return self.before != " " if self.kind in ("close", "break") else bool(_IS_LETTER.match(self.before))

    @property
    def clings_right(self) -> bool:
        return self.after != " " if self.kind in ("open", "break") else bool(_IS_LETTER.match(self.after))


def compiled(pattern: str) -> regex.Pattern[str]:
    """A value of `--protect`."""
    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise InputError(f"--protect {pattern}: is no regular expression: {error}") from None


def found_by(pattern: regex.Pattern[str], line: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each match, without the spaces around it."""
    for match in pattern.finditer(line):
        if text := match[0].strip():
            start = match.end() - len(match[0].lstrip())
            yield start, start + len(text)


def _kind(kind: str, text: str) -> str:
    if kind == "number" and text.isdigit():  # a date's parts differ in kind, so that they can change places
        return {1: "small", 2: "small", 4: "year"}.get(len(text), "number")
    return "string" if MASKS[kind].order != IN_ORDER and _HOLDS_HOLE.search(text) else kind


def as_span(place: Place) -> Place:
    """A place whose text is given, with the kind that keeps its placeholders in order."""
    return place._replace(kind=_kind("code", place.text))


def _pair_tags(line: str, places: list[Place]) -> None:
    opened = defaultdict[str, list[int]](list)
    for number, place in enumerate(places):
        if place.kind == "tag" and (tag := _TAG_NAME.fullmatch(line, place.start, place.end)):
            if not tag[1]:
                opened[tag[2].lower()].append(number)
            elif waiting := opened[tag[2].lower()]:
                first = waiting.pop()
                places[first], places[number] = places[first]._replace(kind="open"), place._replace(kind="close")


def _merged(line: str, places: Iterable[Place]) -> list[Place]:
    """Spans that overlap or are written as one, such as `%s:%d` or `--file=<name>`, are one."""
    merged = list[Place]()
    for place in sorted(places, key=lambda place: (place.start, -place.end)):
        last = merged[-1] if merged else None
        if last and place.end <= last.end:
            continue
        may_join = last and last.kind not in _LAYOUT and place.kind not in _LAYOUT
        if last and (place.start < last.end or (may_join and _JOINS.fullmatch(line, last.end, place.start))):
            is_in_order = IN_ORDER in (MASKS[last.kind].order, MASKS[place.kind].order)
            merged[-1] = Place(last.start, place.end, "string" if is_in_order else last.kind)
        else:
            merged.append(place)
    return merged


class SpanFinder:
    """Finds the sure forms of spans, those of `doubtful`, and what the user's patterns match."""

    def __init__(self, doubtful: Collection[str], has_numbers: bool, protected: Iterable[str] = ()) -> None:
        self._protected = [*map(compiled, protected)]
        unused = {*DOUBTFUL} - {*doubtful} | (set() if has_numbers else {"number"})
        forms = [f"(?P<{name}>{pattern.text})" for name, pattern in _PATTERNS.items() if name not in unused]
        self._forms = regex.compile("|".join([_PROSE, *forms, f"{_W}++", r"(?s:.)"]))
        self._sign = re.compile(_SIGNS + r"|\d" * has_numbers)

    def matches(self, line: str, source: str | None = None) -> Iterator[regex.Match[str]]:
        """In a reference, numbers and doubtful spans count only if its `source` has them too."""
        at = 0
        while sign := self._sign.search(line, at):
            at = _WORD_BEFORE.match(line, at, sign.start()).start()
            while at <= sign.start():
                match = self._forms.match(line, at)
                if source is not None and match.lastgroup in _ONLY_IF_SHARED and not _holds(source, match[0]):
                    at += 1
                    continue
                at = match.end()
                if match.lastgroup:
                    yield match

    def find(self, line: str, source: str | None = None, only_protected: bool = False) -> list[Place]:
        """The spans in order."""
        places = [
            Place(match.start(), match.end(), _kind(_PATTERNS[match.lastgroup or ""].kind, match[0]))
            for match in (() if only_protected else self.matches(line, source))
        ]
        further = [span for pattern in self._protected for span in found_by(pattern, line)]
        if not places and not further:
            return places
        _pair_tags(line, places)
        return _merged(line, places + [Place(start, end, _kind("code", line[start:end])) for start, end in further])


def _holds(line: str, text: str) -> bool:
    """Whether the line has the text, other than within a longer number."""
    start = line.find(text)
    while start >= 0 and (line[start - 1 : start].isdigit() or line[start + len(text) :][:1].isdigit()):
        start = line.find(text, start + 1)
    return start >= 0


def learn_doubtful(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The doubtful forms, but for those that most references translate."""
    finder, lost = SpanFinder(DOUBTFUL, has_numbers=False), Counter[str | None]()
    for source, target in pairs:
        for match in finder.matches(source):
            lost[match.lastgroup] += -1 if match[0] in target else 1
    return [name for name in DOUBTFUL if lost[name] < 2]


def hidden(line: str, places: Sequence[Place]) -> tuple[str, list[Span]]:
    """The line with a character for each span, and the spans. Where one clings, a space keeps it from other tokens."""
    parts, spans, done = [], [], 0
    for number, (start, end, kind, text) in enumerate(places):
        before, after = (side.strip() or " " for side in (line[start - 1 : start], line[end : end + 1]))
        if number and start == done:
            before = CHARACTERS[kind]
        if number + 1 < len(places) and places[number + 1].start == end:
            after = CHARACTERS[kind]
        span = Span(kind, text or line[start:end], before, after)
        parts += [line[done:start], " " * span.clings_left, CHARACTERS[kind], " " * span.clings_right]
        spans += [span] * (kind != TERM)
        done = end
    return "".join(parts) + line[done:], spans


def _between(left: Span | None, text: str, right: Span | None) -> str:
    """The text between two spans, or beside one, with the spacing that they had in the source."""
    if left and right and not text.strip():
        touch = _HIDDEN.match(left.after) and _HIDDEN.match(right.before)
        clings = (left.kind in _LAYOUT and left.clings_right) or (right.kind in _LAYOUT and right.clings_left)
        return "" if touch or clings else text or " "
    if left and left.clings_right:
        text = text.lstrip()
    elif left and (mark := _CLINGS_RIGHT.match(text)):
        is_compound = mark[0] == "-" and left.kind in _MAY_START_COMPOUND
        if mark[0] != left.after and not is_compound:  # it would seem to be part of the span
            text = mark[0].strip("-") + " " + text[1:]
    if right and right.clings_left:
        text = text.rstrip()
    elif right and (mark := _CLINGS_LEFT.search(text)) and mark[0] != right.before:
        text = text[:-1] + mark[0].strip("-") + " "
    return text


def restored(line: str, spans: Sequence[Span]) -> str:
    """Undo `hidden` in a translation. A character for which no span is left is dropped."""
    waiting = defaultdict[int, deque[Span]](deque)
    for span in spans:
        waiting[MASKS[span.kind].order].append(span)
    text, *rest = _HIDDEN.split(line)
    parts, last = [], None
    for character, following in zip(rest[::2], rest[1::2], strict=True):
        if queue := waiting[MASKS[_KINDS[character]].order]:
            span = queue.popleft()
            parts += [_between(last, text, span), span.text]
            last, text = span, ""
        text += following
    return "".join(parts) + _between(last, text, None)
