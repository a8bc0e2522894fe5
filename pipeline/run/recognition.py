"""Telling a run's files by their names, in a folder without a ledger: one of format 1, or one that has lost it.

A name alone is not enough, as a user may keep `weights.7.gz` or `test.2016.gz` beside a run. Its numbers must also be
those of a shard, an epoch or a held-out piece that the run has had.
"""

import re
from pathlib import Path

from pipeline.run.ledger import ANY, UNKNOWN, Entry
from shards import checksums

_RECORD = re.compile(r"(run(\.[a-z]+)?|start|samples|result)\.json|metrics\.jsonl|(neural|tagger)\.(json|bin)")
_HELD_OUT = re.compile(r"(?P<part>dev|test)(\.lines)?\.(?P<piece>\d+)\.(gz|npy)")
_WHEN = r"(\.(?P<shard>\d+))?\.((?P<epoch>\d+)|start|searched|neural|final)"
_KINDS = "weights|share|visits|velocity|centre|kept|raw|updates|adadelta|adagrad|adam|own|shard|lines|squares"
_OF_AN_EPOCH = re.compile(rf"({_KINDS}){_WHEN}(\.\w+)?\.(gz|npz|npy)")
_LOG = re.compile(rf"out(\.[a-z]+)?{_WHEN}")
_PREPARED = re.compile(
    r"(train|dev|test|lm|decoded|kept|trainer)[-.\d]*\.(pickle|lists|index|merged|(output\.)?gz|npy|bin|dataset)"
)


def is_reserved_for_runs(name: str) -> bool:
    """Whether some run could write a file or a folder of this name."""
    forms = (_RECORD, _HELD_OUT, _OF_AN_EPOCH, _LOG)
    return name in ("tasks", "prepared") or any(form.fullmatch(name) for form in forms)


def recognised(root: Path) -> dict[str, Entry]:
    """The entries for a ledger of the run in `root`. Its files are taken as they are now."""
    if not (root / "run.json").is_file():
        return {}
    names = {path.name for path in root.iterdir() if path.is_file()}
    finished = (root / "metrics.jsonl").read_bytes().count(b"\n") if "metrics.jsonl" in names else 0
    shards = {name.split(".")[1] for name in names if name.startswith("lines.")}
    entries = {}
    for name in sorted(names):
        epoch, is_own = None, bool(_RECORD.fullmatch(name))
        if found := _HELD_OUT.fullmatch(name):
            is_own = f"{found['part']}.lines.{found['piece']}.npy" in names
        elif found := _OF_AN_EPOCH.fullmatch(name) or _LOG.fullmatch(name):
            is_own = finished > 0 or ".final." not in name
            if found["epoch"]:
                epoch = int(found["epoch"])
                has_shard = found["shard"] in shards or found.re is _LOG
                was_trained = epoch < finished or f"weights.0.{epoch}{Path(name).suffix}" in names
                is_own = (epoch <= finished and has_shard) if found["shard"] else was_trained
        if is_own:
            serves_all_epochs = name.startswith(("shard.", "lines.")) and epoch == 0
            checksum = ANY if _LOG.fullmatch(name) else checksums.of_file(root / name)
            entries[name] = Entry([checksum], None if serves_all_epochs else epoch)
    for path in root.glob("prepared/*"):
        if _PREPARED.fullmatch(path.name) and path.is_file():
            is_outdated = path.suffix in (".lists", ".bin") and not path.name.startswith("kept")  # may be of format 1
            entries[f"prepared/{path.name}"] = Entry([UNKNOWN if is_outdated else checksums.of_file(path)])
    return entries
