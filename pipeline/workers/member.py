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
from pipeline.trainers.base import Place
from pipeline.work.folder import WorkFolder
from shards.corpus import Line
from shards.sharding import ShardFile


@dataclass(frozen=True)
class Member:
    place: Place
    conf: Conf
    shard: ShardFile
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

    def save(self, model: Any) -> None:
        """Write the model, if there is one, and the optimizer's state with it."""
        if model is not None:
            _, epoch, shard = self.place
            mixing.save(model, self.out.weights(epoch, shard))
            save_state(self.learner.replica.state(), self.out.state(self.conf.optimizer, epoch, shard))
