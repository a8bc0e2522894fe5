"""Keeping what is made of some inputs from all who cannot read those inputs.

Unlike a umask, this holds only for our own files, only in the calling thread, and also under a folder's default ACL.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_withheld = ContextVar("withheld", default=0)  # the bits that the modes of new files lack


def _shut_out(path: Path, needed: int, group: int) -> int:
    """The bits of `group` and of all others, for those of the two that lack the right `needed` on `path`."""
    status = path.stat()
    if status.st_mode & needed and status.st_mode >> 3 & needed:
        return 0
    admits_group = status.st_gid == group and status.st_mode >> 3 & needed
    with suppress(OSError):  # with an ACL, the group's bits say only what some named user may do
        admits_group = admits_group and "system.posix_acl_access" not in os.listxattr(path)
    return stat.S_IRWXO if admits_group else stat.S_IRWXG | stat.S_IRWXO


@contextmanager
def like(inputs: Iterable[str | Path | None], place: str | Path) -> Iterator[None]:
    """Within this, new files at `place` are no more readable than any of the inputs. A pipe counts as private.

    The folders above an input count too, apart from those that also guard `place`.
    """
    above = list(filter(os.path.isdir, [Path(place).resolve(), *Path(place).resolve().parents]))
    status = above[0].stat()
    group, bits = status.st_gid if status.st_mode & stat.S_ISGID else os.getegid(), _withheld.get()
    for name in filter(None, inputs):
        path = Path("/dev/stdin" if name == "-" else name)
        with suppress(OSError):  # its reader says why
            bits |= _shut_out(path, stat.S_IROTH, group)
            for folder in set(path.resolve().parents).difference(above):
                bits |= _shut_out(folder, stat.S_IXOTH, group)
    token = _withheld.set(bits)
    try:
        yield
    finally:
        _withheld.reset(token)


def opener(path: str, flags: int) -> int:
    """For `open`. A new file is closed to others from its first moment."""
    return os.open(path, flags, 0o666 & ~_withheld.get())


def make_folder(path: Path) -> None:
    """A folder that is there already stays as it is."""
    path.mkdir(0o777 & ~_withheld.get(), parents=True, exist_ok=True)


def restrict(path: Path) -> None:
    """Close a file or a folder that another process, or an earlier call, has made."""
    with suppress(OSError):  # it may be missing, and some file systems have no modes
        if (mode := path.lstat().st_mode) & _withheld.get() and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_withheld.get())
