"""Keeping a second driver out of a work folder."""

import errno
import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from shards.errors import InputError


def _has_ended(holder: str) -> bool:
    """Only of a process on this machine can we tell."""
    process, _, host = holder.removeprefix("process ").partition(" on ")
    return host == socket.gethostname() and not Path("/proc", process).exists()


@contextmanager
def holding(file: BinaryIO, root: Path) -> Iterator[None]:
    """Lock `file`, which is open for appending. The system frees it when its holder ends, however that happens.

    On a file system without locks, the name of the holder in the file is the lock.
    """
    holder = os.pread(file.fileno(), 200, 0).decode(errors="replace")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        taken = f"{root}: is locked, as another run is using it ({holder or 'unknown'})"
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise InputError(taken) from None
        if holder and not _has_ended(holder):
            raise InputError(f"{taken}; if that has ended, remove {file.name}") from None
    file.truncate(0)
    file.write(f"process {os.getpid()} on {socket.gethostname()}".encode())
    try:
        yield
    finally:
        file.truncate(0)
