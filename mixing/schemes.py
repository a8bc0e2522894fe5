"""Ways to keep shards together within an epoch. Each is written once, for sparse weights, arrays and tensors.

Every worker runs the same scheme on the shards that it holds, and ends with the same result.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from mixing.mixer import Mixer
from mixing.results import Mixed, Trained
from shards.executors.protocol import Exchange

Parameters = dict[str, Any]  # arrays or tensors, by name


class Learner(Protocol):
    """One shard's examples, and the weights and the optimizer that learn from them."""

    @property
    def finished(self) -> bool:
        """Whether it has no examples left in this epoch, or may take no more steps."""

    def train(self, examples: int) -> None:
        """Learn from so many further examples."""

    def direction(self, examples: int, in_all_shards: int) -> Any:
        """Where so many further examples would move the weights, as a sum that `Team.step` takes."""

    def result(self) -> Trained:
        """Its weights and state as they are now."""

    def load(self, mixed: Mixed) -> None:
        """Go on from these weights and this state."""

    def parameters(self) -> Parameters:
        """The trained weights themselves, which the caller may change in place."""


L = TypeVar("L", bound=Learner)


@dataclass
class Team(ABC, Generic[L]):
    """The learners that one worker holds, and its way to the other workers. All must call the same methods in turn."""

    learners: Sequence[L]
    exchange: Exchange

    def rounds(self, examples: int) -> Iterator[None]:
        """Yields whenever each shard has trained on so many examples, until all have finished."""
        while True:
            for learner in self.learners:
                learner.train(examples)
            yield
            if all(self.exchange([learner.finished for learner in self.learners])):
                return

    def mean(self, mixer: Mixer, start: Mixed) -> Mixed:
        """The mixer's mean of all shards. They are summed in their order, however they are spread over the workers."""
        return mixer.mean(start, self.exchange([learner.result() for learner in self.learners]))

    @abstractmethod
    def batches(self) -> Iterable[tuple[Sequence[int], int]]:
        """For each step that all shards take together: the examples of each of this team's, and those of all."""

    @abstractmethod
    def step(self, directions: Sequence[Any]) -> None:
        """Step on the mean of these directions and those of all other workers. The learners share their weights."""

    @abstractmethod
    def sums(self) -> Iterable[tuple[Parameters, int]]:
        """Sums of parameters, each with its number of shards. Together they cover all shards."""

    @abstractmethod
    def centre(self, start: Mixed) -> L:
        """A further learner with these weights, which has no examples."""

    @abstractmethod
    def settle(self, learner: L) -> None:
        """Give `learner` the mix of what the shards have counted beside their parameters, such as running means."""


@dataclass(frozen=True)
class Scheme(ABC):
    """A value of `--sync`. `SCHEMES` is the table of them."""

    mixer: Mixer
    examples: int  # of each shard in a round
    elasticity: float

    shares_weights: ClassVar[bool] = False  # whether the learners of a team have one copy of the weights
    keeps_shards: ClassVar[bool] = False  # whether each shard keeps its own weights and state from epoch to epoch

    @abstractmethod
    def train(self, team: Team[Any], start: Mixed) -> Mixed:
        """Train for one epoch."""


class Mix(Scheme):
    """After each round, all shards go on from their mix."""

    def train(self, team: Team[Any], start: Mixed) -> Mixed:
        for _ in team.rounds(self.examples):
            weights, state = team.mean(self.mixer, start)
            start = Mixed(self.mixer.outer.step(start.weights, weights), state)
            for learner in team.learners:
                learner.load(start)
        return start


class AllReduce(Scheme):
    """One step per round, on the mean direction over all shards. All copies of the weights stay equal."""

    shares_weights = True

    def train(self, team: Team[Any], start: Mixed) -> Mixed:
        for own, total in team.batches():
            team.step([learner.direction(count, total) for learner, count in zip(team.learners, own, strict=True)])
        team.settle(team.learners[0])
        return self.mixer.combine(start.weights, [team.learners[0].result()])


class Elastic(Scheme):
    """EASGD (Zhang, Choromanska and LeCun 2015): each shard and a centre, the model, pull at each other."""

    keeps_shards = True

    def train(self, team: Team[Any], start: Mixed) -> Mixed:
        centre, rate = team.centre(start), self.elasticity
        for _ in team.rounds(self.examples):
            sums, moved = team.sums(), centre.parameters()
            before = {name: 1 * array for name, array in moved.items()}
            for total, shards in sums:
                for name, array in moved.items():
                    array += rate * (total[name] - shards * before[name])
            for learner in team.learners:
                for name, array in learner.parameters().items():
                    array -= rate * (array - before[name])
        team.settle(centre)
        return self.mixer.combine(start.weights, [centre.result().weights])


SCHEMES: dict[str, type[Scheme]] = {"mix": Mix, "all-reduce": AllReduce, "elastic": Elastic}
