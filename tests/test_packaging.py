import shutil
import sys
from pathlib import Path

from harness import ROOT, final, run, write


def test_a_wheel_built_from_the_sdist_works_outside_the_checkout(toy):
    shutil.copytree(
        ROOT, "source", ignore=shutil.ignore_patterns(".*", "*.so", "build", "*.egg-info", "work", "example")
    )
    run([sys.executable, "-m", "build", "--no-isolation", "source"], env={"CXXFLAGS": "-O0"})
    run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--target",
            "installed",
            *Path("source/dist").glob("*.whl"),
        ]
    )
    path = {"PYTHONPATH": str(Path("installed").absolute())}
    where = run([sys.executable, "-c", "import pipeline._native as n; print(n.__file__)"], env=path).stdout
    assert where.startswith(path["PYTHONPATH"])
    assert Path("installed/mixing/py.typed").exists()
    write("pipeline.py", "raise SystemExit('the wrong pipeline')")
    for command in (
        "parallelize -c conf -s 2 -e 1",
        "dtrain -c conf -T 1 -o w",
        "lplp l2 cut 0 w",
        "shardtune report work",
    ):
        run(f"installed/bin/{command}", env=path)
    run("parallelize -c conf -s 2 -e 1 --work-dir checkout")
    assert final() == final("checkout")
