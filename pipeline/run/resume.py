"""Deciding whether a work folder goes on with its run or starts a new one."""

import dataclasses
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import mixing
from pipeline.config.settings import Settings
from pipeline.run import digests, inputs
from pipeline.run.folder import START, WorkFolder
from pipeline.run.ledger import Ledger
from pipeline.run.migration import Stored, completed
from pipeline.run.outputs import Inputs
from pipeline.run.plan import CURE, FORMAT, Plan, stored_plan
from pipeline.run.schedule import progress_of
from shards import access
from shards.errors import InputError
from shards.options import Option

S = TypeVar("S", bound=Settings)

_START_IDS = ("start_weights", "decoder_weights:1")


class AnotherRun(InputError):
    """The work folder holds finished work of a run with other settings or inputs."""


def _is_plain(option: Option, value: Any) -> bool:
    """Whether a stored value may stand in for a default. Anyone may have written it, so it is never free text."""
    if value is None:
        return option.default is None or bool(option.plain)
    if option.kind in (str, tuple, dict) and not option.allowed:
        return bool(option.plain and isinstance(value, str) and re.fullmatch(option.plain, value))
    with suppress(InputError):
        return bool(option.parse(value) == value)
    return False


def _with_stored(now: S, stored: dict[str, Any]) -> S:
    """An option that neither call sets keeps the value that its run began with, whatever the recipes say today."""
    values = {name: stored.get(name, option.default) for name, option in now.options.items() if option.decides}
    named = {*stored["given"], "shards"}  # with 0 shards, the input would name further files
    kept = {name: value for name, value in values.items() if name not in named and _is_plain(now.options[name], value)}
    return now.with_defaults(**kept)


def _as_begun(plan: Plan, earlier: Stored) -> Plan:
    """A call that names a recipe, or no longer does, must come to the stored values by itself."""
    keys, flags = earlier["conf"], earlier["run"]
    if "recipe" in (*plan.conf.given, *keys["given"]) and plan.conf.recipe != keys.get("recipe"):
        return plan
    return dataclasses.replace(plan, conf=_with_stored(plan.conf, keys), run=_with_stored(plan.run, flags))


def _changes(plan: Plan, earlier: Stored) -> Iterator[str]:
    """The differences that could change the weights. A recipe shows in the values that it gives."""
    now = plan.as_stored()
    for section, options in (("conf", plan.conf.options), ("run", plan.run.options)):
        if unknown := earlier[section].keys() - now[section].keys():
            raise InputError(
                f"{plan.work.root}: its run.json is damaged or a later shardtune's ({min(unknown)}); {CURE}"
            )
        for name, option in options.items():
            old, new = earlier[section].get(name, option.default), now[section][name]
            if option.decides and name != "recipe" and new != (tuple(old) if isinstance(old, list) else old):
                yield f"{name} was {old} and is now {new}"


def _is_damaged(work: WorkFolder) -> bool:
    """Whether a run.json that cannot be read is ours, and not another program's or a later release's."""
    content = (work.root / "run.json").read_bytes()
    later = re.search(rb'"format": (\d+)\s*}\s*$', content)
    if later and int(later[1]) > FORMAT:
        return False
    return not content.strip(b"\0") or bool(Ledger.load(work.root)) or any(work.root.glob("lines.0.*.npy"))


def _earlier_plan(work: WorkFolder, overwrite: bool) -> Stored | None:
    """The plan of the run that the folder holds, unless that is to be given up."""
    try:
        earlier = stored_plan(work)
    except InputError:
        if overwrite and _is_damaged(work):
            return None
        raise
    if overwrite or (earlier is None and len(work.ledger.entries) <= 1):  # the ledger is written before run.json
        return None
    work.require(work.root / "run.json")
    return earlier if earlier and earlier["id"] else None


def _with_replaced_start(plan: Plan, earlier: inputs.Digests, start: str | None) -> Plan:
    """Starting weights that the run itself has replaced, as an output or in its folder, count as unchanged."""
    differing = [id for id in _START_IDS if plan.inputs.get(id) != earlier.get(id)]
    origin = plan.work.read("run.origin") if differing and plan.work.holds(plan.work.root / "run.origin.json") else None
    if not origin or not start or origin["file"] != _place_of(plan.work, start):
        return plan
    name = plan.work.name_of(Path(start))
    if (name and plan.work.ledger.is_sound(name)) or digests.of_model(mixing.load(start)) in origin["outputs"]:
        kept = {id: earlier[id] for id in differing if id in earlier}
        return dataclasses.replace(plan, inputs=plan.inputs | kept)
    return plan


def _place_of(work: WorkFolder, path: str) -> str:
    """Relative to the folder, so that both can be moved together."""
    return os.path.relpath(Path(path).resolve(), work.root.resolve())


def note_output(plan: Plan, weights: object) -> None:
    """Call this before `--output` is written, since that may be the file of the starting weights."""
    origin = plan.work.read("run.origin")
    if origin and plan.run.output and origin["file"] == _place_of(plan.work, plan.run.output):
        plan.work.write("run.origin", origin | {"outputs": sorted({*origin["outputs"], digests.of_model(weights)})})


def continued(plan: Plan, files: Inputs) -> Plan | None:
    """The plan with which the folder's run goes on, or None if `plan` starts a new run.

    Finished work of another run is given up only under `--overwrite`.
    """
    work = plan.work
    if (earlier := _earlier_plan(work, plan.run.overwrite)) is None:
        return None
    earlier = completed(earlier, plan.as_stored())
    plan = _with_replaced_start(_as_begun(plan, earlier), earlier["inputs"], files.weights)
    work.history()  # for a damaged line, its message is the more exact one
    work.require_if_written("metrics.jsonl")
    finished, changes = len(work.history()), [*_changes(plan, earlier)]
    changes += inputs.differences(earlier["inputs"], plan.inputs)
    if (reached := progress_of(work.history())) > (plan.run.epochs, 0):
        done = f"more than {reached.passes}" if reached.lines else reached.passes
        changes.append(f"{done} epochs are done, but epochs is now {plan.run.epochs}")
    if not changes:
        return dataclasses.replace(plan, id=earlier["id"])
    results = (work.tasks(earlier["id"]).glob(f"result-{task}*/report.json") for task in ("train", "decode"))
    if finished or any(map(any, results)):
        listed = "".join(f"\n  {change}" for change in changes)
        raise AnotherRun(
            f"{work.root} holds another run:{listed}\nUse --overwrite to start again, or another --work-dir."
        )
    return None


def as_it_would_run(plan: Plan, files: Inputs) -> Plan:
    """With the stored settings, if it goes on with the folder's run. What speaks against that is left to `claim`."""
    with suppress(InputError, OSError):  # the folder is not locked yet
        return continued(plan, files) or plan
    return plan


def _names_within(work: WorkFolder, paths: list[str | None]) -> set[str]:
    return {name for path in paths if path and (name := work.name_of(Path(path)))}


def _refuse_losses(plan: Plan, files: Inputs, starts_anew: bool) -> None:
    """Refuse, before anything is removed, a run that would remove an input or needs the name of a user's file."""
    work, ledger = plan.work, plan.work.ledger
    if starts_anew and (own := _names_within(work, [*files.others]) & ledger.entries.keys()):
        raise InputError(f"{work.root / min(own)}: is an input, but goes with the folder's earlier run; copy it first")
    for name in work.names():
        numbered = re.fullmatch(r"weights\.(\d+)\.\w+", name)
        epoch = int(numbered[1]) if numbered else START
        if epoch < plan.run.epochs and name in (work.weights(epoch).name, work.final_weights.name):
            ledger.refuse_foreign(name)


def claim(plan: Plan, files: Inputs) -> Plan:
    """Make the locked folder this run's. Returns the plan as it is saved there."""
    work, claimed = plan.work, continued(plan, files)
    _refuse_losses(plan, files, starts_anew=claimed is None)
    work.ledger.spared = _names_within(work, [files.weights, *files.state, *files.others, plan.run.output])
    if claimed is None:
        plan.save()  # without an id, so that a half-cleared folder is never resumed
        work.clear()
        claimed = dataclasses.replace(plan, id=os.urandom(6).hex())
    elif (stored_plan(work) or {})["inputs"].get("corpus:dev") != claimed.inputs.get("corpus:dev"):
        work.remove([work.root / "start.json", *work.prepared.glob("dev.*")])  # see `migration.completed`
    work.sweep()
    access.make_folder(work.prepared)
    work.tasks(claimed.id).mkdir(parents=True, exist_ok=True)
    if files.weights and not work.holds(work.root / "run.origin.json"):
        work.write("run.origin", {"file": _place_of(work, files.weights), "outputs": []})
    claimed.save()
    return claimed
