"""SVMlight's lines, as LETOR, MSLR and LightGBM keep query data: `grade [qid:ID] index:value ... [# comment]`."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.lists.sink import Format, Sink
from shards import compression, streams
from shards.errors import InputError, bad_line
from shards.lines import Block, entries

_START = re.compile(rb"\s*[-+]?[\d.][\d.eE+-]*[ \t]+(?:qid:\S|\d+:[-+.\d])")
# A # belongs to a query's id, as in qid:c#, unless it follows a number and no feature follows it, as in qid:7#D1.
_LINE = re.compile(rb"\s*([^\s#]+)(?:\s+qid:(\d+(?=#(?!\S*\s+\d+:))|\S+))?")
_DOCUMENT = re.compile(rb"doc[-_]?(?:id|no)\s*[=:]\s*(\S+)", re.IGNORECASE)


def _query_file(path: str) -> str | None:
    """LightGBM's `FILE.query` or XGBoost's `FILE.group`. Either name may have a suffix of compression."""
    stem = Path(path).with_suffix("") if Path(path).suffix in compression.SUFFIXES else Path(path)
    suffixes = (Path(path).suffix, "", *compression.SUFFIXES)
    names = (f"{base}.{kind}{end}" for kind in ("query", "group") for base in (stem, path) for end in suffixes)
    return next((name for name in names if Path(name).is_file()), None)


def _document(comment: bytes) -> bytes | None:
    """LETOR's `docid = D1`, or else the first word, as in RankLib's `7555 rambo`."""
    named = _DOCUMENT.search(comment)
    return named[1] if named else next(iter(comment.lstrip(b"#").split()), None)


class SvmLight(Format):
    """Either every line names its query, or a file beside them gives the number of lines of each query."""

    writers = "SVMlight"
    score = "ndcg"

    _queries: Iterator[int] | None = None  # from that file: the number of each line's query
    _first = 0  # the line of the first candidate

    @staticmethod
    def recognises(first_line: bytes, text: bytes) -> bool:
        lines = (line for line in text[:100_000].split(b"\n") if line.strip() and not line.lstrip().startswith(b"#"))
        starts = [_START.match(line) is not None for line, _ in zip(lines, range(20), strict=False)]
        return 2 * sum(starts) >= len(starts) > 0  # a line may have no features

    def _from_query_file(self, file: str, line: int) -> Iterator[int]:
        self.beside = _query_file(self._path)
        if self.beside is None:
            cure = "add qid:ID after each grade, or give the lines of each query in a file with .query after the name"
            raise bad_line(file, line, f"names no query; {cure}")
        sizes = entries(self.beside, self._encoding)
        for number, size in sizes:
            if not re.fullmatch(r"\d{1,9}", size, re.ASCII):
                raise bad_line(self.beside, number, f"expected the number of lines of a query, found {size!r:.40}")
        return (query for query, (_, size) in enumerate(sizes) for _ in range(int(size)))

    def _query(self, id: bytes | None, file: str, line: int) -> bytes:
        if not self._first:
            self._first, self._queries = line, None if id else self._from_query_file(file, line)
        if id and self._queries is None:
            return id
        if id or self._queries is None:
            raise bad_line(file, line, f"has {'a' if id else 'no'} qid after its grade, unlike line {self._first}")
        if (query := next(self._queries, None)) is None:
            raise bad_line(file, line, f"lies beyond the last query of {self.beside}")
        return b"%d" % query

    def read(self, block: Block, sink: Sink) -> None:
        for number, line in block.numbered():
            if not (match := _LINE.match(line)):
                continue
            sentence = sink.number(self._query(match[2], block.file, number))
            features, _, comment = line[match.end() :].partition(b"#")
            if sink.documents is not None:
                sink.name_next(_document(comment))
            sink.parser.add_indexed(block.file, number, sentence, match[1], features)
        sink.first_without_text = self._first

    def finish(self, sink: Sink) -> None:
        if self._queries is not None and next(self._queries, None) is not None:
            raise InputError(
                f"{streams.label(self._path)}: has fewer lines than {self.beside} counts; is it cut short?"
            )
