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
from pipeline.pytorch.shard import ShardLearner


class _GradientSum:
    """Adds up the workers' gradients in one message. Its end counts those that have each, and those as a dense one."""

    def __init__(self, parameters: Sequence[Tensor], group: Group) -> None:
        self._parameters, self._group = parameters, group
        dtype = torch.float64 if any(each.dtype == torch.float64 for each in parameters) else torch.float32
        sizes = [*(each.numel() for each in parameters), 2 * len(parameters)]
        self._flat = torch.zeros(sum(sizes), dtype=dtype, device=group.device)
        *parts, counts = torch.split(self._flat, sizes)
        self._counts = counts.view(-1, 2)
        self._parts = [part.view(each.shape) for part, each in zip(parts, parameters, strict=True)]

    def _sparse(self, parameter: Tensor, total: Tensor) -> Tensor:
        """With all rows that some worker has, also those of zeros, on which SparseAdam steps as well."""
        has_row = torch.zeros(len(total), device=total.device)
        if parameter.grad is not None:
            has_row[parameter.grad.coalesce().indices()[0]] = 1
        self._group.add_up(has_row)
        rows = has_row.nonzero().T
        return torch.sparse_coo_tensor(rows, total[rows[0]].to(parameter.dtype), total.shape, check_invariants=False)

    def add_up(self) -> None:
        self._counts.fill_(1)
        has_all_dense = True
        for number, (parameter, part) in enumerate(zip(self._parameters, self._parts, strict=True)):
            if (gradient := parameter.grad) is not None and not gradient.is_sparse:
                part.copy_(gradient)
                continue
            part.zero_() if gradient is None else part.zero_().add_(gradient.to(part.dtype))
            self._counts[number, 0], self._counts[number, 1], has_all_dense = gradient is not None, 0, False
        self._group.add_up(self._flat)
        counts = itertools.repeat((1, 1)) if has_all_dense else self._counts.tolist()  # for which a GPU must wait
        for parameter, part, (present, dense) in zip(self._parameters, self._parts, counts, strict=False):
            if dense and parameter.dtype == part.dtype and parameter.is_contiguous():
                parameter.grad = part
            elif present:
                parameter.grad = torch.empty_like(parameter).copy_(part) if dense else self._sparse(parameter, part)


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
    new_learner: Callable[[Mixed], ShardLearner]
    _gradients: _GradientSum | None = None

    def mean(self, mixer: Mixer, start: Mixed) -> Mixed:
        if not isinstance(mixer.selection, Everything):  # a selection needs the values of each shard
            mixed = super().mean(mixer, start)
        else:
            own = [{"weights": each.weights, "state": each.state} for each in (m.result() for m in self.learners)]
            named = self.learners[0].of_module.module.named_parameters(remove_duplicate=False)
            frozen = {f"weights.{name}": each.detach() for name, each in named if not each.requires_grad}
            leaves = (trees.leaves(each).items() for each in own)
            floats = self.group.mean([{n: v for n, v in each if _is_float(v) and n not in frozen} for each in leaves])
            others = NestedMean()
            for tree in self.exchange([trees.mapped(each, lambda _, v: None if _is_float(v) else v) for each in own]):
                others.add(tree)
            mixed = Mixed(**trees.mapped(others.result(), (floats | frozen).get))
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
        shared = self.learners[0].stepper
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
        return self.new_learner(start)

    def settle(self, learner: ShardLearner) -> None:
        """Buffers of floats take the mean, and others the first shard's values."""
        module = learner.of_module.module
        means = self.group.mean([each.of_module.buffers() for each in self.learners])
        module.load_state_dict(dict(self.learners[0].of_module.module.named_buffers()) | means, strict=False)
