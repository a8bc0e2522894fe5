import sys

import torch

import pipeline
from pipeline.own.pickling import fingerprint


def test_a_fingerprint_is_the_same_as_where_the_base_class_had_its_first_place(monkeypatch):
    class Line(pipeline.TorchTrainer):
        pass

    today, first = fingerprint(Line), "pipeline.trainers.pytorch.api"
    monkeypatch.setitem(sys.modules, first, sys.modules[pipeline.TorchTrainer.__module__])
    monkeypatch.setattr(pipeline.TorchTrainer, "__module__", first)
    assert fingerprint(Line) == today


def test_an_optimizers_class_keeps_its_fingerprint_once_it_has_been_used():
    class Idle(torch.optim.Optimizer):
        def step(self):
            pass

    before = fingerprint(Idle)
    Idle([torch.ones(1)], {})
    assert fingerprint(Idle) == before
