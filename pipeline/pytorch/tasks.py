"""The worker's side of a `TorchTrainer`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch

import mixing
from mixing.results import Mixed
from mixing.schemes import SCHEMES
from mixing.selection import Everything
from pipeline.learning.figures import LINES, LOSS, Figures
from pipeline.learning.protocol import line_seed
from pipeline.own.learner import checked_statistics
from pipeline.pytorch.devices import device_for
from pipeline.pytorch.group import joined
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.shard import ShardLearner
from pipeline.pytorch.team import ModuleTeam
from pipeline.pytorch.trainer import ModuleTrainer, overrides
from pipeline.run.attempt import Attempt
from shards.errors import RunError
from shards.executors.protocol import Exchange, usable_cores


@contextmanager
def _running(trainer: ModuleTrainer, attempt: Attempt, device: torch.device) -> Iterator[None]:
    """The shards of one machine share out its cores. On a GPU, tensors that the trainer makes are put there."""
    run, before = attempt.plan.run, torch.get_num_threads()
    cores = min(usable_cores(), run.processes_at_once or usable_cores()) if run.executor == "local" else 1
    torch.set_num_threads(max(1, cores // attempt.plan.shards))
    try:
        on_device = device if device.type == "cuda" else nullcontext()
        with trainer.calling(attempt.conf.seed), torch.random.fork_rng(devices=[]), on_device:
            yield
    finally:
        torch.set_num_threads(before)


def _module(trainer: ModuleTrainer, attempt: Attempt, device: torch.device) -> ModuleLearner:
    with torch.device("cpu") if device.type == "cuda" else nullcontext():  # as in the driver
        return ModuleLearner(trainer.new(), attempt.conf, device, attempt.task.arguments.get("scale", 1.0))


def _shard(trainer: ModuleTrainer, attempt: Attempt, module: ModuleLearner, loads: bool = True) -> ShardLearner:
    def lines() -> Iterator[str]:
        return (line.text.decode() for line in attempt.lines())

    steps, limit = attempt.task.arguments["steps"], attempt.plan.run.max_updates
    learner = ShardLearner(module, attempt.conf, attempt.place, lines, attempt.size, steps, limit)
    if loads:
        learner.load(trainer.load(own := trainer.own_start(attempt)))
        if own != attempt.start and not isinstance(trainer.mixer().selection, Everything):
            centre = mixing.load(attempt.start.weights)  # the selection has cut the centre, and so cuts the shards
            for name, parameter in learner.parameters().items():
                parameter *= centre[name].to(parameter.device) != 0
    module.module.train()
    return learner


def train(trainer: ModuleTrainer, attempt: Attempt) -> None:
    with _running(trainer, attempt, device := device_for(attempt.plan.run.device, attempt.place.shard)):
        learner = _shard(trainer, attempt, _module(trainer, attempt, device))
        learner.train_alone()
        result = learner.result()
        trainer.save(Mixed(result.weights, result.state), attempt.result)
        attempt.finish(learner.figures(), learner.steps)


@contextmanager
def team(trainer: ModuleTrainer, attempts: Sequence[Attempt], exchange: Exchange) -> Iterator[tuple[ModuleTeam, Mixed]]:
    first, run = attempts[0], attempts[0].plan.run
    with (
        joined(exchange, len(attempts), run.device, Path(first.task.result).parent) as group,
        _running(trainer, first, group.device),
    ):

        def new(attempt: Attempt = first, loads: bool = False) -> ShardLearner:
            return _shard(trainer, attempt, _module(trainer, attempt, group.device), loads)

        learners, shares = [new(first, loads=True)], SCHEMES[run.sync].shares_weights
        for other in attempts[1:]:
            learners.append(_shard(trainer, other, learners[0].of_module, False) if shares else new(other, loads=True))
        weights = trainer.load(first.start._replace(state=None)).weights
        yield ModuleTeam(learners, exchange, group, first.conf.batch_size, new), Mixed(weights, {})
        for attempt, learner in zip(attempts, learners, strict=True):
            attempt.finish(learner.figures(), learner.steps)


def evaluate(trainer: ModuleTrainer, attempt: Attempt) -> None:
    (part, epoch, piece), figures = attempt.place, Figures()
    with _running(trainer, attempt, device := device_for(attempt.plan.run.device, piece)), torch.no_grad():
        learner = _module(trainer, attempt, device)
        learner.module.load_state_dict(trainer.load(attempt.start).weights)
        learner.module.eval()
        learner.seed(line_seed(attempt.conf.seed, epoch, piece))
        lines = (line.text.decode() for line in attempt.piece)
        while batch := list(itertools.islice(lines, attempt.conf.batch_size)):
            own = checked_statistics(learner.trainer.statistics(learner.module, batch), "statistics")
            if not overrides(learner.trainer, "score"):
                own |= {LOSS: float(learner.loss(batch)) * len(batch), LINES: len(batch)}
            figures.add(own)
    if not math.isfinite(figures.statistics.get(LOSS, 0)):
        raise RunError(f"the loss on {part} is not finite")
    attempt.finish(figures)
