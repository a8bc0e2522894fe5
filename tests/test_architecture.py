import ast
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, run

import mixing
import pipeline

# Each may import or include those before it, and no other. "pipeline" stands for the modules directly in that folder.
LAYERS = """
    shards mixing pipeline/native pipeline/config pipeline/rows pipeline/work pipeline/lm pipeline/metrics
    pipeline/learner pipeline/neural pipeline/nbest pipeline/translation/text pipeline/translation/decoder pipeline/translation/model
    pipeline/translation pipeline/candidates pipeline/trainers pipeline/workers pipeline/steps pipeline/report
    pipeline pipeline/commands
""".split()  # noqa: SIM905
PACKAGES = ("shards", "mixing", "pipeline")


def layer_of(path):
    """Of a file, or of a dotted name written as a path. The extension module counts as its shared C++."""
    path = Path(str(path).replace("pipeline/_native", "pipeline/native"))
    return next((LAYERS.index(str(place)) for place in (path, *path.parents) if str(place) in LAYERS), -1)


def used_by(path):
    text = (ROOT / path).read_text()
    if path.suffix != ".py":
        return re.findall(r'#include "(.+)"', text)
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not any(getattr(node, "level", 0) for node in imports), f"{path} has a relative import"
    names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for node in imports for alias in node.names]
    return [name.replace(".", "/") for name in names]


@pytest.mark.parametrize("suffixes", [{".py"}, {".cpp", ".h"}])
def test_imports_and_includes_point_one_way(suffixes):
    files = [p.relative_to(ROOT) for package in PACKAGES for p in (ROOT / package).rglob("*") if p.suffix in suffixes]
    uses = [(path, used) for path in files for used in used_by(path)]
    assert len(uses) > len(files) > 50
    assert [(str(path), used) for path, used in uses if layer_of(used) > layer_of(path)] == []


def test_each_folder_of_pipeline_is_a_layer_and_few_modules_lie_beside_them():
    folders = {f"pipeline/{path.parent.name}" for path in ROOT.glob("pipeline/*/__init__.py")}
    assert folders <= set(LAYERS)
    assert len(list(ROOT.glob("pipeline/*.py"))) <= 8


def test_every_class_says_what_it_is_for():
    trees = {path: ast.parse(path.read_text()) for package in PACKAGES for path in (ROOT / package).rglob("*.py")}
    classes = [(path, node) for path in trees for node in ast.walk(trees[path]) if isinstance(node, ast.ClassDef)]
    assert [(path.name, node.name) for path, node in classes if not ast.get_docstring(node)] == []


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
    assert pipeline.__all__ == ["Epoch", "InputError", "Ranker", "Result", "RunError", "TorchTrainer", "tune"]


def test_a_job_imports_nothing_heavy():
    code = "import sys, shards.executors.worker, pipeline.run.tasks, pipeline.candidates.trainer, pipeline.translation.built; print(*sys.modules)"
    assert not {"joblib", "click", "rich", "sacrebleu", "mpi4py", "torch"} & set(
        run([sys.executable, "-c", code]).stdout.split()
    )
