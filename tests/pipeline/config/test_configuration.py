from pathlib import Path

import pytest
from harness import final, refused, run, unzipped, write

import mixing
from pipeline import InputError
from pipeline.kinds import read_conf


def settings(text, *keys, **flags):
    conf = read_conf(write("conf", text), flags)
    return [getattr(conf, key) for key in keys]


def test_ordinary_spellings_are_read_and_flags_beat_the_file():
    text = "# all\n k = 5 # few\nlearning-rate=1e-3#x\nadjust=True\nall=yes\nkeep=on\naverage=0\nmargin=2\nreference=a\nreference=b\n"
    keys = "k", "learning_rate", "adjust", "all", "keep", "average", "margin", "reference"
    assert settings(text, *keys, margin="3") == [5, 0.001, True, True, True, False, 3, ("a", "b")]
    assert settings("decoder_conf=x\nbitext=y", "decoder_conf", "bitext", nbest="z", source="s") == [None, None]


def test_paths_are_tried_beside_the_file_too():
    Path("sub").mkdir()
    write("sub/text", ""), write("sub/both", ""), write("both", "")
    conf = read_conf(write("sub/conf", "bitext=text\nnbest=both\n"), {})
    assert (conf.bitext, conf.nbest) == ("sub/text", "both")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lerning_rate=1", "did you mean 'learning_rate'"),
        ("score=nakow", "did you mean 'nakov'"),
        ("cut=2", "from 0 to 1"),
        ("cut=0,1", "decimal point"),
        ("k=1.5", "whole number"),
        ("margin=nan", "finite"),
        ("adjust=maybe", "true or false"),
        ("just words", "key=value"),
        ("pclr=simple", "not supported"),
    ],
)
def test_mistakes_name_the_line_and_the_cure(line, message):
    with pytest.raises(InputError, match=f"conf, line 2: .*{message}"):
        settings(f"k=5\n{line}\n")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("decoder_config=x", {"decoder_conf": "x", "learning_rate": 1, "margin": 0, "iterations": 10, "score": "lin", "average": False, "adjust": True}),
        ("input=a\nrefs=b\nepochs=3\nnoup=1\nstop_after=0", {"source": "a", "reference": ("b",), "iterations": 3, "disable_learning": True, "stop_after": None}),
        ("pair_sampling=all\nhi_lo=0.2\nfilter=not\nsample_from=forest", {"cut": 0, "unique_kbest": False, "forest_sample": True}),
        ("scorer=approx_bleu\napprox_bleu_d=0.5\npclr=adagrad\npair_sampling=PRO", {"score": "chiang", "chiang_decay": 0.5, "optimizer": "adagrad", "pro_sampling": True}),
        ("l1_reg=cumul\nl1_reg_strength=0.1\nloss_margin=2\npair_threshold=0.3", {"l1_reg": 0.1, "l1_cumulative": True, "margin": 2, "threshold": 0.3}),
        ("l1_reg=none\nl1_reg_strength=0.1\npclr=no", {"l1_reg": 0, "optimizer": "sgd"}),
        ("l1_reg=1e-3", {"l1_reg": 0.001, "learning_rate": 1e-5}),
    ],
)  # fmt: skip
def test_the_older_dialect(text, wanted):
    assert settings(text, *wanted) == list(wanted.values())


def test_older_flags_bring_no_older_defaults():
    assert settings("k=5", "learning_rate", "iterations", quiet=True, epochs=2) == [1e-5, 2]


@pytest.mark.slow
def test_the_older_parallelize_flags(toy):
    sides = zip(*(line.split(" ||| ")[:2] for line in Path("bitext").read_text().splitlines()), strict=True)
    for name, side in zip(("source", "refs"), sides, strict=True):
        write(name, "\n".join(side))
    write("older", "decoder_config=cdec.ini\nscorer=stupid_bleu\n")
    run("parallelize --config older -i source -r refs -s 2 -e 2 --first_input_weights start.weights --extra_qsub=-V")
    run(
        "parallelize --decoder-conf cdec.ini --source source --reference refs -s 2 -e 2 -w start.weights --work_dir new --score lin --learning_rate 1 --margin 0 --adjust"
    )
    assert final() == final("new")


@pytest.mark.parametrize(
    "flag",
    [
        "--forest_sample",
        "--pro_sampling",
        "--score chiang",
        "--nakov_fix 9",
        "--batch_size 4",
        "--k 5",
        "--optimizer adam",
        "--loss expected",
    ],
)
def test_each_key_takes_effect_and_still_learns(toy, flag):
    same = "--learning_rate 0.001 --margin 1 -T 3"
    plain, changed = (mixing.load(write("w", run(f"dtrain -c conf {same} {more}").stdout)) for more in ("", flag))
    assert changed != plain
    assert changed["Fluency"] > 0


def test_dtrain_writes_what_it_is_asked_for(toy):
    run(
        "dtrain -c conf -T 2 -K -a false -D --adadelta_output state -R raw.gz -U updates --stop_after 1 --max_pairs 2 -o w.gz"
    )
    assert unzipped("weights.1.gz") == unzipped("w.gz") != unzipped("weights.0.gz")
    rows = [line.split("\t") for line in unzipped("raw.gz").decode().splitlines()]
    assert [row[:2] for row in rows[:2]] == [["0", "0"], ["0", "1"]]
    assert float(rows[0][2]) >= float(rows[1][2]) > 0
    assert [line[:2] for line in Path("updates").read_text().splitlines()] == ["0\t"] * 4
    assert mixing.load_adadelta("state").update["Fluency"] > 0
    assert run("dtrain -c conf -T 1 -X -w start.weights --weights-matching ^[CU]").stdout == "Cost -0.2\nUnseen 0.7\n"
    refused("dtrain -c conf -o missing/weights", "cannot be written")
