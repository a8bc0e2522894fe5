"""Checking the outputs that a user names, before any work is done."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pipeline.config.keyfile import listed_files
from pipeline.config.request import Request
from pipeline.run import ledger
from pipeline.run.folder import WorkFolder
from pipeline.run.recognition import is_reserved_for_runs
from shards import streams
from shards.errors import InputError

_START_KEYS = ("input_weights", "weights", "adadelta_input")


class Inputs(NamedTuple):
    """The files that a call reads."""

    weights: str | None  # the starting weights, which the final ones may replace
    state: list[str]  # the files of the starting optimizer state
    others: list[str]

    @property
    def paths(self) -> list[str]:
        return [*self.others, *self.state, *([self.weights] if self.weights else [])]


def state_files(prefix: str | None, parts: Iterable[str]) -> list[str]:
    """The names that the files of an optimizer's state may have."""
    return [f"{prefix}.{part}.{suffix}" for part in parts for suffix in ("gz", "npz")] if prefix else []


def named_files(request: Request) -> list[str]:
    """The inputs that options name or list, apart from the starting weights and state."""
    files: list[str] = []
    for settings, options in ((request.conf, request.conf.options), (request.run, request.run.options)):
        for name, option in options.items():
            if option.file and name not in _START_KEYS and (value := getattr(settings, name)):
                files += value if option.repeatable else [value]
    listings = [getattr(request.run, name) for name, option in request.run.options.items() if option.listing]
    for listing in [*listings, request.conf.bitext if request.run.shards == 0 else None]:
        if listing and Path(listing).is_file():
            files += listed_files(listing, request.conf.encoding)
    return files


def check_outputs(outputs: Iterable[tuple[str, str]], inputs: Inputs) -> None:
    """Refuse outputs that have nowhere to go, or that would replace an input or each other.

    `outputs` are keys, each with a path. Only weights may replace the starting weights, and only state the state.
    """
    taken = set[Path]()
    for key, path in outputs:
        if path == "-" or (Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir()):
            continue
        streams.check_writable(path)
        weights = [inputs.weights] if inputs.weights and key != "output" else []
        state = inputs.state if key != "adadelta_output" else []
        streams.check_not_input(path, [*inputs.others, *weights, *state])
        if Path(path).resolve() in taken:
            raise InputError(f"{path}: is named for two outputs")
        taken.add(Path(path).resolve())


def check_output_of_run(output: str, work: WorkFolder, inputs: Inputs) -> None:
    """`--output` may lie in the work folder, which need not exist yet, but not under a name that the run needs."""
    name = work.name_of(Path(output))
    if name is not None and name != work.final_weights.name:
        first = Path(name).parts[0]
        if is_reserved_for_runs(first) or first in (ledger.NAME, "lock", "model"):
            raise InputError(f"--output {output}: the run may need this name for a file of its own; choose another")
    if work.root.exists() or Path(output).resolve().parent != work.root.resolve():
        check_outputs([("output", output)], inputs)
