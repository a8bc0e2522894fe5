"""Using what a run has made. Its folder may come from someone else, so it is not trusted to name other files."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

from pipeline.run import digests
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import Plan
from shards.errors import InputError

log = logging.getLogger("shardtune")


def final_weights(work: WorkFolder) -> Path:
    """They are there, and as the run wrote them."""
    if not work.final_weights.exists():
        cure = "run its command again to finish it, or name an epoch's weights with -w"
        raise InputError(f"{work.root}: has no {work.final_weights.name}; {cure}")
    work.require(work.final_weights)
    if work.read("result") is None:
        log.warning("%s: the run is being extended; these are the final weights of its earlier end", work.root)
    return work.final_weights


def input_file(plan: Plan, path: str) -> Path:
    """A relative path holds from where the run was started, unless the work folder has since moved away from there."""
    beside = Path(os.path.normpath(plan.work.root.resolve() / (plan.started_in or ""))) / path
    return beside if plan.started_in and beside.exists() else Path(path)


def require_own(plan: Plan, path: Path, cure: str, digest: Callable[[Path], str] = digests.of_file) -> None:
    """Refuse a file outside the work folder, unless the run knew its very content, which no stranger can guess."""
    if plan.work.name_of(path):
        return
    known = [*plan.inputs.values(), *(plan.work.read("run.model") or {}).values()]
    if not path.is_file() or digest(path) not in known:
        raise InputError(f"{plan.work.root}: names {path}, which is not a file that its run was tuned with; {cure}")
