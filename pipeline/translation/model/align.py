"""The word alignment of a model: estimated, or the user's own."""

from concurrent.futures import ThreadPoolExecutor

from pipeline import _native
from shards.lines import blocks, printable
from shards.progress import progress_bar

ITERATIONS = 5  # the last one only aligns
_SENTENCES_AT_ONCE = 1000


def estimate_alignment(bitext: _native.NumberedBitext, processes: int) -> _native.Alignment:
    begins = range(0, len(bitext), _SENTENCES_AT_ONCE)
    ends = [*begins[1:], len(bitext)]
    alignment, done = _native.Alignment(), 0
    with (
        ThreadPoolExecutor(processes) as pool,
        progress_bar("aligning", ITERATIONS * len(bitext), lambda: done) as watch,
    ):
        aligner = _native.Aligner(bitext)
        for iteration in range(ITERATIONS):
            step = aligner.align if iteration == ITERATIONS - 1 else aligner.expect
            for end, links in zip(ends, pool.map(step, begins, ends), strict=True):
                if links is not None:
                    alignment.extend(links)
                done = iteration * len(bitext) + end
                watch()
            if iteration < ITERATIONS - 1:
                aligner.maximize()
    return alignment


def read_alignment(bitext: _native.NumberedBitext, input_lines: int, path: str) -> _native.Alignment:
    reader = _native.AlignmentReader(bitext, input_lines)
    for block in blocks(path):
        reader.read(*block)
    return reader.finish(printable(path))
