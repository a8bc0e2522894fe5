from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import ROOT, run, write

FLAGS = [
    "-std=c++17",
    "-O0",
    "-g1",
    "-D_GLIBCXX_ASSERTIONS",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
]


@pytest.mark.slow
def test_mutated_files_are_read_or_refused_under_the_address_and_undefined_behaviour_sanitizers():
    """Each folder is compiled as one file, which is faster."""
    folders = [path for package in ("shards", "mixing", "pipeline") for path in (ROOT / package).rglob("native")]
    sources = [ROOT / "tests/native/fuzz.cpp"]
    for number, folder in enumerate(folders):
        own = [path for path in sorted(folder.glob("*.cpp")) if path.stem not in ("bind", "module")]
        sources.append(Path(write(f"{number}.cpp", "".join(f'#include "{path}"\n' for path in own))))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda path: run(["g++", *FLAGS, f"-I{ROOT}", "-c", path]), sources))
    run(["g++", *FLAGS, *(f"{path.stem}.o" for path in sources), "-o", "fuzz"])
    accepted = list(map(int, run("./fuzz 400").stdout.split()))
    assert len(accepted) == 7
    assert all(5 < count < 395 for count in accepted)
