"""On a real Dask cluster on loopback, with two workers of one thread each."""

import itertools
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from exchanging import finished, let_workers_import_this, make_tasks, pids, started
from harness import final, is_alive, run, start, wait_for, write

from shards.errors import InputError, RunError

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

HANGING_DRIVER = """
import sys
from exchanging import finished, make_tasks, started

with started("dask", dask_scheduler=sys.argv[1]) as executor:
    finished(executor, make_tasks(2, trouble="hang"))
"""


def local_cluster(workers, threads=1, **options):
    """Dask serves its health checks over HTTP even without a dashboard, by default on every interface."""
    loopback = {"host": "127.0.0.1", "worker_dashboard_address": "127.0.0.1:0"}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=threads, silence_logs=50, **loopback, **options
    )


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with local_cluster(2, local_directory=str(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


@pytest.fixture
def address(shared_cluster, monkeypatch):
    let_workers_import_this(monkeypatch)
    shared_cluster.wait_for_workers(2)
    return shared_cluster.scheduler_address


def hanging():
    """The process of the task that hangs, and its Dask worker."""
    return [int(pid) for pid in (Path("met.hang").read_text() if Path("met.hang").exists() else "").split()]


@pytest.mark.slow
def test_workers_stay_alive_exchange_messages_of_any_size_and_end_with_the_run(address, shared_cluster):
    write("scheduler.json", json.dumps({"address": address}))
    with started("dask", dask_scheduler="scheduler.json") as executor:
        small = finished(executor, make_tasks(5, name="small"))
        large = finished(executor, make_tasks(5, size=100_000, name="large"))
        apart = finished(executor, make_tasks(5, name="apart"), together=False)
        assert b"MALLOC_TRIM" not in Path(f"/proc/{small[0]['pid']}/environ").read_bytes()
    assert len(pids(small + large + apart)) == 2
    assert "task 3 is done" in Path("log.1").read_text()
    assert not any(map(is_alive, pids(small)))
    scheduler = shared_cluster.scheduler
    assert not [name for name in [*scheduler.plugins, *scheduler.worker_plugins] if "shardtune" in name]


@pytest.mark.slow
def test_p_limits_the_running_tasks_and_the_current_client_is_used_and_left_open(address):
    with distributed.Client(address) as client:
        with started("dask", processes=1) as executor:
            apart = finished(executor, make_tasks(3, pause=0.1), together=False)
            assert len(pids(finished(executor, make_tasks(3, name="together")))) == 1
        assert client.submit(abs, -1).result() == 1
    assert all(first["to"] <= second["from"] for first, second in itertools.pairwise(apart))


@pytest.mark.slow
@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(("trouble", "reason"), [("raise", "last words"), ("die", "signal 9"), ("hang", "longer than")])
def test_a_failure_is_named_and_the_next_try_succeeds(address, trouble, reason, together):
    with started("dask", dask_scheduler=address, timeout=3 if trouble == "hang" else None) as executor:
        tasks = make_tasks(2, trouble=trouble)
        with pytest.raises(RunError, match=f"(?s)task 1 failed.*{reason}"):
            finished(executor, tasks, together=together)
        finished(executor, tasks, retries=2, together=together)


@pytest.mark.slow
@pytest.mark.parametrize("together", [True, False])
def test_a_killed_dask_worker_costs_one_try(address, together):
    killed = []

    def kill_once():
        if not killed and hanging():
            killed.extend(hanging())
            os.kill(killed[1], signal.SIGKILL)

    with started("dask", dask_scheduler=address) as executor:
        tasks = make_tasks(4, size=10_000, trouble="hang")
        with pytest.raises(RunError, match="its Dask worker was lost"):
            finished(executor, tasks, together=together, watch=kill_once)
        finished(executor, tasks, together=together)
    wait_for(lambda: not is_alive(killed[0]), 20)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_tasks_end_with_the_driver(address, number):
    driver = start(
        ["env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable, write("d.py", HANGING_DRIVER), address]
    )
    task, dask_worker = wait_for(hanging)
    driver.send_signal(number)
    driver.communicate(timeout=60)
    wait_for(lambda: not is_alive(task), 20)
    assert is_alive(dask_worker)


@pytest.mark.slow
def test_a_worker_that_waits_in_an_exchange_is_not_offered_for_scaling_down(address, shared_cluster):
    looks = []

    def look():
        if hanging():
            looks.append(shared_cluster.scheduler.workers_to_close(target=0))
        if len(looks) == 5:
            os.kill(hanging()[0], signal.SIGKILL)

    with started("dask", dask_scheduler=address) as executor:
        finished(executor, make_tasks(2, trouble="hang"), retries=1, watch=look)
    assert looks[4] == []


@pytest.mark.slow
def test_a_worker_that_cannot_see_the_folder_says_so(address):
    running = started("dask", dask_scheduler=address, folder=Path("elsewhere").absolute())
    with running as executor, pytest.raises(RunError, match="must see the current folder, the work folder"):
        finished(executor, make_tasks(1), retries=3)


def test_each_thread_of_a_dask_worker_has_a_process_of_its_own(monkeypatch):
    let_workers_import_this(monkeypatch)
    with (
        local_cluster(1, threads=2, processes=False, protocol="tcp") as cluster,
        started("dask", dask_scheduler=cluster.scheduler_address) as executor,
    ):
        assert len(pids(finished(executor, make_tasks(3))) - {os.getpid()}) == 2
    assert Path("log.1").read_text() == "task 1 is done\n"


@pytest.mark.slow
def test_an_adaptive_cluster_grows_from_nothing_and_its_end_fails_the_run(monkeypatch):
    let_workers_import_this(monkeypatch)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with impatient, local_cluster(0, processes=False, protocol="tcp") as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="0.1s", wait_count=1000)
        with started("dask", dask_scheduler=cluster.scheduler_address) as executor:
            finished(executor, make_tasks(3))
            with pytest.raises(RunError, match="Dask"):
                finished(
                    executor, make_tasks(1, trouble="hang", name="last"), watch=lambda: hanging() and cluster.close()
                )


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "by_flag"), [("--dev bitext", False), ("--sync-every 2", True)])
def test_the_weights_equal_the_local_ones(toy, address, flags, by_flag):
    command = f"parallelize -c conf -s 3 -e 2 -D -y {flags}"
    run(f"{command} -p 1")
    named, configured = (f"--dask-scheduler {address}", {}) if by_flag else ("", {"DASK_SCHEDULER_ADDRESS": address})
    run(f"{command} --work-dir dask --executor dask {named}", env=configured)
    assert final("dask") == final()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "needs --dask-scheduler"),
        ("missing.json", "neither a file nor an address"),
        ("empty", "no scheduler file"),
    ],
)
def test_a_missing_scheduler_is_refused(given, cause):
    write("empty", "")
    with pytest.raises(InputError, match=cause):
        started("dask", dask_scheduler=given)
