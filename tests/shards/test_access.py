import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import wait_for, write

from shards import access, streams


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(
    ("of_folder", "of_file", "place", "expected"),
    [
        (0o755, 0o644, ".", 0o644),
        (0o755, 0o640, ".", 0o640),
        (0o755, 0o600, ".", 0o600),
        (0o700, 0o644, ".", 0o600),
        (0o700, 0o644, "data", 0o644),
    ],
)
def test_a_new_file_is_no_more_readable_than_the_inputs(of_folder, of_file, place, expected):
    Path("data").mkdir(of_folder), Path(write("data/text", "a")).chmod(of_file)
    with access.like([write("public", "b"), "data/text", "missing", None], f"{place}/copy"):
        streams.write(f"{place}/copy", b"a")
    streams.write("later", b"c")
    assert (mode(f"{place}/copy"), mode("later")) == (expected, 0o644)


def test_an_output_outside_the_private_folder_of_the_work_and_its_input_is_private_too():
    Path("home").mkdir(0o700)
    with access.like([write("home/text", "a")], "home/work"):
        streams.write("home/weights", b"a"), streams.write("weights", b"a")
    assert (mode("home/weights"), mode("weights")) == (0o644, 0o600)


def test_what_comes_through_a_pipe_stays_private():
    ends = os.pipe()
    with access.like([f"/dev/fd/{ends[0]}"], "copies"):
        access.make_folder(Path("copies"))
    os.close(ends[0]), os.close(ends[1])
    assert mode("copies") == 0o700


def test_a_temporary_folder_is_private_and_goes_with_a_killed_process():
    program = "from shards import temporary\nwith temporary.folder('given.', '.') as f: print(f, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1, text=True) as process:
        folder = Path(process.stdout.readline().strip())
        write(folder / "input", "private")
        assert mode(folder) == 0o700
        process.kill()
    wait_for(lambda: not folder.exists(), 10)
