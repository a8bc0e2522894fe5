"""On a real Grid Engine and a real Slurm, which scripts/test starts."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ROOT, TRAINERS, final, is_alive, run, script, start, wait_for, write

RUN = "parallelize -c conf -s 3 -e 2 -D -y"
TROUBLED = f"parallelize --trainer {TRAINERS}:Troubled -i lines -s 2 -e 1"


@dataclass
class Cluster:
    name: str
    flags: str
    queue: str
    delete: str
    impossible: tuple[str, str]

    @property
    def inside(self):
        return f"{ROOT}/scripts/{self.name}-up.sh run"

    def command(self, command):
        return f"{self.inside} {command} {self.flags}"

    def jobs(self):
        """Those of the current folder's run; other tests use the queue too."""
        name = re.search(r"shardtune_\w+", run(self.command(f"{TROUBLED} --dry-run --overwrite")).stdout)[0]
        return name, name in run(f"{self.inside} {self.queue}").stdout


CLUSTERS = [
    Cluster("sge", "-q -r h_vmem=1G", "qstat -xml", "qdel", ("-r h_vmem=1G,arch=none", "no suitable queues")),
    Cluster(
        "slurm", "--executor slurm -r mem=1G", "squeue -o %j", "scancel --name", ("-r mem=9T", "Memory specification")
    ),
]


@pytest.fixture(params=CLUSTERS, ids=lambda cluster: cluster.name)
def cluster(request):
    if subprocess.run([*request.param.inside.split(), "true"], capture_output=True).returncode:
        pytest.skip(f"{request.param.name} is not running; scripts/test starts it, which needs root")
    return request.param


def hanging_worker():
    return int(wait_for(lambda: Path("met.hang").exists() and Path("met.hang").read_text(), 120).split()[0])


def test_the_weights_equal_the_local_ones_even_from_an_odd_folder(toy, cluster):
    run(f"{RUN} --dev bitext")
    odd = Path('it\'s a "$földer", 100%a')
    odd.mkdir()
    for name in ("conf", "cdec.ini", "grammar", "bitext"):
        shutil.copy(name, odd)
    write(odd / "pipeline.py", "raise SystemExit('the wrong pipeline')")
    run(cluster.command(f"{RUN} --dev bitext -p 2"), cwd=odd)
    assert final(odd / "work") == final()
    assert "in process" in (odd / "work/out.dev.0.1").read_text()


def test_a_deleted_job_is_retried(cluster):
    write("lines", "fine 0\nhang 1\n")
    name, _ = cluster.jobs()
    process = start(cluster.command(TROUBLED))
    hanging_worker()
    run(f"{cluster.inside} {cluster.delete} {name}")
    assert re.search(
        r"shard 1 of epoch 0 failed: job \S+ (was deleted|ended as CANCELLED)", process.communicate(timeout=120)[1]
    )
    assert (process.returncode, final()) == (0, b"fine 0.5\nhang 0.5\n")


@pytest.mark.parametrize(
    ("trouble", "flags", "reason"),
    [("raise", "", "last words"), ("die", "", "status 137"), ("hang", "--shard-timeout 8", "longer than")],
)
def test_a_job_that_fails_for_good_is_named(cluster, trouble, flags, reason):
    write("lines", f"fine 0\n{trouble} 9\n")
    message = run(cluster.command(f"{TROUBLED} --retries 0 {flags}"), 1).stderr
    assert "shard 1 of epoch 0 failed" in message
    assert reason in message
    assert not cluster.jobs()[1]


def test_an_impossible_request_fails_with_the_schedulers_reason(toy, cluster):
    flags, reason = cluster.impossible
    assert reason in run(f"{cluster.command(RUN)} {flags}", 1).stderr


@pytest.mark.parametrize("cluster", CLUSTERS[:1], indirect=True, ids=["sge"])
def test_a_job_in_an_error_state_is_named(toy, cluster):
    message = run(cluster.command(f"{RUN} --retries 0 --scheduler-args '-i /no/such/input'"), 1).stderr
    assert "error state" in message
    assert "/no/such/input" in message


def test_ctrl_c_empties_the_queue(cluster):
    write("lines", "hang 9\nhang 9\n")
    process = start(cluster.command(f"{TROUBLED} -p 1"))
    worker = hanging_worker()
    assert cluster.jobs()[1]
    process.send_signal(signal.SIGINT)
    assert "again to resume" in process.communicate(timeout=60)[1]
    assert not cluster.jobs()[1]
    assert not is_alive(worker)


def test_jobs_of_a_dead_driver_are_cancelled_by_the_next(cluster):
    write("lines", "fine 0\nhang 1\n")
    process = start(cluster.command(TROUBLED))
    worker = hanging_worker()
    process.kill(), process.communicate()
    write("lines", "other 0\nother 0\n")
    run(cluster.command(f"{TROUBLED} --overwrite"))
    assert (final(), is_alive(worker)) == (b"other 1\n", False)


def test_a_job_of_a_dead_driver_cannot_write_into_the_next_run(toy, cluster):
    slow = script("slow", 'echo $$ >met.hang; while [ ! -e go ]; do sleep 0.1; done; echo "stale 1" | gzip >"$6"')
    process = start(cluster.command(f"parallelize -c conf -e 1 -d {slow}"))
    stale = hanging_worker()
    process.kill(), process.communicate()
    run("parallelize -c conf -e 1 --overwrite")
    before = {path: path.read_bytes() for path in Path("work").rglob("*.gz")}
    write("go", "")
    wait_for(lambda: not is_alive(stale))
    time.sleep(1)
    assert {path: path.read_bytes() for path in Path("work").rglob("*.gz")} == before


@pytest.mark.parametrize("cluster", CLUSTERS[:1], indirect=True, ids=["sge"])
def test_the_driver_can_itself_be_a_job(toy, cluster):
    run(f"{RUN} --work-dir local")
    script("driver", f"{Path(sys.executable).parent}/{RUN} -q -r h_vmem=1G")
    run(f"{cluster.inside} qsub -sync y -cwd -j y -o driver.log -S /bin/sh -l h_vmem=1G driver")
    assert final() == final("local")


def test_a_thousand_shards_take_one_job_few_calls_and_few_files(cluster):
    write("lines", "hang 9999\n" * 1000)
    Path("bin").mkdir()
    for client in ("qsub", "qstat", "qacct", "sbatch", "squeue"):
        script(f"bin/{client}", f'echo {client} >>{Path("calls").absolute()}; exec /usr/bin/{client} "$@"')
    path = f"{Path('bin').absolute()}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    process = start(cluster.command(f"prlimit --nofile=64 env PATH={path} {TROUBLED} -s 1000 -p 1"))
    hanging_worker()
    wait_for(lambda: len(Path("calls").read_text().split()) >= 3)
    process.terminate()
    assert "stopped by SIGTERM" in process.communicate(timeout=60)[1]
    calls = Path("calls").read_text().split()
    assert calls.count("qsub") + calls.count("sbatch") == 1
    assert len(calls) < 100
