"""Grid Engine's clients."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from xml.etree import ElementTree

from shards.executors.protocol import Failure
from shards.executors.scheduler import ClientFailed, Status, call


def _numbers(ranges: str) -> Iterator[int]:
    """Of a list such as 1,4-9:1."""
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", ranges):
        yield from range(int(first), int(last or first) + 1, int(step or 1))


def _jobs() -> list[ElementTree.Element]:
    try:
        return list(ElementTree.fromstring(call("qstat", "-xml")).iter("job_list"))
    except ElementTree.ParseError as error:
        raise ClientFailed(f"the answer of qstat cannot be read: {error}") from None


def _error_reason(job: str) -> str:
    with suppress(ClientFailed):
        if found := re.search(r"error reason\s*\d*:\s*(.*)", call("qstat", "-j", job)):
            return found[1].strip()
    return f"see 'qstat -j {job}'"


@cache
def _array_limit() -> int:
    with suppress(ClientFailed):
        if found := re.search(r"max_aj_tasks\s+([1-9]\d*)", call("qconf", "-sconf")):
            return int(found[1])
    return 75_000


@dataclass(frozen=True)
class GridEngine:
    resources: str | None
    arguments: Sequence[str]
    task_variable = "SGE_TASK_ID"

    def submit_command(self, name: str, tasks: int, limit: int | None) -> list[str]:
        return [
            *("qsub", "-terse", "-N", name, "-t", f"1-{tasks}", *(("-tc", str(limit)) if limit else ())),
            *("-w", "e"),  # a request that no queue can meet would wait for ever
            *("-l", self.resources or "h_vmem=5G"),
            *("-cwd", "-j", "y", "-o", "/dev/null", "-S", "/bin/sh", "-b", "n", "-r", "n"),
            *self.arguments,
        ]

    def poll(self, job: str) -> dict[int, Status]:
        statuses, reason = dict[int, Status](), None
        for entry in _jobs():
            if entry.findtext("JB_job_number") == job:
                state = entry.findtext("state", "")
                if "E" in state:
                    reason = reason or Failure(f"is in the error state {state}: {_error_reason(job)}")
                status = Status("r" in state or "t" in state, reason if "E" in state else None)
                statuses |= dict.fromkeys(_numbers(entry.findtext("tasks", "")), status)
        return statuses

    def endings(self, job: str) -> dict[int, str]:
        endings = {}
        with suppress(ClientFailed):  # it knows no such job yet
            for record in call("qacct", "-j", job).split("=" * 20):
                fields = {key: value.strip() for key, value in re.findall(r"^(\w+) +(.*)", record, re.MULTILINE)}
                if fields.get("taskid", "").isdigit():
                    failed, status = fields.get("failed", "0"), fields.get("exit_status", "0")
                    ending = f"was deleted, killed or failed (exit status {status}, failed {' '.join(failed.split())})"
                    endings[int(fields["taskid"])] = "" if failed == status == "0" else ending
        return endings

    def has_jobs(self, name: str) -> bool:
        return any(entry.findtext("JB_name") == name for entry in _jobs())

    def cancel(self, name: str) -> None:
        call("qdel", name)

    def cancel_tasks(self, job: str, numbers: Sequence[int]) -> None:
        call("qdel", ",".join(f"{job}.{number}" for number in numbers))

    def most_tasks(self) -> int:
        return _array_limit()
