"""What all commands do alike: messages, exit codes and signals."""

import os
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

import click

from shards.errors import InputError, RunError, describe
from shards.messages import show_messages

CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class Stopped(BaseException):
    """Ctrl-C or a signal to end. Notes added on the way up are shown to the user."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, _: FrameType | None) -> None:
    for other in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(other, lambda *_: None)  # cleaning up is not to be interrupted
    raise Stopped(number)


def _leave(code: int, message: str, error: BaseException) -> NoReturn:
    print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    sys.exit(code)


def run(command: Callable[..., object]) -> NoReturn:
    """Run a click command. Exit 0 is a complete result, 2 a wrong call or bad input, 1 a failed run."""
    show_messages()
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _stop)
    try:
        command(standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except InputError as error:
        _leave(2, f"error: {error}", error)
    except RunError as error:
        _leave(1, f"error: {error}", error)
    except BrokenPipeError:  # the reader has gone, as `head` does; Python must not flush to it on the way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _leave(1, f"error: {describe(error)}", error)
    except MemoryError as error:
        _leave(1, "error: out of memory", error)
    except Stopped as stop:
        _leave(128 + stop.number, f"stopped by {signal.Signals(stop.number).name}", stop)
    sys.exit(0)
