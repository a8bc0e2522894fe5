import ast
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, run

import mixing
import pipeline

# Each may import or include those before it, and no other. "pipeline" stands for the modules directly in that folder.
CORE = """
    shards mixing pipeline/native pipeline/rows pipeline/lm pipeline/metrics pipeline/learning pipeline/config
    pipeline/metrics/corpus pipeline/run pipeline/epochs pipeline/candidates
""".split()  # noqa: SIM905
KINDS = """
    pipeline/own pipeline/pytorch pipeline/lists pipeline/translation/text pipeline/translation/decoder
    pipeline/translation/model pipeline/translation pipeline/tagging
""".split()  # noqa: SIM905
FACES = ["pipeline/tagging/tagger", "pipeline/__init__", "pipeline/commands"]  # these start whole runs
LAYERS = [*CORE, *KINDS, "pipeline/report", "pipeline", *FACES]
PACKAGES = ("shards", "mixing", "pipeline")
NAMED = re.compile(r"(?:shards|mixing|pipeline)(?:\.\w+)+(?::\w+)?")  # a module, or a thing in it, as a string


def layer_of(path):
    """Of a file, or of a dotted name written as a path. The extension module counts as its shared C++."""
    path = Path(str(path).replace("pipeline/_native", "pipeline/native").removesuffix(".py"))
    return next((LAYERS.index(str(place)) for place in (path, *path.parents) if str(place) in LAYERS), -1)


def used_by(text, suffix=".py"):
    """What a source imports or includes, also late, and also by a name in a string."""
    if suffix != ".py":
        return re.findall(r'#include "(.+)"', text)
    nodes = list(ast.walk(ast.parse(text)))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not any(getattr(node, "level", 0) for node in imports), "a relative import"
    names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for node in imports for alias in node.names]
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and NAMED.fullmatch(str(node.value))]
    modules = [name.partition(":")[0].replace(".", "/") for name in strings]
    return [name.replace(".", "/") for name in names] + [name for name in modules if (ROOT / f"{name}.py").exists()]


def test_late_imports_and_imports_by_name_are_seen():
    text = "def late():\n    from pipeline.lists import kind\nTABLE = {'row': 'pipeline.own.trainer:OwnTrainer'}"
    assert used_by(text) == ["pipeline/lists/kind", "pipeline/own/trainer"]


@pytest.mark.parametrize("suffixes", [{".py"}, {".cpp", ".h"}])
def test_imports_and_includes_point_one_way(suffixes):
    files = [p.relative_to(ROOT) for package in PACKAGES for p in (ROOT / package).rglob("*") if p.suffix in suffixes]
    uses = [(path, used) for path in files for used in used_by((ROOT / path).read_text(), path.suffix)]
    assert len(uses) > len(files) > 50
    assert [(str(path), used) for path, used in uses if layer_of(used) > layer_of(path)] == []


def test_the_core_loads_no_kind_of_work():
    paths = [path.relative_to(ROOT) for path in (ROOT / "pipeline").rglob("*.py")]
    core = [".".join(path.with_suffix("").parts) for path in paths if layer_of(path) < len(CORE)]
    loaded = run([sys.executable, "-c", f"import sys, {', '.join(core)}; print(*sys.modules)"]).stdout.split()
    assert "pipeline.epochs" in loaded
    assert [name for name in loaded if name.replace(".", "/") in KINDS] == []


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
    assert " ".join(mixing.__all__) == (
        "AdaDeltaState Mixer Trained Weights load load_adadelta mix mix_adadelta save save_adadelta"
    )
    assert " ".join(pipeline.__all__) == "Epoch InputError Ranker Result RunError Tagger TorchTrainer Translator tune"
    assert all(hasattr(package, name) for package in (mixing, pipeline) for name in package.__all__)


def test_a_job_imports_nothing_heavy():
    code = "import sys, shards.executors.worker, pipeline.tasks, pipeline.translation.built; print(*sys.modules)"
    assert not {"joblib", "click", "rich", "sacrebleu", "scipy", "mpi4py", "torch"} & set(
        run([sys.executable, "-c", code]).stdout.split()
    )


def test_a_command_can_limit_numpys_threads_before_it_is_loaded():
    assert "numpy" not in run([sys.executable, "-c", "import sys, pipeline; print(*sys.modules)"]).stdout.split()
