"""Showing how far a long step is: a bar on a terminal, now and then a plain line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("shardtune")

_BAR_EVERY = 0.2  # seconds
_LINE_EVERY = 60.0


def _at_most_every(seconds: float, show: Callable[[], object]) -> Callable[[], None]:
    """A function that calls `show`, unless it has done so within the last `seconds`."""
    last = time.monotonic()

    def watch() -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            last = time.monotonic()
            show()

    return watch


@contextmanager
def progress_bar(title: str, total: int, done: Callable[[], int], shown: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call as often as you like. It asks `done` only when there is something to show."""
    if not shown:
        yield lambda: None
        return
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _at_most_every(_LINE_EVERY, lambda: log.info("%s: %d of %d", title, done(), total))
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left")
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total, completed=done())
        yield _at_most_every(_BAR_EVERY, lambda: bar.update(task, completed=done()))
