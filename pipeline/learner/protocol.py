"""What the rest of the pipeline asks of whatever learns from a shard."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pipeline.learner.replica import Direction, Replica
from shards.corpus import Line

SAMPLES = 10  # the first input lines, whose translations the report shows


@dataclass
class Figures:
    """What a learner has seen. Statistics are sums, so those of several shards add up."""

    statistics: dict[str, float] = field(default_factory=dict)
    samples: dict[str, str] = field(default_factory=dict)  # input line → best candidate

    def add(self, statistics: Mapping[str, float]) -> None:
        for name, value in statistics.items():
            self.statistics[name] = self.statistics.get(name, 0) + value

    def mean_gold(self) -> float:
        """Of the model's best candidates."""
        return self.statistics.get("gold", 0) / max(1, self.statistics.get("sentences", 0))


class Learner(Protocol):
    """Lives for one shard and epoch."""

    replica: Replica
    figures: Figures

    def train(self, lines: Iterable[Line]) -> None:
        """Learn from the lines, in the replica."""

    def direction(self, lines: Iterable[Line]) -> Direction:
        """Where the lines would move the replica, which stays as it is."""

    def evaluate(self, lines: Iterable[Line]) -> None:
        """Add the statistics of held-out lines to the figures."""


def line_seed(seed: int, epoch: int, line: int, visit: int = 0) -> int:
    """A sentence's randomness, whichever shard and process it is in."""
    return (((seed * 1_000_003 + epoch + 1) * 1_000_003 + visit) * 0x9E3779B97F4A7C15 + line) % 2**64
