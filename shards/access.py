"""Keeping what is made of some inputs from all who cannot read those inputs.

Unlike a umask, this holds only for our own files, only in the calling thread, and also under a folder's default ACL.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from operator import or_
from pathlib import Path

# The bits that the modes of new files lack, each with the folder within which they need not, as that keeps others out.
_guards = ContextVar[frozenset[tuple[int, Path | None]]]("guards", default=frozenset())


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
    """Within this, new files are no more readable than any of the inputs. A pipe counts as private.

    The folders above an input count too, apart from those that also guard the new file. `place` decides its group.
    """
    status = next(filter(Path.is_dir, [Path(place).resolve(), *Path(place).resolve().parents])).stat()
    group, guards = status.st_gid if status.st_mode & stat.S_ISGID else os.getegid(), set(_guards.get())
    for name in filter(None, inputs):
        path = Path("/dev/stdin" if name == "-" else name)
        with suppress(OSError):  # its reader says why
            guards.add((_shut_out(path, stat.S_IROTH, group), None))
            guards.update((_shut_out(folder, stat.S_IXOTH, group), folder) for folder in path.resolve().parents)
    token = _guards.set(frozenset(guard for guard in guards if guard[0]))
    try:
        yield
    finally:
        _guards.reset(token)


def _withheld(path: str | Path) -> int:
    """The bits that the mode of `path` must lack."""
    missing = (bits for bits, folder in _guards.get() if not (folder and Path(path).resolve().is_relative_to(folder)))
    return reduce(or_, missing, 0)


def opener(path: str, flags: int) -> int:
    """For `open`. A new file is closed to others from its first moment."""
    return os.open(path, flags, 0o666 & ~_withheld(path))


def make_folder(path: Path) -> None:
    """A folder that is there already stays as it is."""
    path.mkdir(0o777 & ~_withheld(path), parents=True, exist_ok=True)


def restrict(path: Path) -> None:
    """Close a file or a folder that another process, or an earlier call, has made."""
    with suppress(OSError):  # it may be missing, and some file systems have no modes
        if (mode := path.lstat().st_mode) & _withheld(path) and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_withheld(path))
