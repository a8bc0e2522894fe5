"""How much the order of words differs between the two sides of a bitext."""

import itertools
from pathlib import Path

import numpy as np

from shards.lines import lines

_LINES, _STEP = 20_000, 10  # of the first lines, every tenth is looked at
_REACH = 15  # source words, as far as a rule spans


def crossing_share(alignment: Path) -> float:
    """Of the pairs of links between different words that one rule could span, the share that cross."""
    crossing = pairs = 0
    for line in itertools.islice(lines(alignment), 0, _LINES, _STEP):
        source, target = np.array(line.replace(b"-", b" ").split(), np.int64).reshape(-1, 2).T
        ahead, moved = source - source[:, None], target - target[:, None]
        near = (ahead > 0) & (ahead < _REACH) & (moved != 0)
        crossing += int(np.count_nonzero(near & (moved < 0)))
        pairs += int(np.count_nonzero(near))
    return crossing / max(pairs, 1)
