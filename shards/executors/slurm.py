"""Slurm's clients."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from shards.executors.protocol import Failure
from shards.executors.scheduler import ClientFailed, Status, call

_ENDED = (
    "COMPLETED",
    "CANCELLED",
    "FAILED",
    "TIMEOUT",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "BOOT_FAIL",
    "DEADLINE",
    "PREEMPTED",
)
_IMPOSSIBLE = re.compile(r"Partition(Config|NodeLimit|TimeLimit)|BadConstraints|Invalid|NeverSatisfied|Max\w+PerJob")


def _tasks(job: str) -> dict[int, tuple[str, str]]:
    """Each task's state and its reason. Ended ones stay listed for some minutes, even without accounting."""
    try:
        listing = call("squeue", "--noheader", "--array", "--states=all", f"--jobs={job}", "--format=%K|%T|%r")
    except ClientFailed as error:
        if "Invalid job id" in str(error):
            return {}
        raise
    return {
        int(task): (state, reason) for task, state, reason in re.findall(r"^(\d+)\|(\w+)\|(.*)", listing, re.MULTILINE)
    }


def _stuck(state: str, reason: str) -> Failure | None:
    if state == "PENDING" and _IMPOSSIBLE.search(reason):
        return Failure(f"can never start: {reason}", final=True)
    return Failure(f"is held: {reason}") if "requeued" in reason and "held" in reason else None


@cache
def _array_limit() -> int:
    with suppress(ClientFailed):
        if found := re.search(r"MaxArraySize\s*=\s*(\d+)", call("scontrol", "show", "config")):
            return max(1, int(found[1]) - 1)
    return 1000


@dataclass(frozen=True)
class Slurm:
    resources: str | None
    arguments: Sequence[str]
    task_variable = "SLURM_ARRAY_TASK_ID"

    def _resource_flags(self) -> list[str]:
        """`mem=4G,time=60` is `--mem=4G --time=60`; Grid Engine's two commonest names are understood too."""
        text = (self.resources or "").strip()
        if text.startswith("-"):
            return text.split()
        text = text.replace("h_vmem=", "mem=").replace(
            "h_rt=", "time=0:" if re.search(r"h_rt=\d+(,|$)", text) else "time="
        )
        return [f"--{resource.strip()}" for resource in re.split(r",(?=\s*[\w-]+=)", text) if resource]

    def submit_command(self, name: str, tasks: int, limit: int | None) -> list[str]:
        array = f"--array=1-{tasks}" + (f"%{limit}" if limit else "")
        fixed = ["sbatch", "--parsable", f"--job-name={name}", array, "--output=/dev/null"]
        return [*fixed, *self._resource_flags(), *self.arguments]

    def poll(self, job: str) -> dict[int, Status]:
        queued = {task: state for task, state in _tasks(job).items() if state[0] not in _ENDED}
        return {task: Status(state == "RUNNING", _stuck(state, reason)) for task, (state, reason) in queued.items()}

    def endings(self, job: str) -> dict[int, str]:
        ended = {task: state for task, (state, _) in _tasks(job).items() if state in _ENDED}
        return {task: "" if state == "COMPLETED" else f"ended as {state}" for task, state in ended.items()}

    def has_jobs(self, name: str) -> bool:
        return bool(call("squeue", "--noheader", f"--name={name}").strip())

    def cancel(self, name: str) -> None:
        call("scancel", f"--name={name}")

    def cancel_tasks(self, job: str, numbers: Sequence[int]) -> None:
        call("scancel", *(f"{job}_{number}" for number in numbers))

    def most_tasks(self) -> int:
        return _array_limit()
