"""What the benchmarks share: running a command under measurement, and reporting repeats."""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import click

MULTI30K = Path(os.environ.get("SHARDTUNE_DATA", Path(__file__).resolve().parents[2] / "shared")).resolve() / "multi30k"


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, with the children that were waited for
    wall: float
    memory: float  # the largest process's peak, in MB


# A child starts with its parent's peak memory, so a small process in between does the measuring.
_METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp("sh", ["sh", "-c", f"({sys.argv[1]}) >&2"], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def measure(command: str) -> Cost:
    """Run a shell command, whose output is shown only if it fails."""
    start = time.monotonic()
    done = subprocess.run([sys.executable, "-S", "-c", _METER, command], capture_output=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    cpu, memory = map(float, done.stdout.split())
    return Cost(cpu, time.monotonic() - start, memory)


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, with the least and the most."""
    median = f"{statistics.median(values):.{digits}f}"
    return median if len(values) == 1 else f"{median} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def show(what: str, command: str, repeats: int = 3) -> None:
    cpu, wall, memory = zip(*(measure(command) for _ in range(repeats)), strict=True)
    print(f"{what}: {spread(cpu)} s of CPU, {spread(wall)} s in all, {spread(memory, 0)} MB", flush=True)


def history(folder: str) -> list[Any]:
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def multi30k(part: str) -> list[str]:
    return gzip.decompress((MULTI30K / f"{part}.de-en.gz").read_bytes()).decode().splitlines(keepends=True)


def benchmarks(about: str | None) -> click.Group:
    """A group of commands, each of which runs in a scratch folder."""

    @click.group(help=about)
    @click.pass_context
    def main(context: click.Context) -> None:
        context.with_resource(chdir(context.with_resource(tempfile.TemporaryDirectory())))

    return main
