"""The epoch loop."""

from collections.abc import Callable

from pipeline.driver import Driver
from pipeline.results import Epoch, Result
from pipeline.work.folder import START
from pipeline.work.journal import Journal, Stopwatch
from pipeline.work.schedule import is_regular, limit_reached


def run_epochs(driver: Driver, journal: Journal, callback: Callable[[Epoch], object] | None) -> Result:
    """Goes on after the last recorded epoch. A step that is taken again finds its tasks' results."""
    run, has_dev = driver.plan.run, "dev" in driver.corpora
    if not journal.has_start:
        journal.record_start(driver.corpora, driver.evaluate("dev", START) if has_dev else None)
    while not (course := journal.course()).stop:
        epoch, clock = len(journal.rows), Stopwatch()
        with clock("shard"):
            sizes = driver.shard(epoch)
        with clock("train"):
            figures, reports = driver.train(epoch, sizes, course.scale, journal.steps())
        with clock("mix"):
            weights = driver.mix(epoch)
        with clock("validate"):
            is_last = limit_reached(run, epoch + 1, [report["steps"] for report in reports])
            dev = driver.evaluate("dev", epoch) if has_dev and (is_regular(run, epoch) or is_last) else None
        recorded = journal.record(figures, reports, weights, dev, clock)
        driver.dispatcher.tidy()
        if callback:
            callback(recorded)
    test = driver.evaluate("test", course.best_epoch)[0] if "test" in driver.corpora else None
    driver.dispatcher.tidy()
    return journal.finish(test)
