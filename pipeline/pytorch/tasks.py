"""The tasks of a `TorchTrainer`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import torch

import mixing
from pipeline.learning.figures import LINES, LOSS, Figures
from pipeline.learning.protocol import line_seed
from pipeline.own.learner import checked_statistics
from pipeline.pytorch import schemes, state
from pipeline.pytorch.devices import device_for
from pipeline.pytorch.group import Group, joined
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.schemes import Shard
from pipeline.pytorch.trainer import ModuleTrainer, overrides
from pipeline.run.attempt import Attempt
from pipeline.run.folder import Checkpoint
from shards.errors import RunError
from shards.executors.protocol import Exchange, Task, usable_cores


@contextmanager
def _running(attempt: Attempt, device: torch.device) -> Iterator[None]:
    """The shards of one machine share out its cores. On a GPU, tensors that the trainer makes are put there."""
    run, trainer, before = attempt.plan.run, attempt.trainer, torch.get_num_threads()
    assert isinstance(trainer, ModuleTrainer)
    cores = min(usable_cores(), run.processes_at_once or usable_cores()) if run.executor == "local" else 1
    torch.set_num_threads(max(1, cores // attempt.plan.shards))
    try:
        on_device = device if device.type == "cuda" else nullcontext()
        with trainer.calling(attempt.conf.seed), torch.random.fork_rng(devices=[]), on_device:
            yield
    finally:
        torch.set_num_threads(before)


def _learner(attempt: Attempt, device: torch.device, start: Checkpoint) -> ModuleLearner:
    assert isinstance(attempt.trainer, ModuleTrainer)
    with torch.device("cpu") if device.type == "cuda" else nullcontext():  # as in the driver
        learner = ModuleLearner(attempt.trainer.new(), attempt.conf, device, attempt.task.arguments.get("scale", 1.0))
    learner.module.load_state_dict(mixing.load(start.weights))
    if start.state:
        learner.load_state(state.load(start.state))
    return learner


def _shard(attempt: Attempt, learner: ModuleLearner) -> Shard:
    def lines() -> Iterator[str]:
        return (line.text.decode() for line in attempt.lines())

    learner.module.train()
    return Shard(attempt.place, learner, attempt.conf.used(len(attempt.shard)), lines, attempt.task.arguments["steps"])


def _own_start(attempt: Attempt) -> Checkpoint:
    """Under `elastic`, a shard keeps its weights and state from epoch to epoch."""
    _, epoch, shard = attempt.place
    keeps = attempt.plan.run.sync == "elastic" and epoch
    return attempt.plan.work.checkpoint(attempt.conf.optimizer, epoch - 1, shard) if keeps else attempt.start


def _keep_together(first: Attempt, shards: Sequence[Shard], group: Group) -> None:
    """Train under the run's scheme, and save what belongs to no one shard."""
    plan, (_, epoch, number) = first.plan, first.place
    if plan.run.sync == "all-reduce":
        schemes.all_reduce(plan, shards, group)
    elif plan.run.sync == "elastic":
        centre = _learner(first, group.device, first.start._replace(state=None))
        schemes.elastic(plan, shards, group, centre)
        if number == 0:
            mixing.save(centre.module.state_dict(), first.out.centre(epoch))
    else:
        has_velocity = plan.run.outer_momentum and plan.run.in_rounds
        saved = mixing.load(plan.work.velocity(epoch - 1)) if has_velocity and epoch else {}
        velocity = {name: tensor.to(group.device) for name, tensor in saved.items()}
        schemes.mix(plan, shards, group, velocity)
        if has_velocity and number == 0:
            mixing.save(velocity, first.out.velocity(epoch))


def train(tasks: Sequence[Task], exchange: Exchange) -> None:
    with ExitStack() as stack:
        attempts = [stack.enter_context(Attempt(task)) for task in tasks]
        first, run = attempts[0], attempts[0].plan.run
        if run.in_rounds:
            group = stack.enter_context(joined(exchange, len(tasks), run.device, Path(first.task.result).parent))
        else:
            group = Group(exchange, 1, 1, device_for(run.device, first.place.shard))
        stack.enter_context(_running(first, group.device))
        shared = _learner(first, group.device, first.start) if run.sync == "all-reduce" else None
        shards = [_shard(each, shared or _learner(each, group.device, _own_start(each))) for each in attempts]
        _keep_together(first, shards, group)
        for attempt, shard in zip(attempts, shards, strict=True):
            figures, (_, epoch, number) = shard.figures(), attempt.place
            shard.learner.check_finite()
            if number == 0 or run.sync == "elastic" or not run.in_rounds:
                mixing.save(shard.learner.module.state_dict(), attempt.out.weights(epoch, number))
                state.save(shard.learner.state(), attempt.out.state(attempt.conf.optimizer, epoch, number))
            attempt.finish(figures, shard.steps)


def evaluate(tasks: Sequence[Task]) -> None:
    with Attempt(tasks[0]) as attempt:
        (part, epoch, piece), figures = attempt.place, Figures()
        with _running(attempt, device := device_for(attempt.plan.run.device, piece)), torch.no_grad():
            learner = _learner(attempt, device, attempt.start._replace(state=None))
            learner.module.eval()
            learner.seed(line_seed(attempt.conf.seed, epoch, piece))
            lines = (line.text.decode() for line in attempt.plan.work.held_out(part, piece))
            while batch := list(itertools.islice(lines, attempt.conf.batch_size)):
                own = checked_statistics(learner.trainer.statistics(learner.module, batch), "statistics")
                if not overrides(learner.trainer, "score"):
                    own |= {LOSS: float(learner.loss(batch)) * len(batch), LINES: len(batch)}
                figures.add(own)
        if not math.isfinite(figures.statistics.get(LOSS, 0)):
            raise RunError(f"the loss on {part} is not finite")
        attempt.finish(figures)
