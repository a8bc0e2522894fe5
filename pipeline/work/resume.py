"""Deciding whether a work folder goes on with its run or starts a new one."""

import dataclasses
import os

from pipeline.work.plan import Plan
from shards.errors import InputError


def earlier_run(plan: Plan) -> Plan | None:
    """The folder's run, if this one continues it. Refuses to drop finished work, unless told to."""
    work, earlier = plan.work, Plan.load(plan.work)
    if earlier is None or not earlier.id or plan.run.overwrite:
        return None
    finished, changes = len(work.history()), plan.with_defaults_of(earlier).changes_since(earlier)
    if plan.run.epochs < finished:
        changes.append(f"{finished} epochs are done, but epochs is now {plan.run.epochs}")
    if not changes:
        return earlier
    if finished or any(work.tasks(earlier.id).glob("result-train*/report.json")):
        listed = "".join(f"\n  {change}" for change in changes)
        raise InputError(
            f"{work.root} holds another run:{listed}\nUse --overwrite to start again, or another --work-dir."
        )
    return None


def claim(plan: Plan) -> Plan:
    """Make the locked folder this run's, and give the plan its id."""
    work = plan.work
    if earlier := earlier_run(plan):
        plan = dataclasses.replace(plan.with_defaults_of(earlier), id=earlier.id)
    else:
        plan.save()  # without an id, so that a half-cleared folder is never resumed
        work.clear()
        plan = dataclasses.replace(plan, id=os.urandom(6).hex())
    work.sweep()
    work.prepared.mkdir(exist_ok=True)
    work.tasks(plan.id).mkdir(parents=True, exist_ok=True)
    return plan
