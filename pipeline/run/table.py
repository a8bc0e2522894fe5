"""The table of epochs that a person sees while a run goes on."""

import logging

from pipeline.learning.figures import LINES, LOSS, Tested
from pipeline.learning.lengths import Statistics, length_ratio, unknown_share
from pipeline.run.folder import START
from pipeline.run.schedule import Course, Row, updates_of

log = logging.getLogger("shardtune")


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _lengths(statistics: Statistics) -> tuple[str, str]:
    return _shown(length_ratio(statistics), ".3f"), _shown(unknown_share(statistics), ".1%")


def _verdict(course: Course, start: Row) -> str:
    if course.best_score is None:
        return "without --dev, nothing shows whether tuning helped on data that it has not seen"
    if course.searched_wins:
        return "tuning helped only by its line search; no epoch did better"
    if course.best_epoch == START:
        return "tuning did not help, so the starting weights are kept"
    if (course.best_score - start["dev"]) * (1 if start.get("higher_is_better", True) else -1) > 0:
        return "tuning helped"
    return "tuning did not help, but starting weights that are all zero, or more than select_k, cannot be the result"


class Table:
    """For candidates with gold scores."""

    _LINE = "%5s %10s %11s %9s %9s %9s %9s %7s %8s"

    def __init__(self, decimals: int) -> None:
        self._form = f".{decimals}f"

    def show_head(self, measure: str) -> None:
        columns = ("train gold", f"dev {measure}", "features", "pairs", "scale", "seconds", "length", "unknown")
        log.info(self._LINE, "epoch", *columns)

    def show_start(self, start: Row) -> None:
        if start["dev"] is not None:
            lengths = _lengths(start.get("dev_statistics") or {})
            log.info(self._LINE, "start", "-", _shown(start["dev"], self._form), "-", "-", "-", "-", *lengths)

    def show_row(self, row: Row) -> None:
        """The length ratio and the unknown words are dev's, or those of the training sentences where dev has none."""
        scores = _shown(row["train"], self._form), _shown(row["dev"], self._form)
        pairs, seconds = _shown(row["statistics"].get("pairs"), ".0f"), f"{sum(row['seconds'].values()):.1f}"
        lengths = _lengths(row.get("dev_statistics") or row["statistics"])
        log.info(self._LINE, row["epoch"], *scores, row["features"], pairs, f"{row['scale']:.3g}", seconds, *lengths)

    def show_end(self, course: Course, measure: str, start: Row, test: Tested | None, reranked: float | None) -> None:
        log.info("stopped: %s", course.stop)
        if course.best_score is not None:
            which = "the starting weights" if course.best_epoch == START else f"epoch {course.best_epoch}"
            which += " after the line search" if course.searched_wins else ""
            best, first = _shown(course.best_score, self._form), _shown(start["dev"], self._form)
            log.info("best dev %s: %s, of %s (at the start: %s)", measure, best, which, first)
        log.info("%s", _verdict(course, start))
        if reranked is not None:
            log.info("dev %s with the sequence model: %s", measure, _shown(reranked, self._form))
        if test and test.before is not None:
            log.info("test %s of the starting weights: %s", measure, _shown(test.before, self._form))
        if test:
            significance = "" if test.p_value is None else f" (paired bootstrap: p = {test.p_value:.3f})"
            log.info("test %s of the final weights: %s%s", measure, _shown(test.score, self._form), significance)


def in_words(statistics: Statistics | None) -> str:
    """A user's statistics."""
    own = ((name, value) for name, value in (statistics or {}).items() if name not in (LOSS, LINES))
    return ", ".join(f"{name} {value:.6g}" for name, value in own)


class StatisticsTable(Table):
    """For any other trainer. It ends in the trainer's statistics: those of dev, or else those of training."""

    _LINE = "%5s %10s %14s %9s %9s %9s  %s"

    def show_head(self, measure: str) -> None:
        log.info(self._LINE, "epoch", "train loss", f"dev {measure}", "features", "scale", "seconds", "statistics")

    def show_start(self, start: Row) -> None:
        if start["dev"] is not None:
            log.info(
                self._LINE, "start", "-", f"{start['dev']:.4f}", "-", "-", "-", in_words(start.get("dev_statistics"))
            )

    def show_row(self, row: Row) -> None:
        scores = _shown(row["train"], ".4f"), _shown(row["dev"], ".4f")
        seconds, statistics = f"{sum(row['seconds'].values()):.1f}", row.get("dev_statistics") or row["statistics"]
        reached = [f"update {updates_of([row])}, {row['progress'][0]} passes done"] if "progress" in row else []
        words = "; ".join(filter(None, [*reached, in_words(statistics)]))
        log.info(self._LINE, row["epoch"], *scores, row["features"], f"{row['scale']:.3g}", seconds, words)
