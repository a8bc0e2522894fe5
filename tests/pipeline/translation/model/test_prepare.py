import json
import shutil
from pathlib import Path

import pytest
from harness import final, history, refused, run, write
from models import prepare_file
from oracles import read_arpa
from toy_bitext import write_parts

from pipeline import InputError
from pipeline.translation.model.prepare import Recipe

BITEXT = "a b ||| A B\n\nb c ||| B C\n"


def test_the_language_model_equals_kenlms(data):
    write("bitext", "".join(f"x ||| {line}\n" for line in (data / "reference/lm/small.txt").read_text().splitlines()))
    run("shardtune prepare bitext -o model --order 3 --arpa lm.arpa")
    ours, theirs = (read_arpa(path.read_text()) for path in (Path("lm.arpa"), data / "reference/lm/small.arpa"))
    assert ours.keys() == theirs.keys()
    assert max(abs(a - b) for ngram in ours for a, b in zip(ours[ngram], theirs[ngram], strict=True)) < 1e-4


@pytest.mark.parametrize(("links", "inverts"), [("0-0 1-1", False), ("0-1 1-0", True)])
def test_glue_may_invert_only_where_the_links_cross(links, inverts):
    write("bitext", BITEXT), write("links", f"{links}\n\n{links}\n")
    run(prepare := "shardtune prepare bitext -o model --alignment links")
    (weights,), ini = Path("model").glob("weights.*"), Path("model/cdec.ini")
    assert ("inverting_glue=true" in ini.read_text()) == ("InvertedGlue" in weights.read_text()) == inverts
    ini.write_text(without := ini.read_text().replace("inverting_glue=true\n", ""))
    assert "reusing" in run(prepare).stderr
    assert ini.read_text() == without and weights.name in without


@pytest.mark.slow
def test_a_tiny_model_is_reused_moves_and_translates_any_text():
    write("bitext", BITEXT), write("links", "0-0 1-1\n\n0-0 1-1\n")
    assert "they are fixed" in run("shardtune prepare bitext -o model --alignment links --arpa lm").stderr
    assert sum(
        10**logp
        for ngram, (logp, _) in read_arpa(Path("lm").read_text()).items()
        if len(ngram) == 1 and ngram != ("<s>",)
    ) == pytest.approx(1)
    assert "reusing" in run("shardtune prepare bitext -o model --alignment links").stderr
    shutil.move("model", "moved away")
    done = run("shardtune translate -c 'moved away/cdec.ini'", given="a b c\n\nc [X,1] <s> new\nThe end.\n")
    assert done.stdout == "A B C\n\nC [X,1] <s> new\nThe end.\n"
    assert "line 3: looks cased" in done.stderr
    assert "line 4: looks untokenised" in done.stderr
    assert "looks" not in run("shardtune translate -c 'moved away'", given="joe &apos; s &quot; b &quot; .\n").stderr
    run(["bash", "-c", "shardtune prepare <(cat bitext) -o own --alignment <(cat links) --lm <(gzip <lm)"])
    assert (
        run("shardtune translate -c own -k 3", given="a b c\n").stdout[:40]
        == run("shardtune translate -c 'moved away' -k 3", given="a b c\n").stdout[:40]
    )


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ("0-0\n\n", "links, line 3"),
        ("0-0\n\n0-0\n0-0\n", "links, line 4"),
        ("0-0\n\n0-2\n", "links, line 3: the link '0-2' lies outside"),
        ("0:0\n\n0-0\n", "links, line 1"),
    ],
)
def test_a_broken_alignment_leaves_nothing_behind(links, message):
    refused(f"shardtune prepare {write('bitext', BITEXT)} -o model --alignment {write('links', links)}", message)
    assert not Path("model").exists()


def test_another_cdec_ini_is_never_replaced():
    write("cdec.ini", "formalism=scfg\n")
    refused(f"shardtune prepare {write('bitext', BITEXT)} -o .", "cdec.ini: is not ours")


@pytest.mark.slow
def test_one_line_of_configuration_tunes_a_translator_that_has_not_seen_its_sentences():
    write_parts(Path(), 150)
    write("conf", "bitext=train.gz\n")
    for processes in (1, 2):
        run(f"parallelize -c conf -s 4 -e 3 -D -y --dev dev.gz -p {processes} --work-dir p{processes}")
    assert final("p1") == final("p2")
    rows = history("p1")
    assert max(row["dev"] for row in rows) > json.loads(Path("p1/start.json").read_text())["dev"]
    assert rows[0]["train"] < rows[0]["dev"] + 10  # with the sentence in the model, it is near 100


@pytest.mark.slow
def test_a_prepared_model_trains_alike_whether_it_is_named_or_built():
    write_parts(Path(), 60)
    run("parallelize -i train.gz -s 2 -e 1 -D --work-dir built")
    run("parallelize -i train.gz -s 2 -e 1 -D --decoder-conf built/model/cdec.ini --work-dir named")
    run("parallelize -i train.gz -s 2 -e 1 -D --nakov-fix 2 --work-dir fixed")
    assert final("built") == final("named") != final("fixed")


def test_a_pair_that_is_too_long_for_the_model_is_left_out_and_counted(caplog):
    long = f"z ||| {'Z ' * 241}\n"
    prepare_file(write("bitext", BITEXT + long), Path("model"), Recipe(arpa="lm"), 200)
    assert "1 pair(s) with more than 240 words" in caplog.text
    assert ("Z",) not in read_arpa(Path("lm").read_text())
    with pytest.raises(InputError, match="no pair is short enough"):
        prepare_file(write("bitext", long), Path("model"), Recipe(), 200)
