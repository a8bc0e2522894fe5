"""`shardtune export`, `pipeline.Translator`, and whose weights and files a folder may use."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import ROOT, refused, run, write
from models import prepare_raw
from toy_bitext import Language

import mixing
from pipeline import InputError, Translator, tune
from pipeline.kinds import KINDS
from pipeline.run.export import export
from pipeline.translation.translate import Tuned

STORED = ROOT / "tests/stored/2"
LINES = (STORED / "dev.xx").read_text().splitlines()


@pytest.fixture
def stored():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


def pairs(seed, count):
    language = Language(seed)
    return [language.raw_pair() for _ in range(count)]


def test_an_export_gives_the_work_folders_output_once_that_is_gone(stored):
    wanted = Translator("work").translate(LINES)
    run("shardtune export work -o out/shipped")
    shutil.rmtree("work")
    Path("out/shipped").rename("moved")
    assert run("shardtune translate -c moved dev.xx").stdout.splitlines() == wanted
    assert Translator("moved").translate(LINES) == wanted
    kinds = {path.name.partition(".")[0] for path in Path("moved").iterdir()}
    assert kinds == {"cdec", "index", "lm", "classlm", "classes", "sourceclasses", "text", "weights"}


@pytest.mark.slow
def test_an_export_holds_the_sequence_model_that_its_weights_need(stored):
    wanted = Translator("work", weights=write("weights", "NeuralForward 1")).translate(LINES)
    assert wanted != Translator("work", weights=write("other", "Glue 0")).translate(LINES)
    export("work", "weights", Path("shipped"), KINDS)
    shutil.rmtree("work")
    assert Translator("shipped").translate(LINES) == wanted


@pytest.mark.slow
def test_an_export_holds_an_outside_grammar(toy):
    tune(conf="conf", shards=1, epochs=1)
    wanted = run("shardtune translate -c work -k 3 bitext").stdout
    export("work", None, Path("shipped"), KINDS)
    for name in ("grammar", "cdec.ini"):
        Path(name).unlink()
    assert run("shardtune translate -c shipped -k 3 bitext").stdout == wanted


@pytest.mark.slow
def test_an_exported_ranker_holds_its_language_model(toy):
    write("text", "".join(line.split(" ||| ")[1] + "\n" for line in Path("bitext").read_text().splitlines()))
    run("shardtune lm text -o lm.arpa")
    tune(nbest="nbest", input="bitext", lm="lm.arpa", shards=1, epochs=1)
    rerank = "shardtune rerank nbest --format scores"
    wanted = run(f"{rerank} -w work/weights.final.gz --lm lm.arpa").stdout
    assert run(f"{rerank} -c work").stdout == wanted
    export("work", None, Path("shipped"), KINDS)
    write("lm.arpa", "another file")
    refused(f"{rerank} -c work", "is not a file that its run was tuned with")
    shutil.rmtree("work")
    assert run(f"{rerank} -c shipped").stdout == wanted


def test_an_export_loses_no_file_and_is_as_private_as_its_parts(stored):
    for source, output, message in [
        ("work", "ranker", "is there already"),
        ("work", "dev.en", "is there already"),
        ("module", "new", "nothing to export"),
        ("missing", "new", "no such folder"),
    ]:
        with pytest.raises(InputError, match=message):
            export(source, None, Path(output), KINDS)
    assert not Path("new").exists()
    next(Path("work/model").glob("index.*")).chmod(0o600)
    export("work", None, Path("new"), KINDS)
    assert not any(path.stat().st_mode & 0o077 for path in (Path("new"), *Path("new").iterdir()))


def test_damage_to_an_export_shows(stored):
    export("work", None, Path("shipped"), KINDS)
    for path in Path("shipped").iterdir():
        if path.name != "cdec.sums":
            whole = path.read_bytes()
            write(path, whole[: whole.rfind(b"\n", 0, len(whole) // 2) + 1 or len(whole) // 2])
            with pytest.raises(InputError, match=path.name):
                Translator("shipped")
            write(path, whole)


def test_a_translator_takes_lines_as_python_has_them():
    translator, (first, second, *_) = Translator(STORED / "work", processes=2), LINES
    one, two = translator.translate((first, second))
    assert translator.translate([f"{first}\r\n", "", f"{first}\n{second}"]) == [one, "", f"{one}\n{two}"]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(translator.translate, [[first], [second]] * 3)) == [[one], [two]] * 3
    for lines in (first, [None], ["a\0"]):
        with pytest.raises(InputError):
            translator.translate(lines)


def test_a_model_from_before_masks_says_so_once_and_takes_protect(caplog):
    Translator(STORED / "work").translate([LINES[0], "a %s", "b %d"])
    assert [record.getMessage() for record in caplog.records] == [
        "lines, line 2: this model is too old to keep '%s' untouched; prepare it again"
    ]
    assert "Zorn %s" in Translator(STORED / "work", protect="%s").translate(["Zorn %s"])[0]


def test_the_weights_of_another_model_are_refused_and_those_of_a_smaller_corpus_are_not(stored):
    own = list(zip(*(Path(f"train.{code}").read_text().splitlines() for code in ("xx", "en")), strict=True))
    links = {f"LT:{source.split()[-2]}:{target.split()[-2]}": 0.1 for source, target in own}
    mixing.save(dict(mixing.load("work/weights.final.gz")) | links, "copy.gz")
    prepare_raw(pairs(2, 50), "xx-en", "other")
    prepare_raw(own + pairs(2, 10), "xx-en", "larger")
    for weights in ("work/weights.final.gz", "copy.gz"):
        assert Translator("larger", weights=weights).translate(LINES[:1])[0]
        with pytest.raises(InputError, match="another model's: this one lacks"):
            Translator("other", weights=weights)
    refused("shardtune translate -c work -w ranker/weights.final.gz", "another model's: the model lacks")


def test_weights_take_their_word_classes_along_to_a_model_that_is_built_again():
    def classes(folder, weights=None):
        ini = Tuned.open(folder, weights).ini
        files = [ini.language_models[1].classes, next(t.target_classes.path for t in ini.templates if t.target_classes)]
        return [Path(file).read_bytes() for file in files]

    export(prepare_raw(pairs(1, 50), "xx-en", "small"), None, Path("shipped"), KINDS)
    weights = str(next(Path("shipped").glob("weights.*")))
    export(prepare_raw(pairs(1, 80), "xx-en", "larger"), weights, Path("adapted"), KINDS)
    old, new = classes("small")[0], classes("larger")[0]
    assert old != new and classes("larger", weights) == classes("adapted") == [new, old]


@pytest.mark.parametrize("way", ["key", "link", "run"])
def test_a_work_folder_cannot_name_a_file_that_its_run_never_saw(stored, way):
    private, ini = Path(write("private", "[X] ||| nesi ||| secret ||| Glue=-99\n")).absolute(), "work/model/cdec.ini"
    Path("work/model/link").symlink_to(private)
    if way == "run":
        plan = json.loads(Path("work/run.json").read_text())
        plan["conf"]["decoder_conf"] = str(private)
        write("work/run.json", json.dumps(plan))
    else:
        write(ini, f"grammar={private if way == 'key' else 'link'}\n" + Path(ini).read_text())
    for use in (lambda: Translator("work"), lambda: export("work", None, Path("shipped"), KINDS)):
        with pytest.raises(InputError, match="with -c, and add -w") as refusal:
            use()
        assert "secret" not in str(refusal.value)
