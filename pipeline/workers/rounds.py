"""The `Combiner` of a run, with the velocity that the epoch before has left."""

import mixing
from mixing.selection import Selection
from pipeline.learner.combining import Combiner
from pipeline.trainers.base import Trainer
from pipeline.work.plan import Plan


def open_combiner(plan: Plan, trainer: Trainer, epoch: int, chosen: Selection) -> Combiner:
    velocity = mixing.load(plan.work.velocity(epoch - 1)) if plan.run.outer_momentum and epoch else None
    return Combiner(plan.run, chosen, trainer.provider.family_of if trainer.provider else None, velocity)
