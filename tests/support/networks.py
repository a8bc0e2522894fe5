"""Trainers of PyTorch modules, for scikit-learn's digits. A line is a digit and its 64 pixels."""

import torch
from torch import nn

import pipeline
from pipeline.own.handed_over import as_files


def tune(callback=None, **options):
    """Like `pipeline.tune`, but this process is the one worker, with one thread."""
    from inline import tune_inline

    with as_files(options) as given:
        return tune_inline(callback, **given, processes_at_once=1)


def distance(one, other):
    assert one.keys() == other.keys()
    return max(float((one[name].double() - other[name].double()).abs().max()) for name in one)


def digits():
    from sklearn.datasets import load_digits

    data = load_digits()
    lines = [
        " ".join(map(str, [digit, *pixels.astype(int)])) for digit, pixels in zip(data.target, data.data, strict=True)
    ]
    return [line for number, line in enumerate(lines) if number % 5], lines[::5]


def tensors(batch):
    table = torch.tensor([[float(word) for word in line.split()] for line in batch])
    return table[:, 1:] / 16, table[:, 0].long()


class Plain(pipeline.TorchTrainer):
    def module(self):
        module = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10))
        module.unused = nn.Parameter(torch.ones(2))
        return module

    def loss(self, module, batch):
        pixels, digit = tensors(batch)
        return nn.functional.cross_entropy(module(pixels), digit)


class Normed(Plain):
    measure = "accuracy"

    def module(self):
        return nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 10))

    def statistics(self, module, batch):
        pixels, digit = tensors(batch)
        return {"correct": (module(pixels).argmax(1) == digit).sum(), "seen": len(batch)}

    def score(self, statistics):
        return statistics["correct"] / statistics["seen"]
