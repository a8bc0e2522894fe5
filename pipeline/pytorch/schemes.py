"""The `--sync` schemes for modules. Within an epoch, tensors stay on their device."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from pipeline.learning.figures import LINES, LOSS, Figures, Place
from pipeline.learning.protocol import line_seed
from pipeline.pytorch.group import Group
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.outer import outer_step
from pipeline.run.plan import Plan
from shards.errors import RunError

Tensors = dict[str, Tensor]


@dataclass
class Shard:
    """A shard in the hands of a worker."""

    place: Place
    learner: ModuleLearner
    size: int  # in lines
    lines: Callable[[], Iterator[str]]  # one pass
    steps: int  # since the run began
    _losses: list[Tensor] = field(default_factory=list)  # read only now and then, as a GPU would have to wait
    _sizes: list[int] = field(default_factory=list)
    _figures: Figures = field(default_factory=Figures)

    def reseed(self, seed: int) -> None:
        self.learner.seed(line_seed(seed, self.place.epoch, self.place.shard, self.steps))

    def backward(self, batch: list[str], share: float = 1.0) -> None:
        self._losses.append(self.learner.backward(batch, share))
        self._sizes.append(len(batch))
        if len(self._losses) == 100:
            self.figures()

    def figures(self) -> Figures:
        total = math.fsum(float(loss) * size for loss, size in zip(self._losses, self._sizes, strict=True))
        if not math.isfinite(total):
            raise RunError("the loss is no longer finite; lower learning_rate, or set clip_gradient")
        self._figures.add({LOSS: total, LINES: sum(self._sizes)})
        self._losses, self._sizes = [], []
        return self._figures


def _needs_two_lines(learner: ModuleLearner) -> bool:
    """BatchNorm cannot train on one line, so a last batch of that size joins the one before it."""
    return any(isinstance(layer, _BatchNorm) for layer in learner.module.modules())


def _batches(plan: Plan, shard: Shard) -> Iterator[list[str]]:
    size = plan.conf.batch_size
    sizes = [min(size, shard.size - start) for start in range(0, shard.size, size)]
    if sizes[-1] == 1 and size > 1 and _needs_two_lines(shard.learner):
        sizes[-2:] = [sum(sizes[-2:])]
    for _ in range(plan.conf.iterations):
        lines = shard.lines()
        yield from (list(itertools.islice(lines, count)) for count in sizes)


def _train(plan: Plan, shard: Shard, batches: Iterator[list[str]]) -> None:
    shard.reseed(plan.conf.seed)
    room = max(0, plan.run.max_updates - shard.steps) if plan.run.max_updates else None
    for batch in itertools.islice(batches, room):
        shard.backward(batch)
        shard.learner.step()
        shard.steps += 1


def _rounds(plan: Plan, shards: Sequence[Shard], group: Group) -> Iterator[None]:
    """Yields whenever each shard has trained on `sync_every` lines, rounded up to whole batches."""
    size = math.ceil((plan.run.sync_every or 0) / plan.conf.batch_size)
    most_steps = plan.run.max_updates or math.inf
    left = [min(math.ceil(shard.size / plan.conf.batch_size), most_steps - shard.steps) for shard in shards]
    batches = [_batches(plan, shard) for shard in shards]
    for _ in range(0, max(1, *group.exchange(left)), size):
        for shard, own in zip(shards, batches, strict=True):
            _train(plan, shard, itertools.islice(own, size))
        yield


def _assign(targets: Mapping[str, Tensor], values: Mapping[str, Tensor]) -> None:
    with torch.no_grad():
        for name, target in targets.items():
            target.copy_(values[name])


def _copy_of(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}


def _floats_of_state(learner: ModuleLearner) -> Tensors:
    named = ((f"{name}/{key}", value) for name, own in learner.state().items() for key, value in own.items())
    return {name: value for name, value in named if isinstance(value, Tensor) and value.is_floating_point()}


def mix(plan: Plan, shards: Sequence[Shard], group: Group, velocity: Tensors) -> None:
    """In rounds, all shards end with the mean of their weights, buffers and optimizer state."""
    if not plan.run.in_rounds:
        _train(plan, shards[0], _batches(plan, shards[0]))
        return
    start = _copy_of(shards[0].learner.parameters) if plan.run.has_outer_optimizer else {}
    for _ in _rounds(plan, shards, group):
        own = [s.learner.parameters | s.learner.buffers() | _floats_of_state(s.learner) for s in shards]
        means = group.mean(own)
        if plan.run.has_outer_optimizer:
            outer_step(plan.run, start, {name: means[name] for name in start}, velocity)
            _assign(start, means)
        for tensors in own:
            _assign(tensors, means)


def elastic(plan: Plan, shards: Sequence[Shard], group: Group, centre: ModuleLearner) -> None:
    """EASGD. The centre's buffers are the mean of the shards'."""
    rate = plan.run.elasticity or 0.0
    for _ in _rounds(plan, shards, group):
        means = group.mean([shard.learner.parameters for shard in shards])
        with torch.no_grad():
            for name, tensor in centre.parameters.items():
                for shard in shards:
                    shard.learner.parameters[name].lerp_(tensor, rate)
                tensor.lerp_(means[name].to(tensor.dtype), rate * plan.shards)
    centre.module.load_state_dict(dict(shards[0].learner.module.named_buffers()), strict=False)
    _assign(centre.buffers(), group.mean([shard.learner.buffers() for shard in shards]))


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


def all_reduce(plan: Plan, shards: Sequence[Shard], group: Group) -> None:
    """One step for each batch of all shards together. A worker's shards share one learner."""
    learner, lines = shards[0].learner, [shard.lines() for shard in shards]
    batches = _dealt_batches(group.exchange([s.size for s in shards]), plan.conf.batch_size, _needs_two_lines(learner))
    gradients = _GradientSum(list(learner.parameters.values()), group) if group.workers > 1 else None
    room = max(0, plan.run.max_updates - shards[0].steps) if plan.run.max_updates else None
    shards[0].reseed(plan.conf.seed)
    for counts in batches[:room]:
        for shard, own in zip(shards, lines, strict=True):
            if count := counts[shard.place.shard]:
                shard.backward(list(itertools.islice(own, count)), count / sum(counts))
            shard.steps += 1
        if gradients:
            gradients.add_up()
        learner.step()
    _assign(learner.buffers(), group.mean([learner.buffers()] * len(shards)))
