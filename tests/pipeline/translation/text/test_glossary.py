from pathlib import Path

import pytest
from harness import refused, run, write
from models import prepare_file, prepare_raw

from pipeline import InputError, Translator
from pipeline.translation.model.prepare import Recipe
from pipeline.translation.text.glossary import Glossary

PAIRS = [("table", "Tabelle"), ("space", "Platz"), ("the", "der"), ("is full", "ist voll"), ("is", "ist")] * 8
PAIRS += [("The table is full", "Der Tabelle ist voll"), ("the space is full", "der Platz ist voll")] * 4


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return prepare_raw(PAIRS, "en-de", tmp_path_factory.mktemp("glossary") / "model")


def found(glossary, line):
    return [place.text for place in glossary.among(line, [])]


def test_a_term_is_used_where_the_model_would_split_the_word(model):
    line = "the tablespace is full\n"
    assert Translator(model).translate([line]) == ["der Tabelle Platz ist voll"]
    write("terms", "tablespace\tTablespace\n")
    assert run(f"shardtune translate -c {model} --glossary terms", given=line).stdout == "der Tablespace ist voll\n"


def test_a_word_of_a_grammar_is_not_split(model):
    ini = (
        Path(model, "cdec.ini").read_text() + f"grammar={write('rules', '[X] ||| tablespace ||| Ablage ||| Mine=1')}\n"
    )
    weights = write("weights", next(Path(model).glob("weights.*")).read_text() + "Mine 100\n")
    translator = Translator(write(Path(model, "own.ini"), ini), weights=weights)
    assert translator.translate(["the tablespace is full"]) == ["der Ablage ist voll"]


@pytest.mark.parametrize(
    ("terms", "line", "translation"),
    [
        (
            {"table": "Tisch", "table space": "freie Fläche"},
            "the table space, the table",
            "der freie Fläche, der Tisch",
        ),
        ({"table": "tisch"}, "Table is full", "Tisch ist voll"),
        ({"table": "tisch"}, "table is full", "tisch ist voll"),
        ({"Table": "Tisch"}, "the table is full", "der Tabelle ist voll"),
        ({"table": "Tisch"}, r"<b>table</b> /a/table --table\ntable", r"<b>Tisch</b> /a/table --table\nTisch"),
        ({"table 7": ".NET 8 (x"}, "the table 7 is full", "der .NET 8 (x ist voll"),
        ({"space": "北京"}, "the space is full", "der 北京 ist voll"),
    ],
)
def test_terms(model, terms, line, translation):
    assert Translator(model, glossary=terms).translate([line]) == [translation]


def test_terms_are_whole_words_where_words_have_spaces():
    glossary = Glossary([("", "cat", "1"), ("", "金閣", "2"), ("", "café", "3"), ("", "C++", "4")])
    assert found(glossary, "concatenate cats, cat's 京都の金閣寺 cafe\u0301 C++ C+") == ["1", "2", "3", "4"]


def test_tokenised_text_takes_terms_and_protected_tokens():
    ini = prepare_file(write("bitext", "ein hund rennt ||| a dog runs\n" * 3), Path("model"), Recipe(), 200)
    translator = Translator(ini, glossary={"hund": "good boy"}, protect="ren")
    assert translator.translate(["hund rennt", "x-hund"]) == ["good boy rennt", "x-hund"]


@pytest.mark.parametrize(
    "content",
    [
        "a b\tX\nc\tY",
        "\ufeffa b\tX\r\n\r\nc\tY\r\n",
        "# terms\n a  b \t X\t\n\t\nc\tY\nc\tY\n",
        'Source\tTarget\n"a b"\t"X"\n"c"\t"Y"\n',
        "a b\tX\nc\tY\n".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(content):
    assert found(Glossary.read(write("terms", content), "utf-8"), "source a b c") == ["X", "Y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tX\nb,Y\n", "line 2: expected a term, a tab"),
        ("a\tX\tnote\n", "line 1: expected a term, a tab"),
        ("a\t\n", "line 1: expected a term, a tab"),
        ("a\tX\na\tY\n", "line 2: 'a' has the translation 'X' already"),
        (f"{'a ' * 600}\tX\n", "line 1: a term or its translation has over"),
    ],
)
def test_a_broken_file_is_refused(content, message):
    with pytest.raises(InputError, match=f"terms, {message}"):
        Glossary.read(write("terms", content), "utf-8")


def test_a_missing_file_is_refused(model):
    refused(f"shardtune translate -c {model} --glossary missing", "missing: cannot be read")
