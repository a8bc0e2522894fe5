from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import write
from models import prepare_file
from oracles import read_arpa

from pipeline import InputError
from pipeline.translation.model.language_model import write_language_model_of_file
from pipeline.translation.model.prepare import Recipe
from shards.bitext import add_lines
from shards.corpus import Corpus


def write_language_model(text, output, order=4):
    write_language_model_of_file(text, output, order, "utf-8")


@pytest.fixture
def text_of():
    def read(name, content):
        corpus = stack.enter_context(Corpus(name))
        add_lines(corpus, str(write(name, content)), "utf-8")
        return corpus

    with ExitStack() as stack:
        yield read


def test_a_model_of_plain_text_equals_kenlms(data):
    write_language_model(write("text", (data / "reference/lm/small.txt").read_text()), "lm.arpa", 3)
    ours, theirs = (read_arpa(path.read_text()) for path in (Path("lm.arpa"), data / "reference/lm/small.arpa"))
    assert ours.keys() == theirs.keys()
    assert max(abs(a - b) for ngram in ours for a, b in zip(ours[ngram], theirs[ngram], strict=True)) < 1e-4


def test_monolingual_text_is_counted_apart_from_the_bitexts_own_sentences(text_of):
    write("bitext", "a b ||| A B\nb c ||| B C\n")
    more = text_of("more", "C D\nA  B\n\nC D\n"), text_of("still more", "A B C\n")
    prepare_file("bitext", Path("model"), Recipe(arpa="joined", monolingual=more), 200)
    write_language_model(write("all", "A B\nB C\nC D\nC D\nA B C\n"), "expected")
    assert read_arpa(Path("joined").read_text()) == read_arpa(Path("expected").read_text())


def test_other_monolingual_text_replaces_the_language_model_alone(text_of):
    write("bitext", "a b ||| A B\nb c ||| B C\n")
    found = []
    for content in ("C D\n", "D C\n"):
        prepare_file("bitext", Path("model"), Recipe(monolingual=(text_of("more", content),)), 200)
        found.append({(path.name, path.stat().st_mtime_ns) for path in Path("model").iterdir()})
    assert {name.split(".")[0] for name, _ in found[1] - found[0]} == {"cdec", "lm"}
    assert len(found[0]) == len(found[1])


def test_a_bitext_is_no_plain_text_and_the_text_is_never_replaced():
    with pytest.raises(InputError, match=r"text, line 3: .* bitext"):
        write_language_model(write("text", "a|||b\n\na ||| A\n"), "lm")
    with pytest.raises(InputError, match="is also an input"):
        write_language_model(write("text", "a b\n"), "./text")
    assert Path("text").read_text() == "a b\n"
