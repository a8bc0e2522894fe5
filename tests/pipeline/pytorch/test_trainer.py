import logging
import sys
from pathlib import Path

import pytest
import torch
from harness import ROOT, run, write
from networks import Normed, Plain, digits, distance, tensors, tune

import mixing
import pipeline
from pipeline.report.page import write_report

NETWORKS = ROOT / "tests/support/networks.py"
TRAIN, DEV = digits()

torch.set_num_threads(1)


def plain_loop(batches, make_optimizer, clip=None):
    torch.manual_seed(1)
    module = Plain().module()
    optimizer = make_optimizer(module.parameters())
    for batch in batches:
        optimizer.zero_grad()
        Plain().loss(module, batch).backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(module.parameters(), clip)
        optimizer.step()
    return module.state_dict()


def in_batches(lines, size):
    return [lines[start : start + size] for start in range(0, len(lines), size)]


def test_mixing_takes_the_mean_of_plain_loops_and_then_the_outer_step():
    options = {"trainer": Plain, "input": TRAIN[:64], "shards": 2, "epochs": 1, "optimizer": "sgd", "batch_size": 8}
    options["reshard"] = False
    shards = [plain_loop(in_batches(TRAIN[n:64:2], 8), lambda p: torch.optim.SGD(p, 0.1)) for n in (0, 1)]
    start, mean = plain_loop([], torch.optim.Adam), mixing.mix(shards)
    stepped = {name: start[name] + 0.5 * 1.9 * (mean[name] - start[name]) for name in start}
    assert distance(tune(**options).weights, mean) < 1e-6
    for rounds in ({}, {"sync_every": 32}):
        result = tune(**options, **rounds, outer_rate=0.5, outer_momentum=0.9, overwrite=True)
        assert distance(result.weights, stepped) < 1e-6


@pytest.mark.parametrize(
    "scheme", [{}, {"sync_every": 64}, {"sync": "all-reduce", "batch_size": 64}, {"sync": "elastic"}], ids=str
)
def test_a_network_with_batch_norm_learns_under_every_scheme_and_is_extended_to_the_same_weights(scheme):
    options = {"trainer": Normed, "input": TRAIN[:1409], "dev": DEV, "shards": 4, "learning_rate": 0.01, **scheme}
    result, module = tune(**options, epochs=6), Normed().module().eval()
    module.load_state_dict(result.weights)
    assert result.dev == pytest.approx(float(Normed().statistics(module, DEV)["correct"]) / len(DEV))
    assert result.dev >= 0.95
    tune(**options, epochs=1, work_dir="parts"), tune(**options, epochs=2, work_dir="parts")
    assert Path("parts/weights.1.npz").read_bytes() == Path("work/weights.1.npz").read_bytes()


@pytest.mark.slow
def test_two_ranks_of_mpi_train_as_one_worker_does():
    write("train", "\n".join(TRAIN[:100]))
    command = (
        f"parallelize --trainer {NETWORKS}:Plain -i train -s 2 -e 1 --sync all-reduce --executor mpi --reshard false"
    )
    run(f"mpirun --allow-run-as-root --oversubscribe -n 2 {command} --output final.safetensors")
    assert distance(mixing.load("final.safetensors"), plain_loop(in_batches(TRAIN[:100], 32), torch.optim.Adam)) < 1e-5


def test_the_held_out_loss_steers_and_the_users_statistics_are_shown(caplog):
    caplog.set_level(logging.INFO, "shardtune")
    result = tune(trainer=Plain, input=TRAIN[:64], dev=DEV, epochs=3, optimizer="sgd", learning_rate=30, patience=1)
    assert (result.best_epoch, len(result.history)) == (-1, 1)
    assert result.dev == pytest.approx(2.3, abs=0.1)
    tune(trainer=Normed, input=TRAIN[:64], dev=DEV, epochs=1, overwrite=True)
    write_report(["work"], "report.html")
    assert "seen 360" in caplog.text and "seen 360" in Path("report.html").read_text()


def test_a_schedule_scales_the_trainers_own_optimizer_and_selection_spares_buffers(caplog):
    class Own(Normed):
        def optimizer(self, module):
            return torch.optim.SGD(module.parameters(), 0.1)

        def score(self, statistics):
            return 0.0

    options = {"trainer": Own, "input": TRAIN[:32], "dev": DEV, "schedule": "plateau", "reduce_after": 1}
    tune(**options, epochs=2, reduce_factor=0, learning_rate=1, lplp_args="l2 select_k 50")
    first, second = (mixing.load(f"work/weights.{epoch}.npz") for epoch in (0, 1))
    assert torch.equal(first["1.weight"], second["1.weight"])
    assert (first["1.weight"].count_nonzero(), first["1.running_var"].count_nonzero()) == (50, 64)
    assert "makes its own optimizer" in caplog.text


def test_a_warm_start_from_part_of_a_checkpoint():
    torch.save({"model": {"0.bias": torch.full((32,), 7.0), "2.bias": torch.zeros(3)}, "epoch": 3}, "old.pt")
    options = {"trainer": Plain, "input": TRAIN[:8], "weights": "old.pt", "epochs": 1, "disable_learning": True}
    with pytest.raises(pipeline.InputError, match=r"old\.pt: '2\.bias' has shape \(3,\), but \(10,\)"):
        tune(**options)
    wanted = plain_loop([], torch.optim.Adam) | {"0.bias": torch.full((32,), 7.0)}
    assert distance(tune(**options, weights_matching="^0").weights, wanted) == 0


def test_a_loss_that_is_not_finite_fails_the_run():
    class Wild(Plain):
        def loss(self, module, batch):
            return module(tensors(batch)[0]).sum() / 0

    with pytest.raises(pipeline.RunError, match="no longer finite"):
        tune(trainer=Wild, input=TRAIN[:8])


SCRIPT = """
import sys
import pipeline

OFFSET, WORDS = float(sys.argv[2]), {"a", "b", "c", "d"}

class Mean:
    def train(self, shard, model):
        return {"mean": model.get("mean", 0) + OFFSET + sum(float(line) for line in shard if line not in WORDS)}, {}

try:
    print(pipeline.tune(trainer=Mean, input=["1", "3\\n"], shards=2, epochs=int(sys.argv[1])).weights["mean"])
except pipeline.InputError as error:
    print(error)
"""


@pytest.mark.slow
def test_any_trainer_may_be_a_scripts_class_and_is_known_by_its_code_and_values():
    write("script.py", SCRIPT)
    printed = [run([sys.executable, "script.py", *words]).stdout for words in ((1, 10), (2, 10), (3, 20))]
    assert printed[:2] == ["12.0\n", "24.0\n"]
    assert "the trainer has changed" in printed[2]


@pytest.mark.parametrize(
    ("lines", "message"), [(["a", 1], r"input\[1\] is of type int"), (["a\nb"], "line break"), (3, "sequence of lines")]
)
def test_data_in_memory_must_be_lines(lines, message):
    with pytest.raises(pipeline.InputError, match=message):
        pipeline.tune(trainer=Plain, input=lines)
