"""Every path of a run. Shards and epochs count from 0; START stands for the time before the first epoch.

A file enters the folder through `WorkFolder.adding`, or as part of a task's result. Either way the ledger lists it.
"""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.run import ledger
from pipeline.run.ledger import Entry, Ledger, refuse_link
from pipeline.run.lock import holding
from pipeline.run.recognition import is_reserved_for_runs, recognised
from shards import access, checksums, streams
from shards.errors import InputError, bad_line
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")

START = -1

_PARTIAL = re.compile(r"\.[0-9a-f]{12}\.partial")
_RUN_ID = re.compile(r"[0-9a-f]{12}")
_HISTORY = "metrics.jsonl"
_LOCK = "lock"
_SUBFOLDERS = ("tasks", "prepared")
_CURE = "restore it from a copy, start again with --overwrite, or use another --work-dir"

_locked: dict[Path, Ledger] = {}  # the ledgers of the folders whose locks this process holds


def _when(epoch: int) -> str:
    return "start" if epoch == START else str(epoch)


def _of(epoch: int, shard: int | None) -> str:
    return _when(epoch) if shard is None else f"{shard}.{_when(epoch)}"


class Checkpoint(NamedTuple):
    """The files of some weights and of the optimizer state that goes with them."""

    weights: Path
    state: Path | None  # a prefix; None if the optimizer starts afresh


@dataclass(frozen=True)
class WorkFolder:
    """Knows the path of each file of a run, and reads and writes its small records."""

    root: Path
    arrays: bool = False  # whether the weights are arrays
    scratch: Path | None = None  # stands in for the folder `prepared`, where that is not to be kept

    def file(self, name: str) -> Path:
        """A file that only one kind of work has. It enters the folder as any other does."""
        return self.root / name

    def weights_file(self, stem: str) -> Path:
        """Like `file`, for weights or anything of their shape."""
        return self.file(f"{stem}.{'npz' if self.arrays else 'gz'}")

    def subfolder(self, name: str) -> Path:
        """A folder that a kind of work keeps by itself. The ledger does not list it, so it outlasts a run."""
        return refuse_link(self.root / name)

    def weights(self, epoch: int, shard: int | None = None) -> Path:
        return self.weights_file(f"weights.{_of(epoch, shard)}")

    @property
    def final_weights(self) -> Path:
        return self.weights_file("weights.final")

    def centre(self, epoch: int) -> Path:
        return self.weights_file(f"centre.{epoch}")

    @property
    def searched_weights(self) -> Path:
        """The starting weights after the line search."""
        return self.weights_file("weights.searched")

    def visits(self, epoch: int, shard: int) -> Path:
        return self.weights_file(f"visits.{shard}.{epoch}")

    def changes(self, epoch: int, shard: int) -> Path:
        """Stands in for a shard's weights and state, and has only the features that the shard has changed."""
        return self.root / f"share.{shard}.{epoch}.npz"

    def velocity(self, epoch: int) -> Path:
        """The outer optimizer's state."""
        return self.weights_file(f"velocity.{epoch}")

    def trial_weights(self, epoch: int, round_: int) -> Path:
        return self.weights_file(f"search.{_when(epoch)}.{round_}")

    def trial_lists(self, epoch: int, round_: int, piece: int) -> Path:
        return self.root / f"search.{_when(epoch)}.{round_}.{piece}.npz"

    def kept(self, epoch: int, shard: int, iteration: int) -> Path:
        return self.weights_file(f"kept.{shard}.{epoch}.{iteration}")

    def state(self, optimizer: str, epoch: int, shard: int | None = None) -> Path:
        """The prefix of the files of an optimizer's state."""
        return self.root / f"{optimizer}.{_of(epoch, shard)}"

    def checkpoint(self, optimizer: str, epoch: int, shard: int | None = None) -> Checkpoint:
        return Checkpoint(self.weights(epoch, shard), self.state(optimizer, epoch, shard))

    def trace(self, kind: str, epoch: int, shard: int) -> Path:
        return self.root / f"{kind}.{shard}.{epoch}.gz"

    def shard(self, epoch: int, shard: int) -> ShardFile:
        return ShardFile(self.root / f"shard.{shard}.{epoch}.gz", self.root / f"lines.{shard}.{epoch}.npy")

    def held_out(self, part: str, piece: int) -> ShardFile:
        return ShardFile(self.root / f"{part}.{piece}.gz", self.root / f"{part}.lines.{piece}.npy")

    def log(self, kind: str, epoch: int, shard: int) -> Path:
        return self.root / f"out{'' if kind == 'train' else f'.{kind}'}.{_of(epoch, shard)}"

    @property
    def prepared(self) -> Path:
        """Inputs in the form that workers load fastest."""
        return self.scratch or self.root / "prepared"

    def tasks(self, run_id: str) -> Path:
        """Where workers leave their results. It goes with its run, so a stray job has nowhere to write."""
        return self.root / "tasks" / run_id

    def read(self, name: str) -> Any:
        """A small record, such as run, start, samples or result; None if it is not there."""
        path = self.root / f"{name}.json"
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputError(f"{path}: is damaged ({error}); {_CURE}") from None

    def write(self, name: str, content: Any) -> None:
        with self.adding() as staged:
            streams.write(staged(self.root / f"{name}.json"), json.dumps(content, indent=1).encode() + b"\n")

    def forget(self, name: str) -> None:
        self.remove([self.root / f"{name}.json"])

    def history(self) -> list[dict[str, Any]]:
        """A row per finished epoch."""
        path, rows = self.root / _HISTORY, []
        for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
            try:
                rows.append(json.loads(line))
            except ValueError:
                raise bad_line(path, number, "is damaged; cut the file before this line to go on from there") from None
        return rows

    def write_history(self, rows: list[dict[str, Any]]) -> None:
        """The file stays sound if a user cuts it after any row, to go on from there."""
        lines = [f"{json.dumps(row)}\n".encode() for row in rows]
        with self._staging() as folder:
            streams.write(folder / _HISTORY, b"".join(lines))
            self.ledger.add({_HISTORY: (folder / _HISTORY, Entry(checksums.of_beginnings(lines)[::-1]))})

    @property
    def ledger(self) -> Ledger:
        """The files of the folder's run. Without the lock they are looked up afresh each time."""
        return _locked.get(self.root) or Ledger.load(self.root) or Ledger(self.root, recognised(self.root))

    def name_of(self, path: Path) -> str | None:
        """The name within the folder of a path that a user gave; None if it lies elsewhere."""
        path, root = path.resolve(), self.root.resolve()
        return str(path.relative_to(root)) if root in path.parents else None

    def _name(self, path: Path) -> str:
        return str(path.absolute().relative_to(self.root.absolute()))

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        assert self.root in _locked, "only the holder of the lock writes to a work folder"
        folder = self.root / f".{os.urandom(6).hex()}.partial"
        access.make_folder(folder)
        try:
            yield folder
        finally:
            remove(folder)

    @contextmanager
    def adding(self, epoch: int | None = None) -> Iterator[Callable[[Path], Path]]:
        """Yields a function that says where to write in place of a path, a prefix or a stem within the folder.

        At the end of the block, all that was written there takes its place as the run's own. `--prune-epochs`
        removes it with `epoch`, if one is given.
        """
        if self.scratch:
            yield lambda path: path
            return
        with self._staging() as folder:

            def staged(path: Path) -> Path:
                (folder / self._name(path)).parent.mkdir(exist_ok=True)
                return folder / self._name(path)

            yield staged
            if written := checksums_within(folder):
                self.ledger.add({name: (folder / name, Entry([sum_], epoch)) for name, sum_ in written.items()})

    def holds(self, *paths: Path) -> bool:
        """Whether the run has written these files, and they are unchanged. If not, the caller makes them again."""
        if self.scratch:
            return all(path.exists() for path in paths)
        files = self.ledger
        return all(files.is_sound(self._name(path)) for path in paths)

    def _lacks(self, path: Path) -> bool:
        """It looks twice, as a driver may replace the file between the reading of the ledger and its own."""
        return not any(self.holds(path) for _ in range(2))

    def require(self, *paths: Path) -> None:
        """Refuse to go on unless it `holds` these files, which cannot be made again."""
        for path in paths:
            if self._lacks(path):
                fault = "is damaged, or was changed after the run wrote it" if path.exists() else "is missing"
                raise InputError(f"{path}: {fault}; {_CURE}")

    def require_if_written(self, *names: str) -> None:
        """Like `require`, for the names of files that a run may not have come to yet."""
        files = self.ledger
        self.require(*(self.root / name for name in names if name in files.entries))

    def check_records(self) -> None:
        """For one who only looks at a run: refuse a history that is lost, and warn of records that have changed."""
        history = self.root / _HISTORY
        if not history.exists() or not history.stat().st_size:
            self.require_if_written(_HISTORY)
        for name in self.ledger.entries:
            path = self.root / name
            if path.suffix in (".json", ".jsonl") and self._lacks(path):
                log.warning("%s: is missing or damaged, or was changed after the run wrote it", path)

    def remove(self, paths: Iterable[Path]) -> None:
        """Remove those of the files that the run wrote."""
        self.ledger.remove(map(self._name, paths))

    def audit(self, epochs: Collection[int]) -> None:
        """Clear away damaged files among those of `epochs` and those of no epoch, so that none of them is used."""
        files = self.ledger
        for name, entry in files.entries.items():
            if entry.epoch in (None, START, *epochs) and name not in files.spared:
                files.discard_if_unsound(name)

    def names(self) -> list[str]:
        return [path.name for path in self.root.iterdir()] if self.root.is_dir() else []

    def refuse_foreign(self) -> None:
        """A folder that we did not make must not lose a file to us."""
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: is no folder; use another --work-dir")
        names, lock = self.names(), self.root / _LOCK
        if "run.json" in names or Ledger.load(self.root):
            return
        taken = [name for name in names if is_reserved_for_runs(name) or name == ledger.NAME]
        if lock.exists() and lock.stat().st_size and not streams.starts_with(lock, b"process "):
            taken.append(lock.name)
        if taken:
            raise InputError(
                f"{self.root}: holds {max(taken)} but no run.json, so it is another program's, such as the original "
                "parallelize.rb; move it, or use another --work-dir"
            )

    def clear(self) -> None:
        """Remove the files of a run, apart from run.json and what lies in a `subfolder`."""
        self.ledger.remove([name for name in self.ledger.entries if name != "run.json"])
        for path in self.root.glob("tasks/*"):
            if _RUN_ID.fullmatch(path.name):
                remove(path)

    def sweep(self) -> None:
        """Remove what was being written when a driver died, and make the folder that guards all that workers write."""
        access.make_folder(self.root / "tasks")
        for path in [*self.root.glob(".*.partial"), *self.prepared.glob(".*.partial")]:
            if _PARTIAL.fullmatch(path.name):
                remove(path)

    def prune(self, keep: set[int]) -> None:
        """Remove the files of epochs before the last of `keep` that are not in it."""
        stale = set(range(max(keep))) - keep
        self.ledger.remove([name for name, entry in self.ledger.entries.items() if entry.epoch in stale])

    def _refuse_links(self) -> None:
        """Through a link, a folder from someone else could have a run write or remove any file of its user."""
        for name in (_LOCK, ledger.NAME, *_SUBFOLDERS):
            refuse_link(self.root / name)
        for name in _SUBFOLDERS:
            for path in (self.root / name).rglob("*"):
                refuse_link(path)

    @contextmanager
    def locked(self, inputs: Iterable[str | None] = ()) -> Iterator[None]:
        """Hold the folder. Meanwhile, what is written is no more readable than the `inputs`."""
        with access.like(inputs, self.root), ExitStack() as stack:
            try:
                self._refuse_links()
                access.make_folder(self.root)
                file = stack.enter_context(open(self.root / _LOCK, "a+b", buffering=0, opener=access.opener))
            except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
                raise InputError(f"{self.root}: cannot be written ({error.strerror}); use another --work-dir") from None
            stack.enter_context(holding(file, self.root))
            _locked[self.root] = self.ledger
            stack.callback(_locked.pop, self.root)
            for name in (*_SUBFOLDERS, *self.ledger.entries):
                access.restrict(refuse_link(self.root / name.partition("/")[0]))
            yield


def checksums_within(folder: Path) -> dict[str, str]:
    """The checksum of each file in a folder and its subfolders, by its name within the folder."""
    return {str(path.relative_to(folder)): checksums.of_file(path) for path in folder.rglob("*") if path.is_file()}


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
