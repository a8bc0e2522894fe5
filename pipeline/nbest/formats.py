"""The formats of n-best lists, recognised by content. Each feeds a `ListParser`."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from mixing.weights import packed
from pipeline._native import ListParser
from shards.errors import InputError, bad_line
from shards.lines import Block

GOLD = "gold"  # the feature that holds a supplied gold score

_FAIRSEQ = re.compile(rb"^([STHD])-(\d+)\t(.*)$", re.MULTILINE)
_MOST_LOG_BLOCKS = 16


@dataclass
class Sink:
    """Where a format puts what it finds. Some lists bring their sentences along."""

    parser: ListParser
    sources: dict[int, bytes] = field(default_factory=dict)
    references: dict[int, bytes] = field(default_factory=dict)


class Format(Protocol):
    def read(self, block: Block, sink: Sink) -> None: ...

    def finish(self, sink: Sink) -> None: ...


def _numbered(block: Block) -> Iterator[tuple[int, bytes]]:
    return enumerate(block.text.split(b"\n")[:-1], block.line)


def _finite(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e308:
        raise InputError(f"{what} is {value!r:.40}, not a finite number")
    return float(value)


def _sentence_id(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 2**32:
        raise InputError(f"the id is {value!r:.40}, not a whole number from 0")
    return value


class Bars:
    """cdec, Joshua, Moses and Marian."""

    def read(self, block: Block, sink: Sink) -> None:
        sink.parser.read(*block)

    def finish(self, sink: Sink) -> None:
        pass


class Fairseq:
    """A hypothesis is an H- line, unless a D- line after it has the same one detokenised."""

    def __init__(self) -> None:
        self._waiting: tuple[str, int, int, bytes, bytes, list[float], float] | None = None

    def read(self, block: Block, sink: Sink) -> None:
        for number, line in _numbered(block):
            if not (match := _FAIRSEQ.match(line)):
                continue
            kind, rest = match[1], match[3]
            try:
                sentence = _sentence_id(int(match[2][:20]))
                if kind in b"ST":
                    (sink.sources if kind == b"S" else sink.references)[sentence] = rest
                    continue
                score, _, words = rest.partition(b"\t")
                total = _finite(float(score), "the score")
            except ValueError as error:
                raise bad_line(
                    block.file, number, f"expected '{kind.decode()}-id<TAB>score<TAB>words': {error}"
                ) from None
            if kind == b"D" and self._waiting and self._waiting[2] == sentence:
                self._waiting = None
            self.finish(sink)
            self._waiting = (block.file, number, sentence, words, b"", [], total)
            if kind == b"D":
                self.finish(sink)

    def finish(self, sink: Sink) -> None:
        if self._waiting:
            sink.parser.add(*self._waiting)
        self._waiting = None


class JsonLines:
    """Sockeye's line per sentence, or our line per candidate."""

    def __init__(self) -> None:
        self._sentences = 0

    def read(self, block: Block, sink: Sink) -> None:
        for number, line in _numbered(block):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                if not isinstance(record, dict):
                    raise InputError("expected a JSON object")
                is_sockeye = "translations" in record or "translation" in record
                candidates = [
                    (sentence, self._words(text), *packed(features), total)
                    for sentence, text, features, total in (self._sockeye if is_sockeye else self._ours)(record)
                ]
            except InputError as error:
                raise bad_line(block.file, number, str(error)) from None
            except (ValueError, RecursionError) as error:
                raise bad_line(block.file, number, f"broken JSON: {getattr(error, 'msg', error)}") from None
            for sentence, words, names, values, total in candidates:
                sink.parser.add(block.file, number, sentence, words, names, values.tolist(), total)

    def finish(self, sink: Sink) -> None:
        pass

    @staticmethod
    def _words(text: object) -> bytes:
        if not isinstance(text, str) or "\0" in text:
            raise InputError(f"the text is {text!r:.40}, not a string of words")
        return text.encode()

    @staticmethod
    def _ours(record: dict[str, Any]) -> Iterator[tuple[int, Any, dict[str, float], float]]:
        features = record.get("features", {})
        if "id" not in record or "text" not in record or not isinstance(features, dict):
            raise InputError('expected {"id": 0, "text": "...", "features": {...}}, or Sockeye\'s "translations"')
        features = features | ({GOLD: record[GOLD]} if GOLD in record else {})
        total = next((_finite(record[key], f"the {key}") for key in ("total", "score") if key in record), math.nan)
        checked = {name: _finite(value, f"the value of '{name}'") for name, value in features.items()}
        yield _sentence_id(record["id"]), record["text"], checked, total

    def _sockeye(self, record: dict[str, Any]) -> Iterator[tuple[int, Any, dict[str, float], float]]:
        plural = "translations" in record
        texts = record["translations"] if plural else [record["translation"]]
        scores = record.get("scores") if plural else [record.get("score", record.get("scores"))]
        if not isinstance(texts, list) or not isinstance(scores, list) or len(texts) != len(scores):
            raise InputError('"translations" and "scores" must be lists of one length')
        self._sentences += 1
        for text, cost in zip(texts, scores, strict=True):
            while isinstance(cost, list) and cost:  # one per target factor; the first is the whole
                cost = cost[0]
            yield self._sentences - 1, text, {}, -_finite(cost, "a score")


def recognise(blocks: Iterator[Block], file: str) -> tuple[Format, Iterator[Block]]:
    """The format, and the blocks again from the first."""
    seen, first = list[Block](), None
    for block in itertools.islice(blocks, _MOST_LOG_BLOCKS):
        seen.append(block)
        first = first or next(((number, line.strip()) for number, line in _numbered(block) if line.strip()), None)
        if first and re.match(rb"-?\d+\s*\|\|\|", first[1]):
            return Bars(), itertools.chain(seen, blocks)
        if _FAIRSEQ.search(block.text):  # log lines come first
            return Fairseq(), itertools.chain(seen, blocks)
        if first and first[1].startswith(b"{"):
            return JsonLines(), itertools.chain(seen, blocks)
    if first is None:
        raise InputError(f"{file}: holds no candidates")
    raise bad_line(file, first[0], "no n-best list of cdec, Moses, Marian, fairseq or Sockeye, nor JSON lines")
