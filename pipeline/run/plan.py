"""run.json: all that a worker needs to know of its run, and all by which a run is recognised."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pipeline.config.catalogue import Catalogue
from pipeline.config.kind import Kind
from pipeline.config.request import Request
from pipeline.run.folder import WorkFolder
from pipeline.run.inputs import Digests
from shards.errors import InputError
from shards.options import declared

T = TypeVar("T")

FORMAT = 3
CURE = "start again with --overwrite, or use another --work-dir"


def stored_plan(work: WorkFolder) -> dict[str, Any] | None:
    """The content of the folder's run.json, or None if there is none."""
    if (stored := work.read("run")) is None:
        return None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{work.root}: its run.json is another program's; use another --work-dir")
    if stored["format"] > FORMAT:
        raise InputError(f"{work.root}: was written by a later shardtune; use that, or another --work-dir")
    try:
        if stored["format"] < FORMAT:
            from pipeline.run.migration import upgrade

            upgrade(stored)
        if not re.fullmatch(r"\w*", stored["id"]):  # it becomes part of a path
            raise ValueError("its id")
        for section in ("conf", "run"):
            stored[section]["given"] = [*map(str, stored[section]["given"])]
        stored.update(kind=str(stored["kind"]), shards=int(stored["shards"]), inputs=dict(stored["inputs"]))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{work.root}: its run.json is damaged or a later shardtune's ({error}); {CURE}") from None
    return stored


def _from_json(settings: type[T], stored: dict[str, Any]) -> T:
    """JSON has made lists of the tuples."""
    values: dict[str, Any] = {name: stored[name] for name in ("given", *declared(settings)) if name in stored}
    return settings(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})


@dataclass(frozen=True)
class Plan(Request):
    """A request with every default resolved, and what its inputs turned out to be.

    The driver makes it from the present call and saves it. Workers and the report load it.
    """

    id: str = ""  # empty while the folder's earlier run is being removed
    shards: int = 1
    arrays: bool = False
    inputs: Digests = field(default_factory=dict)
    started_in: str | None = None  # where relative paths begin, as seen from the work folder; set on saving

    @property
    def work(self) -> WorkFolder:
        return WorkFolder(Path(self.run.work_dir), self.arrays)

    @property
    def set_each_epoch(self) -> list[str]:
        return self.kind.set_each_epoch(self.conf)

    def as_stored(self) -> dict[str, Any]:
        conf = vars(self.conf) | dict.fromkeys(self.set_each_epoch)
        started_in = os.path.relpath(Path.cwd(), self.work.root.resolve())
        own = {"conf": conf, "run": vars(self.run), "kind": self.kind.name, "started_in": started_in}
        return vars(self) | own | {"format": FORMAT}

    def save(self) -> None:
        self.work.write("run", self.as_stored())

    @classmethod
    def load(cls, work: WorkFolder, kinds: Catalogue | None = None) -> Self | None:
        """The folder's plan, or None if there is none. Of a kind that is not among `kinds`, it has only the name."""
        if (stored := stored_plan(work)) is None:
            return None
        kinds, unknown = kinds or Catalogue(), Kind[Any]()
        unknown.name = stored["kind"]
        conf = _from_json(kinds.conf, {key: value for key, value in stored["conf"].items() if value is not None})
        run = _from_json(kinds.run, stored["run"] | {"work_dir": str(work.root)})
        rest = {
            key: stored[key] for key in ("flags", "id", "shards", "arrays", "inputs", "started_in") if key in stored
        }
        return cls(conf, run, kinds.kinds.get(stored["kind"], unknown), **rest)
