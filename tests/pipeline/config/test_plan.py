"""run.json holds the values that the workers use."""

import ast
import json
import re
from pathlib import Path

import pytest
from harness import ROOT, final, history, script, write

import pipeline
from pipeline.config import settings
from pipeline.kinds import Conf, Run
from shards.options import declared


def saved(folder="work"):
    return json.loads(Path(folder, "run.json").read_text())


@pytest.mark.parametrize("more", [{}, {"sync": "elastic"}, {"optimizer": "adam", "k": 10}])
def test_naming_every_stored_value_gives_the_same_run(toy, more):
    pipeline.tune(nbest="nbest", input="bitext", shards=2, epochs=1, processes_at_once=1, **more)
    plan = saved()
    stored = {
        name: plan[section][name]
        for section, settings in (("conf", Conf), ("run", Run))
        for name, option in declared(settings).items()
        if option.decides and name != "max_length"  # "no limit" is stored as a number that the flag does not take
    }
    assert stored["learning_rate"] != Conf.learning_rate
    assert stored["k"] == more.get("k", 100_000)
    assert stored["elasticity"] == (0.45 if "sync" in more else None)
    pipeline.tune(nbest="nbest", input="bitext", epochs=1, work_dir="named", processes_at_once=1, **stored)
    assert final("named") == final()


def test_values_that_follow_an_outside_decoders_lists_stand_in_each_row(toy):
    decoder = script("decoder", "cat nbest")
    write("conf", f"bitext=bitext\ndecoder_command={decoder} {{weights}}\ncut=0.5\nk=4\n")
    pipeline.tune("conf", epochs=1)
    assert (saved()["conf"]["learning_rate"], saved()["conf"]["cut"]) == (None, 0.5)
    assert history()[0]["learning_rate"] == 0.02 / 4


def options_read(path):
    """The attributes that a file reads of anything called `conf` or `run`."""
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Attribute)]
    return {
        node.attr for node in nodes if re.fullmatch(r"(.*\.)?_?conf|.*(request|plan)\.run", ast.unparse(node.value))
    }


def test_the_source_reads_only_declared_options_and_the_core_only_its_own():
    """mypy cannot check this, as it takes any attribute for an option of some kind of work."""
    of_core, of_all = {*dir(settings.Conf), *dir(settings.Run)}, {*dir(Conf), *dir(Run)}
    read = {path.relative_to(ROOT / "pipeline"): options_read(path) for path in ROOT.glob("pipeline/**/*.py")}
    assert "nbest" in read[Path("lists/kind.py")] - of_core
    core = ("config", "run", "learning", "metrics", "report", "epochs.py")
    unknown = {str(path): names - (of_core if path.parts[0] in core else of_all) for path, names in read.items()}
    assert {path: names for path, names in unknown.items() if names} == {}
