import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import TRAINERS, final, history, run, write

import mixing
import pipeline

SCHEMES = ["--sync-every 2", "--sync all-reduce --batch-size 7 -D", "--sync elastic --sync-every 3 --optimizer adam"]


def regression_lines(count):
    xs = np.random.RandomState(0).normal(size=(count, 3))
    np.savetxt("lines", table := np.column_stack([xs @ [1, -2, 3], xs]))
    return table


@pytest.fixture
def mpirun():
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    return "mpirun --oversubscribe --mca mpi_yield_when_idle 1" + " --allow-run-as-root" * (os.geteuid() == 0)


@pytest.mark.parametrize("optimizer", ["sgd", "adadelta", "adagrad", "adam"])
def test_all_reduce_equals_one_learner_on_the_same_batches(toy, optimizer):
    lines = Path("bitext").read_text().splitlines(keepends=True)[:23]
    shards = lines[:8], lines[8:16], lines[16:]
    write("in shards", "".join(lines))
    write(
        "in batches", "".join(line for start in range(0, 8, 2) for shard in shards for line in shard[start : start + 2])
    )
    same = {"epochs": 2, "batch_size": 6, "optimizer": optimizer, "weights": "start.weights"}
    many = pipeline.tune("conf", input="in shards", shards=3, sync="all-reduce", **same).weights
    one = pipeline.tune("conf", input="in batches", work_dir="one", **same).weights
    assert len(one) > 50
    assert max(abs(many.get(name, 0) - one.get(name, 0)) for name in {*one, *many}) < 1e-10


def test_elastic_averaging_equals_its_dense_formula():
    shards = np.split(regression_lines(23), [8, 16])
    centre, weights = np.zeros(3), np.zeros((3, 3))
    for start in [0, 3, 6] * 2:
        for w, shard in zip(weights, shards, strict=True):
            for y, *x in shard[start : start + 3]:
                w += 0.05 * (y - w @ x) * np.array(x)
        pulls = 0.2 * (weights - centre)
        weights, centre = weights - pulls, centre + pulls.sum(axis=0)
    result = pipeline.tune(
        trainer=f"{TRAINERS}:Regression",
        input="lines",
        shards=3,
        epochs=2,
        sync="elastic",
        sync_every=3,
        elasticity=0.2,
    )
    assert result.weights["w"] == pytest.approx(centre, abs=1e-12)


@pytest.mark.slow
def test_mixing_in_rounds_as_long_as_the_shards_is_mixing_each_epoch(toy):
    run("parallelize -c conf -s 3 -e 2 -D -l 'l2 select_k 30'")
    run("parallelize -c conf -s 3 -e 2 -D -l 'l2 select_k 30' --sync-every 99 --work-dir rounds")
    run("parallelize -c conf -s 3 -e 2 -D -l 'l2 select_k 30' --sync-every 2 --work-dir short")
    assert final() == final("rounds") != final("short")


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["-D", *SCHEMES])
def test_mpi_any_number_of_workers_and_resuming_give_the_same_bits(toy, mpirun, scheme):
    command = f"parallelize -c conf -s 5 -y --dev bitext -l 'l2 select_k 60' {scheme}"
    run(f"{command} -e 3 -p 1")
    run(f"{command} -e 1 -p 2 --work-dir other")
    done = run(f"{mpirun} -n 3 {command} -e 3 --executor mpi --work-dir other")
    assert final("other") == final()
    assert [row["dev"] for row in history("other")] == [row["dev"] for row in history()]
    assert done.stderr.count("final weights:") == 1


@pytest.mark.slow
def test_more_ranks_than_shards_and_bad_input_under_mpi(toy, mpirun):
    run(f"{mpirun} -n 3 parallelize -c conf -s 2 -e 1 --sync all-reduce --executor mpi")
    assert run(f"{mpirun} -n 2 parallelize -c missing --executor mpi", 2).stderr.count("missing: cannot be read") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trouble", "status", "cause"), [("raise", 1, "shard 1 of epoch 0 failed: KeyError"), ("die", 137, "signal 9")]
)
def test_one_ranks_failure_ends_all(mpirun, trouble, status, cause):
    write("lines", f"fine 0\nfine 0\nfine 0\n{trouble} 1\n")
    command = (
        f"{mpirun} -n 2 parallelize --trainer {TRAINERS}:Troubled -i lines -s 2 -e 1 --sync all-reduce --executor mpi"
    )
    message = run(command, status).stderr
    assert cause in message
    assert not Path("work/weights.0.gz").exists()
    run(command)


def test_a_local_gang_is_retried_as_a_whole():
    write("lines", "fine 0\nfine 0\nfine 0\ndie 1\n")
    options = {"shards": 2, "epochs": 1, "sync": "all-reduce", "learning_rate": 1, "processes_at_once": 2}
    assert pipeline.tune(trainer=f"{TRAINERS}:Troubled", input="lines", **options).weights == {"fine": 1.5, "die": 0.5}


@pytest.mark.parametrize("scheme", ["", *SCHEMES])
def test_max_updates_counts_across_epochs(toy, scheme):
    assert "--max-updates 14 is reached" in run(f"parallelize -c conf -s 4 -e 30 --max-updates 14 {scheme}").stderr
    assert max(history()[-1]["steps"]) == 14 > max(history()[-2]["steps"])
    assert mixing.load("work/weights.final.gz")
