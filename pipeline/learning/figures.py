"""Which piece of a run a task works on, and what it counts there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

SAMPLES = 10  # the first input lines, whose translations the report shows
LOSS, LINES = "summed loss", "lines of the loss"  # what we count for a `TorchTrainer`


class Place(NamedTuple):
    """One shard of the training data, or one piece of the held-out data, in one epoch."""

    part: str  # train, dev or test
    epoch: int
    shard: int


@dataclass
class Figures:
    """What a learner has seen. Statistics are sums, so those of several shards add up."""

    statistics: dict[str, float] = field(default_factory=dict)
    samples: dict[str, str] = field(default_factory=dict)  # input line → best candidate
    by_sentence: list[list[float]] = field(default_factory=list)  # the metric's statistics of held-out sentences

    def add(self, statistics: Mapping[str, float]) -> None:
        for name, value in statistics.items():
            self.statistics[name] = self.statistics.get(name, 0) + value

    def mean_loss(self) -> float:
        return self.statistics[LOSS] / max(1, self.statistics[LINES])

    def mean_gold(self) -> float:
        """The mean gold score of the candidates that the weights ranked first."""
        return self.statistics.get("gold", 0) / max(1, self.statistics.get("sentences", 0))


class Measure(NamedTuple):
    """What held-out scores are called, and which way is better."""

    name: str
    higher_is_better: bool = True
    decimals: int = 2


class Scored(NamedTuple):
    """The score of some weights on dev or test, and the figures that it comes from."""

    score: float
    figures: Figures


class Tested(NamedTuple):
    """The test score of the final weights. The other two are None where weights cannot be compared."""

    score: float
    before: float | None  # that of the starting weights
    p_value: float | None  # of the paired bootstrap between them
