"""What the rest of the pipeline asks of whatever learns from a shard."""

from collections.abc import Iterable
from typing import Protocol

from pipeline.learning.figures import Figures
from pipeline.learning.replica import Direction, Replica
from shards.corpus import Line


class LineLearner(Protocol):
    """Learns from one shard in one epoch, or scores one held-out piece. A trainer makes it."""

    replica: Replica
    figures: Figures

    def train(self, lines: Iterable[Line], iteration: int = 0) -> None:
        """Learn from the lines, in the replica. `iteration` counts the earlier passes over them in this epoch."""

    def direction(self, lines: Iterable[Line]) -> Direction:
        """Where the lines would move the replica, which stays as it is."""

    def evaluate(self, lines: Iterable[Line]) -> None:
        """Add the statistics of held-out lines to the figures."""


def line_seed(seed: int, epoch: int, line: int, visit: int = 0) -> int:
    """The seed of one visit to a sentence. It is the same in whichever shard and process the sentence is."""
    return (((seed * 1_000_003 + epoch + 1) * 1_000_003 + visit) * 0x9E3779B97F4A7C15 + line) % 2**64
