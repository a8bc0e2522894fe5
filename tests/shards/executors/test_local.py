"""Rounds on this machine: what the workers exchange, and what one worker's failure does to the others."""

from pathlib import Path

import pytest
from exchanging import finished, let_workers_import_this, make_tasks, pids, started

from shards.errors import RunError
from shards.executors.protocol import Task


@pytest.fixture(autouse=True)
def importable(monkeypatch, tmp_path):
    let_workers_import_this(monkeypatch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")


def test_large_arrays_are_shared_in_memory_and_small_ones_are_sent():
    with started("local", processes=3) as executor:
        small = finished(executor, make_tasks(5, size=10, name="small"))
        large = finished(executor, make_tasks(5, size=100_000, name="large"))
    assert {result["mapped"] for result in small} == {False}
    assert {result["mapped"] for result in large} == {True}
    assert len(pids(small) | pids(large)) == 3


def test_a_worker_that_holds_all_tasks_pickles_nothing():
    Path("lone.py").write_text("def task(tasks, exchange):\n    assert exchange([lambda: 1, id])[1] is id\n")
    tasks = [Task("task", "lone:task", {}, "result", "log")] * 2
    with started("local", processes=1) as executor:
        assert executor.run(tasks, lambda: None, together=True) == {}


def test_a_worker_that_leaves_the_exchanges_early_fails_the_round():
    Path("odd.py").write_text("def task(tasks, exchange):\n    tasks[0].title == 'early' or exchange([1])\n")
    tasks = [Task(title, "odd:task", {}, "result", "log") for title in ("late", "early")]
    with started("local", processes=2) as executor:
        assert "waited for its message" in executor.run(tasks, lambda: None, together=True)[1].reason


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(("trouble", "reason"), [("raise", "last words"), ("die", "signal 9")])
def test_a_failure_is_named_and_the_next_try_succeeds(trouble, reason, together):
    with started("local", processes=2) as executor:
        tasks = make_tasks(2, trouble=trouble)
        with pytest.raises(RunError, match=f"(?s)task 1 failed.*{reason}"):
            finished(executor, tasks, together=together)
        finished(executor, tasks, together=together)


@pytest.mark.slow
def test_the_timeout_names_the_task_that_hangs_and_not_those_that_wait_for_it():
    with started("local", processes=2, timeout=2) as executor:
        finished(executor, make_tasks(2, name="first"), retries=5)  # so that both workers have started
        failures = executor.run(make_tasks(2, trouble="hang"), lambda: None, together=True)
    assert {place: failure.reason for place, failure in failures.items()} == {1: "it ran longer than --shard-timeout 2"}


def test_a_log_that_is_a_link_is_neither_written_nor_shown():
    Path("private").write_text("secret\n")
    Path("log.0").symlink_to("private")
    with started("local", processes=1) as executor, pytest.raises(RunError, match=r"log\.0") as caught:
        finished(executor, make_tasks(1))
    assert "secret" not in str(caught.value)
    assert Path("private").read_text() == "secret\n"
