import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from harness import write

from shards import sharding
from shards.bitext import add_lines
from shards.corpus import Corpus


@pytest.mark.parametrize(
    ("lines", "shards", "sizes"),
    [
        (10, 4, [3, 3, 3, 1]),
        (10, 3, [3, 3, 4]),
        (9, 6, [2, 2, 2, 2, 1]),
        (3, 8, [1, 1, 1]),
        (11, 8, [1] * 7 + [4]),
        (5, 1, [5]),
    ],
)
def test_shards_have_the_original_sizes(lines, shards, sizes):
    assert np.diff([0, *sharding.equal_counts(lines, shards)]).tolist() == sizes


def test_balanced_shards_hold_equal_work_and_none_is_empty():
    assert sharding.equal_work(np.array([2] * 8 + [4] * 2), 2) == [8, 10]
    assert sharding.equal_work(np.array([100, 1, 1, 1]), 3) == [1, 2, 4]


def test_resharding_keeps_line_numbers_in_memory_that_does_not_grow_with_the_text():
    write("text", "".join(f"{i} {'x' * 500}\n" if i % 7 else "\n" for i in range(60_000)))
    file = sharding.ShardFile(Path("shard.gz"), Path("ids.npy"))
    tracemalloc.start()
    with Corpus("text") as corpus:
        add_lines(corpus, "text", "utf-8")
        file.write(corpus, sharding.shuffled(len(corpus), 1, 0))
    assert tracemalloc.get_traced_memory()[1] < Path("text").stat().st_size / 3
    tracemalloc.stop()
    ids = [line.id for line in file]
    assert ids == [int(line.text.split()[0]) for line in file] != sorted(ids)
    assert sorted(ids) == [i for i in range(60_000) if i % 7]
