"""Where the log of a command or a worker goes."""

import logging
import sys


class _ToStandardError(logging.Handler):
    """Prints a message a line, and marks warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looks up the stream each time: a progress bar replaces it while it is shown.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def show_messages() -> None:
    """Commands and workers call this. A program that imports us sets up logging for itself."""
    log = logging.getLogger("shardtune")
    log.addHandler(_ToStandardError())
    log.setLevel(logging.INFO)
    log.propagate = False
