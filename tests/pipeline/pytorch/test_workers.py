"""Several workers, and what of the path for GPUs can be tried without one."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from harness import run, wait_for, write
from networks import distance
from torch import distributed

import mixing
from pipeline.pytorch import meeting
from pipeline.pytorch.devices import claim, device_for
from pipeline.pytorch.meeting import Worker


def test_a_process_takes_the_gpu_that_the_fewest_others_hold(tmp_path):
    gpus = [f"{tmp_path.stat().st_ino}-{number}" for number in range(3)]
    claims = [claim(gpus) for _ in range(4)]
    assert [number for number, _ in claims] == [0, 1, 2, 0]
    claims[2][1].close()
    claims.append(claim(gpus[::-1]))  # this one sees them in another order
    assert claims[-1][0] == 0
    for _, held in claims:
        held.close()


def test_gpus_that_are_counted_but_cannot_be_used_leave_the_processor(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert device_for("auto").type == "cpu"


@pytest.mark.parametrize(
    ("gpus", "backend"), [(["a", "b"], "nccl"), (["a", "a"], "gloo"), (["a", None], "gloo"), ([None, None], "gloo")]
)
def test_nccl_serves_if_each_worker_has_its_own_gpu(gpus, backend, monkeypatch):
    monkeypatch.setattr(distributed, "is_nccl_available", lambda: True)
    assert meeting.backend_for([Worker(str(id), "host", gpu) for id, gpu in enumerate(gpus)]) == backend


def test_the_interface_follows_from_the_way_to_the_other_host():
    assert meeting.interface_of(meeting.address_towards("127.0.0.1")) == "lo"


def test_a_failing_rank_aborts_the_others_and_keeps_its_own_error():
    store, aborted = distributed.HashStore(), [threading.Event(), threading.Event()]

    def hear_why():
        raise SystemExit("another has failed")

    def rank(number):
        with meeting.failing_together(store, aborted[number].set, hear_why):
            if number:
                raise ValueError("its own")
            aborted[number].wait(30)  # as in a collective
            raise RuntimeError("the communicator was aborted")

    with ThreadPoolExecutor(2) as pool:
        errors = [str(each.exception()) for each in [pool.submit(rank, number) for number in range(2)]]
    assert errors == ["another has failed", "its own"]
    assert all(each.is_set() for each in aborted)


SCRIPT = """
import os, signal, sys, torch, pipeline
from pathlib import Path

class Words(torch.utils.data.Dataset):
    words = torch.arange(33) * 7 % 16
    def __len__(self):
        return 33
    def __getitem__(self, index):
        return self.words[index]

class Table(pipeline.TorchTrainer):
    def module(self):
        return torch.nn.Embedding(16, 2, sparse=True)
    def optimizer(self, module):
        return torch.optim.SparseAdam(list(module.parameters()), 0.1)
    def scheduler(self, optimizer):
        return torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.95)
    def loss(self, module, batch):
        if Path("fail").exists() and 3 in batch:
            raise pipeline.InputError("a word that is not to my taste")
        if Path("kill").exists() and Path("work/weights.1.npz").exists():
            os.kill(os.getppid(), signal.SIGKILL)
        return module(batch).relu().mean()

options = dict(trainer=Table, input=Words(), batch_size=4, epochs=2, clip_gradient=0.3, valid_every_updates=4)
if sys.argv[1] == "one":
    from networks import tune
    tune(**options, work_dir="one")
    Path("fail").touch()
options |= dict(shards=2, processes_at_once=2, sync="all-reduce")
try:
    pipeline.tune(**options, work_dir="failing" if Path("fail").exists() else "work")
except pipeline.InputError as error:
    print(error)
"""


@pytest.mark.slow
def test_two_workers_with_sparse_gradients_equal_one_also_when_killed_and_a_workers_error_ends_all():
    command = [sys.executable, write("script.py", SCRIPT)]
    write("kill", "")
    run([*command, "two"], status=-9, env={"TMPDIR": str(Path.cwd())})
    wait_for(lambda: not list(Path().glob("given.*")), 10)
    Path("kill").unlink()
    run([*command, "two"])
    support = {"PYTHONPATH": ":".join(sys.path)}
    assert run([*command, "one"], env=support).stdout.startswith("a word that is not to my taste")
    assert distance(*(mixing.load(f"{work}/weights.final.npz") for work in ("one", "work"))) < 1e-6
