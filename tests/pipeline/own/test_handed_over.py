import sys

import pipeline
from pipeline.own.handed_over import _fingerprint


def test_a_fingerprint_is_the_same_as_where_the_base_class_had_its_first_place(monkeypatch):
    class Line(pipeline.TorchTrainer):
        pass

    today, first = _fingerprint(Line), "pipeline.trainers.pytorch.api"
    monkeypatch.setitem(sys.modules, first, sys.modules[pipeline.TorchTrainer.__module__])
    monkeypatch.setattr(pipeline.TorchTrainer, "__module__", first)
    assert _fingerprint(Line) == today
