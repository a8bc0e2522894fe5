"""Where the log of a command or a worker goes."""

import logging
import sys


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looks up the stream each time: a progress bar replaces it while it is shown.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def show_messages() -> None:
    log = logging.getLogger("shardtune")
    log.addHandler(_ToStandardError())
    log.setLevel(logging.INFO)
    log.propagate = False
