"""An output, file or folder, that appears whole or not at all."""

import fcntl
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shards.errors import InputError


@contextmanager
def _own_folder(folder: Path, output: Path) -> Iterator[None]:
    """Hold a hidden folder, and clear it of what a killed call has left there."""
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{output}: another call is writing it") from None
        except OSError:  # some network file systems have no locks
            pass
        try:
            for left in folder.glob("*/"):
                shutil.rmtree(left)
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """A path to write at, which then takes the place of `output`, with its mode."""
    if output.exists() and not (output.is_file() or output.is_dir()):  # a device or a pipe cannot be replaced
        yield output
        return
    target = output.resolve()
    stage = target.with_name(f".{zlib.crc32(os.fsencode(target.name)):08x}.partial")
    new = stage / "new" / output.name if output.name not in ("", "..") else stage / "new" / target.name
    with _own_folder(stage, output):
        new.parent.mkdir()
        try:
            yield new
        except OSError as error:
            error.filename = error.filename and str(error.filename).replace(str(new), str(output))
            raise
        except InputError as error:
            raise InputError(str(error).replace(str(new), str(output))) from None
        if target.exists():
            with suppress(OSError):  # not every file system has modes, nor may everyone give a file away
                shutil.copymode(target, new)
                os.chown(new, -1, target.stat().st_gid)
                os.chown(new, target.stat().st_uid, -1)
        if target.is_dir():
            target.rename(stage / "old")
        new.replace(target)
