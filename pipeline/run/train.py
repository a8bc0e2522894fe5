"""Training all shards for one epoch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.candidates.search import search_start
from pipeline.learning.figures import Figures, Place
from pipeline.lists.kind import fit_to_lists
from pipeline.lists.store import files_of_store
from pipeline.run.dispatch import require_checkpoint
from pipeline.run.driver import Driver, summed
from pipeline.run.folder import START, Checkpoint
from pipeline.run.schemes import scheme_of
from pipeline.run.shares import shares_pay
from shards.sharding import ShardFile


class Trained(NamedTuple):
    """What the shards have made of one epoch."""

    results: list[Checkpoint]  # to be mixed
    shares: list[Path]  # or else these
    figures: Figures
    steps: list[int]  # of each shard's optimizer, since the run began
    seconds: list[float]  # of each shard
    settings: dict[str, Any]  # the values of `Plan.set_each_epoch`


def _store_lists(driver: Driver, shards: Sequence[ShardFile]) -> None:
    """Decode the shards whose lists are not stored yet, under the weights with which the first epoch began."""
    work = driver.plan.work
    missing = [number for number in range(len(shards)) if not work.holds(*files_of_store(work.reused_lists(number)))]
    if missing:
        start = search_start(driver)._replace(state=None)
        tasks = [driver.dispatcher.task("store_lists", Place("train", START, number), start) for number in missing]
        driver.dispatcher.run("decoding", tasks, [driver.plan.conf.used(len(shards[number])) for number in missing])


def train(
    driver: Driver, epoch: int, shards: Sequence[ShardFile], start: Checkpoint, scale: float, steps: Sequence[int]
) -> Trained:
    """`scale` is the schedule's factor on the steps, and `steps` says how many each shard has made so far."""
    plan, conf, dispatcher = driver.plan, driver.plan.conf, driver.dispatcher
    if not shards:  # the control trains nothing
        return Trained([start._replace(state=None)], [], Figures(), list(steps), [], {})
    if plan.run.reuse_lists:
        _store_lists(driver, shards)
    if epoch and plan.run.outer_momentum:
        plan.work.require(plan.work.velocity(epoch - 1))
    if (longest := driver.make_lists(Place("train", epoch, 0), start)) is not None:
        conf = fit_to_lists(conf, longest)
    settings = {key: getattr(conf, key) for key in plan.set_each_epoch}
    require_checkpoint(plan, start)
    shares = [plan.work.share(epoch, shard) for shard in range(len(shards))] if shares_pay(plan, start) else []
    function = "train_share" if shares else driver.trainer.task
    tasks = [
        dispatcher.task(
            function, Place("train", epoch, shard), start, scale=scale, steps=steps[shard], settings=settings
        )
        for shard in range(len(shards))
    ]
    lines = [conf.used(len(shard)) * conf.iterations for shard in shards]
    reports = dispatcher.run(f"epoch {epoch}", tasks, lines, together=plan.run.in_rounds)
    figures = summed(reports)
    if epoch == 0 and not conf.disable_learning:
        driver.trainer.review(figures)
    steps, seconds = [report["steps"] for report in reports], [round(report["seconds"], 3) for report in reports]
    results = [] if shares else scheme_of(plan, driver.trainer).results(epoch)
    return Trained(results, shares, figures, steps, seconds, settings)
