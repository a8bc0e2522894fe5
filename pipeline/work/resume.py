"""Deciding whether a work folder goes on with its run or starts a new one."""

import dataclasses
import os
from typing import TypeVar

from pipeline.config.options import declared
from pipeline.config.resolve import Facts
from pipeline.config.settings import Conf, Run, Settings
from pipeline.work import inputs
from pipeline.work.migration import migrated
from pipeline.work.plan import Plan
from shards.errors import InputError

S = TypeVar("S", bound=Settings)


def _deciding(settings: Settings) -> list[str]:
    """The options whose values can change the weights."""
    kind: type = type(settings)
    return [name for name, option in declared(kind).items() if option.decides]


def _with_earlier_defaults(now: S, earlier: S) -> S:
    return now.with_defaults(**{key: getattr(earlier, key) for key in _deciding(now) if key not in earlier.given})


def _as_begun(plan: Plan, earlier: Plan) -> Plan:
    """A call that sets the same keys keeps the defaults that its run began with, whatever a later release chooses."""
    keys = set(_deciding(plan.conf))
    if keys.intersection(plan.conf.given) != keys.intersection(earlier.conf.given):
        return plan
    conf: Conf = _with_earlier_defaults(plan.conf, earlier.conf)
    run: Run = _with_earlier_defaults(plan.run, earlier.run)
    return dataclasses.replace(plan, conf=conf, run=run)


def _changes(plan: Plan, earlier: Plan) -> list[str]:
    """The differences that could change the weights."""
    changes = [
        f"{name} was {getattr(old, name)} and is now {getattr(new, name)}"
        for old, new in ((earlier.conf, plan.conf), (earlier.run, plan.run))
        for name in _deciding(new)
        if getattr(old, name) != getattr(new, name)
    ]
    if not changes and plan.set_each_epoch != earlier.set_each_epoch:
        changes.append("cut or learning_rate was set in one of the two calls, and follows the lists in the other")
    return changes + inputs.differences(earlier.inputs, plan.inputs)


def continued(plan: Plan, facts: Facts) -> Plan | None:
    """The plan with which the folder's run goes on, or None if `plan` starts a new run.

    Finished work of another run is given up only under `--overwrite`.
    """
    work, earlier = plan.work, Plan.load(plan.work)
    if earlier is None or not earlier.id or plan.run.overwrite:
        return None
    earlier = migrated(earlier, facts)
    plan = _as_begun(plan, earlier)
    finished, changes = len(work.history()), _changes(plan, earlier)
    if plan.run.epochs < finished:
        changes.append(f"{finished} epochs are done, but epochs is now {plan.run.epochs}")
    if not changes:
        return dataclasses.replace(plan, id=earlier.id)
    if finished or any(work.tasks(earlier.id).glob("result-train*/report.json")):
        listed = "".join(f"\n  {change}" for change in changes)
        raise InputError(
            f"{work.root} holds another run:{listed}\nUse --overwrite to start again, or another --work-dir."
        )
    return None


def claim(plan: Plan, facts: Facts) -> Plan:
    """Make the locked folder this run's. Returns the plan as it is saved there."""
    work, claimed = plan.work, continued(plan, facts)
    if claimed is None:
        plan.save()  # without an id, so that a half-cleared folder is never resumed
        work.clear()
        claimed = dataclasses.replace(plan, id=os.urandom(6).hex())
    work.sweep()
    work.prepared.mkdir(exist_ok=True)
    work.tasks(claimed.id).mkdir(parents=True, exist_ok=True)
    claimed.save()
    return claimed
