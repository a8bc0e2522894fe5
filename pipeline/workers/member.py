"""One shard in the hands of a worker."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mixing
from mixing.state import save_state
from pipeline.config.settings import Conf
from pipeline.learner.protocol import Learner
from pipeline.work.figures import Place
from pipeline.work.folder import Checkpoint, WorkFolder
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
    advance: Callable[[], None]  # called for each line

    def __len__(self) -> int:
        return self.conf.used(len(self.shard))

    def lines(self) -> Iterator[Line]:
        for line in itertools.islice(self.shard, self.conf.stop_after):
            yield line
            self.advance()

    def kept(self, iteration: int) -> Path:
        return self.out.kept(self.place.epoch, self.place.shard, iteration)

    def save(self, weights: Any) -> None:
        """Write the shard's weights, and the optimizer's state with them."""
        _, epoch, shard = self.place
        mixing.save(weights, self.out.weights(epoch, shard))
        save_state(self.learner.replica.state(), self.out.state(self.conf.optimizer, epoch, shard))
