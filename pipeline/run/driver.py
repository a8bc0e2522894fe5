"""What the epoch loop asks of the process that drives a run."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from mixing.results import Changes, Mixed, Trained
from pipeline.config.request import Request
from pipeline.learning.figures import Figures, Scored
from pipeline.run.schedule import Progress
from pipeline.run.trainer import Refinement, Trainer

Shard = TypeVar("Shard")


class Training(NamedTuple):
    """What the shards have made of one epoch."""

    results: Iterable[Trained | Changes]  # in the order of the shards, to be read once
    figures: Figures
    steps: list[int]  # of each shard's optimizer, since the run began
    seconds: list[float]  # of each shard
    settings: Mapping[str, Any] = {}  # the values of options that are set anew for each epoch
    mixed: Mixed | None = None  # set if there are no results to mix, as when the workers have mixed them in rounds
    progress: Progress | None = None  # after the epoch, if epochs are only segments of passes


class Driver(ABC, Generic[Shard]):
    """Takes the steps of an epoch. `FolderDriver` has workers do them on files, and `MemoryDriver` needs no files."""

    def __init__(self, request: Request, trainer: Trainer) -> None:
        self.request, self.trainer, self.mixer = request, trainer, trainer.mixer()

    @abstractmethod
    def start(self, epoch: int) -> Mixed:
        """The weights and the state with which the epoch begins."""

    @abstractmethod
    def shard(self, epoch: int) -> Sequence[Shard]:
        """Cut the training lines into the epoch's shards."""

    @abstractmethod
    def train(self, epoch: int, shards: Sequence[Shard], scale: float, steps: Sequence[int]) -> Training:
        """`scale` is the schedule's factor on the steps, and `steps` says how many each shard has made so far."""

    @abstractmethod
    def refine(self, epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        """Step on the sum of all shards' gradients, for at most `--refine` rounds. `settings` are the epoch's."""

    def search(self, epoch: int, mixed: Mixed) -> tuple[Mixed, Scored | None]:
        """Take the line search. The score on dev comes with the weights if it has been found on the way."""
        return mixed, None

    @abstractmethod
    def keep(self, epoch: int, mixed: Mixed) -> None:
        """Take these as the epoch's weights and state."""

    @abstractmethod
    def validate(self, epoch: int) -> Scored | None:
        """The score on dev of the weights that were kept for the epoch; None if the run has no dev."""
