"""A round that runs together is one job, on the real schedulers that `scripts/test --clusters` starts."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from clusters import SGE, SLURM, wrap
from exchanging import let_workers_import_this
from harness import is_alive, run, start, wait_for, write

from shards.executors.protocol import usable_cores

pytestmark = pytest.mark.slow

DRIVER = """
import json, sys
from exchanging import finished, make_tasks, pids, started
from shards.errors import RunError

executor, trouble, retries, settings = sys.argv[1:]
try:
    with started(executor, **json.loads(settings)) as running:
        print(len(pids(finished(running, make_tasks(4, trouble=trouble), int(retries)))))
except (RunError, KeyboardInterrupt) as error:
    sys.exit(str(error))
"""


@pytest.fixture(params=[SGE, SLURM], ids=lambda cluster: cluster.name)
def cluster(request, monkeypatch):
    let_workers_import_this(monkeypatch)
    return request.param.required()


def driver(cluster, trouble="", retries=0, **settings):
    """The command of a round of four tasks, which prints how many processes they had."""
    path = wrap({cluster.submit: 'echo "$*" >>$HERE/submitted; exec $REAL "$@"'})
    variables = [f"PYTHONPATH={os.environ['PYTHONPATH']}", path]
    program = [sys.executable, write("driver.py", DRIVER), cluster.name, trouble, retries, json.dumps(settings)]
    return [*cluster.inside.split(), "env", *variables, *program]


def arrays():
    return re.findall(r"(?:-t |--array=)(\S+)", Path("submitted").read_text())


def test_one_job_holds_all_tasks_and_a_finished_round_is_not_run_again(cluster):
    command = driver(cluster, processes=2)
    assert run(command).stdout == run(command).stdout == "1\n"
    assert [array.partition("%")[0] for array in arrays()] == ["1-1"]
    assert "task 3 is done" in Path("log.0").read_text()
    Path("result.2").unlink()
    run(command)
    assert len(arrays()) == 2


def test_a_job_that_is_killed_is_tried_again(cluster):
    assert re.search("task 0 failed: job .*status 137", run(driver(cluster, "die", retries=1)).stderr)
    assert len(arrays()) == 2


@pytest.mark.parametrize(("trouble", "timeout", "reason"), [("raise", None, "last words"), ("hang", 1, "longer than")])
def test_a_job_that_fails_for_good_says_why(cluster, trouble, timeout, reason):
    assert reason in run(driver(cluster, trouble, timeout=timeout, job_name=f"one_{os.getpid()}"), 1).stderr
    assert f"one_{os.getpid()}" not in run(f"{cluster.inside} {cluster.queue}").stdout


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_job_uses_its_cores_and_names_the_task_that_failed(cluster):
    two = {"sge": "-pe smp 2", "slurm": "--cpus-per-task=2"}[cluster.name]
    done = run(driver(cluster, "raise", retries=1, scheduler_args=two))
    assert (done.stdout, "task 1 failed: KeyError" in done.stderr) == ("2\n", True)
    assert "last words" in Path("log.1").read_text()


def test_ctrl_c_ends_the_job_and_all_its_workers(cluster):
    process = start(driver(cluster, "hang", scheduler_args={"sge": "-pe smp 2", "slurm": "-c 2"}[cluster.name]))
    hanging = wait_for(lambda: Path("met.hang").exists() and Path("met.hang").read_text().split())
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    wait_for(lambda: not is_alive(int(hanging[0])), 20)


def test_another_users_job_of_the_same_name_is_left_alone(cluster):
    """Two users can have a work folder at the same path, one after the other, and root may cancel any job."""
    name = f"shared_{os.getpid()}"
    submit = {"sge": f"qsub -h -b y -N {name} true", "slurm": f"sbatch --hold -J {name} --wrap true"}[cluster.name]
    run(f"{cluster.inside} setpriv --reuid=nobody --regid=nogroup --clear-groups {submit}", cwd="/")
    try:
        assert run(driver(cluster, job_name=name)).stderr == ""
        assert name in run(f"{cluster.inside} {cluster.queue} -u nobody").stdout
    finally:
        run(f"{cluster.inside} {cluster.delete} {name} -u nobody")
