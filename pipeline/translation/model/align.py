"""The word alignment of a translation model: estimated, or read from a file."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from pipeline import _native
from shards.lines import blocks, printable
from shards.progress import progress_bar

T = TypeVar("T")

ALIGNER = "agreeing chains 1"  # goes into the names of the parts; change it when the links change

_WITH_JUMPS = (False, False, True, True, True)  # for each iteration of training
_STEM_LENGTH = 5
_SENTENCES_AT_ONCE = 1000


def _stem(word: str) -> str:
    """What the aligner sees of a word, so that its forms share their counts. Numbers stay whole."""
    return word if any(map(str.isdigit, word)) else word.casefold()[:_STEM_LENGTH]


def estimate_alignment(bitext: _native.NumberedBitext, threads: int) -> _native.Alignment:
    begins = range(0, len(bitext), _SENTENCES_AT_ONCE)
    ends = [*begins[1:], len(bitext)]
    done, total = 0, (len(_WITH_JUMPS) + 1) * len(bitext)
    with ThreadPoolExecutor(threads) as pool, progress_bar("aligning", total, lambda: done) as watch:

        def on_all_pairs(step: Callable[[int, int], T]) -> Iterator[T]:
            nonlocal done
            for begin, end, result in zip(begins, ends, pool.map(step, begins, ends), strict=True):
                done += end - begin
                watch()
                yield result

        aligner = _native.Aligner(bitext.source.renamed(_stem), bitext.target.renamed(_stem))
        for with_jumps in _WITH_JUMPS:
            list(on_all_pairs(partial(aligner.expect, with_jumps=with_jumps)))
            aligner.maximize()
        alignment = _native.Alignment()
        for links in on_all_pairs(aligner.align):
            alignment.extend(links)
    return alignment


def read_alignment(bitext: _native.NumberedBitext, input_lines: int, path: str) -> _native.Alignment:
    reader = _native.AlignmentReader(bitext, input_lines)
    for block in blocks(path):
        reader.read(*block)
    return reader.finish(printable(path))
