"""run.json: all that a worker needs to know of its run, and all by which a run is recognised."""

import dataclasses
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pipeline.config.options import declared, from_json
from pipeline.config.settings import Conf, Run
from pipeline.work.folder import WorkFolder
from shards import streams
from shards.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Plan:
    conf: Conf
    run: Run
    id: str = ""  # empty while the folder's earlier run is being removed
    shards: int = 1
    arrays: bool = False
    inputs: dict[str, str] = field(default_factory=dict)  # what it is → its digest
    flags: dict[str, Any] = field(default_factory=dict)  # the keys of `conf` that were given as flags
    prepared: dict[str, str] = field(default_factory=dict)  # input → the file that stands for it

    @property
    def work(self) -> WorkFolder:
        return WorkFolder(Path(self.run.work_dir), self.arrays)

    def file_of(self, part: str) -> str | None:
        """The file that holds the sources of train, dev or test."""
        return {"train": self.conf.bitext or self.conf.source, "dev": self.run.dev, "test": self.run.test}[part]

    def save(self) -> None:
        self.work.write("run", {"format": FORMAT, **dataclasses.asdict(self)})

    @classmethod
    def load(cls, work: WorkFolder) -> Self | None:
        if (saved := work.read("run")) is None:
            return None
        if not isinstance(saved, dict) or not isinstance(saved.get("format"), int):
            raise InputError(f"{work.root}: its run.json is another program's; use another --work-dir")
        if saved.pop("format") > FORMAT:
            raise InputError(f"{work.root}: was written by a later shardtune; use that, or another --work-dir")
        try:
            run = from_json(Run, saved["run"] | {"work_dir": str(work.root)})
            saved.update(conf=from_json(Conf, saved["conf"]), run=run)
            return cls(**saved)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{work.root}: its run.json is damaged, or from a later shardtune ({error})") from None

    def check_outputs(self, *outputs: str | None) -> None:
        """Refuse, before any work is done, results that have nowhere to go or would replace another file of ours."""
        conf, run = self.conf, self.run
        inputs = [conf.bitext, conf.source, *conf.reference, conf.decoder_conf, conf.nbest, conf.lm, conf.alignment]
        taken = {
            Path(path).resolve()
            for path in (*inputs, run.conf, run.dev, run.test, run.dev_nbest, run.test_nbest)
            if path
        }
        for path in outputs:
            if path and path != "-" and not path.startswith("/dev/"):
                streams.check_writable(path)
                if Path(path).resolve() in taken:
                    raise InputError(f"{path}: is an output, but also an input or another output")
                taken.add(Path(path).resolve())

    def without_pipes(self, stack: ExitStack) -> Self:
        """A language model or an alignment is read more than once, so a pipe is copied to a file."""
        files: dict[str, Any] = {"lm": self.conf.lm, "alignment": self.conf.alignment}
        files = {key: stack.enter_context(streams.rereadable(path)) for key, path in files.items() if path}
        return dataclasses.replace(self, conf=dataclasses.replace(self.conf, **files))

    def with_defaults_of(self, earlier: "Plan") -> Self:
        """A run that sets the same keys keeps the defaults that it began with, whatever a later release chooses."""
        keys = {name for name, option in declared(Conf).items() if option.decides}
        if keys.intersection(self.conf.given) != keys.intersection(earlier.conf.given):
            return self
        defaults = {key: getattr(earlier.conf, key) for key in keys - {"optimizer"}}  # `adadelta` sets that one
        return dataclasses.replace(self, conf=self.conf.with_defaults(**defaults))

    def changes_since(self, earlier: "Plan") -> list[str]:
        """The differences that could change the weights."""
        changes = [
            f"{name} was {getattr(old, name)} and is now {getattr(new, name)}"
            for old, new, options in ((earlier.conf, self.conf, declared(Conf)), (earlier.run, self.run, declared(Run)))
            for name, option in options.items()
            if option.decides and getattr(old, name) != getattr(new, name)
        ]
        for name in earlier.inputs | self.inputs:
            if earlier.inputs.get(name) != self.inputs.get(name):
                how = "is new" if name not in earlier.inputs else "has changed" if name in self.inputs else "is gone"
                changes.append(f"{name} {how}")
        return changes
