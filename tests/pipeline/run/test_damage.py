"""Whatever happens to a stored file, a run gives its undisturbed result, or names the file and stops."""

import itertools
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, TRAINERS, history, refused, run, script, write
from inline import Inline, tune_inline

import pipeline
from pipeline.kinds import Conf
from pipeline.lists.store import Store
from pipeline.report.run import RunView
from pipeline.translation.built import build_alone
from pipeline.translation.model.prepare import Recipe
from pipeline.translation.translate import Engine
from shards import flatfile

COMMON = {"shards": 2, "epochs": 2}
LISTS = {"nbest": "nbest", "input": "bitext", "dev": "bitext", "dev_nbest": "nbest", "adadelta": True}
RUNS = {
    "built model": {"input": "stored/bitext", "dev": "stored/bitext", "k": 10, "refine": 0},
    "reused lists": {"conf": "conf", "reuse_lists": True, "outer_momentum": 0.5, "stop_after": 3, "k": 10},
    "lists": LISTS,
    "arrays": {"trainer": f"{TRAINERS}:Regression", "input": "numbers", "dev": "numbers", "sync": "elastic"},
    "command": {"input": "bitext", "decoder_command": "./decoder {moses_weights}", "stop_after": 3},
}


def zero_a_page(content, pick):
    """Of a small file, a sector."""
    size = 4096 if len(content) > 16384 else 512
    start = pick.randrange(0, max(1, len(content)), size)
    return content[:start] + bytes(len(content[start : start + size])) + content[start + size :]


DAMAGES = {
    "emptied": lambda content, pick: b"",
    "cut": lambda content, pick: content[: pick.randrange(max(1, len(content)))],
    "zeroed": zero_a_page,
    "removed": lambda content, pick: None,
}


@pytest.fixture
def inputs(toy):
    shutil.copytree(ROOT / "tests/stored/1", "stored")
    write("numbers", "".join(f"{n % 7} {n % 3} {n % 5} 1\n" for n in range(12)))
    script("decoder", "cat nbest")


def outcome(**options):
    result = tune_inline(**options)
    weights = {name: np.asarray(value).tolist() for name, value in result.weights.items()}
    return weights, result.best_epoch, [(epoch.dev, epoch.statistics.get("gold")) for epoch in result.history]


def stop_within_the_last_epoch(monkeypatch, **options):
    """This leaves the result of one task waiting."""
    whole_round = Inline.run

    def first_task(self, tasks, watch, together=False):
        if tasks[0].title == "shard 0 of epoch 1":
            whole_round(self, tasks if together else tasks[:1], watch, together)
            raise KeyboardInterrupt
        return whole_round(self, tasks, watch, together)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Inline, "run", first_task)
        tune_inline(**options)


def damage_each_file(folder, options):
    """Returns the names of the files whose damage was refused, and of those whose damage the run got over."""
    shutil.copytree(folder, "work")
    expected, pick, refusals, repairs = outcome(**options), random.Random(13), set(), set()
    for name in sorted(path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file()):
        for kind, damage in pick.sample(sorted(DAMAGES.items()), 2):
            shutil.rmtree("work")
            path = Path(shutil.copytree(folder, "work"), name)
            content = damage(path.read_bytes(), pick)
            path.unlink() if content is None else path.write_bytes(content)
            try:
                assert outcome(**options) == expected, f"{name} {kind}"
                repairs.add(str(name))
            except pipeline.InputError as error:
                assert name.name in str(error), f"{name} {kind}"
                refusals.add(str(name))
    return refusals, repairs


@pytest.mark.slow
@pytest.mark.parametrize("kind", RUNS)
def test_each_stored_file_is_damaged_in_turn(inputs, monkeypatch, kind):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # it would take most of the time
    options = COMMON | RUNS[kind]
    stop_within_the_last_epoch(monkeypatch, work_dir="stopped", **options)
    refusals, repairs = damage_each_file("stopped", options)
    assert {"run.json", "metrics.jsonl", f"weights.0.{'npz' if kind == 'arrays' else 'gz'}"} <= refusals
    derived = {
        name for name in repairs | refusals if name.startswith(("shard", "lines", "dev", "tasks", "model/index"))
    }
    assert len(derived) >= 4
    assert not derived & refusals


def test_a_finished_run_keeps_its_final_weights_if_their_source_is_damaged(toy):
    best = tune_inline(**COMMON, **LISTS)
    before = best.path.read_bytes()
    write(f"work/weights.{best.best_epoch if best.best_epoch >= 0 else 'start'}.gz", "")
    with pytest.raises(pipeline.InputError, match=r"weights\.\w+\.gz: is damaged"):
        tune_inline(**COMMON, **LISTS)
    assert best.path.read_bytes() == before


def test_the_report_refuses_a_lost_history_and_names_a_changed_record(toy, caplog):
    tune_inline(**COMMON, **LISTS)
    Path("work/start.json").unlink()
    assert len(RunView.of("work").rows) == 2
    assert "start.json: is missing" in caplog.text
    write("work/metrics.jsonl", "")
    with pytest.raises(pipeline.InputError, match=r"metrics\.jsonl: is damaged"):
        RunView.of("work")


def test_damage_while_the_run_goes_on_is_refused(toy):
    with pytest.raises(pipeline.InputError, match=r"weights\.0\.gz: is damaged"):
        tune_inline(lambda epoch: write(epoch.path, "LM 1\n"), **COMMON, **LISTS)


def test_a_task_checks_the_records_that_it_reads_and_no_others(toy):
    tune_inline(**COMMON, **LISTS)
    lists = Path("work/prepared/train.lists")
    lists.write_bytes(bytes(100) + lists.read_bytes()[100:])
    store = Store(Path("work/prepared/train"))
    assert store.read(1) is not None
    with pytest.raises(pipeline.InputError, match=r"train\.lists: is damaged"):
        store.read(0)


def test_a_history_that_is_cut_after_a_row_goes_on_from_there(toy):
    expected = outcome(**COMMON, **LISTS)
    write("work/metrics.jsonl", Path("work/metrics.jsonl").read_text().splitlines(keepends=True)[0])
    assert outcome(**COMMON, **LISTS) == expected


@pytest.mark.parametrize("content", ["", '{"conf": {"bit'])
@pytest.mark.parametrize("folder", ["work", "stored/work"])
def test_overwrite_gets_over_a_damaged_run_json(inputs, folder, content):
    tune_inline(**LISTS, epochs=2)
    write(f"{folder}/run.json", content)
    with pytest.raises(pipeline.InputError, match=r"run\.json: is damaged.*--overwrite"):
        tune_inline(**LISTS, epochs=1, work_dir=folder)
    tune_inline(**LISTS, epochs=1, work_dir=folder, overwrite=True)
    assert (len(history(folder)), Path(folder, "weights.1.gz").exists()) == (1, False)


def test_an_edited_translation_model_needs_overwrite(inputs):
    options = RUNS["built model"]
    tune_inline(**options, epochs=1)
    ini = Path("work/model/cdec.ini")
    edited = write(ini, ini.read_text().replace("feature_function=WordPenalty", ""))
    with pytest.raises(pipeline.InputError, match=f"{edited}: is damaged, or was edited"):
        tune_inline(**options, epochs=2)
    tune_inline(**options, epochs=1, overwrite=True)
    assert "feature_function=WordPenalty" not in ini.read_text()


@pytest.mark.slow
def test_translate_refuses_a_damaged_index_and_prepare_makes_it_again(inputs):
    run("shardtune prepare stored/bitext -o model")
    index = next(Path("model").glob("index.*"))
    before = index.read_bytes()
    write(index, before[:-2048] + bytes(1024) + before[-1024:])
    refused("shardtune translate -c model", index.name, "damaged", given="mo ri\n")
    assert "made again" in run("shardtune prepare stored/bitext -o model").stderr
    assert index.read_bytes() == before


def test_every_changed_bit_of_a_file_of_tables_is_noticed():
    flatfile.save("tables", {"order": 3}, {"counts": np.arange(16, dtype=np.int32)})
    content = Path("tables").read_bytes()
    padding = range(content.index(b"\n\0") + 1, len(content) - 64)
    for place in set(range(len(content))).difference(padding):
        write("tables", content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(pipeline.InputError, match="tables: "):
            flatfile.verify("tables")


def test_each_part_of_a_translation_model_is_damaged_in_turn(inputs):
    def translations():
        return list(Engine("model", None, Conf(), k=5).translate([b"mo ri"], "lines", 1))

    def prepare():
        build_alone(Conf(bitext="stored/bitext"), Path("model"), Recipe(processes=1))

    prepare()
    expected, pick = translations(), random.Random(13)
    parts = {path: path.read_bytes() for path in sorted(Path("model").iterdir())}
    for path, (kind, damage) in itertools.product(parts, DAMAGES.items()):
        content = damage(parts[path], pick)
        path.unlink() if content is None else path.write_bytes(content)
        try:
            assert translations() == expected, f"{path} {kind}"
        except pipeline.InputError as error:
            assert path.name in str(error), f"{path} {kind}"
            if path.name.startswith(("cdec.ini", "weights")):  # they may hold a user's edits
                path.unlink(missing_ok=True)
            prepare()
            assert path.read_bytes() == parts[path]
        for part, whole in parts.items():
            part.write_bytes(whole)
