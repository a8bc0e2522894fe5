"""Slurm, through sbatch, squeue and scancel."""

import math
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from shards.executors.scheduler import ClientFailed, Job, Phase, Refusal, Status, call

# Variables that would hide our jobs, change the form of an answer, or keep sbatch from returning.
_USERS_SETTINGS = re.compile(r"SQUEUE_\w+|SCANCEL_\w+|SBATCH_WAIT|SLURM_TIME_FORMAT")

_REFUSALS = {
    Refusal.TOO_MANY_TASKS: r"Submit(Job|Jobs)(Per|Limit)|temporarily unable to accept|temporarily unavailable",
    Refusal.ARRAY_TOO_LARGE: r"Invalid job array specification",
    Refusal.UNREACHABLE: r"Unable to contact|timed out|Zero Bytes|Communication \w+ failure|Connection (refused|reset)"
    r"|standby mode|try again|Transport endpoint|Unexpected message|Protocol authentication error",
}

_FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
# A task stays COMPLETING for as long as its node hangs, so it counts as ended, with no failure known yet.
_ENDED_QUIETLY = {"COMPLETED", "COMPLETING", "STAGE_OUT"}
_HELD = {"RESV_DEL_HOLD", "SPECIAL_EXIT"}

# Reasons for waiting that concern the request alone. PartitionNodeLimit is none, as drained nodes cause it too,
# and neither is InvalidAccount, which clusters without accounting show for jobs that then start.
_IMPOSSIBLE = re.compile(
    r"Partition(Config|TimeLimit|M..Nodes)|BadConstraints|InvalidQOS|NotAllowed|NeverSatisfied"
    r"|Max\w+Per(Job|Node|Limit)|QOSMin"
)
_HELD_AFTER_FAILURE = re.compile(r"requeued.held|JobHoldMaxRequeue")

# Grid Engine's units of memory
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


class Slurm:
    """The `Scheduler` for Slurm."""

    task_variable = "SLURM_ARRAY_TASK_ID"

    def __init__(self, resources: str | None, arguments: Sequence[str]) -> None:
        self._arguments = [*_resource_flags(resources or ""), *arguments]
        self._clusters = _clusters(self._arguments)

    def submit_command(self, name: str, tasks: int, limit: int | None) -> list[str]:
        array = f"--array=1-{tasks}" + (f"%{limit}" if limit else "")
        return ["sbatch", "--parsable", f"--job-name={name}", array, "--output=/dev/null", *self._arguments]

    def submit(self, command: list[str], folder: Path) -> Job:
        printed = _call(*command, folder=folder)
        if ids := re.findall(r"^(\d+)(?:;(\S+))?\s*$", printed, re.MULTILINE):
            job_id, cluster = ids[-1]
            return Job(job_id, cluster or None)
        raise ClientFailed(f"sbatch gave no job id, but: {printed.strip()}")

    def diagnose(self, error: ClientFailed) -> Refusal:
        for refusal, pattern in _REFUSALS.items():
            if re.search(pattern, error.output):
                return refusal
        return Refusal.UNREACHABLE if error.status is None else Refusal.UNKNOWN

    def find(self, name: str, folder: Path | None = None) -> list[Job]:
        jobs, cluster = dict[Job, None](), None
        selection = [*_on(self._clusters), "--all", f"--user={os.getuid()}", f"--name={name}"]
        for line in _call("squeue", *selection, "--format=%F|%o").splitlines():
            job_id, _, script = line.partition("|")
            if line.startswith("CLUSTER: "):
                cluster = line.split()[1]
            elif job_id.isdigit() and (folder is None or folder.name in script):
                jobs[Job(job_id, cluster)] = None
        return list(jobs)

    def poll(self, job: Job, numbers: Collection[int], explain: bool) -> dict[int, Status]:
        """Ended tasks stay listed for some minutes, even without accounting."""
        selection = [*_on(job.cluster), f"--jobs={job.id}", "--states=all"]
        try:
            listing = _call("squeue", *selection, "--noheader", "--array", "--format=%K|%T|%S|%P|%r")
        except ClientFailed as error:
            if "Invalid job id" in error.output:
                return {}
            raise
        rows = re.findall(r"^(\d+)\|(\w+)\|([^|]*)\|([^|]*)\|(.*)", listing, re.MULTILINE)
        return {int(number): _status(*fields) for number, *fields in rows if int(number) in numbers}

    def cancel(self, job: Job, numbers: Collection[int] = ()) -> None:
        try:
            _call("scancel", *_on(job.cluster), *([f"{job.id}_{number}" for number in numbers] or [job.id]))
        except ClientFailed as error:
            if not re.search("Invalid job id|already completing", error.output):
                raise


def _call(*command: str, folder: Path | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if not _USERS_SETTINGS.fullmatch(name)}
    return call(*command, folder=folder, environment=environment)


def _status(state: str, started: str, partitions: str, reason: str) -> Status:
    if state == "RUNNING":
        return Status(Phase.RUNNING, started=started)
    if state in ("SUSPENDED", "STOPPED"):
        return Status(Phase.PAUSED, f"is {state.lower()}", started)
    if state in _ENDED_QUIETLY:
        return Status(Phase.ENDED)
    if state in _FAILED:
        return Status(Phase.ENDED, f"ended as {state}")
    if state in _HELD or _HELD_AFTER_FAILURE.search(reason):
        return Status(Phase.STUCK, f"is held: {reason} ({state})")
    if state != "PENDING":
        return Status(Phase.WAITING, f"is in the state {state}")
    # With several partitions to choose from, the reason holds for only one of them.
    if _IMPOSSIBLE.search(reason) and "," not in partitions:
        return Status(Phase.IMPOSSIBLE, f"can never start: {reason}")
    return Status(Phase.WAITING, f"is waiting: {reason}")


def _clusters(arguments: Sequence[str]) -> str | None:
    """The clusters to which sbatch sends a job with these arguments; None for the local one."""
    if named := re.findall(r"^(?:-M\n?|--clusters?[=\n])(.+)", "\n".join(arguments), re.MULTILINE):
        return str(named[-1])
    return os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")


def _on(clusters: str | None) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


def _resource_flags(resources: str) -> list[str]:
    """`mem=4G,time=60` becomes `--mem=4G --time=60`. Flags pass as they are."""
    if resources.strip().startswith("-"):
        return resources.split()
    # A comma begins the next resource only if a name follows it, as in nodelist=a,b,mem=1G.
    return [_flag(resource.strip()) for resource in re.split(r",(?=\s*[\w-]+=)", resources) if resource.strip()]


def _flag(resource: str) -> str:
    """Grid Engine's h_vmem and h_rt are understood too, with the units that they have there."""
    name, _, value = resource.partition("=")
    if name == "h_vmem":
        return f"--mem={_memory(value)}"
    if name in ("mem", "mem-per-cpu") and "." in value:
        return f"--{name}={_memory(value.upper() if value[-1].isalpha() else value + 'M')}"
    if name == "h_rt":  # seconds, or hours:minutes:seconds of which any may be empty
        parts = ["0", value] if value.isdigit() else [part or "0" for part in value.split(":")]
        return f"--time={':'.join(parts)}"
    return f"--{resource}"


def _memory(size: str) -> str:
    """One of Grid Engine's sizes as Slurm takes it: a whole number with a capital unit."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)([kmgtKMGT]?)", size)
    if not found or re.fullmatch(r"\d+[KMGT]", size):
        return size
    return f"{math.ceil(float(found[1]) * _BYTES[found[2]] / 2**20)}M"
