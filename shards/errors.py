"""The two ways in which work fails, and how a command reports them."""

import difflib
import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class InputError(ValueError):
    """A wrong call or bad input. Trying again cannot help; commands exit with 2."""


class RunError(RuntimeError):
    """A run that failed on sound input. Commands exit with 1."""


class Transient(RunError):
    """A task's failure that another try may not meet."""


def bad_line(file: object, line: int, cause: str) -> InputError:
    """An error at `line` of `file`, counted from 1."""
    return InputError(f"{file}, line {line}: {cause}")


@contextmanager
def in_file(file: object) -> Iterator[None]:
    """Put the file's name before an InputError of code that sees only its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    by_lower = {other.lower(): other for other in known}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5):
        return f"did you mean '{by_lower[close[0]]}'?"
    return "known are " + ", ".join(by_lower.values())


def describe(error: OSError) -> str:
    """A failed system call in a person's words."""
    where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
    if error.errno in DISK_FULL:
        return f"{where}the disk is full ({error.strerror}); make room and run the same command again"
    return f"{where}{error.strerror or error}"
