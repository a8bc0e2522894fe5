"""Trainers of PyTorch modules, for scikit-learn's digits. A line is a digit and its 64 pixels."""

import os
import signal
from pathlib import Path

import numpy as np
import torch
from torch import nn

import pipeline


def digits():
    from sklearn.datasets import load_digits

    data = load_digits()
    lines = [
        " ".join(map(str, [digit, *pixels.astype(int)])) for digit, pixels in zip(data.target, data.data, strict=True)
    ]
    return [line for number, line in enumerate(lines) if number % 5], lines[::5]


def tensors(batch):
    table = torch.from_numpy(np.array([line.split() for line in batch], np.float32))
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

    def loss(self, module, batch):
        if Path("work/weights.0.npz").exists() and Path("kill").exists():
            Path("kill").unlink(missing_ok=True)
            os.kill(os.getppid(), signal.SIGKILL)
        if Path("fail").exists() and batch[0].startswith(Path("fail").read_text()):
            raise pipeline.InputError("a line that is not to my taste")
        return super().loss(module, batch)

    def statistics(self, module, batch):
        pixels, digit = tensors(batch)
        return {"correct": (module(pixels).argmax(1) == digit).sum(), "seen": len(batch)}

    def score(self, statistics):
        return statistics["correct"] / statistics["seen"]
