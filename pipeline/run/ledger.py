"""run.files: which files of a work folder its run wrote, and their checksums.

A run replaces or removes only files that are listed here and are still as it wrote them. A file is listed before it
takes its name, so whenever a driver dies, all its files are known.

A folder may come from someone else, so a name counts only if it stays within the folder.
"""

import itertools
import json
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from shards import access, checksums, streams
from shards.errors import InputError

log = logging.getLogger("shardtune")

NAME = "run.files"

ANY = "any"  # in place of a checksum, for a log, which workers write in place
UNKNOWN = "unknown"  # in place of a checksum, for a file that is the run's but must be made again before it is used


def _is_within(name: str) -> bool:
    """Whether this is the plain name of a file below a folder."""
    return "\0" not in name and not {"", ".", ".."}.intersection(name.split("/"))


def refuse_link(path: Path) -> Path:
    """Returns `path`, which a run is to write, unless what is written there would land elsewhere."""
    if path.is_symlink():
        cure = "remove it, or put a copy of what it points to in its place"
        raise InputError(f"{path}: is a symbolic link, which a run does not follow out of its folder; {cure}")
    return path


class Entry(NamedTuple):
    """What is known of one file."""

    checksums: list[str]  # of the content that it may have; while it is being replaced, there are two
    epoch: int | None = None  # with which `--prune-epochs` removes it; None if it stays


class Ledger:
    """The files of a run, by their names within the folder `root`. Only the holder of the lock may change it."""

    def __init__(self, root: Path, entries: dict[str, Entry]) -> None:
        self._root, self.entries = root, entries
        self.spared = set[str]()  # files that this call has named, which are not removed
        self._found: dict[str, tuple[object, str]] = {}  # name → a file's status, and the checksum that it then had

    @classmethod
    def load(cls, root: Path) -> Self | None:
        """None if the folder has no ledger, or a damaged one. Entries that no run would write are left out."""
        if not (root / NAME).is_file() or not (content := checksums.unsealed((root / NAME).read_bytes())):
            return None
        try:
            entries = {name: Entry([*sums], epoch) for name, (sums, epoch) in json.loads(content).items()}
        except (ValueError, TypeError, AttributeError):
            return None
        for name, entry in entries.items():
            if not name.startswith(("out.", "prepared/")):  # any other file is the run's only with its very content
                entry.checksums[:] = [checksum for checksum in entry.checksums if checksum not in (ANY, UNKNOWN)]
        return cls(root, {name: entry for name, entry in entries.items() if _is_within(name)})

    def _path(self, name: str) -> Path:
        """Every name passes through here, also one that a task's report gives."""
        if not _is_within(name):
            raise InputError(f"{self._root}: a record names {name!r}, which lies outside; start again with --overwrite")
        for folder in Path(name).parents[:-1]:
            refuse_link(self._root / folder)
        return self._root / name

    def _save(self) -> None:
        streams.write(self._root / NAME, checksums.sealed(json.dumps(self.entries).encode() + b"\n"))

    def _status(self, name: str) -> object:
        status = self._path(name).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def checksum(self, name: str) -> str | None:
        """Of the file as it is now; None if there is none. It is read only once, unless it changes."""
        if not self._path(name).is_file():
            return None
        status = self._status(name)
        if name not in self._found or self._found[name][0] != status:
            self._found[name] = status, checksums.of_file(self._root / name)
        return self._found[name][1]

    def is_sound(self, name: str) -> bool:
        """Whether the run wrote this file, and it is still as it was written."""
        if name not in self.entries:
            return False
        known = self.entries[name].checksums
        return ANY in known or self.checksum(name) in known

    def refuse_foreign(self, name: str) -> None:
        """Refuse to go on if somebody else's file has this name."""
        path = self._path(name)
        if name not in self.entries and os.path.lexists(path):
            raise InputError(
                f"{path}: the run needs this name, but did not write this file; move it, or use another --work-dir"
            )

    def discard_if_unsound(self, name: str) -> None:
        """Clear away a file of the run that is not as it was written. It may be an edit, so it is only renamed."""
        path = self._path(name)
        if name not in self.entries or not path.exists() or self.is_sound(name):
            return
        if UNKNOWN in self.entries[name].checksums or (path.is_file() and not path.stat().st_size):
            path.unlink()
            return
        numbered = (path.with_name(f"changed-{number}.{path.name}") for number in itertools.count(1))
        aside = next(other for other in numbered if not os.path.lexists(other))
        path.rename(aside)
        log.warning("%s: is damaged or was changed after the run wrote it; it is set aside as %s", path, aside.name)

    def add(self, files: Mapping[str, tuple[Path, Entry]]) -> None:
        """Move each file into the folder, under its name. The first checksum of its entry is that of its content."""
        for name in files:
            self.refuse_foreign(name)
            self.discard_if_unsound(name)
        for name, (_, entry) in files.items():
            replaced = self.checksum(name)
            self.entries[name] = entry._replace(checksums=entry.checksums + ([replaced] if replaced else []))
        self._save()
        for name, (source, entry) in files.items():
            access.make_folder((self._root / name).parent)
            access.restrict(source)
            source.replace(self._root / name)
            self.entries[name] = entry
            self._found[name] = self._status(name), entry.checksums[0]

    def reserve(self, logs: Mapping[str, int | None]) -> None:
        """List logs, each with its epoch, before workers write them."""
        new = {name: Entry([ANY], epoch) for name, epoch in logs.items() if name not in self.entries}
        for name in new:
            self.refuse_foreign(name)
        if new:
            self.entries |= new
            self._save()
        for name in logs:  # made here, as a worker on another machine does not know who may read them
            open(refuse_link(self._path(name)), "ab", opener=access.opener).close()

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of the files that are the run's, unless they are spared."""
        own = [name for name in names if name in self.entries and name not in self.spared]
        for name in own:
            self.discard_if_unsound(name)
            self._path(name).unlink(missing_ok=True)
            del self.entries[name]
        if own:
            self._save()
