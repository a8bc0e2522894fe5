"""The formats of n-best lists, recognised by content. A format is a subclass of `Format` and a row of `FORMATS`."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from pipeline.lists.sink import FIRST_NAMED, GOLD, Candidate, Format, Sink
from pipeline.lists.svmlight import SvmLight
from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import Block, blocks

_MOST_LOG_BYTES = 16 << 20  # how far into a file we look for the first candidate


def _number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e308:
        raise InputError(f"{what} is {value!r:.40}, not a finite number")
    return float(value)


def _score(value: object, what: str) -> float:
    """A finite number, or -inf for a candidate that its decoder has ruled out."""
    return -math.inf if value == -math.inf else _number(value, what)


def _whole(value: object) -> object:
    """A table with a missing value writes its ids as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _document(value: object) -> bytes | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if type(value := _whole(value)) not in (str, int):
        raise InputError(f"the doc is {value!r:.40}, neither a string nor a whole number; write it as a string")
    return str(value).encode()


def _sentence_id(value: object, sink: Sink) -> int:
    value = _whole(value)
    if isinstance(value, bool) or not (isinstance(value, str) or (isinstance(value, int) and value >= 0)):
        raise InputError(f"the id is {value!r:.40}, neither a string nor a whole number from 0")
    return value if isinstance(value, int) and value < FIRST_NAMED else sink.number(str(value).encode())


class Bars(Format):
    """`id ||| words ||| features ||| total`. These lists are the long ones, so C++ parses them."""

    writers = "cdec, Joshua, Moses, Marian"

    @staticmethod
    def recognises(first_line: bytes, text: bytes) -> bool:
        return re.match(rb"-?\d+\s*\|\|\|", first_line) is not None

    def read(self, block: Block, sink: Sink) -> None:
        sink.parser.read(*block)


class NamedBars(Format):
    """The same lines, where most ids are words, or numbers that are no line numbers."""

    writers = "lists with names as ids"
    _ID = re.compile(rb"^[ \t]*([^\s|]+)[ \t]*(?=\|\|\|.*\|\|\|)", re.MULTILINE)

    @staticmethod
    def recognises(first_line: bytes, text: bytes) -> bool:
        ids = set(NamedBars._ID.findall(text)) if NamedBars._ID.match(first_line) else set()
        return 2 * sum(not re.fullmatch(rb"-?\d{1,9}", id) for id in ids) > len(ids)

    def read(self, block: Block, sink: Sink) -> None:
        for number, line in block.numbered():
            if line.strip() and not self._ID.match(line):
                raise bad_line(block.file, number, "expected 'id ||| words ||| features', with one word as the id")
        sink.parser.read(self._ID.sub(lambda id: b"%d " % sink.number(id[1]), block.text), block.file, block.line)


class Fairseq(Format):
    """Sources (S-), references (T-) and candidates (H-) among log lines.

    A D- line is the H- line before it, detokenised, and takes its place. So an H- line waits for the next line.
    """

    writers = "fairseq"
    _LINE = re.compile(rb"^([STHD])-(\d+)\t(.*)$", re.MULTILINE)

    _waiting: Candidate | None = None
    _waiting_at = ("", 0)  # its file and line

    @staticmethod
    def recognises(first_line: bytes, text: bytes) -> bool:
        return Fairseq._LINE.search(text) is not None

    def read(self, block: Block, sink: Sink) -> None:
        for number, line in block.numbered():
            if not (match := self._LINE.match(line)):
                continue
            kind, rest = match[1].decode(), match[3]
            try:
                if (sentence := int(match[2][:20])) >= FIRST_NAMED:
                    raise InputError(f"the id {sentence} is no line number")
                if kind in "ST":
                    (sink.sources if kind == "S" else sink.references)[sentence] = rest
                    continue
                score, _, words = rest.partition(b"\t")
                candidate = Candidate(sentence, words, {}, _score(float(score), "the score"))
            except ValueError as error:
                raise bad_line(block.file, number, f"expected '{kind}-id<TAB>score<TAB>words': {error}") from None
            if kind == "D" and self._waiting and self._waiting.sentence == sentence:
                self._waiting = None
            self.finish(sink)
            if kind == "D":
                sink.add(block.file, number, candidate)
            else:
                self._waiting, self._waiting_at = candidate, (block.file, number)

    def finish(self, sink: Sink) -> None:
        if self._waiting:
            sink.add(*self._waiting_at, self._waiting)
        self._waiting = None


class JsonLines(Format):
    """A JSON object on each line: ours for a candidate, or Sockeye's for a sentence. Sockeye's scores are costs."""

    writers = "Sockeye, JSON lines"

    _KEYS = frozenset({"id", "text", "features", "doc", "total", "score", GOLD, "rank", "index"})

    def __init__(self, path: str, encoding: str) -> None:
        super().__init__(path, encoding)
        self._sentences = 0  # of Sockeye, whose lines come in order
        self._others = dict[tuple[int, str], object]()  # by sentence and key, the first value of a key that is not ours

    @staticmethod
    def recognises(first_line: bytes, text: bytes) -> bool:
        return first_line.startswith(b"{")

    def read(self, block: Block, sink: Sink) -> None:
        for number, line in block.numbered():
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                if not isinstance(record, dict):
                    raise InputError("expected a JSON object")
                is_sockeye = "translations" in record or "translation" in record
                candidates = self._of_sockeye(record) if is_sockeye else self._of_ours(record, sink)
                if not (is_sockeye or "text" in record or sink.first_without_text):
                    sink.first_without_text = number
            except InputError as error:
                raise bad_line(block.file, number, str(error)) from None
            except (ValueError, RecursionError) as error:
                raise bad_line(block.file, number, f"broken JSON: {getattr(error, 'msg', error)}") from None
            for candidate in candidates:
                sink.add(block.file, number, candidate)

    def _of_ours(self, record: dict[str, Any], sink: Sink) -> list[Candidate]:
        features = record.get("features", {})
        if "id" not in record or not record.keys() & {"text", "features"} or not isinstance(features, dict):
            raise InputError('expected {"id": 0, "text": "...", "features": {...}}, or Sockeye\'s "translations"')
        sentence, words = _sentence_id(record["id"], sink), self._words(record.get("text", ""))
        self.by_hand = True
        self._refuse_stray_features(record, sentence)
        sink.name_next(_document(record.get("doc")))
        key = "total" if "total" in record else "score"
        total = _score(record[key], f"the {key}") if key in record else math.nan
        # Without a total, a candidate's only feature is its score.
        if total == -math.inf or (math.isnan(total) and list(features.values()) == [-math.inf]):
            return [Candidate(sentence, words, {}, -math.inf)]
        if GOLD in record:
            features = features | {GOLD: record[GOLD]}
        checked = {name: _number(value, f"the value of '{name}'") for name, value in features.items()}
        return [Candidate(sentence, words, checked, total)]

    def _refuse_stray_features(self, record: dict[str, Any], sentence: int) -> None:
        """A number that differs within a list may be meant as a feature, but may as well give the answer away."""
        for key in sorted(record.keys() - self._KEYS):
            value = record[key]
            if type(value) in (int, float, dict) and self._others.setdefault((sentence, key), value) != value:
                cure = 'move it into "features": {...}, or remove it if it is no feature'
                raise InputError(f'"{key}" differs among the candidates, but would be ignored; {cure}')

    @staticmethod
    def _words(text: object) -> bytes:
        if not isinstance(text, str) or "\0" in text:
            raise InputError(f"the text is {text!r:.40}, not a string of words")
        return text.encode()

    def _of_sockeye(self, record: dict[str, Any]) -> list[Candidate]:
        if "translations" in record:
            texts, costs = record["translations"], record.get("scores")
        else:  # a list of one, or a blank input line
            texts, costs = [record["translation"]], [record.get("score", record.get("scores"))]
        if not isinstance(texts, list) or not isinstance(costs, list) or len(texts) != len(costs):
            raise InputError('"translations" and "scores" must be lists of one length')
        sentence, self._sentences = self._sentences, self._sentences + 1
        found = [
            Candidate(sentence, self._words(text), {}, self._total(cost))
            for text, cost in zip(texts, costs, strict=True)
        ]
        return found or [Candidate(sentence, b"", {}, -math.inf)]

    @staticmethod
    def _total(cost: object) -> float:
        while isinstance(cost, list) and cost:  # a cost for each target factor, of which the first is the whole
            cost = cost[0]
        # A hypothesis that was ruled out costs Infinity, and a blank input line has the score -Infinity.
        return -math.inf if cost in (math.inf, -math.inf) else -_number(cost, "a score")


# The first that recognises a file reads it. fairseq's log lines may begin like JSON, so it comes earlier.
FORMATS: tuple[type[Format], ...] = (NamedBars, Bars, Fairseq, JsonLines, SvmLight)


def recognise(path: str, encoding: str) -> tuple[Format, Iterator[Block]]:
    """A reader for the file's format, and the file's blocks."""
    file, text, seen = streams.label(path), blocks(path, encoding), list[Block]()
    first_number, first_line, size = 0, b"", 0
    for block in text:
        seen.append(block)
        if not first_line:
            filled = ((number, line.strip()) for number, line in block.numbered() if line.strip())
            first_number, first_line = next(filled, (0, b""))
        for form in FORMATS:
            if form.recognises(first_line, block.text):
                return form(path, encoding), itertools.chain(seen, text)
        if (size := size + len(block.text)) > _MOST_LOG_BYTES:
            break
    if not first_line:
        raise InputError(f"{file}: holds no candidates")
    known = ", ".join(form.writers for form in FORMATS)
    raise bad_line(file, first_number, f"no n-best list in a format that we know ({known})")
