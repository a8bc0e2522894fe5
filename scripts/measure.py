"""What the benchmarks share: running a command under measurement, and reporting repeats."""

import gzip
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import chdir, suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, NamedTuple

import click

MULTI30K = Path(os.environ.get("SHARDTUNE_DATA", Path(__file__).resolve().parents[2] / "shared")).resolve() / "multi30k"

_CALLED_FROM = Path.cwd()


class _Existing(click.Path):
    """An absolute path, as a benchmark is in its scratch folder by the time that its arguments are read."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(_CALLED_FROM / value, param, ctx)


EXISTING = _Existing(exists=True, resolve_path=True)


class Cost(NamedTuple):
    """What one run of a command took."""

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


class SentenceCost(NamedTuple):
    """What a command costs for each sentence, apart from its start-up."""

    milliseconds: float  # of CPU
    start_up: float  # seconds of CPU for a run on one sentence
    memory: float


def per_sentence(command: str, sentences: int) -> SentenceCost:
    """Run a command with {} replaced by 1, and then by the number of sentences."""
    start, whole = (measure(command.replace("{}", str(count))) for count in (1, sentences))
    return SentenceCost(1000 * (whole.cpu - start.cpu) / (sentences - 1), start.cpu, whole.memory)


def write_sample(bitext: str | Path, sentences: int, sample: str) -> None:
    """Copy so many lines of a plain file, at even spaces."""
    lines = Path(bitext).read_bytes().splitlines(keepends=True)
    Path(sample).write_bytes(b"".join(lines[(2 * i + 1) * len(lines) // (2 * sentences)] for i in range(sentences)))


def megabytes_in(folder: str) -> float:
    return sum(path.stat().st_size for path in Path(folder).iterdir()) / 2**20


def _signal_tree(process: int, number: int) -> None:
    with suppress(OSError):  # it has ended
        os.kill(process, number)
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                _signal_tree(int(child), number)


def in_turns(turns: Mapping[str, float]) -> list[float]:
    """Each command's wall time, when they run by turns of so many seconds. Changes in load then hit all alike."""
    started, walls = dict[str, subprocess.Popen[bytes]](), dict.fromkeys(turns, 0.0)
    while waiting := [command for command in turns if command not in started or started[command].poll() is None]:
        for command in waiting:
            start = time.monotonic()
            if command not in started:
                started[command] = subprocess.Popen(command.split(), stdout=DEVNULL, stderr=DEVNULL)
            _signal_tree(started[command].pid, signal.SIGCONT)
            try:
                started[command].wait(turns[command])
            except subprocess.TimeoutExpired:
                _signal_tree(started[command].pid, signal.SIGSTOP)
            walls[command] += time.monotonic() - start
    if failed := [command for command, process in started.items() if process.returncode]:
        raise SystemExit(f"{failed[0]} failed")
    return list(walls.values())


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
