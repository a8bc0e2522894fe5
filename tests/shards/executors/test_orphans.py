"""What a task has started ends with its worker, even in a process group or session of its own."""

import os
import signal
import sys
from pathlib import Path

import pytest
from clusters import mpirun
from harness import is_alive, start, wait_for, write

DRIVER = """
import os, signal, subprocess, sys
from contextlib import closing
from pathlib import Path
from shards.executors import EXECUTORS, ExecutorSettings
from shards.executors.protocol import WORKER, Task

def task(tasks, exchange):
    Path("worker").write_text(str(os.getpid()))
    subprocess.run(tasks[0].arguments["wrapper"] + " sh -c 'echo $$ >child; exec sleep 300'; true", shell=True)

if __name__ == "__main__":
    executor, wrapper = sys.argv[1:]
    os.environ["PYTHONPATH"] = os.pathsep.join([os.getcwd(), *sys.path])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    hanging = Task("task", "driver:task", {"wrapper": wrapper}, "result", "log")
    if executor == "job":
        Path("tasks").write_text(hanging.to_json())
        os.execv(WORKER[0], [*WORKER, "job", "tasks", "1"])
    with closing(EXECUTORS[executor].start(ExecutorSettings(1, 1, None, "driver", "", Path(), None, ""))) as started:
        started.run([hanging], lambda: None)
"""


def pid_in(name):
    return int(wait_for(lambda: Path(name).exists() and Path(name).read_text()))


@pytest.mark.parametrize(
    ("executor", "wrapper", "victim", "number"),
    [
        ("local", "timeout 300", "driver", signal.SIGTERM),
        ("local", "timeout 300", "driver", signal.SIGKILL),
        ("local", "timeout 300", "worker", signal.SIGKILL),
        ("local", "env -i timeout 300", "worker", signal.SIGKILL),
        ("local", "setsid --wait", "driver", signal.SIGTERM),
        ("job", "timeout 300", "worker", signal.SIGKILL),
        ("mpi", "timeout 300", "driver", signal.SIGTERM),
        ("mpi", "timeout 300", "worker", signal.SIGKILL),
    ],
)
def test_a_child_is_not_left_running(executor, wrapper, victim, number):
    launcher = f"{mpirun()} -n 1" if executor == "mpi" else ""
    driver = start(f"{launcher} {sys.executable} {write('driver.py', DRIVER)} {executor} '{wrapper}'")
    child = pid_in("child")
    bystander = start("sleep 60")
    try:
        os.kill(driver.pid if victim == "driver" else pid_in("worker"), number)
        driver.communicate(timeout=60)
        wait_for(lambda: not is_alive(child), 20)
        assert is_alive(bystander.pid)
    finally:
        bystander.kill(), bystander.communicate()
        if is_alive(child):
            os.kill(child, signal.SIGKILL)
