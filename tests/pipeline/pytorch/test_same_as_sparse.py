"""One linear model, once as sparse weights and once as a tensor, gives the same numbers."""

import re

import numpy as np
import pytest
import torch
from networks import tune

import mixing
import pipeline

NAMES, RATE, SHARDS = "abcd", 0.1, 3
LINES = [" ".join(map(str, row)) for row in np.random.RandomState(18).normal(1, size=(24, 5))]


def table(lines):
    rows = np.array([line.split() for line in lines], float)
    return rows[:, :4], rows[:, 4]


class Sparse:
    def direction(self, batch, model):
        inputs, targets = table(batch)
        errors = targets - inputs @ [model.get(name, 0.0) for name in NAMES]
        return dict(zip(NAMES, errors @ inputs, strict=True))

    def train(self, shard, model):
        for line in shard:
            model = {name: model.get(name, 0.0) + RATE * step for name, step in self.direction([line], model).items()}
        return model, {}


class Tensors(pipeline.TorchTrainer):
    def module(self):
        return torch.nn.ParameterDict({"weights": torch.zeros(4, dtype=torch.float64)})

    def loss(self, module, batch):
        inputs, targets = map(torch.tensor, table(batch))
        return (targets - inputs @ module["weights"]).square().mean() / 2


def epochs(**options):
    options |= {"shards": SHARDS, "epochs": 6, "optimizer": "sgd", "learning_rate": RATE, "reshard": False}
    return [mixing.load(epoch.path) for epoch in tune(**options).history]


OUTER = {"outer_rate": 0.7, "outer_momentum": 0.9}


@pytest.mark.parametrize("selection", [{}, {"lplp_args": "l2 select_k 2"}], ids=["all", "selected"])
@pytest.mark.parametrize(
    "scheme",
    [
        {},
        OUTER,
        {"sync_every": 2},
        {"sync_every": 2, **OUTER},
        {"sync": "all-reduce", "batch_size": 6},
        {"sync": "all-reduce", "batch_size": 6, **OUTER},
        {"sync": "elastic", "sync_every": 2},
        {"sync": "elastic", "sync_every": 2, **OUTER},
    ],
    ids=str,
)
def test_every_epoch_has_the_same_weights(scheme, selection):
    in_runs = [line for shard in range(SHARDS) for line in LINES[shard::SHARDS]]  # a module's lines are dealt out
    options = {"batch_size": 1, **scheme, **selection}
    sparse = np.array(
        [[each.get(name, 0) for name in NAMES] for each in epochs(trainer=Sparse, input=in_runs, **options)]
    )
    tensors = epochs(trainer=Tensors, input=LINES, work_dir="tensors", **options)
    assert np.array([each["weights"].numpy() for each in tensors]) == pytest.approx(sparse, abs=1e-12)
    assert np.count_nonzero(sparse, axis=1).tolist() == [2 if selection else 4] * 6
    if selection and scheme == OUTER:  # some weight is dropped, and comes back later
        assert any(re.search("10+1", "".join(map(str, 1 * (row != 0)))) for row in sparse.T)
