"""What the benchmarks share: running a command under measurement, and reporting repeats."""

import gzip
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

MULTI30K = Path(os.environ.get("SHARDTUNE_DATA", Path(__file__).resolve().parents[2] / "shared")).resolve() / "multi30k"


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, with the children that were waited for
    wall: float
    memory: float  # the largest process's peak, in MB


def measure(command: str) -> Cost:
    """Run a shell command, whose output is shown only if it fails."""
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        process = subprocess.Popen(command, shell=True, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - start, status
        if status:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read().decode(errors='replace')[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, with the least and the most."""
    median = f"{statistics.median(values):.{digits}f}"
    return median if len(values) == 1 else f"{median} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def multi30k(part: str) -> list[str]:
    return gzip.decompress((MULTI30K / f"{part}.de-en.gz").read_bytes()).decode().splitlines(keepends=True)


@contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield
