"""Files as releases wrote them, one folder per format version. They are never written again."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from harness import ROOT, history, refused, run, write

import mixing
from pipeline import Translator

TEXT = "--source train.xx --reference train.en --languages xx-en --dev-source dev.xx --dev-reference dev.en"


def assert_each_goes_on(commands):
    for folder, flags in commands.items():
        messages = run(f"parallelize {flags} -e 2 -p 1 --work-dir {folder}").stderr
        assert "resuming after epoch 0" in messages and "warning" not in messages
        assert len(history(folder)) == 2


def test_format_1_opens_and_its_run_goes_on():
    shutil.copytree(ROOT / "tests/stored/1", ".", dirs_exist_ok=True)
    assert mixing.load("weights.zst") == {"two words": 0.1, "#x=": -2e-300}
    assert [array.tolist() for array in mixing.load("arrays.npz")] == [[0, 1], [1]]
    assert mixing.load_adadelta("work/adadelta.1").gradient["LanguageModel"] > 0
    assert run("shardtune translate -c work/model -w work/weights.final.gz", given="mo ri\n").stdout == "dog runs\n"
    assert "2 of 2" in run("shardtune report work -o -").stdout
    refused("parallelize -i bitext -s 2 -e 3 -D -y --cut 0 --match-length true", "match_length was False")
    messages = run("parallelize -i bitext -s 2 -e 3 -D -y --cut 0").stderr
    assert "reusing the model" in messages
    assert "resuming after epoch 1" in messages
    assert len(history()) == 3
    assert not json.loads(Path("work/run.json").read_text())["conf"]["match_length"]  # the default that it began with


def test_a_format_1_model_that_is_built_again_equals_a_new_one():
    shutil.copytree(ROOT / "tests/stored/1", ".", dirs_exist_ok=True)
    for folder in ("work/model", "new"):
        run(f"shardtune prepare bitext -o {folder} --order 3")
    old, new = (
        run(f"shardtune translate -c {folder} -k 5", given="mo ri\n").stdout for folder in ("work/model", "new")
    )
    assert old == new != ""


@pytest.mark.slow
def test_format_2_opens_and_its_runs_go_on():
    shutil.copytree(ROOT / "tests/stored/2", ".", dirs_exist_ok=True)
    source = "Nesi ruka tuso kenu tena ne nomo.\n"
    assert (
        run("shardtune translate -c work", given=source).stdout == "Nesi ruka finds a wants tall sailor behind the.\n"
    )
    reranked = run(f"shardtune translate -c work -w {write('weights', 'NeuralForward 1')}", given=source).stdout
    assert reranked == "Nesi ruka apple behind the tall sailor behind.\n"
    commands = {
        "work": f"{TEXT} -s 2 -D -l 'l2 select_k 50' --outer-momentum 0.5",
        "module": "--trainer line.py:Line -i numbers",
        "ranker": "--nbest queries -D",
    }
    assert_each_goes_on(commands)


def test_the_exports_of_format_3_open():
    shutil.copytree(ROOT / "tests/stored/3", ".", dirs_exist_ok=True)
    translations = Translator("translator.export").translate(["Nesi ruka tuso kenu tena ne nomo."])
    assert translations == ["Nesi ruka finds a wants tall sailor behind the."]
    assert run("shardtune tag -c tagger.export", given="Dogs\nbark\n").stdout.split() == [
        "Dogs",
        "NOUN",
        "bark",
        "VERB",
    ]
    assert pickle.loads(Path("tagger.pickle").read_bytes()).predict([[["w=a"], ["w=b"]]]) == [["X", "Y"]]


@pytest.mark.slow
def test_the_runs_of_format_3_go_on():
    shutil.copytree(ROOT / "tests/stored/3", ".", dirs_exist_ok=True)
    commands = {
        "work": f"{TEXT} -s 2 -D -l 'l2 select_k 50' --sample 12 --k 10",
        "module": "--trainer line.py:Line -i numbers",
        "ranker": "--nbest queries -D",
        "tagger": "--tagged columns -s 2 --refine 2",
    }
    assert_each_goes_on(commands)
    assert Path("work/out.decode.0.0").stat().st_mtime == (ROOT / "tests/stored/3/work/out.decode.0.0").stat().st_mtime
