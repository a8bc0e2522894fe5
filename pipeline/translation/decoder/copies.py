"""Parsed copies of sentences' grammars, so that a run of many epochs reads each grammar's text only once."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from isal.isal_zlib import crc32

_LEFT_FREE = 2 << 30  # bytes of the disk that copies never take


def _checksum(packed: bytes) -> bytes:
    return crc32(packed).to_bytes(4)


def packed_grammar(folder: Path, path: str, reading: object, pack: Callable[[], bytes]) -> bytes:
    """What `pack` makes of the file `path`, from its copy in `folder` if there is one.

    `reading` holds all else that `pack` depends on. A copy is known by its file's size and times, so that of a changed
    file is never used. Any number of processes may share the folder, and a copy that is not whole is made again.
    """
    try:
        status = Path(path).stat()
    except OSError:
        return pack()  # which says why
    identity = (Path(path).absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, reading)
    copy = folder / hashlib.blake2b(os.fsencode(repr(identity)), digest_size=16).hexdigest()
    with suppress(OSError):
        stored = copy.read_bytes()
        if (packed := stored[4:]) and stored[:4] == _checksum(packed):
            return packed
    packed = pack()
    with suppress(OSError):  # copies only save time
        folder.mkdir(0o700, exist_ok=True)  # as the grammars may be private
        if shutil.disk_usage(folder).free > _LEFT_FREE:
            copy.write_bytes(_checksum(packed) + packed)
    return packed
