"""States and answers that the one-node schedulers of test_clusters.py cannot be brought to give, from stand-in clients."""

import json
import logging
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import script

from shards.errors import InputError, RunError
from shards.executors import EXECUTORS, ExecutorSettings, tracking
from shards.executors.protocol import Task
from shards.executors.scheduler import Job, Phase
from shards.executors.sge import GridEngine
from shards.executors.slurm import Slurm


class Clock:
    """Time that passes only by sleeping, and at once."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch, caplog):
    clock = Clock()
    for module in ("batch", "tracking", "reminder"):
        monkeypatch.setattr(f"shards.executors.{module}.time", clock)
    monkeypatch.setattr(logging.getLogger("shardtune"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("shardtune"), "propagate", False)
    return clock


@pytest.fixture
def clients(monkeypatch):
    """Makes the given scripts the only programs on the PATH. Their calls are listed in the file `calls`."""

    def install(**bodies):
        Path("bin").mkdir()
        for name, body in bodies.items():
            script(f"bin/{name}", f'cd {Path.cwd()}; echo {name} "$@" >>calls\n{body}')
        monkeypatch.setenv("PATH", str(Path("bin").absolute()))

    return install


def settings(resources=None, arguments="", timeout=None):
    return ExecutorSettings(None, 1, timeout, "none", "ours", Path.cwd(), resources, arguments)


def run_one_task(executor, watch=lambda: None, **chosen):
    started = EXECUTORS[executor].start(settings(**chosen))
    try:
        return started.run([Task("task", "none:none", {}, str(Path("result").absolute()), "log")], watch)
    finally:
        started.close()


def finish_at(clock, seconds):
    return lambda: clock.now >= seconds and Path("result").touch()


@pytest.mark.parametrize("name", EXECUTORS)
def test_describing_a_round_starts_and_writes_nothing(name, monkeypatch):
    monkeypatch.delattr("subprocess.Popen")
    assert "17" in EXECUTORS[name].describe(settings(), 17)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("resources", "flags"),
    [
        ("mem=4G,time=60", "--mem=4G --time=60"),
        ("nodelist=a,b,mem=1.5G", "--nodelist=a,b --mem=1536M"),
        ("h_vmem=5G,h_rt=90", "--mem=5G --time=0:90"),
        ("h_vmem=1.5G,h_rt=2::", "--mem=1536M --time=2:0:0"),
        ("h_vmem=1g", "--mem=954M"),
        ("h_vmem=2147483648", "--mem=2048M"),
        ("--mem=1G --exclusive", "--mem=1G --exclusive"),
    ],
)
def test_resources_become_slurms_flags(resources, flags):
    assert f"--output=/dev/null {flags} job.sh" in EXECUTORS["slurm"].describe(settings(resources), 1)


@pytest.mark.parametrize(
    ("row", "phase"),
    [
        ("PENDING|N/A|a|QOSMinGRES", Phase.IMPOSSIBLE),
        ("PENDING|N/A|a|QOSMaxMemoryPerNode", Phase.IMPOSSIBLE),
        ("PENDING|N/A|a|AssocMaxWallDurationPerJobLimit", Phase.IMPOSSIBLE),
        ("PENDING|N/A|a|PartitionTimeLimit", Phase.IMPOSSIBLE),
        ("PENDING|N/A|a,b|PartitionTimeLimit", Phase.WAITING),
        ("PENDING|N/A|a|PartitionNodeLimit", Phase.WAITING),
        ("PENDING|N/A|a|InvalidAccount", Phase.WAITING),
        ("PENDING|N/A|a|QOSMaxCpuPerUserLimit", Phase.WAITING),
        ("PENDING|N/A|a|launch failed requeued held", Phase.STUCK),
        ("PENDING|N/A|a|JobHoldMaxRequeue", Phase.STUCK),
        ("SPECIAL_EXIT|N/A|a|JobHeldUser", Phase.STUCK),
        ("SUSPENDED|noon|a|None", Phase.PAUSED),
        ("COMPLETING|noon|a|None", Phase.ENDED),
    ],
)
def test_slurms_states(clients, row, phase):
    clients(squeue=f"echo '1|{row}'")
    assert Slurm(None, []).poll(Job("7"), [1], False)[1].phase is phase


@pytest.mark.parametrize(
    ("state", "queue", "phase"),
    [
        ("dr", "up", Phase.ENDED),
        ("Rr", "up", Phase.RUNNING),
        ("r", "down", Phase.PAUSED),
        ("S", "up", Phase.PAUSED),
        ("Rq", "", Phase.WAITING),
    ],
)
def test_grid_engines_states(clients, state, queue, phase):
    entry = f"<JB_job_number>7</JB_job_number><state>{state}</state><queue_name>{queue}</queue_name><tasks>1</tasks>"
    clients(qstat=f"echo '<job_info><job_list>{entry}</job_list></job_info>'", qselect="echo down")
    assert GridEngine(None, []).poll(Job("7"), [1], True)[1].phase is phase


@pytest.mark.parametrize(
    ("name", "client", "refusal"),
    [
        ("sge", "qsub", "job rejected: you tried to submit a job with more than 2 tasks"),
        ("slurm", "sbatch", "Batch job submission failed: Invalid job array specification"),
    ],
)
def test_a_round_over_the_limit_on_arrays_runs_as_several(clients, clock, name, client, refusal):
    submit = f"""case "$*" in *1-[345]*) echo '{refusal}' >&2; exit 1;; esac; echo 7"""
    clients(**{client: submit}, qstat="", squeue="")
    tasks = [Task("task", "none:none", {}, str(Path(f"result.{number}").absolute()), "log") for number in range(5)]
    ran = []

    def run_what_was_submitted():
        for task_list in Path().glob("job.*/tasks.jsonl"):
            ran.append([json.loads(line)["result"] for line in task_list.read_text().splitlines()])
            task_list.unlink()
        for result in ran[-1]:
            Path(result).touch()

    with closing(EXECUTORS[name].start(settings())) as executor:
        assert executor.run(tasks, run_what_was_submitted) == {}
    assert [len(array) for array in ran] == [2, 2, 1]
    assert all(task.done for task in tasks)


@pytest.mark.parametrize("arguments", ["-M other", "-Mother", "--clusters=first,other"])
def test_a_job_on_another_cluster_is_followed_and_cancelled_there(clients, clock, arguments):
    squeue = (
        """case "$*" in *--clusters=other\\ --jobs=7*) echo 'CLUSTER: other'; echo '1|RUNNING|noon|a|None';; esac"""
    )
    clients(sbatch="echo '7;other'", squeue=squeue, scancel="")
    assert "ran longer" in run_one_task("slurm", arguments=arguments, timeout=5)[0].reason
    calls = Path("calls").read_text().splitlines()
    assert "scancel --clusters=other 7" in calls
    assert all("--clusters=" in call for call in calls if call.startswith("squeue"))


@pytest.mark.parametrize("interruption", ["PENDING|N/A", "SUSPENDED|noon", "RUNNING|later"])
def test_only_the_present_run_of_a_task_counts_towards_its_timeout(clients, clock, interruption):
    clients(sbatch="echo 7", squeue='case "$*" in *--jobs*) read row <state; echo "1|$row|a|None";; esac', scancel="")

    def watch():
        Path("state").write_text("RUNNING|noon" if clock.now < 40 else interruption)
        if clock.now > 80 and interruption != "RUNNING|later":
            Path("state").write_text("RUNNING|noon")
        finish_at(clock, 90)()

    assert run_one_task("slurm", watch, timeout=60) == {}


def test_a_long_wait_shows_its_reason_ever_more_rarely(clients, clock, caplog):
    clients(sbatch="echo 7", squeue="""case "$*" in *--jobs*) echo '1|PENDING|N/A|a|PartitionNodeLimit';; esac""")
    assert run_one_task("slurm", finish_at(clock, 1000)) == {}
    assert len(caplog.messages) == 5
    assert all(message.endswith("job 7 (1 task) is waiting: PartitionNodeLimit") for message in caplog.messages)


def test_a_full_queue_is_awaited_beyond_the_limit_for_silence(clients, clock):
    clients(qsub="echo x >>tries; [ $(/usr/bin/wc -l <tries) -gt 20 ] || exit 25; echo 7.1-1:1", qstat="")
    assert run_one_task("sge", finish_at(clock, 0)) == {}
    assert clock.now > tracking.SILENCE_LIMIT


def test_a_scheduler_that_never_answers_ends_the_run(clients, clock):
    down = "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1"
    clients(sbatch=down, squeue=down)
    with pytest.raises(RunError, match=r"has not answered for 1\d min: .*Unable to contact"):
        run_one_task("slurm")


def test_a_refusal_that_stays_ends_the_run_within_seconds(clients, clock):
    clients(sbatch="echo 'invalid partition specified: x' >&2; exit 1", squeue="")
    with pytest.raises(RunError, match="refused the job: sbatch says: invalid partition"):
        run_one_task("slurm")
    assert clock.now < 5


def test_jobs_that_could_not_be_cancelled_are_named(clients, clock, caplog):
    squeue = """case "$*" in *--jobs*) echo '1|PENDING|N/A|a|QOSMinGRES';; esac"""
    clients(sbatch="echo 7", squeue=squeue, scancel="echo 'Socket timed out' >&2; exit 1")
    assert run_one_task("slurm")[0].final
    assert caplog.messages == ["jobs named ours may be left in the queue: scancel says: Socket timed out"]


def test_a_stopped_run_takes_the_tasks_from_a_job_that_it_cannot_cancel(clients, clock):
    clients(sbatch="echo 7", squeue="", scancel="echo 'Socket timed out' >&2; exit 1")
    with pytest.raises(SystemExit):
        run_one_task("slurm", sys.exit)
    assert [path.name for path in Path().glob("job.*/*")] == ["job.sh"]


def test_a_machine_without_the_clients_is_told_so(clients):
    clients()
    with pytest.raises(InputError, match="qsub is not on the PATH"):
        run_one_task("sge")
