import itertools
import math
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from harness import run, write

from pipeline import _native


def classes_of(sentences, classes):
    bitext = _native.NumberedBitext()
    bitext.add("".join(f"x ||| {' '.join(words)}\n" for words in sentences).encode(), np.arange(len(sentences)))
    lines = _native.WordClasses(bitext.target, classes).members.decode().splitlines()
    return {word: (name, float(logp)) for name, word, logp in map(str.split, lines)}


def likelihood(sentences, classes):
    bigrams = Counter(pair for words in sentences for pair in itertools.pairwise(["", *map(classes.get, words), ""]))
    totals = Counter(first for first, _ in bigrams.elements())
    return sum(n * math.log(n) for n in bigrams.values()) - 2 * sum(n * math.log(n) for n in totals.values())


@pytest.mark.parametrize("seed", range(5))
def test_no_word_fits_another_class_better(seed):
    pick = random.Random(seed)
    sentences = [pick.choices("abcdefgh", range(2, 10), k=pick.randint(1, 6)) for _ in range(60)]
    classes = {word: name for word, (name, _) in classes_of(sentences, 3).items()}
    assert len(classes) == 8
    for word, other in itertools.product(classes, ("C1", "C2", "C3")):
        assert likelihood(sentences, classes | {word: other}) <= likelihood(sentences, classes) + 1e-9


def test_words_of_one_use_share_a_class_and_rare_ones_go_by_their_ending():
    sentences = [[article, noun] for article in ("a", "the") for noun in ("cat", "dog", "dog", "dog")] * 3
    members = classes_of([*sentences, ["a", "grüß"], ["the", "süß"]], 2)
    assert members["a"][0] == members["the"][0] != members["cat"][0] == members["dog"][0] == members["<rare>üß"][0]
    assert [10 ** members[word][1] for word in ("cat", "dog", "<rare>üß")] == pytest.approx([6 / 26, 18 / 26, 1 / 26])


@pytest.mark.slow
def test_the_class_map_is_read_alike_under_any_encoding():
    write("bitext", "a b ||| süß groß\n" * 6)
    run("shardtune prepare bitext -o model")
    lists = [
        run(f"shardtune translate -c model -k 1 --encoding {e}", given="a b\n").stdout for e in ("utf-8", "latin-1")
    ]
    assert lists[0] == lists[1]
    assert "ClassModel=" in lists[0]
    assert "OOV" not in lists[0]
    next(Path("model").glob("classes.*")).unlink()
    run("shardtune prepare bitext -o model")
    assert run("shardtune translate -c model -k 1", given="a b\n").stdout == lists[0]


def test_counts_are_not_taken_away_through_another_class_map():
    write("bitext", "a b ||| A B\n" * 5 + "b a ||| B B A\n" * 5)
    run("shardtune prepare bitext -o model")
    ini, classes = Path("model/cdec.ini"), next(Path("model").glob("classes.*"))
    write("model/my map", classes.read_text().replace(" A ", " x ").replace(" B ", " A ").replace(" x ", " B "))
    write(ini, ini.read_text().replace(f" {classes.name}", ' "my map"'))
    assert "another class map" in run("dtrain -b bitext -C model/cdec.ini -T 1 -X --stop_after 1 -R raw").stderr
    listed = run("shardtune translate -c model -k 9", given="a b\n").stdout
    trained, translated = ({*re.findall(r"ClassModel=\S+", text)} for text in (Path("raw").read_text(), listed))
    assert set() < trained <= translated
