"""Raw files into corpora of tokens. A file is first read whole and checked, so a pipe works and faults show early."""

import itertools
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from pipeline.translation.text.conventions import Conventions
from pipeline.translation.text.translations import held_out_line
from shards import _native, streams
from shards.bitext import EVERY_LINE, JoinedBlock, add_bitext, parallel_rows, refuse_stray_tabs
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import Block, blocks, lines, printable
from shards.progress import progress_bar
from shards.sides import has_separator

log = logging.getLogger("shardtune")

Use = Literal["training", "held out", "monolingual"]

_LEARNED_FROM = 50_000  # pairs
_BLOCK_LINES = 10_000
_LEAST_FOR_WORKERS = 60_000  # lines; fewer are split before workers would have started


class RawFile:
    """The rows of a raw input, one for each of its lines, in a nameless file with tabs between the sentences."""

    def __init__(self, path: str, rows: Iterable[Sequence[bytes]], folder: Path | None) -> None:
        self.name, self.lines = printable(streams.label(path)), 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        try:
            for row in rows:
                self._file.write(b"\t".join([sentence.replace(b"\t", b" ") for sentence in row]) + b"\n")
                self.lines += 1
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def rows(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(self._file)


def _raw_lines(path: str, encoding: str) -> Iterator[bytes]:
    """A line may hold anything. But if most of the first ones hold `|||`, a bitext was named in place of one side."""
    rest = lines(path, encoding)
    first = list(itertools.islice(rest, 100))
    if 2 * sum(map(has_separator, first)) > sum(bool(line.strip()) for line in first):
        raise InputError(f"{streams.label(path)}: is a bitext, with '|||'; give the sentences of one language")
    yield from first
    yield from rest


def read_parallel(source: str, references: Sequence[str], encoding: str, folder: Path | None = None) -> RawFile:
    return RawFile(source, parallel_rows([source, *references], encoding, _raw_lines), folder)


def read_bitext(path: str, encoding: str, folder: Path | None = None) -> RawFile:
    return RawFile(path, _bitext_rows(path, encoding), folder)


def read_monolingual(path: str, encoding: str, folder: Path | None = None) -> RawFile:
    raw = RawFile(path, ([line] for line in _raw_lines(path, encoding)), folder)
    if not any(map(bytes.strip, raw.rows())):
        raw.close()
        raise InputError(f"{raw.name}: no usable line")
    return raw


def _bitext_rows(path: str, encoding: str) -> Iterator[Sequence[bytes]]:
    cleaner = _native.BitextCleaner(EVERY_LINE, True)
    for block in blocks(path, encoding):
        for line in cleaner.clean(*block)[0].split(b"\n")[:-1]:
            yield [side.strip() for side in (b" " + line).split(b" ||| ")]
    refuse_stray_tabs(cleaner.tab_columns(), streams.label(path))


def learn_conventions(codes: tuple[str, str], files: Sequence[RawFile], protected: Sequence[str] = ()) -> Conventions:
    """From pairs that are spread evenly over the files."""
    step = sum(file.lines for file in files) // _LEARNED_FROM + 1
    rows = itertools.islice(itertools.chain.from_iterable(file.rows() for file in files), 0, None, step)
    pairs = [(sides[0].strip(), sides[1].strip()) for row in rows for sides in [row.decode().split("\t")]]
    return Conventions.learn(codes, [pair for pair in pairs if all(pair)], protected)


def _split_row(conventions: Conventions, use: Use, row: str) -> str:
    if use == "monolingual":
        return conventions.split_target(row, None).tokens
    source, *references = row.split("\t")
    if not row.strip():
        return ""
    if use == "held out":
        return held_out_line(conventions, source, references)
    targets = [conventions.split_target(reference, source).tokens for reference in references]
    return " ||| ".join([conventions.split_source(source).tokens, *targets])


def _split_block(conventions: Conventions, use: Use, block: bytes) -> bytes:
    return "".join([_split_row(conventions, use, row) + "\n" for row in block.decode().split("\n")[:-1]]).encode()


@lru_cache(maxsize=1)
def _conventions_of_worker(stored: bytes) -> Conventions:
    return Conventions.from_bytes(stored)


def _split_in_worker(stored: bytes, use: Use, block: bytes) -> bytes:
    return _split_block(_conventions_of_worker(stored), use, block)


def _split_blocks(raw: RawFile, conventions: Conventions, use: Use, processes: int) -> Iterator[bytes]:
    rows = raw.rows()
    raw_blocks = iter(lambda: b"".join(itertools.islice(rows, _BLOCK_LINES)), b"")
    if processes == 1 or raw.lines < _LEAST_FOR_WORKERS:
        yield from (_split_block(conventions, use, block) for block in raw_blocks)
        return
    from joblib import Parallel, delayed, parallel_config

    stored, workers = conventions.to_bytes(), min(processes, raw.lines // (3 * _BLOCK_LINES))
    with parallel_config("loky", idle_worker_timeout=2):
        pool = Parallel(workers, return_as="generator", batch_size=1)
    yield from pool(delayed(_split_in_worker)(stored, use, block) for block in raw_blocks)


def _numbered_blocks(raw: RawFile, conventions: Conventions, use: Use, processes: int) -> Iterator[Block]:
    done = 0
    with progress_bar(f"splitting {raw.name}", raw.lines, lambda: done) as watch:
        for text in _split_blocks(raw, conventions, use, processes):
            yield JoinedBlock(text, raw.name, done + 1)
            done += text.count(b"\n")
            watch()


def add_pairs(
    corpus: Corpus, raw: RawFile, conventions: Conventions, use: Use, max_length: int, processes: int
) -> None:
    """Add one raw bitext, and report the lines that it skips."""
    limit = EVERY_LINE if use == "held out" else max_length
    add_bitext(corpus, _numbered_blocks(raw, conventions, use, processes), raw.name, limit, needs_source=True)


def add_monolingual(corpus: Corpus, raw: RawFile, conventions: Conventions, processes: int) -> None:
    for block in _numbered_blocks(raw, conventions, "monolingual", processes):
        kept = {number: line + b"\n" for number, line in enumerate(block.text.split(b"\n"), block.line - 1) if line}
        sizes = np.array([len(line) for line in kept.values()], np.int32)
        lengths = np.array([line.count(b" ") + 1 for line in kept.values()], np.int32)
        corpus.append(b"".join(kept.values()), np.array(list(kept), np.int64), sizes, lengths)
    corpus.end_part(raw.lines)
