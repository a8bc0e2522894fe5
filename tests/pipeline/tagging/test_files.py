"""Tagged text and templates, as users bring them."""

import gzip
import shutil
from pathlib import Path

import pytest
from harness import final, refused, run, start, write
from inline import tune_inline
from tagged import as_columns, as_conllu, sentences, tag

from pipeline import InputError

ROWS = sentences(40)
COLUMNS, CONLLU = as_columns(ROWS), as_conllu(ROWS)
LISTED = as_columns(
    [[(chunk, "w=" + word.replace(":", r"\:"), f"{part}:0.5") for word, part, chunk in each] for each in ROWS], "\t"
)


def trained(text, **options):
    return tune_inline(**{"tagged": write("train", text), "refine": 8, "overwrite": True} | options).weights


def attributes(weights):
    return {name.rpartition("→")[0] for name in weights}


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS.replace(" ", "\t"),
        COLUMNS.replace(" ", "   ").replace("O\n", "O \n"),
        COLUMNS.replace("\n\n", "\n\t\n\n"),
        COLUMNS.rstrip(),
        "\ufeff" + COLUMNS.replace("\n", "\r\n"),
        COLUMNS.encode("utf-16"),
        gzip.compress(COLUMNS.encode()),
        "-DOCSTART- -X- O\n\n" + COLUMNS.replace("\n\n", "\n\n-DOCSTART- -X- O\n\n", 3),
    ],
    ids=["tabs", "spaces", "blank with a tab", "no last end", "windows", "utf-16", "gzip", "docstart"],
)
def test_columns_as_people_save_them_give_the_clean_result(text):
    trained(COLUMNS)
    clean = final()
    trained(text)
    assert final() == clean


def test_a_word_may_hold_a_space_between_tabs_and_may_be_a_hash():
    text = as_columns(ROWS, "\t").replace("dog", "hot dog")
    assert {"Uform:hot dog", "Uform:#"} <= attributes(trained(text))
    assert tag("train") == text


def test_conllu_has_only_words_as_tokens_and_comes_out_as_it_went_in():
    words = {name for name in attributes(trained(CONLLU)) if name.startswith("Uform:")}
    assert words == {f"Uform:{row[0]}" for each in ROWS for row in each}
    assert tag(write("test", CONLLU.replace("\tNOUN\t", "\t_\t"))) == CONLLU
    assert "A=b|Probability=0.9" in tag("test", with_probabilities=True)
    trained(CONLLU, label="XPOS")
    assert tag(write("test", CONLLU.replace("I-NP", "_"))) == CONLLU


def test_crfsuites_lines_have_values_and_escapes():
    text = LISTED.replace("dog", r"d\\g")
    assert {"w=:", r"w=d\g", "NOUN"} <= attributes(trained(text))
    assert tag(write("test", text.replace("I-NP", "O"))) == text


def test_large_values_are_learned_from_as_well_as_small_ones():
    weights = trained(text := "".join(f"{'UP' if x > 0 else 'DOWN'}\tx:{x}e6\n\n" for x in (-3, -2, -1, 1, 2, 3)))
    assert tag("train") == text
    assert 1e-8 < weights["x→UP"] < 1e-5


def test_templates_make_the_attributes_that_crf_plus_plus_makes():
    write(
        "templates",
        "# comment\nU0:%x[-1,0]/%x[1,1]\n\nU1:%lower[0] %shape[0] %prefix[0,2] %suffix[0,1]\nB\nB2:%x[0,1]\n",
    )
    found = attributes(trained("ÉCOLE a X\nb12 c Y\n", templates="templates"))
    assert found == {"U0:_B-1/c", "U0:ÉCOLE/_B+1", "U1:école X éc e", "U1:b12 x0 b1 2", "B", "B2:c"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a X O\nb X O\n\nc O\nd X O\n", {}, "train, line 4: has 2 column.s., but should have 3"),
        ("c O\n" + COLUMNS, {}, "train, line 1: has 2 column"),
        (COLUMNS * 200 + "a b c d\n", {}, f"train, line {200 * COLUMNS.count(chr(10)) + 1}: has 4 column"),
        (CONLLU.replace("\tA=b", "", 1), {}, "train, line 3: has 9 column.s., but CoNLL-U has 10"),
        (LISTED.replace(":0.5", ":half", 1), {}, "train, line 1: .* no number follows the colon"),
        (LISTED.replace(":0.5", ":1e99", 1), {}, "train, line 1: .* is not within"),
        (b"a X\n\xff Y\n", {}, "train, line 2"),
        ("\n\n", {}, "train: holds no sentence"),
        ("a\nb\n", {}, "train: has one column"),
        ("a X\n" * 100_001, {}, "past the limit of 100,000 tokens"),
        ("".join(f"a L{i}\n" for i in range(1001)), {}, "train, line 1001: .* past the limit of 1,000 labels"),
        (CONLLU, {"label": "FEATS"}, "has no labels but '_'"),
        (CONLLU, {"label": "POS"}, "--label cannot be 'POS'"),
        (COLUMNS, {"label": "UPOS"}, "--label names a column of CoNLL-U"),
        (COLUMNS, {"dev": "a X\n"}, "dev: has 2 column.s., but train has 3"),
        (COLUMNS, {"templates": "B\nU:%x[0,2]\n"}, "templates, line 2: .* reads the labels"),
        (COLUMNS, {"templates": "U:%x[0,3]\n"}, "templates, line 1: .* a column that the text lacks"),
        (COLUMNS, {"templates": "U:%x[0]\n"}, "templates, line 1: .* faulty macro"),
        (COLUMNS, {"templates": "%x[0,0]\n"}, "templates, line 1: a template begins with U"),
        (LISTED, {"templates": "B\n"}, "--templates needs columns"),
        (COLUMNS, {"weights": "Glue 1\n"}, "'Glue' is no weight of a tagger"),
        (COLUMNS, {"loss": "perceptron"}, "--refine needs a smooth loss"),
        (COLUMNS, {"lplp_args": "l0 select_k 5"}, "cannot be l0 or median"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_before_anything_is_written(text, options, message):
    files = {name: write(name, value) for name, value in options.items() if "\n" in value}
    with pytest.raises(InputError, match=message):
        trained(text, **options | files)
    assert not Path("work").exists()


def test_a_label_that_training_never_saw_counts_as_an_error():
    test = write("test", as_columns(ROWS[:1]).replace("B-VP", "B-NEW"))
    spans = sum(row[2][0] == "B" for row in ROWS[0])
    assert tune_inline(tagged=write("train", COLUMNS), test=test).test == pytest.approx(100 * (spans - 1) / spans)


def test_tag_adds_a_missing_label_and_probabilities_that_score_passes_over():
    trained(COLUMNS)
    unlabelled = as_columns([[row[:2] for row in each] for each in ROWS])
    assert tag(write("test", unlabelled)) == COLUMNS
    assert tag(write("test", "")) == ""
    printed = run("shardtune tag -c work --probabilities", given=unlabelled).stdout
    assert all(0.5 < float(line.split()[3]) <= 1 for line in printed.splitlines() if line)
    assert run(f"shardtune score {write('out', printed)} -r train -m f1").stdout.startswith("F1 = 100.00")
    with pytest.raises(InputError, match="test, line 1: has 1 column"):
        tag(write("test", "a\nb\n"))


def test_tag_answers_each_sentence_before_it_gets_the_next():
    trained(COLUMNS)
    with start("shardtune tag -c work", stdin=-1, stdout=-1) as process:
        for rows in ROWS[:2]:
            print(as_columns([[row[:2] for row in rows]]), end="", file=process.stdin, flush=True)
            assert "".join(process.stdout.readline() for _ in range(len(rows) + 1)) == as_columns([rows])


@pytest.mark.slow
def test_an_export_tags_alone_and_a_damaged_file_never_changes_a_tag():
    trained(COLUMNS)
    expected = tag("train", with_probabilities=True)
    run("shardtune export work -o alone")
    run("shardtune export work -o other -w work/weights.0.gz")
    write("work/weights.final.gz", gzip.compress("Ubias→O 9\n".encode()))
    refused("shardtune tag -c work train", "weights.final.gz: is damaged")
    shutil.rmtree("work")
    assert tag("train", "alone", True) == tag("train", "other", True) == expected
    write("alone/tagger.bin", Path("alone/tagger.bin").read_bytes()[:-2000] + bytes(2000))
    assert tag("train", "alone", True) == expected
    write("alone/tagger.json", "{}")
    for folder, message in (("alone", r"tagger\.json: is damaged"), (".", r"holds no tagger\.json")):
        with pytest.raises(InputError, match=message):
            tag("train", folder)
