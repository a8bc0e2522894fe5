from dataclasses import replace
from pathlib import Path

import pytest
from decoding import decode
from harness import write
from models import prepare_file

from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.model.prepare import Recipe
from pipeline.translation.model.template import START_WEIGHTS
from pipeline.translation.opening import open_decoder


def best(pairs, sentence, keeps=True):
    """The best translation and its features, by a model of pairs that are aligned word for word."""
    write("bitext", "".join(f"{pair}\n" for pair in pairs))
    lengths = [len(pair.partition("|||")[0].split()) for pair in pairs]
    write("links", "".join(" ".join(f"{i}-{i}" for i in range(length)) + "\n" for length in lengths))
    ini = read_ini(str(prepare_file("bitext", Path("model"), Recipe(alignment="links"), 200)))
    return decode(open_decoder(replace(ini, keep_names_and_numbers=keeps)), sentence, START_WEIGHTS, 1)[0]


def test_a_number_that_the_corpus_mistranslates_is_kept():
    pairs = ["im jahr 1991 ||| in year 1919"] * 5
    assert best(pairs, "im jahr 1991", keeps=False)[0] == "in year 1919"
    assert best(pairs, "im jahr 1991")[0] == "in year 1991"


@pytest.mark.parametrize(
    ("pair", "small", "large"), [("1000 ||| 1,000", 0, 0), ("3 ||| three", 1, 0), ("zehn ||| 10th", 1, 0)]
)
def test_a_number_may_change_its_form(pair, small, large):
    source, target = pair.split(" ||| ")
    text, features, _ = best([pair] * 20, source)
    assert (text, features.get("SmallNumberChanged", 0), features.get("LargeNumberChanged", 0)) == (
        target,
        small,
        large,
    )


def test_a_name_is_not_read_as_a_known_word_unless_nouns_have_capitals():
    english = ["the Child and a dog and a cat and a cow ||| das Kind und ein Hund und eine Katze und eine Kuh"] * 3
    assert best(english, "the Chile", keeps=False)[0] == "das Kind"
    assert best(english, "the Chile")[0] == "das Chile"
    assert best(["der Hund ||| the dog"] * 3, "der Hunde")[0] == "the dog"
