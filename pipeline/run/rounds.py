"""The `Combiner` of a run, with the velocity that the epoch before has left."""

import mixing
from mixing.selection import Selection
from pipeline.learning.combining import Combiner
from pipeline.run.plan import Plan
from pipeline.run.trainer import Trainer


def open_combiner(plan: Plan, trainer: Trainer, epoch: int, chosen: Selection) -> Combiner:
    velocity = mixing.load(plan.work.velocity(epoch - 1)) if plan.run.outer_momentum and epoch else None
    return Combiner(plan.run, chosen, trainer.provider.family_of if trainer.provider else None, velocity)
