"""Which files of data a user's code reads, so that a run notices when they have changed."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.own.handed_over import SUFFIX

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share")
_WRITING = os.O_WRONLY | os.O_CREAT

_opened = ContextVar[dict[str, bool] | None]("opened", default=None)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None and not isinstance(arguments[0], int):
        path = os.fsdecode(arguments[0])
        opened[path] = opened.get(path, True) and not arguments[2] & _WRITING


@cache
def _listen() -> None:
    """Python cannot remove such a hook again."""
    sys.addaudithook(_note)


class Watch:
    """Sees the files that are opened by Python, as `numpy.load` and `torch.load` do, but not by a library in C."""

    def __init__(self) -> None:
        self._opened: dict[str, bool] = {}  # whether each has only been read

    @contextmanager
    def active(self) -> Iterator[None]:
        _listen()
        token = _opened.set(self._opened)
        try:
            yield
        finally:
            _opened.reset(token)

    def read_files(self, work: Path) -> list[str]:
        """Without code, and without what belongs to the system, to installed packages or to the folder `work`."""
        others = [*_SYSTEM, sys.prefix + "/lib", sys.base_prefix + "/lib", site.getusersitepackages()]
        paths = {Path(name).absolute() for name, is_only_read in self._opened.items() if is_only_read}
        return sorted(
            os.path.relpath(path)
            for path in paths
            if path.suffix not in (".py", ".pyc")
            and path.name != f"trainer{SUFFIX}"
            and not {"site-packages", "dist-packages"}.intersection(path.parts)
            and not path.parent.name.endswith((".dist-info", ".egg-info"))
            and not any(map(path.is_relative_to, [*others, str(work.absolute())]))
            and os.access(path, os.R_OK)
            and path.is_file()
        )
