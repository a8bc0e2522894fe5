"""Modules as the schemes of `mixing` drive them. Within an epoch, tensors stay on their device."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mixing import Mixer, trees
from mixing.results import Mixed
from mixing.schemes import Parameters, Team
from mixing.selection import Everything
from mixing.state import NestedMean
from pipeline.pytorch.group import Group
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.shard import ShardLearner


class _GradientSum:
    """Adds up the workers' gradients in one message. Its end counts the workers that have each gradient."""

    def __init__(self, parameters: Sequence[Tensor], group: Group) -> None:
        self._parameters, self._group = parameters, group
        dtype = torch.float64 if any(each.dtype == torch.float64 for each in parameters) else torch.float32
        sizes = [*(each.numel() for each in parameters), len(parameters)]
        self._flat = torch.zeros(sum(sizes), dtype=dtype, device=group.device)
        *parts, self._counts = torch.split(self._flat, sizes)
        self._parts = [part.view(each.shape) for part, each in zip(parts, parameters, strict=True)]
        self._sparse = set[int]()

    def add_up(self) -> None:
        self._counts.fill_(1)
        lacks_some = False
        for number, (parameter, part) in enumerate(zip(self._parameters, self._parts, strict=True)):
            if (gradient := parameter.grad) is None:
                part.zero_()
                self._counts[number], lacks_some = 0, True
            elif gradient.is_sparse:
                self._sparse.add(number)
                part.copy_(gradient.to_dense())
            else:
                part.copy_(gradient)
        self._group.add_up(self._flat)
        counts = self._counts.tolist() if lacks_some else itertools.repeat(1)
        for number, (parameter, part, count) in enumerate(zip(self._parameters, self._parts, counts, strict=False)):
            if count:
                parameter.grad = (part.to_sparse(1) if number in self._sparse else part).to(parameter.dtype)


def _dealt_batches(sizes: Sequence[int], batch_size: int, needs_two: bool) -> list[list[int]]:
    """How many lines of each shard are in each batch, if the lines are taken from the shards in turn."""
    batches, left = list[list[int]](), list(sizes)
    turns = itertools.cycle(range(len(sizes)))
    for start in range(0, sum(sizes), batch_size):
        batches.append(counts := [0] * len(sizes))
        for shard in itertools.islice((s for s in turns if left[s]), min(batch_size, sum(sizes) - start)):
            counts[shard] += 1
            left[shard] -= 1
    if needs_two and len(batches) > 1 and 1 in batches[-1]:
        batches[-2:] = [[sum(pair) for pair in zip(*batches[-2:], strict=True)]]
    return batches


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_floating_point()


@dataclass
class ModuleTeam(Team[ShardLearner]):
    """Sums tensors by PyTorch's collectives."""

    group: Group
    batch_size: int
    new_learner: Callable[[], ShardLearner]
    _gradients: _GradientSum | None = None

    def mean(self, mixer: Mixer, start: Mixed) -> Mixed:
        if not isinstance(mixer.selection, Everything):  # a selection needs the values of each shard
            mixed = super().mean(mixer, start)
        else:
            own = [{"weights": each.weights, "state": each.state} for each in (m.result() for m in self.learners)]
            floats = self.group.mean([{n: v for n, v in trees.leaves(each).items() if _is_float(v)} for each in own])
            others = NestedMean()
            for tree in self.exchange([trees.mapped(each, lambda _, v: None if _is_float(v) else v) for each in own]):
                others.add(tree)
            mixed = Mixed(**trees.mapped(others.result(), floats.get))
        self.learners[0].load(mixed)  # so that each tensor has its own type, device and ties again
        return Mixed(self.learners[0].result().weights, mixed.state)

    def batches(self) -> Iterator[tuple[list[int], int]]:
        first, sizes = self.learners[0], self.exchange([learner.left for learner in self.learners])
        first.reseed()
        for counts in _dealt_batches(sizes, self.batch_size, first.needs_two_lines):
            if not first.exhausted:
                yield [counts[learner.place.shard] for learner in self.learners], sum(counts)

    def step(self, directions: Sequence[Any]) -> None:
        """The directions are in the parameters' gradients."""
        shared: ModuleLearner = self.learners[0].of_module
        if self.group.workers > 1:
            self._gradients = self._gradients or _GradientSum(list(shared.parameters.values()), self.group)
            self._gradients.add_up()
        shared.step()
        for learner in self.learners:
            learner.steps += 1

    def sums(self) -> list[tuple[Parameters, int]]:
        shards = len(self.exchange([None] * len(self.learners)))
        means = self.group.mean([learner.parameters() for learner in self.learners])
        return [({name: mean * shards for name, mean in means.items()}, shards)]

    def centre(self, start: Mixed) -> ShardLearner:
        centre = self.new_learner()
        centre.load(start)
        return centre

    def settle(self, learner: ShardLearner) -> None:
        """Buffers of floats take the mean, and others the first shard's values."""
        module = learner.of_module.module
        means = self.group.mean([each.of_module.buffers() for each in self.learners])
        module.load_state_dict(dict(self.learners[0].of_module.module.named_buffers()) | means, strict=False)
