"""On a real Grid Engine and a real Slurm, which `scripts/test --clusters` starts."""

import re
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from clusters import SGE, SLURM, TROUBLED, wrap
from harness import final, is_alive, run, script, start, wait_for, write

pytestmark = pytest.mark.slow

RUN = "parallelize -c conf -s 3 -e 2 -D -y"
# The command with no patience: it takes a job that it cannot see for gone at once, and says at once why one waits.
IMPATIENT = """
from pipeline.commands.parallelize import main
from shards.executors import tracking

tracking._ACCOUNTING_LAG = tracking._FIRST_NOTICE = 0
main()
"""


@pytest.fixture(params=[SGE, SLURM], ids=lambda cluster: cluster.name)
def cluster(request):
    return request.param.required()


def only(cluster):
    return pytest.mark.parametrize("cluster", [cluster], indirect=True, ids=[cluster.name])


def impatient(command):
    return command.replace("parallelize", f"{sys.executable} {write('impatient.py', IMPATIENT)}")


def read_until(process, text):
    read = ""
    while text not in read:
        line = process.stderr.readline()
        assert line, read
        read += line
    return read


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
    [("raise", "", "last words"), ("die", "", "status 137"), ("hang", "--shard-timeout 3", "longer than")],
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


@only(SGE)
@pytest.mark.parametrize("qstat_defaults", ["", "-g c"])  # the second lists no jobs at all, and no flag undoes it
def test_a_job_in_an_error_state_is_named_and_cancelled(cluster, qstat_defaults):
    write("lines", "fine 0\nfine 0\n")
    command = f"env {cluster.filters(qstat_defaults)} {TROUBLED} --retries 0 --scheduler-args '-i /no/such/input'"
    message = run(cluster.command(command), 1).stderr
    assert "error state" in message
    assert "/no/such/input" in message
    assert not cluster.jobs()[1]


def test_a_run_survives_failed_submissions_and_the_users_filters_and_says_why_it_waits(cluster):
    """The first submission fails. The second arrives, on hold, but its answer is lost."""
    write("lines", "fine 0\nfine 0\n")
    name, _ = cluster.jobs()
    refuse, lose_answer = {
        "sge": ("echo 'only 1 jobs are allowed per user' >&2; exit 25", "failed receiving gdi request response"),
        "slurm": ("echo 'Unable to contact slurm controller' >&2; exit 1", "Socket timed out on send/recv operation"),
    }[cluster.name]
    body = f"""
        case "$*" in *'-w v'* | *'-w p'*) exec $REAL "$@";; esac
        [ -e $HERE/refused ] || {{ touch $HERE/refused; {refuse}; }}
        id=$($REAL "$@") || {{ echo "$id"; exit 1; }}
        echo $id >>$HERE/submitted
        echo '{lose_answer}' >&2; exit 1"""
    path = wrap({cluster.submit: body})
    command = cluster.command(f"env {path} {cluster.filters('-s rs -u nobody')} {impatient(TROUBLED)} --retries 0")
    process = start(f"{command} {cluster.awkward_request} --scheduler-args={cluster.hold}")
    said = read_until(process, "(2 tasks)")
    assert "could not be submitted" in said
    assert re.search("is on hold|is waiting: JobHeld", said)
    job = re.match(r"\d+", Path("submitted").read_text())[0]
    run(f"{cluster.inside} {cluster.release} {job}")
    said += process.communicate(timeout=120)[1]
    assert process.returncode == 0, said
    assert final() == b"fine 1\n"
    assert len(Path("submitted").read_text().split()) == 1
    assert len(Path("met.fine").read_text().split()) == 2
    assert name not in run(f"{cluster.inside} {cluster.queue}").stdout


def test_a_submission_that_arrives_after_it_was_given_up_does_nothing(cluster):
    write("lines", "fine 0\nfine 0\n")
    body = """
        [ -e $HERE/late ] || { pwd >$HERE/late; echo 'Connection refused' >&2; exit 1; }
        (cd "$(cat $HERE/late)" && $REAL "$@" >/dev/null && until [ -e 1.log -a -e 2.log ]; do sleep 0.1; done)
        exec $REAL "$@" """
    run(cluster.command(f"env {wrap({cluster.submit: body})} {TROUBLED}"))
    assert len(Path("met.fine").read_text().split()) == 2
    assert not cluster.jobs()[1]


@only(SLURM)
def test_an_array_over_the_users_quota_is_halved(cluster):
    write("lines", "fine 0\n" * 3)
    body = """
        case "$*" in *--array=1-3*) echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1;; esac
        echo "$3" >>$HERE/arrays; exec $REAL "$@" """
    run(cluster.command(f"env {wrap({'sbatch': body})} {TROUBLED} -s 3"))
    assert Path("arrays").read_text().split() == ["--array=1-2", "--array=1-1"]
    assert final() == b"fine 1\n"


@only(SGE)
def test_a_job_that_waits_for_a_measured_resource_shows_the_schedulers_reason(cluster):
    write("lines", "fine 0\nfine 0\n")
    process = start(f"{cluster.command(impatient(TROUBLED))} -r mem_free=900T")
    read_until(process, "offers only hl:mem_free")
    process.terminate(), process.communicate(timeout=60)
    assert not cluster.jobs()[1]


def test_ctrl_c_empties_the_queue_and_leaves_no_process(toy, cluster):
    write("lines", "fine 0\nfine 0\n")
    trainer = script("trainer", "timeout 300 sh -c 'echo $$ >met.hang; exec sleep 300'")
    process = start(cluster.command(f"env {cluster.filters()} parallelize -c conf -s 2 -p 1 -d {trainer}"))
    worker = hanging_worker()
    assert cluster.jobs()[1]
    process.send_signal(signal.SIGINT)
    assert "again to resume" in process.communicate(timeout=60)[1]
    assert not cluster.jobs()[1]
    wait_for(lambda: not is_alive(worker), 10)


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


@only(SGE)
def test_the_driver_can_itself_be_a_job(toy, cluster):
    run(f"{RUN} --work-dir local")
    script("driver", f"{Path(sys.executable).parent}/{RUN} -q -r h_vmem=1G")
    run(f"{cluster.inside} qsub -sync y -cwd -j y -o driver.log -S /bin/sh -l h_vmem=1G driver")
    assert final() == final("local")


def test_a_thousand_shards_take_one_job_few_calls_and_few_files(cluster):
    write("lines", "hang 9999\n" * 1000)
    clients = ("qsub", "qstat", "qacct", "sbatch", "squeue")
    path = wrap({client: f'echo {client} >>$HERE/calls; exec $REAL "$@"' for client in clients})
    process = start(cluster.command(f"prlimit --nofile=64 env {path} {TROUBLED} -s 1000 -p 1"))
    hanging_worker()
    wait_for(lambda: len(Path("calls").read_text().split()) >= 3)
    process.terminate()
    assert "stopped by SIGTERM" in process.communicate(timeout=60)[1]
    calls = Path("calls").read_text().split()
    assert calls.count("qsub") + calls.count("sbatch") == 1
    assert len(calls) < 100
