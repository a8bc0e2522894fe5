"""A tagger through the loop: shards, optimizers, selection, executors and resuming."""

import random
import sys
from pathlib import Path

import pytest
from bench_tagging import TEMPLATES
from clusters import SGE, SLURM, mpirun
from harness import final, history, run, write
from inline import tune_inline
from tagged import as_columns, sentences, tag

from pipeline import _native
from pipeline.report.page import write_report

RUN = "parallelize --tagged train --dev dev -s 3 --refine 8"


@pytest.fixture(autouse=True)
def text():
    """Without the parts of speech, the context has to tell, and in a few places it cannot."""
    for name, count, seed in (("train", 120, 0), ("dev", 30, 1)):
        write(name, as_columns([[row[::2] for row in rows] for rows in sentences(count, seed)]))


def tuned(**options):
    return tune_inline(**{"tagged": "train", "dev": "dev", "shards": 3, "overwrite": True} | options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"adadelta": True, "refine": 0, "epochs": 3},
        {"optimizer": "sgd", "refine": 0, "epochs": 3, "batch_size": 4, "outer_momentum": 0.5},
        {"loss": "perceptron", "epochs": 3, "reshard": True},
        {"loss": "perceptron", "epochs": 3, "lplp_args": "l2 select_k 1500"},
        {"sync": "all-reduce", "batch_size": 6, "refine": 0, "epochs": 2},
        {"sync": "elastic", "refine": 0, "epochs": 3},
        {"sync_every": 10, "refine": 5, "epochs": 2},
    ],
    ids=str,
)
def test_every_method_learns_and_a_stopped_run_ends_with_the_same_weights(options):
    result = tuned(**options)
    assert result.dev > 95
    last = Path(f"work/weights.{len(result.history) - 1}.gz")
    expected = final(), last.read_bytes()

    def stop(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuned(**options, callback=stop)
    Path("work/prepared/train.0.bin").write_bytes(b"damaged")
    tuned(**options, overwrite=False)
    assert (final(), last.read_bytes()) == expected


@pytest.mark.slow
def test_refining_takes_any_number_of_shards_to_the_same_weights():
    def distance(**options):
        one, many = (tuned(shards=shards, epochs=1, **options).weights for shards in (1, 16))
        return max(abs(one.get(name, 0) - many.get(name, 0)) for name in {*one, *many})

    assert distance(refine=100) < 0.05 < 0.2 < distance(refine=0)


def test_a_selection_keeps_so_many_weights_and_refines_them():
    result = tuned(lplp_args="l2 select_k 200")
    assert (len(result.weights), result.dev > 95) == (200, True)


@pytest.mark.parametrize("options", [{}, {"adadelta": True}, {"loss": "perceptron", "epochs": 2}], ids=str)
def test_each_instruction_set_gives_the_same_bits(options):
    results = []
    for is_wide in (False, True):
        _native.allow_wide_vectors(is_wide)
        try:
            tuned(**options)
            results.append((Path("work/weights.0.bin").read_bytes(), final(), tag("dev", with_probabilities=True)))
        finally:
            _native.allow_wide_vectors(True)
    assert results[0] == results[1]


@pytest.mark.parametrize("scheme", ["IOB1", "BIOES"])
def test_other_schemes_are_recognised_and_learned(scheme):
    def respelled(rows):
        labels = ["O", *(row[2] for row in rows), "O"]
        for (word, part, label), before, after in zip(rows, labels, labels[2:], strict=False):
            if scheme == "IOB1" and before[1:] != label[1:]:
                label = label.replace("B-", "I-")
            elif scheme == "BIOES" and after[0] != "I":
                label = label.replace("B-", "S-").replace("I-", "E-")
            yield word, part, label

    text = as_columns(map(respelled, sentences(60)))
    assert tuned(tagged=write("train", text), dev="train").dev == 100
    assert f'"scheme": "{scheme}"' in Path("work/tagger.json").read_text()
    assert tag("train") == text


def test_text_that_breaks_its_scheme_is_learned_from_and_the_tags_keep_to_it():
    write("train", Path("train").read_text() + "dog I-NP\nsees I-VP\n. O\n\n" * 20)
    result = tuned()
    assert result.dev > 95
    assert 0 < history()[0]["train"] < 10
    assert tag(write("test", "dog\nsees\n.\n")).startswith("dog\tB-")


def test_hundreds_of_labels_need_no_weight_for_every_pair_of_attribute_and_label():
    pick = random.Random(0)
    words = [[pick.randrange(3000) for _ in range(5)] for _ in range(400)]
    write("train", as_columns([[(f"w{word}", f"L{word % 300}") for word in each] for each in words]))
    result = tuned(dev="train", templates=write("templates", "U:%x[0,0]\nB\n"), shards=1, refine=6)
    assert result.dev > 99
    assert len(result.weights) < 300**2 + 110_000 < 300 * len({word for each in words for word in each})


def test_the_report_shows_each_labels_scores_and_features_as_text():
    for name in ("train", "dev"):
        write(name, Path(name).read_text().replace("-VP", "-<VP>"))
    tuned()
    write_report(["work"])
    scores, features = Path("report.html").read_text().split("Scores by label")[1].split("Strongest features")
    assert "&lt;VP&gt;" in scores
    assert "100.00" in scores
    assert "→B-&lt;VP&gt;" in features
    assert "<VP>" not in scores + features


@pytest.mark.slow
def test_the_weights_do_not_depend_on_the_number_of_workers():
    tuned(refine=8, work_dir="inline")
    run(f"{RUN} -p 2")
    assert final() == final("inline")


ON_DASK = """
import distributed, pipeline

scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
loopback = {"host": "127.0.0.1", "worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": scheduler}
with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
    options = {"executor": "dask", "dask_scheduler": cluster.scheduler_address}
    pipeline.tune(tagged="train", dev="dev", shards=3, refine=8, **options)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        lambda: f"{mpirun()} -n 3 {RUN} --executor mpi",
        lambda: [sys.executable, "-c", ON_DASK],
        lambda: SGE.required().command(RUN),
        lambda: SLURM.required().command(RUN),
    ],
    ids=["mpi", "dask", "sge", "slurm"],
)
def test_every_executor_gives_the_same_weights(command):
    run(command())
    tuned(refine=8, work_dir="inline")
    assert final() == final("inline")


@pytest.mark.slow
def test_the_defaults_chunk_better_than_crfsuite(data):
    train, test = (f"{data}/tagging/chunking.{part}.gz" for part in ("train", "test"))
    assert tune_inline(tagged=train, test=test, templates=write("templates", TEMPLATES), shards=8).test >= 93.7
