"""Each example learns its made-up task. Its workers are this process, which has imported PyTorch once for all."""

import runpy
import sys

import pytest
from harness import ROOT
from networks import tune

import pipeline

LEAST = {"lstm_classifier": 0.95, "frame_classifier": 0.85, "sequence_to_sequence": 80, "ctc": 0.9}


def test_every_example_is_run():
    assert {path.stem for path in ROOT.glob("scripts/examples/*.py")} == LEAST.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", LEAST)
def test_the_example_learns(name, monkeypatch, capsys):
    monkeypatch.setattr(pipeline, "tune", tune)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(f"{ROOT}/scripts/examples/{name}.py", run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    print(*lines, sep="\n")
    finals = lines if name == "lstm_classifier" else lines[-1:]
    assert finals and all(float(line.split()[-1]) >= LEAST[name] for line in finals)
    if name == "sequence_to_sequence":
        assert [line.split(":")[0] for line in lines[:3]] == ["update 50", "update 100", "update 150"]
