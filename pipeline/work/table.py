"""The table of epochs that a person sees while a run goes on."""

import logging

from pipeline.work.figures import Tested
from pipeline.work.folder import START
from pipeline.work.lengths import Statistics, length_ratio, unknown_share
from pipeline.work.schedule import Course, Row

log = logging.getLogger("shardtune")

_LINE = "%5s %10s %10s %9s %9s %9s %9s %7s %8s"


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _lengths(statistics: Statistics) -> tuple[str, str]:
    return _shown(length_ratio(statistics), ".3f"), _shown(unknown_share(statistics), ".1%")


def show_head(measure: str) -> None:
    columns = ("epoch", "train gold", f"dev {measure}", "features", "pairs", "scale", "seconds", "length", "unknown")
    log.info(_LINE, *columns)


def show_start(start: Row) -> None:
    if start["dev"] is not None:
        lengths = _lengths(start.get("dev_statistics") or {})
        log.info(_LINE, "start", "-", f"{start['dev']:.2f}", "-", "-", "-", "-", *lengths)


def show_row(row: Row) -> None:
    """The length ratio and the unknown words are those of dev, or of the training sentences where dev has no score."""
    scores = _shown(row["train"], ".2f"), _shown(row["dev"], ".2f")
    pairs, seconds = _shown(row["statistics"].get("pairs"), ".0f"), sum(row["seconds"].values())
    lengths = _lengths(row.get("dev_statistics") or row["statistics"])
    log.info(_LINE, row["epoch"], *scores, row["features"], pairs, f"{row['scale']:.3g}", f"{seconds:.1f}", *lengths)


def show_end(course: Course, measure: str, start: float | None, test: Tested | None) -> None:
    log.info("stopped: %s", course.stop)
    if course.best_score is not None:
        which = "the starting weights" if course.best_epoch == START else f"epoch {course.best_epoch}"
        log.info("best dev %s: %.2f, of %s (at the start: %.2f)", measure, course.best_score, which, start)
    if test and test.before is not None:
        log.info("test %s of the starting weights: %.2f", measure, test.before)
    if test:
        significance = "" if test.p_value is None else f" (paired bootstrap: p = {test.p_value:.3f})"
        log.info("test %s of the final weights: %.2f%s", measure, test.score, significance)
