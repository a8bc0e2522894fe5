import numpy as np
import pytest
from harness import run, write

import mixing
from pipeline.config.settings import Conf
from pipeline.learning.losses import LOSSES
from pipeline.learning.options import LossOptions
from pipeline.metrics import make_metric
from pipeline.rows import Matrix


def direction(loss, features, gold, weights):
    rows, columns = features.shape
    matrix = Matrix(np.tile(np.arange(columns, dtype=np.int32), rows), features.ravel(), np.arange(rows + 1) * columns)
    ids, values = matrix.combine(loss.factors(gold, features @ weights, 0).values, np.arange(rows))
    return np.bincount(ids, values, columns)


@pytest.mark.parametrize(("seed", "sharpness"), [(0, 1.0), (1, 10.0), (2, 0.3)])
def test_the_expected_loss_has_the_numerical_gradient(seed, sharpness):
    pick = np.random.RandomState(seed)
    features, gold, weights = pick.normal(size=(30, 6)), np.sort(pick.rand(30))[::-1], pick.normal(0, 0.1, 6)
    features[:, 5] = 0.3

    def expected_gold(weights):
        shares = np.exp(sharpness * features @ weights)
        return shares @ gold / shares.sum() / sharpness

    numerical = [(expected_gold(weights + step) - expected_gold(weights - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    found = direction(LOSSES["expected"](LossOptions(sharpness=sharpness)), features, gold, weights)
    assert found == pytest.approx(numerical, abs=1e-7)
    assert np.abs(found[:5]).min() > 1e-5
    assert found[5] == 0


def trained(flags, start=""):
    """One list, whose candidates have the gold scores 0.9, 0.5 and 0.1, and each a feature of its own."""
    golds = {"a": 0.9, "b": 0.5, "c": 0.1}
    write("lists", "".join(f"0 ||| {name} ||| {name}=1 gold={gold} ||| 0\n" for name, gold in golds.items()))
    write("start", start or "a 0\n")
    command = (
        f"dtrain --recipe dtrain --nbest lists --score supplied -w start --learning_rate 1 --cut 0 -o found {flags}"
    )
    run(command)
    return dict(mixing.load("found"))


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("-T 1", {"a": 2, "c": -2}),
        ("-T 1 --scale_bleu_diff", {"a": 0.4 + 0.8, "c": -0.4 - 0.8}),
        # After the first step, a leads b and b leads c by 2, and a leads c by 4, which is past the margin.
        ("-T 1 --repeat 2 --margin 3", {"a": 3, "c": -3}),
        ("-T 1 --repeat 5 --margin 3", {"a": 4, "c": -4}),
        ("-T 1 --loss expected --sharpness 3", {"a": 0.4 / 3, "c": -0.4 / 3}),
        ("-T 1 --loss hope_fear", {"a": 1, "c": -1}),
    ],
)
def test_the_step_on_one_list(flags, wanted):
    assert {"b": 0} | trained(flags) == pytest.approx({"b": 0} | wanted, abs=1e-8)


def test_select_weights_takes_the_iteration_with_the_best_gold():
    # The 1-best is c, c, a and a in the four passes, and the first of the best counts.
    start, flags = "c 7\n", "-T 4 --margin 99 --select_weights"
    assert trained(f"{flags} best", start) == {"a": 6, "c": 1}
    assert trained(f"{flags} last", start) == {"a": 8, "c": -1}
    assert trained(f"{flags} avg", start) == {"a": 5, "c": 2}


def test_the_lambda_loss_has_the_numerical_gradient():
    pick = np.random.RandomState(3)
    features, weights = pick.normal(size=(12, 4)), pick.normal(size=4)
    grades = np.sort(pick.randint(0, 4, 12))[::-1] * 1.0
    gains, discounts = 2**grades - 1, 1 / np.log2(np.arange(12) + 2)
    own = discounts[(-features @ weights).argsort().argsort()]
    effects = np.maximum(gains[:, None] - gains, 0) * np.abs(own[:, None] - own) / (gains @ discounts)

    def loss(weights):
        scores = features @ weights
        return (effects * np.log1p(np.exp(scores - scores[:, None]))).sum()

    numerical = [(loss(weights - step) - loss(weights + step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    lambdas = LOSSES["lambda"](LossOptions(sharpness=1), make_metric(Conf(score="ndcg@12")))
    assert direction(lambdas, features, grades, weights) == pytest.approx(numerical, abs=1e-6)
