"""Grid Engine, through qsub, qstat, qdel and, where a site offers them, qacct, qalter and qselect."""

import itertools
import os
import pwd
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from shards.errors import InputError
from shards.executors.scheduler import ClientFailed, Job, Phase, Refusal, Status, call

_UNREACHABLE = re.compile(
    r"commlib|unable to (contact|send message)|failed receiving gdi|can't connect"
    r"|connection (refused|reset)|timed? ?out",
    re.IGNORECASE,
)
_JOB_LIMIT_STATUS = 25  # with which qsub exits at max_u_jobs or max_jobs
_RESCHEDULED = "25"  # the accounting's `failed` for a run that the scheduler ended in order to start it anew
_NO_QUEUE = "no suitable queues"
_NOT_OFFERED = "requests unknown resource"


class GridEngine:
    """The `Scheduler` for Grid Engine and its descendants."""

    task_variable = "SGE_TASK_ID"

    def __init__(self, resources: str | None, arguments: Sequence[str]) -> None:
        self._resources = resources or "h_vmem=5G"
        self._arguments = arguments

    def submit_command(self, name: str, tasks: int, limit: int | None) -> list[str]:
        return [
            *("qsub", "-terse", "-N", name, "-t", f"1-{tasks}"),
            *(("-tc", str(limit)) if limit else ()),
            *("-w", "e"),  # refuse a request that no queue can meet, which would wait for ever
            *("-l", self._resources),
            *("-cwd", "-j", "y", "-o", "/dev/null", "-S", "/bin/sh"),
            *("-b", "n", "-r", "n", "-sync", "n"),  # the defaults, which an sge_request file may have changed
            *self._arguments,
        ]

    def submit(self, command: list[str], folder: Path) -> Job:
        try:
            printed = call(*command, folder=folder)
        except ClientFailed as error:
            if _NO_QUEUE not in error.output:
                raise
            _refuse_if_impossible(command, folder)
            printed = call(*_verifying(command, "n"), folder=folder)
        if ids := re.findall(r"^(\d+)(?:\.[\d:-]+)?\s*$", printed, re.MULTILINE):
            return Job(ids[-1])
        raise ClientFailed(f"qsub gave no job id, but: {printed.strip()}")

    def diagnose(self, error: ClientFailed) -> Refusal:
        if error.status == _JOB_LIMIT_STATUS:
            return Refusal.TOO_MANY_JOBS
        if _NO_QUEUE in error.output:
            return Refusal.IMPOSSIBLE
        if re.search(r"more than \d+ tasks", error.output):
            return Refusal.ARRAY_TOO_LARGE
        if error.status is None or _UNREACHABLE.search(error.output):
            return Refusal.UNREACHABLE
        return Refusal.UNKNOWN

    def find(self, name: str, folder: Path | None = None) -> list[Job]:
        records = re.split(r"^job_number:\s*", _details(name), flags=re.MULTILINE)[1:]
        own = [record for record in records if re.search(rf"^uid:\s*{os.getuid()}\s*$", record, re.MULTILINE)]
        return [Job(record.split()[0]) for record in own if folder is None or folder.name in record]

    def poll(self, job: Job, numbers: Collection[int], explain: bool) -> dict[int, Status]:
        listed = _listed(job)
        unreachable = _optional_call("qselect", "-qs", "u").split() if explain else []
        statuses = {number: _status(listed[number], unreachable) for number in numbers if number in listed}
        unlisted = [number for number in numbers if number not in listed]
        stuck = [number for number, status in statuses.items() if status.phase is Phase.STUCK]
        if not (unlisted or stuck or explain):
            return statuses

        details = _details(job.id)
        errors = {int(number): text for number, text in re.findall(r"^error reason\s*(\d+):\s*(.*)", details, re.M)}
        for number in stuck:
            statuses[number] = _error_state(errors.get(number) or next(iter(errors.values()), "see qstat -j"))
        if unlisted:
            running = {int(number) for number in re.findall(r"^usage\s*(\d+):", details, re.MULTILINE)}
            ended = _accounted(job)
            for number in unlisted:
                if number in errors:
                    statuses[number] = _error_state(errors[number])
                elif number in running:
                    statuses[number] = Status(Phase.RUNNING)
                elif number in ended:
                    statuses[number] = ended[number]
                elif details:  # a filter may hide it; if it is gone instead, that shows when the whole job is
                    statuses[number] = Status(Phase.WAITING)
        if explain and Status(Phase.WAITING) in statuses.values():
            explained = Status(Phase.WAITING, f"is waiting: {_why_waiting(job, details)}")
            statuses |= {number: explained for number, status in statuses.items() if status == Status(Phase.WAITING)}
        return statuses

    def cancel(self, job: Job, numbers: Collection[int] = ()) -> None:
        try:
            call("qdel", *([f"{job.id}.{number}" for number in numbers] or [job.id]))
        except ClientFailed as error:
            if not re.search("does not exist|already in deletion", error.output):
                raise


def _optional_call(*command: str) -> str:
    """What a client prints that a site need not offer; nothing if it is missing or fails."""
    try:
        return call(*command)
    except (ClientFailed, InputError):
        return ""


def _verifying(command: list[str], level: str) -> list[str]:
    """The same qsub command at another level of verification."""
    return [level if before == "-w" else word for before, word in itertools.pairwise(["", *command])]


def _refuse_if_impossible(command: list[str], folder: Path) -> None:
    """Find out whether a job that `-w e` has refused can really never run.

    That test knows only what is configured. It takes a resource that hosts measure, such as mem_free, for one that
    nobody offers. `-w v` gives its reasons, and `-w p` those for the cluster as it is now. Neither submits the job.
    """
    for level in ("v", "p"):
        try:
            call(*_verifying(command, level), folder=folder)
        except ClientFailed as error:
            if _NO_QUEUE not in error.output:
                raise
            reasons = [line for line in error.output.splitlines() if re.search(r"Job \d+", line)]
            not_offered = [_NOT_OFFERED in reason for reason in reasons]
            if reasons and (not any(not_offered) if level == "v" else all(not_offered)):
                raise


def _numbers(ranges: str) -> Iterator[int]:
    """The task numbers in a list such as 1,4-9:1."""
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", ranges):
        yield from range(int(first), int(last or first) + 1, int(step or 1))


def _user() -> str:
    """The account that owns our jobs, whatever $USER says."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return "*"


def _listed(job: Job) -> dict[int, ElementTree.Element]:
    """qstat's entry for each task of the job that it shows.

    An sge_qstat file may hide tasks or spoil the listing. Its filters by state and by user are overridden here;
    the others cannot be, so a task that is missing here need not have left the queue.
    """
    entries: dict[int, ElementTree.Element] = {}
    with suppress(ClientFailed, ElementTree.ParseError):
        for entry in ElementTree.fromstring(call("qstat", "-xml", "-s", "prs", "-u", _user())).iter("job_list"):
            if entry.findtext("JB_job_number") == job.id:
                entries |= dict.fromkeys(_numbers(entry.findtext("tasks", "")), entry)
    return entries


def _details(job: str) -> str:
    """What `qstat -j` says of a job's id or name, which no filter affects. Empty if there is no such job."""
    try:
        return call("qstat", "-j", job)
    except ClientFailed as error:
        if "do not exist" in error.output:
            return ""
        raise


def _status(entry: ElementTree.Element, unreachable_queues: Collection[str]) -> Status:
    """Reads the state's letters: d(eleted), E(rror), h(eld), r(unning), s, S or T (suspended), t(ransferring)."""
    state, queue = entry.findtext("state", ""), entry.findtext("queue_name", "")
    started = entry.findtext("JAT_start_time", "")
    if "d" in state:  # it stays so for as long as its host is down
        return Status(Phase.ENDED, f"was deleted (state {state})")
    if "E" in state:
        return Status(Phase.STUCK)
    if set(state) & set("sST"):
        return Status(Phase.PAUSED, f"is suspended (state {state})", started)
    if queue in unreachable_queues:
        return Status(Phase.PAUSED, f"is in the queue {queue}, whose host does not answer", started)
    if set(state) & set("rt"):
        return Status(Phase.RUNNING, started=started)
    return Status(Phase.WAITING, f"is on hold (state {state})" if "h" in state else "")


def _error_state(reason: str) -> Status:
    return Status(Phase.STUCK, f"is in the error state: {reason.strip()}")


def _why_waiting(job: Job, details: str) -> str:
    """The first few of the scheduler's reasons. Many sites keep none, and then qalter can work them out."""
    reasons = details.partition("scheduling info:")[2]
    if not reasons.strip() or "turned off" in reasons:
        try:
            reasons = call("qalter", "-w", "p", job.id)
        except ClientFailed as error:
            reasons = error.output
        except InputError:
            reasons = ""
    lines = [line.strip() for line in reasons.splitlines() if line.strip() and "verification:" not in line]
    return "; ".join(lines[:3]) or "Grid Engine gives no reason"


def _accounted(job: Job) -> dict[int, Status]:
    """The tasks whose end is on record. The accounting lags, and omits tasks that were deleted while they waited."""
    statuses = {}
    for record in _optional_call("qacct", "-j", job.id).split("=" * 20):
        fields = {key: " ".join(value.split()) for key, value in re.findall(r"^(\w+) +(.*)", record, re.MULTILINE)}
        failed, status = fields.get("failed") or "0", fields.get("exit_status", "0")
        if fields.get("taskid", "").isdigit() and failed.split()[0] != _RESCHEDULED:
            reason = f"was deleted, killed or failed (exit status {status}, failed {failed})"
            statuses[int(fields["taskid"])] = Status(Phase.ENDED, "" if failed == status == "0" else reason)
    return statuses
