"""Every path of a run. Shards and epochs count from 0; START stands for the time before the first epoch."""

import errno
import fcntl
import json
import logging
import os
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from shards import streams
from shards.errors import InputError, bad_line
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")

START = -1

_NUMBERS = r"(\.\d+)+"
_WEIGHTS = re.compile(rf"weights({_NUMBERS}|\.start|\.final)\.(gz|npz)")
_OWNED = re.compile(
    rf"{_WEIGHTS.pattern}|(shard|raw|updates|kept|centre|dev|test){_NUMBERS}\.(gz|npz)|(dev\.|test\.)?lines{_NUMBERS}\.npy"
    rf"|(adadelta|adagrad|adam)({_NUMBERS}|\.start)\.\w+\.(gz|npz)|out(\.\w+)?(\.\d+|\.start)+"
    r"|metrics\.jsonl|(start|samples|result)\.json|tasks|prepared"
)
_OF_EPOCH = re.compile(
    r"(?:(?:weights|adadelta|adagrad|adam|centre|raw|updates|out(?:\.\w+)?)(?:\.\d+)??\.(?P<own>\d+)(?:\.[a-z.]+)?"
    r"|kept\.\d+\.(?P<kept>\d+)\.\d+\.\w+|(?:shard|lines)\.\d+\.(?P<input>\d+)\.\w+)"
)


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

    def _model(self, name: str) -> Path:
        return self.root / f"{name}.{'npz' if self.arrays else 'gz'}"

    def weights(self, epoch: int, shard: int | None = None) -> Path:
        return self._model(f"weights.{_of(epoch, shard)}")

    @property
    def final_weights(self) -> Path:
        return self._model("weights.final")

    def centre(self, epoch: int) -> Path:
        return self._model(f"centre.{epoch}")

    def kept(self, epoch: int, shard: int, iteration: int) -> Path:
        return self._model(f"kept.{shard}.{epoch}.{iteration}")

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
    def model(self) -> Path:
        return self.root / "model"

    @property
    def prepared(self) -> Path:
        """Inputs in the form that workers load fastest."""
        return self.scratch or self.root / "prepared"

    def tasks(self, run_id: str) -> Path:
        """Where workers leave their results. It goes with its run, so a stray job has nowhere to write."""
        return self.root / "tasks" / run_id

    def read(self, name: str) -> Any:
        """One of run, start, samples and result; None if it is not there."""
        path = self.root / f"{name}.json"
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputError(f"{path}: is damaged ({error}); use another --work-dir") from None

    def write(self, name: str, content: Any) -> None:
        streams.write(self.root / f"{name}.json", json.dumps(content, indent=1).encode() + b"\n")

    def forget(self, name: str) -> None:
        (self.root / f"{name}.json").unlink(missing_ok=True)

    def history(self) -> list[dict[str, Any]]:
        """A row per finished epoch."""
        path, rows = self.root / "metrics.jsonl", []
        for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
            try:
                rows.append(json.loads(line))
            except ValueError:
                raise bad_line(path, number, "is damaged; cut the file before this line to go on from there") from None
        return rows

    def write_history(self, rows: list[dict[str, Any]]) -> None:
        streams.write(self.root / "metrics.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows).encode())

    def _names(self) -> list[str]:
        return [path.name for path in self.root.iterdir()] if self.root.is_dir() else []

    def refuse_foreign(self) -> None:
        """A folder that we did not make must not lose a file to us."""
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: is no folder; use another --work-dir")
        names = self._names()
        if "run.json" not in names and (taken := sorted(filter(_OWNED.fullmatch, names), reverse=True)):
            raise InputError(
                f"{self.root}: holds {taken[0]} but no run.json, so it is another program's, such as the original "
                "parallelize.rb; move it, or use another --work-dir"
            )

    def clear(self) -> None:
        """Remove the files of a run, apart from run.json and the model."""
        for name in filter(_OWNED.fullmatch, self._names()):
            remove(self.root / name)

    def sweep(self) -> None:
        """Remove what was being written when a driver died."""
        for path in [*self.root.glob(".*.partial"), *self.prepared.glob(".*.partial")]:
            remove(path)

    def prune(self, keep: set[int], inputs_too: bool) -> None:
        """Remove the files of epochs before the last of `keep` that are not in it."""
        for name in self._names():
            if (found := _OF_EPOCH.fullmatch(name)) and _OWNED.fullmatch(name):
                epoch = int(found[found.lastgroup or 0])
                if epoch < max(keep) and epoch not in keep and (inputs_too or found.lastgroup != "input"):
                    remove(self.root / name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder ends, however that happens."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            file = (self.root / "lock").open("a+b", buffering=0)
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise InputError(f"{self.root}: cannot be written ({error.strerror}); use another --work-dir") from None
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    holder = os.pread(file.fileno(), 200, 0).decode(errors="replace") or "unknown"
                    raise InputError(f"{self.root}: is locked, as another run is using it ({holder})") from None
                log.warning("%s: this file system has no locks; start no second run here", self.root)
            file.truncate(0)
            file.write(f"process {os.getpid()} on {socket.gethostname()}".encode())
            yield


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
