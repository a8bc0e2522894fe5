import shutil
import sys
from pathlib import Path

import pytest
from harness import ENVIRONMENT, ROOT, final, run, script, write


@pytest.mark.slow
def test_the_manylinux_wheel_works_in_a_new_environment_outside_the_checkout(toy):
    """The new environment borrows the dependencies, so that the test needs no network."""
    if not shutil.which("patchelf", path=ENVIRONMENT["PATH"]):
        pytest.skip("patchelf is not installed; it comes with the extra 'dev'")
    ignored = shutil.ignore_patterns(".*", "*.so", "build", "dist", "*.egg-info", "example", "work")
    shutil.copytree(ROOT, "source", ignore=ignored)
    wheel = run("source/scripts/wheel wheels", env={"CXXFLAGS": "-O0", "PYTHON": sys.executable}).stdout.strip()
    assert "manylinux" in Path(wheel).name
    shutil.rmtree("source")

    run([sys.executable, "-m", "venv", "--without-pip", "new"])
    run([sys.executable, "-m", "pip", "--python", "new/bin/python", "install", "--no-deps", "--no-index", wheel])
    packages = next(Path("new/lib").glob("python*/site-packages")).absolute()
    write(packages / "dependencies.pth", "\n".join(path for path in sys.path if path.endswith("site-packages")))
    where = run(["new/bin/python", "-c", "import pipeline._native as n; print(n.__file__)"]).stdout
    assert where.startswith(str(packages))
    assert (packages / "mixing/py.typed").exists()

    write("pipeline.py", "raise SystemExit('the wrong pipeline')")
    write("bare.conf", f"bitext={ROOT}/tests/stored/1/bitext\n")
    for command in (
        "parallelize -c bare.conf -s 2 -e 1 -D",
        "dtrain -c conf -T 1 -o w",
        "lplp l2 cut 0 w",
        "shardtune report work",
    ):
        run(f"new/bin/{command}")
    run("parallelize -c bare.conf -s 2 -e 1 -D --work-dir checkout")
    assert final() == final("checkout")


@pytest.mark.parametrize(
    ("compiler", "fault"), [("./old", "but the compiler is g++ 10.2.1"), ("./none", "cannot be run")]
)
def test_the_build_names_the_compiler_that_it_needs(compiler, fault):
    script("old", '[ "$1" = --version ] && echo "g++ 10.2.1"')
    message = run([sys.executable, ROOT / "setup.py", "--version"], 1, env={"CXX": compiler}).stderr
    assert message.startswith("error: shardtune needs g++ 11 or later")
    assert fault in message


def test_the_test_script_starts_no_scheduler_unasked():
    Path("scripts").mkdir()
    shutil.copy(ROOT / "scripts/test", "scripts")
    write("scripts/setup", 'pytest() { echo pytest "${@: -1}"; }')
    for name in ("sge", "slurm"):
        script(f"scripts/{name}-up.sh", f"echo {name} $1")
    assert run("scripts/test -x").stdout == "pytest -x\n"
