import contextlib
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import TRAINERS, children, final, history, is_alive, refused, run, start, unzipped, wait_for, write

RUN = "parallelize -c conf -s 4 -D -y --dev bitext -p 2"
HANG = f"parallelize --trainer {TRAINERS}:Troubled -i lines -s 2 -e 1"


def figures(folder):
    return [{key: value for key, value in row.items() if "seconds" not in key} for row in history(folder)]


def changes():
    return sum(1 for _ in os.scandir("work")) if Path("work").exists() else 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_killing_the_driver_and_its_workers_at_any_moment_changes_nothing(toy, seed):
    command, pick, kills = f"{RUN} -e 8 --retries 50 {'--prune-epochs' * (seed % 2)}", random.Random(seed), 0
    run(f"{command} --work-dir calm")
    while True:
        process, before = start(command), changes()
        wait_for(lambda process=process, before=before: changes() != before or process.poll() is not None)
        time.sleep(pick.uniform(0, 0.06))
        workers = children(process.pid)
        if workers and pick.random() < 0.5:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pick.choice(workers), signal.SIGKILL)
            time.sleep(pick.uniform(0, 0.4))
        process.kill()
        message = process.communicate()[1]
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL, message
        kills += 1
        if kills == 10:
            run(command)
            break
    assert kills >= 3
    assert final() == final("calm")
    assert figures("work") == figures("calm")
    assert unzipped("work/adadelta.7.update.gz") == unzipped("calm/adadelta.7.update.gz")


@pytest.mark.slow
def test_a_larger_e_extends_a_run_even_after_it_has_moved(toy):
    run(f"{RUN} -e 4 --valid-every 2 --work-dir whole")
    run(f"{RUN} -e 3 --valid-every 2")
    shutil.move("work", "moved")
    assert "resuming after epoch 2" in run(f"{RUN} -e 4 --valid-every 2 --work-dir moved -p 1").stderr
    assert final("moved") == final("whole")


@pytest.mark.slow
def test_changes_are_named_and_need_overwrite(toy):
    run(f"{RUN} -e 2")
    before = final()
    refused(f"{RUN} -e 2 --margin 2 -s 3", "margin was 1.0 and is now 2.0", "shards was 4", "--overwrite")
    refused(f"{RUN} -e 1", "2 epochs are done")
    refused(f"{RUN} -e 2 -w start.weights", "starting weights is new")
    for name, what in (
        ("grammar", "grammar 1 of decoder configuration 1 has changed"),
        ("bitext", "the train input has changed"),
    ):
        write(name, Path(name).read_text().replace(" la ", " lo ", 1))
        refused(f"{RUN} -e 2", what)
    assert final() == before
    write("work/notes", "mine")
    run(f"{RUN} -e 1 --overwrite")
    assert (len(history()), Path("work/weights.1.gz").exists(), Path("work/notes").read_text()) == (1, False, "mine")


@pytest.mark.slow
def test_a_changed_sentence_grammar_and_a_damaged_run_json_are_noticed(toy):
    write("marked", '<seg grammar="own"> s0 </seg> ||| sun\n'), shutil.copy("grammar", "own")
    run("parallelize -c conf -i marked -e 1")
    write("own", Path("own").read_text().replace("-11.5", "-99.5", 1))
    refused("parallelize -c conf -i marked -e 2", "a grammar of the train sentences has changed")
    write("work/run.json", '{"format": 1}')
    refused("parallelize -c conf -i marked -e 2", "run.json is damaged")


def test_the_original_work_folder_is_refused_even_with_overwrite(toy):
    Path("work").mkdir()
    write("work/weights.0.gz", "theirs")
    refused(f"{RUN} --overwrite", "no run.json")
    assert [path.name for path in Path("work").iterdir()] == ["weights.0.gz"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_lock_keeps_others_out_and_workers_end_with_the_driver(number):
    write("lines", "fine 0\nhang 1\n")
    process = start(HANG)
    worker = int(wait_for(lambda: Path("met.hang").exists() and Path("met.hang").read_text()))
    refused(f"{HANG} --overwrite", "locked", f"process {process.pid}")
    process.send_signal(number)
    message = process.communicate(timeout=30)[1]
    wait_for(lambda: not is_alive(worker), 10)
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert "again to resume" in message
        assert "Traceback" not in message
    run(HANG)
    assert final() == b"fine 0.5\nhang 0.5\n"


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(toy):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    run(f"{RUN} -e 4")
    Path("disk").mkdir()
    command = f"{RUN} -e 4 --work-dir disk/work"
    sizes = " ".join(f"{size}k" for size in range(8, 420, 52))
    fill = f"for size in {sizes}; do mount -o remount,size=$size disk; {command} 2>>messages; echo $?; done"
    steps = f"mount -t tmpfs none disk; {fill}; mount -o remount,size=9m disk; {command} && cp -r disk/work copy"
    statuses = run(["unshare", "--mount", "sh", "-c", steps]).stdout.split()
    assert set(statuses) == {"1"}
    errors = ("\n" + Path("messages").read_text()).split("\nerror: ")[1:]
    assert ["disk is full" in error for error in errors] == [True] * len(statuses)
    assert "Traceback" not in Path("messages").read_text()
    assert final("copy") == final()
