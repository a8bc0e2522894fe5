"""run.json: all that a worker needs to know of its run, and all by which a run is recognised."""

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pipeline.config.options import from_json
from pipeline.config.request import Request
from pipeline.config.settings import Conf, Run
from pipeline.run.folder import WorkFolder
from pipeline.run.inputs import Digests
from shards.errors import InputError

FORMAT = 2

_FOLLOW_THE_LISTS = ("cut", "learning_rate")


@dataclass(frozen=True)
class Plan(Request):
    """A request with every default resolved, and what its inputs turned out to be.

    The driver makes it once and saves it. Workers, a resumed run and the report load it.
    """

    id: str = ""  # empty while the folder's earlier run is being removed
    shards: int = 1
    arrays: bool = False
    inputs: Digests = field(default_factory=dict)
    started_in: str | None = None  # where relative paths begin, as seen from the work folder; set on saving
    first_format: int = FORMAT  # of the release that began the run, which goes on as that release would
    format: int = FORMAT

    @property
    def work(self) -> WorkFolder:
        return WorkFolder(Path(self.run.work_dir), self.arrays)

    @property
    def set_each_epoch(self) -> list[str]:
        """The keys whose values follow lists that are made anew. They are null in run.json, and in each epoch's row."""
        if self.provider != "command":
            return []
        return [key for key in _FOLLOW_THE_LISTS if key not in self.conf.given]

    def save(self) -> None:
        content = dataclasses.asdict(self)
        content["started_in"] = os.path.relpath(Path.cwd(), self.work.root.resolve())
        content["conf"] |= dict.fromkeys(self.set_each_epoch)
        self.work.write("run", content)

    @classmethod
    def load(cls, work: WorkFolder) -> Self | None:
        """The folder's plan in the format that it was saved in, or None if there is none."""
        if (saved := work.read("run")) is None:
            return None
        if not isinstance(saved, dict) or not isinstance(saved.get("format"), int):
            raise InputError(f"{work.root}: its run.json is another program's; use another --work-dir")
        if saved["format"] > FORMAT:
            raise InputError(f"{work.root}: was written by a later shardtune; use that, or another --work-dir")
        try:
            return cls._from_json(saved, work)
        except (KeyError, TypeError, AttributeError) as error:
            cure = "start again with --overwrite, or use another --work-dir"
            raise InputError(f"{work.root}: its run.json is damaged or a later shardtune's ({error}); {cure}") from None

    @classmethod
    def _from_json(cls, saved: dict[str, Any], work: WorkFolder) -> Self:
        saved.pop("prepared", None)  # format 1 listed files that are now found by their place
        conf = from_json(Conf, {key: value for key, value in saved["conf"].items() if value is not None})
        run = from_json(Run, saved["run"] | {"work_dir": str(work.root)})
        saved.update(conf=conf, run=run)
        return cls(**saved)
