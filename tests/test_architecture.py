import ast
import sys

import pytest
from harness import ROOT, run

import mixing
import pipeline

# Each may import those before it, and no other.
LAYERS = ["shards", "mixing", "pipeline", "pipeline.commands"]
PLACES = {name: layer for layer, name in enumerate(LAYERS)}


def layer_of(module):
    parts = module.split(".")
    return PLACES.get(".".join(parts[:2]), PLACES.get(parts[0], -1))


@pytest.mark.parametrize("package", ["shards", "mixing", "pipeline"])
def test_imports_point_one_way(package):
    upward = []
    for path in (ROOT / package).rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                upward += [
                    (module, prefix + a.name) for a in node.names if layer_of(prefix + a.name) > layer_of(module)
                ]
    assert upward == []


def test_only_binding_files_know_of_python():
    sources = [path for package in ("shards", "mixing", "pipeline") for path in (ROOT / package).rglob("native/*")]
    aware = {path.name for path in sources if "py::" in path.read_text() or "pybind11" in path.read_text()}
    assert aware == {"bind.cpp", "binding.h", "bindings.h", "module.cpp"}


def test_the_public_names():
    assert mixing.__all__ == [
        "AdaDeltaState",
        "Weights",
        "load",
        "load_adadelta",
        "mix",
        "mix_adadelta",
        "save",
        "save_adadelta",
    ]
    assert pipeline.__all__ == ["Epoch", "InputError", "Result", "RunError", "tune"]


def test_a_job_imports_nothing_heavy():
    code = "import sys, shards.executors.worker, pipeline.workers.tasks, pipeline.trainers.ranking, pipeline.candidates.built; print(*sys.modules)"
    assert not {"joblib", "click", "rich", "sacrebleu", "mpi4py"} & set(
        run([sys.executable, "-c", code]).stdout.split()
    )
