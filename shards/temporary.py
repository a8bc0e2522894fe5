"""Temporary folders that only their owner can enter, and that do not outlive their process."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

# Its input ends when our process does, even by SIGKILL.
_WATCHER = 'trap "" HUP INT TERM; read -r line; rm -rf -- "$0"'


@contextmanager
def folder(prefix: str, parent: str | None = None) -> Iterator[Path]:
    """A new folder for copies of a user's data. If this process is killed, a waiting shell removes it."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as path:
        command = ["/bin/sh", "-c", _WATCHER, path]
        with Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as watcher:
            try:
                yield Path(path)
            finally:
                watcher.kill()
