import itertools
import random

import numpy as np
import pytest

from pipeline.config.settings import Conf
from pipeline.learning.losses import Pairwise
from pipeline.learning.pairs import limited, pair_rule
from pipeline.metrics import make_metric


def pairs(conf, gold, model, seed=0):
    blocks = limited(pair_rule(conf).pairs(np.array(gold), np.array(model), seed), conf.max_pairs)
    return [pair for block in blocks for pair in zip(*block, strict=True)]


def plain_pairs(conf, gold, model):
    n = len(gold)
    top = int(n * conf.cut + 0.5)
    bottom = n - top
    if conf.adjust:
        top = 1 if n <= 4 else top
        while n > 4 and 0 < top < n and gold[top - 1] == gold[top]:
            top += 1
        while 0 < bottom < n and gold[bottom - 1] == gold[bottom]:
            bottom -= 1
    every = [*itertools.product(range(top), range(top, n)), *itertools.product(range(top, bottom), range(bottom, n))]
    every = every if conf.cut else itertools.combinations(range(n), 2)
    counted = [
        (i, j)
        for i, j in every
        if conf.all or (model[i] - model[j] <= conf.margin and gold[i] - gold[j] >= conf.threshold)
    ]
    return [(i, j) for i, j in counted if gold[i] != gold[j]][: conf.max_pairs]


@pytest.mark.parametrize("seed", range(4))
def test_pairs_equal_the_plain_loops(seed):
    pick = random.Random(seed)
    for size in [*range(1, 30), 400]:
        switches = {
            "adjust": pick.random() < 0.5,
            "all": pick.random() < 0.2,
            "max_pairs": pick.choice([None, 3, 40_000]),
        }
        conf = Conf(cut=pick.choice([0, 0.1, 0.25, 0.5, 0.9]), threshold=pick.choice([0, 0.25]), **switches)
        gold = sorted((pick.randrange(9) / 8 for _ in range(size)), reverse=True)
        model = [pick.randrange(8) / 2 for _ in gold]
        assert pairs(conf, gold, model) == plain_pairs(conf, gold, model)


@pytest.mark.parametrize("seed", range(4))
def test_counted_pairs_give_the_factors_of_the_plain_loops_bit_for_bit(seed):
    """Tenths make differences that miss the margin and the threshold by rounding alone."""
    pick = random.Random(seed)
    for size in [*range(1, 40), 300]:
        switches = {name: pick.random() < 0.3 for name in ("adjust", "all", "scale_bleu_diff")}
        limits = {
            "cut": [0, 0.1, 0.5, 0.9],
            "threshold": [0, 0.2],
            "margin": [0, 0.3, 1],
            "max_pairs": [None, None, 50],
        }
        conf = Conf(score="ndcg", **switches, **{name: pick.choice(values) for name, values in limits.items()})
        gold = sorted((pick.randrange(5) / (1 if conf.scale_bleu_diff else 10) for _ in range(size)), reverse=True)
        model, wanted = [pick.randrange(20) / 10 for _ in gold], np.zeros(size)
        for better, worse in (plain := plain_pairs(conf, gold, model)):
            wanted[[better, worse]] += np.array([1, -1]) * (gold[better] - gold[worse] if conf.scale_bleu_diff else 1)
        found = Pairwise(conf, make_metric(conf)).factors(np.array(gold), np.array(model), 0)
        assert (found.values.tobytes(), found.terms) == (wanted.tobytes(), len(plain))


def test_the_billions_of_pairs_of_the_longest_list_are_counted():
    found = Pairwise(Conf(cut=0)).factors(np.repeat([1.0, 0.0], 50_000), np.zeros(100_000), 0)
    assert (found.terms, found.values[0], found.values[-1]) == (50_000**2, 50_000, -50_000)


def test_pro_takes_the_fifty_widest_of_its_draws_and_repeats():
    gold, conf = np.linspace(1, 0, 100), Conf(pro_sampling=True)
    drawn = pairs(conf, gold, gold, seed=1)
    assert len(drawn) == 50
    assert all(gold[better] - gold[worse] > 0.85 for better, worse in drawn)
    assert drawn == pairs(conf, gold, gold, seed=1) != pairs(conf, gold, gold, seed=2)
    assert pairs(conf, gold / 100, gold) == []
