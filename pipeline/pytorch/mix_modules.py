"""Mixing the shards' state dicts, and the state of their optimizers."""

from collections.abc import Sequence

import mixing
from mixing import selection, trees
from mixing.mean import mix_selected
from pipeline.pytorch import state
from pipeline.pytorch.outer import outer_step
from pipeline.pytorch.trainer import ModuleTrainer
from pipeline.run.folder import Checkpoint
from pipeline.run.plan import Plan


def mix_modules(
    plan: Plan, trainer: ModuleTrainer, epoch: int, start: Checkpoint, results: Sequence[Checkpoint], out: Checkpoint
) -> object:
    """Write `out`, and return its weights. Buffers are only averaged."""
    run, chosen = plan.run, selection.parse(plan.run.lplp_args, plan.conf.encoding)
    weights = mix_selected((mixing.load(result.weights) for result in results), chosen, buffers=trainer.buffers)
    with plan.work.adding(epoch) as staged:
        if run.has_outer_optimizer and not (run.sync == "mix" and run.in_rounds):  # else each round has had its step
            velocity = mixing.load(plan.work.velocity(epoch - 1)) if run.outer_momentum and epoch else {}
            trained = weights.keys() - trainer.buffers - trees.ties(weights).keys()
            outer_step(run, mixing.load(start.weights), {name: weights[name] for name in sorted(trained)}, velocity)
            if run.outer_momentum:
                mixing.save(velocity, staged(plan.work.velocity(epoch)))
        if out.state and (states := [result.state for result in results if result.state]):
            state.save(state.mean(map(state.load, states)), staged(out.state))
        mixing.save(weights, staged(out.weights))
    return weights
