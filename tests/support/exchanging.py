"""Tasks that exchange messages and make trouble, for the tests of every executor."""

import json
import os
import time
from contextlib import closing
from pathlib import Path

from shards.executors import EXECUTORS, ExecutorSettings
from shards.executors.protocol import Task
from shards.executors.retry import complete


def _make_trouble(kind):
    """Only the first time."""
    if kind and not Path(f"met.{kind}").exists():
        Path(f"met.{kind}").write_text(f"{os.getpid()} {os.getppid()}")
        if kind == "die":
            os.kill(os.getpid(), 9)
        if kind == "raise":
            print("last words")
            raise KeyError("no luck")
        time.sleep(300)


def _message(number, step, size):
    if not size:
        return [100 * step + number]
    import numpy as np

    values = np.arange(size) + 100.0 * step + number
    return [np.ones(8 * size + 1, np.uint8), np.asfortranarray([values, values]), values[::-1], values]


def swap(tasks, exchange):
    """Exchanges three messages for each task. A result has the first number of all that were received."""
    began, size, seen, kept = time.time(), tasks[0].arguments["size"], [], []
    for step in range(3):
        own = [_message(task.arguments["number"], step, size) for task in tasks]
        received = exchange(own)
        assert all(any(message is other for other in received) for message in own), "its own were copied"
        kept += received
        for task in tasks if step == 1 else ():
            _make_trouble(task.arguments["trouble"])
    for message in kept:  # each must outlast the later exchanges
        seen.append(int(message[-1][0]) if size else message[0])
        if size:
            expected = _message(seen[-1], 0, size)
            assert all((a == b).all() and a.flags.aligned for a, b in zip(message, expected, strict=True))
    mapped = "memfd:messages" in Path("/proc/self/maps").read_text()
    time.sleep(tasks[0].arguments["pause"])
    for task in tasks:
        print(f"{task.title} is done")
        result = {"seen": seen, "pid": os.getpid(), "mapped": mapped, "from": began, "to": time.time()}
        Path(f"{task.result}.part").write_text(json.dumps(result))
        Path(f"{task.result}.part").rename(task.result)


def make_tasks(count, size=0, trouble=None, pause=0, name="result"):
    """The last one makes the `trouble`."""
    return [
        Task(
            f"task {number}",
            f"{__name__}:swap",
            {"number": number, "size": size, "pause": pause, "trouble": trouble if number == count - 1 else None},
            str(Path(f"{name}.{number}").absolute()),
            str(Path(f"log.{number}").absolute()),
        )
        for number in range(count)
    ]


def started(executor, **settings):
    chosen = {"most_tasks": 9, "job_name": f"swap_{os.urandom(4).hex()}", "folder": Path.cwd()} | settings
    return closing(EXECUTORS[executor].start(ExecutorSettings(**chosen)))


def finished(executor, tasks, retries=0, together=True, watch=lambda: None):
    """The results, once it is checked that each task has seen the messages that it should."""
    complete(executor, tasks, retries, watch, together)
    results = [json.loads(Path(task.result).read_text()) for task in tasks]
    for own, result in enumerate(results):
        senders = range(len(tasks)) if together else [own]
        assert result["seen"] == [100 * step + number for step in range(3) for number in senders]
    return results


def pids(results):
    return {result["pid"] for result in results}


def let_workers_import_this(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
