"""Telling a run's files by their names, in a folder without a ledger: one of format 1, or one that has lost it.

A name alone is not enough, as a user may keep `weights.7.gz` or `test.2016.gz` beside a run. Its numbers must also be
those of a shard, an epoch or a held-out piece that the run has had.
"""

import re
from pathlib import Path

from pipeline.run.ledger import ANY, UNKNOWN, Entry
from shards import checksums, streams

_NUMBERED = (
    r"weights|share|visits|velocity|centre|kept|raw|updates|adadelta|adagrad|adam|own|shard|lines"
    r"|out(?:\.dev|\.test|\.decode|\.search)?"
)
_OF_A_RUN = re.compile(
    rf"(?P<kind>{_NUMBERED}|(?:dev|test)(?:\.lines)?)(?P<numbers>(?:\.\d+|\.start|\.searched|\.neural|\.final)+)"
    r"(?P<suffix>(?:\.[a-z_]+)?\.(?:gz|npz|npy))?"
)
_RECORDS = (
    "run.json",
    "metrics.jsonl",
    "start.json",
    "samples.json",
    "result.json",
    "run.origin.json",
    "run.model.json",
    "neural.json",
    "neural.bin",
)
_PREPARED = re.compile(
    r"(train|dev|test|lm|decoded|trainer)(\.-?\d+)*\.(pickle|lists|index|merged|gz|npy|output\.gz|bin)"
)


def _parsed(name: str) -> tuple[str, list[str]] | None:
    """The kind and the numbers in the name of a file that a run could have written."""
    found = _OF_A_RUN.fullmatch(name)
    if not found or found["kind"].startswith("out") == bool(found["suffix"]):
        return None
    return found["kind"], found["numbers"].split(".")[1:]


def looks_like_a_runs(name: str) -> bool:
    """Whether some run could write a file or a folder of this name."""
    return name in (*_RECORDS, "tasks", "prepared") or _parsed(name) is not None


def _checksum(path: Path) -> str:
    """Compressed files are checked again when they are read. Files that cannot be checked at all are made again."""
    if path.name.startswith("out."):
        return ANY
    if path.suffix in (".npy", ".lists", ".bin"):
        return UNKNOWN
    if path.suffix in (".gz", ".npz") and not streams.starts_with(path, b"\x1f\x8b", b"PK"):
        return "damaged"
    return checksums.of_file(path)


class _Traces:
    """What the names in a folder show of its run."""

    def __init__(self, root: Path) -> None:
        self.names = {path.name for path in root.iterdir() if path.is_file()}
        self.files = {name: parsed for name in self.names if (parsed := _parsed(name))}
        self._shards = {numbers[0] for kind, numbers in self.files.values() if kind == "lines"}
        self._finished = (root / "metrics.jsonl").read_bytes().count(b"\n") if "metrics.jsonl" in self.names else 0
        while self._has_result(self._finished + 1):  # metrics.jsonl has lost rows
            self._finished += 1

    def _has_result(self, epoch: int) -> bool:
        results = {f"weights.0.{epoch}.gz", f"weights.0.{epoch}.npz", f"share.0.{epoch}.npz"}
        return bool(self._shards and results & self.names)

    def is_of_the_run(self, kind: str, numbers: list[str]) -> bool:
        if kind.startswith(("dev", "test")):
            part = kind.removesuffix(".lines")
            return f"{part}.lines.{'.'.join(numbers)}.npy" in self.names
        if numbers == ["final"]:
            return self._finished > 0
        if (epoch := _epoch(numbers)) is None:
            return True
        if len(numbers) == 1:  # the result of mixing
            return epoch < self._finished or self._has_result(epoch)
        return epoch <= self._finished and (numbers[0] in self._shards or kind.startswith("out."))


def _epoch(numbers: list[str]) -> int | None:
    """It stands after the shard, if the name has one."""
    number = numbers[:2][-1]
    return int(number) if number.isdigit() else None


def recognised(root: Path) -> dict[str, Entry]:
    """The entries for a ledger of the run in `root`. Its files are taken as they are now."""
    if not (root / "run.json").is_file():
        return {}
    traces = _Traces(root)
    epochs: dict[str, int | None] = {name: None for name in _RECORDS if name in traces.names}
    reshards = any(kind == "lines" and _epoch(numbers) for kind, numbers in traces.files.values())
    for name, (kind, numbers) in traces.files.items():
        if traces.is_of_the_run(kind, numbers):
            stays = kind.startswith(("dev", "test")) or (kind in ("shard", "lines") and not reshards)
            epochs[name] = None if stays else _epoch(numbers)
    epochs |= {f"prepared/{path.name}": None for path in root.glob("prepared/*") if _PREPARED.fullmatch(path.name)}
    return {name: Entry([_checksum(root / name)], epoch) for name, epoch in epochs.items()}
