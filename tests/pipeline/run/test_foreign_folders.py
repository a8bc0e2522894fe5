"""A work folder may come from someone else. Nothing in it is run, and it reaches no file outside itself."""

import errno
import json
import os
import pickle
import shutil
import socket
from pathlib import Path

import pytest
from harness import ROOT, write
from inline import tune_inline

import pipeline
from pipeline.run.folder import WorkFolder
from pipeline.run.ledger import Entry, Ledger
from shards import checksums

LISTS = {"nbest": "nbest", "input": "bitext", "shards": 2}


def add_to_ledger(entries):
    known = json.loads(checksums.unsealed(Path("work/run.files").read_bytes()))
    write("work/run.files", checksums.sealed(json.dumps(known | entries).encode() + b"\n"))


@pytest.mark.parametrize("name", ["../notes", "prepared/../../notes", "{here}/notes", "notes"])
@pytest.mark.parametrize("checksum", ["any", "unknown", checksums.of_bytes(b"other")])
def test_a_ledger_cannot_have_a_users_file_removed(toy, name, checksum):
    tune_inline(**LISTS, epochs=1)
    write("notes", "mine"), write("work/notes", "mine")
    add_to_ledger({name.format(here=toy): [[checksum], None]})
    tune_inline(**LISTS, epochs=1, overwrite=True)
    assert [path.read_text() for path in (Path("notes"), *Path("work").glob("*notes"))] == ["mine", "mine"]


@pytest.mark.parametrize("name", ["../notes", "{here}/notes", "link/notes"])
def test_a_tasks_report_cannot_name_a_file_outside(tmp_path, name):
    Path("work").mkdir(), Path("work/link").symlink_to(tmp_path)
    with pytest.raises(pipeline.InputError, match=r"outside|symbolic link"):
        Ledger(Path("work"), {}).add({name.format(here=tmp_path): (Path(write("made", "x")), Entry(["1:0"]))})
    assert sorted(path.name for path in Path().iterdir()) == ["made", "work"]


@pytest.mark.parametrize(
    "name", ["lock", "run.files", "out.0.0", "weights.final.gz", "prepared", "tasks", "tasks/{id}"]
)
def test_no_link_is_followed_out_of_the_folder(toy, name):
    tune_inline(**LISTS, epochs=1)
    path = Path("work", name.format(id=WorkFolder(Path("work")).read("run")["id"]))
    Path("mine").mkdir(), write("mine/notes", "mine")
    target = toy / ("mine/notes" if path.is_file() else "mine")
    shutil.rmtree(path, ignore_errors=True), path.unlink(missing_ok=True), path.symlink_to(target)
    with pytest.raises(pipeline.InputError, match=f"{path}: is a symbolic link"):
        tune_inline(**LISTS, epochs=2)
    assert [(path.name, path.read_text()) for path in Path("mine").iterdir()] == [("notes", "mine")]


@pytest.mark.parametrize("part", ["", "cdec.sums", "lm.1e2cafe7905c.bin", "weights.0123456789ab.txt"])
def test_no_link_is_followed_out_of_the_model(part):
    shutil.copytree(ROOT / "tests/stored/1", ".", dirs_exist_ok=True)
    path = Path("work/model", part)
    path.rename("mine") if path.exists() else write("mine", "mine")
    path.symlink_to(Path("mine").absolute())
    with pytest.raises(pipeline.InputError, match=f"{path}: is a symbolic link"):
        tune_inline(input="bitext", overwrite=True)


def test_the_id_of_a_run_is_no_path(toy):
    tune_inline(**LISTS, epochs=1)
    Path("mine").mkdir(), write("mine/notes", "mine")
    plan = json.dumps(WorkFolder(Path("work")).read("run") | {"id": "../../mine"})
    add_to_ledger({"run.json": [[checksums.of_file(write("work/run.json", plan))], None]})
    with pytest.raises(pipeline.InputError, match=r"run\.json is damaged"):
        tune_inline(**LISTS, epochs=2)
    assert Path("mine/notes").exists()


class Marking:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_a_stored_trainer_is_never_unpickled():
    class Counting:
        def train(self, lines, weights):
            return {"lines": float(len(lines))}, {}

    options = {"trainer": Counting, "input": ["a", "b"], "shards": 1, "processes_at_once": 1}
    pipeline.tune(**options, epochs=1)
    stored = write("work/prepared/trainer.pickle", pickle.dumps(Marking()))
    add_to_ledger({"prepared/trainer.pickle": [[checksums.of_file(stored)], None]})
    assert len(pipeline.tune(**options, epochs=2).history) == 2
    assert not Path("unpickled").exists()


def test_without_locks_the_name_of_the_holder_keeps_a_second_driver_out(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr("fcntl.flock", unsupported)
    work = WorkFolder(Path("work"))
    with work.locked(), pytest.raises(pipeline.InputError, match=r"is locked.*remove work/lock"), work.locked():
        pass
    with work.locked():
        pass
    write("work/lock", f"process 999999999 on {socket.gethostname()}")
    with work.locked():
        assert str(os.getpid()) in Path("work/lock").read_text()
