"""Mixing the shards' results into the weights and the optimizer state of an epoch."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import mixing
from mixing import selection
from mixing.spaces import Ids, Space
from mixing.state import State, load_state, mix_state, save_state
from mixing.weights import Vector
from pipeline.learning.combining import Contribution
from pipeline.learning.optimizers import state_parts
from pipeline.run.driver import Driver
from pipeline.run.folder import START, Checkpoint
from pipeline.run.plan import Plan
from pipeline.run.rounds import open_combiner
from pipeline.run.schemes import scheme_of
from pipeline.run.shares import Share, Whole

if TYPE_CHECKING:
    from pipeline.pytorch.trainer import ModuleTrainer

log = logging.getLogger("shardtune")


class Mixed(NamedTuple):
    """An epoch's weights, on disk and in memory."""

    checkpoint: Checkpoint
    weights: Any


class _AnnouncedCut(selection.Largest):
    """The default selection for a user's trainer, whose author may not expect one."""

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        if len(ids) > self.k:
            log.warning("mixing keeps only the largest %d of %d weights; to keep all, add -l none", self.k, len(ids))
        return super().choose(space, ids, norms)


def checkpoint_after(plan: Plan, epoch: int) -> Checkpoint:
    """Where the weights and the state lie once `epoch` is mixed."""
    checkpoint = plan.work.checkpoint(plan.conf.optimizer, epoch)
    has_state = bool(plan.conf.adadelta_input) if epoch == START else not plan.run.dense_only
    return checkpoint if has_state else checkpoint._replace(state=None)


def _contribution(plan: Plan, epoch: int, shard: int, result: Checkpoint) -> Contribution:
    visits = mixing.load(plan.work.visits(epoch, shard)) if plan.run.mixing == "visits" else None
    return Contribution(mixing.load(result.weights), visits)


def mix(driver: Driver, epoch: int, start: Checkpoint, results: Sequence[Checkpoint], shares: Sequence[Path]) -> Mixed:
    """The shards have left either `results` or `shares`."""
    plan = driver.plan
    conf, out = plan.conf, checkpoint_after(plan, epoch)
    if plan.module:
        from pipeline.pytorch.mix_modules import mix_modules

        return Mixed(out, mix_modules(plan, cast("ModuleTrainer", driver.trainer), epoch, start, results, out))
    chosen = selection.parse(plan.run.lplp_args, conf.encoding)
    if isinstance(chosen, selection.Largest) and plan.trainer == "own" and "lplp_args" not in plan.run.given:
        chosen = _AnnouncedCut(chosen.norm, chosen.k)
    shards, combiner = enumerate(results), open_combiner(plan, driver.trainer, epoch, chosen)
    is_combined = plan.run.dense_only or scheme_of(plan, driver.trainer).mixes_in_workers
    parts = state_parts(conf)
    states: Iterable[State] = (load_state(result.state, parts) for result in results if result.state)
    if shares:
        weights, state = Whole(plan, start).mixed(map(Share.load, shares), chosen)
        states = [state]
    elif is_combined:
        weights = mixing.load(results[0].weights)
    else:
        weights = combiner.combine(mixing.load(start.weights), (_contribution(plan, epoch, *shard) for shard in shards))
    with plan.work.adding(epoch) as staged:
        if out.state and parts and (shares or any(result.state for result in results)):
            save_state(mix_state(states, keep=weights), staged(out.state))
        if plan.run.outer_momentum and not is_combined:
            mixing.save(combiner.velocity, staged(plan.work.velocity(epoch)))
        mixing.save(weights, staged(out.weights))
    if not len(weights) and not (conf.disable_learning or plan.run.dense_only):
        log.warning("no feature is left after mixing with '%s'", plan.run.lplp_args)
    return Mixed(out, weights)
