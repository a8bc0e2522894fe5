"""The count model's tables, and the checks of stored tables when they are opened."""

import math
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from harness import write
from models import prepare_file

from mixing._native import NameTable
from pipeline import InputError, _native
from pipeline.lm.files import open_model
from pipeline.rows import Texts
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.model.prepare import Recipe
from pipeline.translation.opening import open_decoder
from shards import flatfile


def random_sentences(pick, count):
    words = [f"w{number}" for number in range(300)]
    return [pick.choices(words, [1 / rank for rank in range(1, 301)], k=pick.randint(1, 9)) for _ in range(count)]


def kneser_ney(sentences, order):
    """The textbook's interpolated modified Kneser-Ney, as a function from an n-gram to its probability."""
    counts = [Counter() for _ in range(order + 1)]
    for words in sentences:
        marked = ("<s>", *words, "</s>")
        for end in range(2, len(marked) + 1):
            counts[min(order, end)][marked[max(0, end - order) : end]] += 1
    discounts, followers = {}, defaultdict(list)
    for n in range(order, 0, -1):
        counts[n - 1].update(ngram[1:] for ngram in counts[n])
        seen = Counter(counts[n].values())
        discounts[n] = [0, 0.5, 1, 1.5]
        if seen[1] and seen[2] and seen[3]:
            own = [k - (k + 1) * seen[1] / (seen[1] + 2 * seen[2]) * seen[k + 1] / seen[k] for k in (1, 2, 3)]
            discounts[n] = [0, *own] if min(own) > 0 else discounts[n]
        for ngram, count in counts[n].items():
            followers[ngram[:-1]].append(count)

    def probability(ngram):
        if not ngram:
            return 1 / (len(counts[1]) + 1)
        lower, siblings = probability(ngram[1:]), followers[ngram[:-1]]
        if not siblings:
            return lower
        count, discount = counts[len(ngram)][ngram], discounts[len(ngram)]
        freed = sum(discount[min(sibling, 3)] for sibling in siblings)
        return (count - discount[min(count, 3)] + freed * lower) / sum(siblings)

    return probability


@pytest.mark.parametrize(("order", "size"), [(1, 900), (2, 1), (2, 900), (3, 900), (5, 900), (12, 40)])
def test_counted_tables_give_the_textbooks_probabilities(order, size):
    pick = random.Random(order)
    sentences, bitext = random_sentences(pick, size), _native.NumberedBitext()
    bitext.add("".join(f"x ||| {' '.join(words)}\n" for words in sentences).encode(), np.arange(size))
    model = _native.CountModel(order, _native.Estimator(bitext.target, order).tables())
    probability, asked = kneser_ney(sentences, order), sentences[:20] + random_sentences(pick, 20)
    expected = [
        sum(math.log10(probability(marked[max(0, end - order) : end])) for end in range(2, len(marked) + 1))
        for marked in (("<s>", *words, "</s>") for words in asked)
    ]
    texts = Texts.of((" ".join(words).encode() for words in asked), NameTable())
    assert model.score(texts.vocabulary, *texts[:2]).tolist() == pytest.approx(expected, rel=1e-5)


def prepared():
    sentences = random_sentences(random.Random(0), 250)
    write("bitext", "".join(f"{' '.join(words)} ||| {' '.join(words).upper()}\n" for words in sentences))
    write("links", "".join(" ".join(f"{i}-{i}" for i in range(len(words))) + "\n" for words in sentences))
    return prepare_file("bitext", Path("model"), Recipe(alignment="links", order=3), 200).parent


def test_opening_refuses_a_table_that_is_missing_or_empty():
    folder = prepared()
    ini = read_ini(str(folder / "cdec.ini"))
    for path in map(Path, (ini.corpus_index, ini.language_models[0].path)):
        whole, (about, tables) = path.read_bytes(), flatfile.load(path)
        for name in tables.keys() - {"large"}:
            others = {other: table for other, table in tables.items() if other != name}
            for damaged in (others, others | {name: tables[name][:0]}):
                flatfile.save(path, about, damaged)
                with pytest.raises(InputError, match=f"{path.name}: its table .* is damaged"):
                    open_decoder(ini)
        path.write_bytes(whole)


def test_counts_of_a_later_layout_are_refused():
    about, tables = flatfile.load(next(prepared().glob("lm.*.bin")))
    layout = tables["layout"].copy()
    layout[0] = 3
    flatfile.save("later", about, tables | {"layout": layout})
    with pytest.raises(InputError, match="later: its counts have layout 3, which needs a later shardtune"):
        open_model("later")
