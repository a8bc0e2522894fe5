"""The worker's side of a `TorchTrainer`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

import mixing
from mixing.results import Mixed
from mixing.schemes import SCHEMES
from mixing.selection import Everything
from pipeline.learning.figures import LINES, LOSS, Figures
from pipeline.learning.protocol import line_seed
from pipeline.own.learner import checked_statistics
from pipeline.pytorch.api import overrides
from pipeline.pytorch.batches import batch_of
from pipeline.pytorch.devices import device_for
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.meeting import joined
from pipeline.pytorch.shard import ShardLearner
from pipeline.pytorch.stepper import Stepper
from pipeline.pytorch.team import ModuleTeam
from pipeline.pytorch.trainer import STATE, ModuleTrainer
from pipeline.run.attempt import Attempt
from shards.errors import InputError, RunError
from shards.executors.protocol import Exchange, usable_cores

_RANDOM = "random"  # in the state of a lone shard: where PyTorch's generator stands


@contextmanager
def _running(trainer: ModuleTrainer, attempt: Attempt) -> Iterator[Any]:
    """Yields the dataset of the attempt's part, if it has one. The shards of one machine share out its cores."""
    run, before = attempt.plan.run, torch.get_num_threads()
    cores = min(usable_cores(), run.processes_at_once or usable_cores()) if run.executor == "local" else 1
    torch.set_num_threads(max(1, cores // attempt.plan.shards))
    try:
        with trainer.calling(attempt.conf.seed):
            yield trainer.dataset(attempt.place.part)
    finally:
        torch.set_num_threads(before)


def _learning(
    trainer: ModuleTrainer, attempt: Attempt, device: torch.device, start: Mixed
) -> tuple[ModuleLearner, Stepper]:
    """A module and its optimizer, as they stood at `start`."""
    plan, arguments = attempt.plan, attempt.task.arguments
    learner = ModuleLearner(trainer.new(), attempt.conf.seed, device, start.weights)
    stepper = Stepper(learner.trainer, learner.module.train(), attempt.conf, arguments["scale"])
    if stepper.needs_closure and (plan.shards > 1 or plan.run.sync != "mix"):
        cause = "searches along one batch, with a history that has no mean"
        raise InputError(f"{stepper.name} {cause}, so it needs a single shard and no --sync")
    stepper.schedule(arguments["steps"], trainer.replayed)
    if start.state:
        stepper.load_state(start.state[STATE])
    return learner, stepper


def _shard(attempt: Attempt, dataset: Any, learner: ModuleLearner, stepper: Stepper) -> ShardLearner:
    batch = partial(batch_of, trainer=learner.trainer, dataset=dataset)
    steps, limit = attempt.task.arguments["steps"], attempt.plan.run.max_updates
    return ShardLearner(learner, stepper, attempt.conf, attempt.place, attempt.lines, batch, attempt.size, steps, limit)


def train(trainer: ModuleTrainer, attempt: Attempt) -> None:
    """A lone shard draws PyTorch's random numbers as a plain loop would: seeded once, before the module is made."""
    with _running(trainer, attempt) as dataset:
        start, is_alone = trainer.load(attempt.start), attempt.plan.shards == 1
        learner = _shard(attempt, dataset, *_learning(trainer, attempt, device_for(attempt.plan.run.device), start))
        drawn = start.state.get(STATE, {}).get(_RANDOM, torch.get_rng_state())
        del start
        learner.reseed()
        if is_alone:
            torch.set_rng_state(drawn)
        learner.train_alone()
        result = learner.result()
        if is_alone:
            result.state[STATE][_RANDOM] = torch.get_rng_state()
        trainer.save(Mixed(result.weights, result.state), attempt.result)
        attempt.finish(learner.figures(), learner.steps)


@contextmanager
def team(trainer: ModuleTrainer, attempts: Sequence[Attempt], exchange: Exchange) -> Iterator[tuple[ModuleTeam, Mixed]]:
    first, run = attempts[0], attempts[0].plan.run
    with joined(exchange, len(attempts), run.device) as group, _running(trainer, first) as dataset:
        start = Mixed(mixing.load(first.start.weights), {})

        def new(attempt: Attempt, origin: Mixed) -> ShardLearner:
            return _shard(attempt, dataset, *_learning(trainer, attempt, group.device, origin))

        shares = SCHEMES[run.sync].shares_weights
        learners = [new(each, trainer.load(trainer.own_start(each))) for each in attempts[: 1 if shares else None]]
        learners += [
            _shard(each, dataset, learners[0].of_module, learners[0].stepper) for each in attempts[1:] if shares
        ]
        if trainer.own_start(first) != first.start and not isinstance(trainer.mixer().selection, Everything):
            for name, parameter in itertools.chain(*(learner.parameters().items() for learner in learners)):
                parameter *= start.weights[name].to(group.device) != 0  # what the centre has lost, the shards lose
        yield ModuleTeam(learners, exchange, group, first.conf.batch_size, partial(new, first)), start
        for attempt, learner in zip(attempts, learners, strict=True):
            attempt.finish(learner.figures(), learner.steps)


def evaluate(trainer: ModuleTrainer, attempt: Attempt) -> None:
    (part, epoch, piece), figures, conf = attempt.place, Figures(), attempt.conf
    with _running(trainer, attempt) as dataset, torch.no_grad():
        device = device_for(attempt.plan.run.device)
        learner = ModuleLearner(own := trainer.new(), conf.seed, device, mixing.load(attempt.start.weights))
        learner.module.eval()
        learner.seed(line_seed(conf.seed, epoch, piece))
        rest = iter(attempt.piece)
        while lines := list(itertools.islice(rest, conf.batch_size)):
            batch = batch_of(lines, own, dataset)
            figures.add(checked_statistics(learner.call(own.statistics, batch), "statistics"))
            if not overrides(own, "score"):
                figures.add({LOSS: float(learner.loss(batch)) * len(lines), LINES: len(lines)})
    if not math.isfinite(figures.statistics.get(LOSS, 0)):
        raise RunError(f"the loss on {part} is not finite")
    attempt.finish(figures)
