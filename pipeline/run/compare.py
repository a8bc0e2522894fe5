"""Scoring the final weights on test, beside the starting weights."""

import numpy as np

from pipeline.learning.figures import Scored, Tested
from pipeline.metrics import make_metric
from pipeline.metrics.bootstrap import p_value
from pipeline.run.driver import Driver
from pipeline.run.folder import START, Checkpoint
from pipeline.run.mix import checkpoint_after
from pipeline.run.validate import validate


def compare_on_test(driver: Driver, epoch: int, final: Checkpoint, neural: bool) -> Tested | None:
    """The score of the final weights, which come from `epoch`; None if the run has no test set.

    A user's trainer gives no statistics of single sentences, so its weights are not compared.
    """
    plan = driver.plan
    if (after := validate(driver, "test", epoch, final, neural=neural)) is None:
        return None
    start = checkpoint_after(plan, START)
    if not after.figures.by_sentence or not plan.work.holds(start.weights):
        return Tested(after.score, None, None)
    if final.weights == start.weights:
        before: Scored | None = after
    else:
        driver.dispatcher.tidy()  # the final weights may count as those of START too
        before = validate(driver, "test", START, start._replace(state=None), warn=False)
    assert before
    rows = (np.array(scored.figures.by_sentence) for scored in (before, after))
    return Tested(after.score, before.score, p_value(make_metric(plan.conf), *rows, seed=plan.conf.seed))
