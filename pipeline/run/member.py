"""One shard in the hands of a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mixing
from mixing.state import save_state
from pipeline.config.settings import Conf
from pipeline.learning.combining import Contribution
from pipeline.learning.figures import Place
from pipeline.learning.protocol import Learner
from pipeline.run.folder import Checkpoint, WorkFolder
from shards.corpus import Line
from shards.sharding import ShardFile


@dataclass(frozen=True)
class Member:
    """A shard with its learner, as a scheme drives it."""

    place: Place
    conf: Conf
    shard: ShardFile
    start: Checkpoint  # the mixed weights with which the epoch began
    learner: Learner
    out: WorkFolder  # where its files wait until the driver takes them
    counts_visits: bool
    lines: Callable[[], Iterator[Line]]  # one pass over the shard

    def __len__(self) -> int:
        return self.conf.used(len(self.shard))

    def kept(self, iteration: int) -> Path:
        return self.out.kept(self.place.epoch, self.place.shard, iteration)

    def contribution(self) -> Contribution:
        """What the shard has made of a round within the epoch."""
        replica = self.learner.replica
        return Contribution(replica.model(for_file=False), replica.count_visits() if self.counts_visits else None)

    def save(self, weights: Any) -> None:
        """Write the shard's weights, and the optimizer's state with them."""
        _, epoch, shard = self.place
        mixing.save(weights, self.out.weights(epoch, shard))
        save_state(self.learner.replica.state(), self.out.state(self.conf.optimizer, epoch, shard))
