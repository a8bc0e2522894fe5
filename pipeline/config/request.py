"""What the user asked for: the options of a command or of `tune`, read and freed of their synonyms."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

from pipeline.config.kind import Kind, Part
from pipeline.config.settings import Conf, Run


@dataclass(frozen=True)
class Request:
    """The settings of a run. Until `resolve` has seen them, no recipe has applied."""

    conf: Conf
    run: Run
    kind: Kind[Any]
    flags: dict[str, Any] = field(default_factory=dict)  # the keys of `conf` that were given as flags
    alone: bool = False  # one process makes all passes, as in `dtrain`, and there are no epochs

    @property
    def parts(self) -> dict[str, Part]:
        """Train, and dev and test where the user named any of their files."""
        parts = self.kind.parts(self.conf, self.run)
        return {name: part for name, part in parts.items() if name == "train" or any(part)}

    def with_defaults(self, **defaults: Any) -> Self:
        """Change the options that the user has not set."""
        of_run = {name: defaults.pop(name) for name in defaults.keys() & self.run.options}
        return dataclasses.replace(self, conf=self.conf.with_defaults(**defaults), run=self.run.with_defaults(**of_run))
