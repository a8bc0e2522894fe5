import math

import numpy as np
import pytest

from mixing._native import NameTable
from pipeline.learning.length_matching import find_lever, step_to_length
from pipeline.learning.line_search import best_step, search
from pipeline.learning.pool import Pool
from pipeline.metrics import make_metric
from pipeline.metrics.options import MetricOptions
from pipeline.metrics.supplied import Supplied
from pipeline.rows import Texts


class Errors(Supplied):
    higher_is_better = False


def random_pool(pick, metric, lists=12):
    """Whole values, so that many candidates tie."""
    sizes = pick.randint(1, 9, lists)

    def sentence():
        return b" ".join(pick.choice([b"a", b"bb", b"c"], pick.randint(3, 9)))

    if metric.needs_references:
        texts = [Texts.of([sentence() for _ in range(size)], NameTable()) for size in sizes]
        statistics = np.vstack([metric.statistics(candidates, [sentence()]) for candidates in texts])
    else:
        statistics = np.column_stack([pick.rand(sizes.sum()), np.ones(sizes.sum())])
    return Pool(pick.randint(-4, 5, (2, sizes.sum())).astype(float), statistics, np.cumsum([0, *sizes]))


def score(pool, metric, scores):
    rows = [start + scores[start:end].argmax() for start, end in zip(pool.starts, pool.starts[1:], strict=False)]
    return metric.corpus_score(pool.statistics[rows].sum(axis=0))


@pytest.mark.parametrize("name", ["nakov", "chrf", "supplied", "errors"])
@pytest.mark.parametrize("reach", [math.inf, 0.7])
def test_the_step_is_as_good_as_any_on_a_fine_grid(name, reach):
    metric = Errors(MetricOptions()) if name == "errors" else make_metric(MetricOptions(score=name))
    grid = np.arange(-9, 9, 1 / 120) + 1e-4  # finer than any two fractions with denominators up to 8 lie apart
    for seed in range(3):
        pool = random_pool(np.random.RandomState(seed), metric)
        scores, slopes = pool.values
        wanted = [score(pool, metric, scores + step * slopes) for step in grid[np.abs(grid) < reach]]
        step = best_step(pool, metric, scores, slopes, -reach, reach)
        assert abs(step) <= reach
        assert score(pool, metric, scores + step * slopes) == pytest.approx((min if name == "errors" else max)(wanted))


def test_slopes_that_differ_only_by_rounding_do_not_hide_the_best_step():
    metric = Supplied(MetricOptions())
    for seed in range(10):
        pick = np.random.RandomState(seed)
        pool = random_pool(pick, metric, lists=40)
        scores, slopes = pick.normal(size=len(pool.statistics)), 0.4343 * np.round(5 * pool.statistics[:, 0])
        rounded = slopes * (1 + np.finfo(float).eps * pick.randint(-1, 2, len(slopes)))
        wanted = best_step(pool, metric, scores, slopes, -math.inf, math.inf)
        assert wanted != 0
        assert best_step(pool, metric, scores, rounded, -math.inf, math.inf) == pytest.approx(wanted)


def noisy_pool(seed, lists, noise):
    """Gold is the first column plus twice the second, and noise. Twenty more columns tell nothing."""
    pick = np.random.RandomState(seed)
    values = pick.normal(size=(22, 20 * lists))
    gold = values[0] + 2 * values[1] + pick.normal(0, noise, 20 * lists)
    return Pool(values, np.column_stack([gold, np.ones(len(gold))]), np.arange(lists + 1) * 20)


@pytest.mark.parametrize("start", [[1, -1], [0, 0]])
def test_the_search_finds_the_true_direction(start):
    found = search(noisy_pool(0, 300, 0.5), Supplied(MetricOptions()), np.pad(np.array(start, float), (0, 20)), 1)
    assert found.weights[1] / found.weights[0] == pytest.approx(2, abs=0.3)
    assert np.abs(found.weights[2:]).max() < 0.15 * found.weights[0]
    assert found.gain > 3


def test_a_small_noisy_dev_set_does_not_spoil_good_weights():
    metric, best, unseen = Supplied(MetricOptions()), np.pad([1.0, 2.0], (0, 20)), noisy_pool(99, 2000, 0)
    found = [search(noisy_pool(seed, 20, 6), metric, best, seed).weights for seed in range(6)]
    kept = [score(unseen, metric, unseen.scores(weights)) for weights in found]
    assert np.mean(kept) > 0.97 * score(unseen, metric, unseen.scores(best))


def test_merging_adds_only_new_candidates_to_each_list():
    old = Pool(np.array([[1.0, 2, 1]]), np.array([[10.0], [20], [30]]), np.array([0, 2, 3]))
    new = Pool(np.array([[0.0, 2, 2]]), np.array([[40.0], [50], [60]]), np.array([0, 2, 3]))
    merged = old.merged(new)
    assert (merged.statistics.ravel().tolist(), merged.starts.tolist()) == ([10, 20, 40, 30, 60], [0, 3, 5])


def test_the_length_is_set_by_the_column_that_counts_words_beyond_what_the_lists_show():
    pick = np.random.RandomState(1)
    lengths, fluency = pick.randint(15, 18, 4000).astype(float), pick.normal(size=4000)
    values = np.array([fluency, -0.4 * lengths, lengths + 3 * pick.normal(size=4000)])
    pool = Pool(values, lengths[:, None], np.arange(0, 4001, 20))
    lever = find_lever(pool, np.array([1.0, 0.5, 0.0]), 0)
    assert (lever.column, lever.slope < 0) == (1, True)
    assert find_lever(pool._replace(values=values[[0, 2]]), np.array([1.0, 0.0]), 0) is None

    def ratio_after(step):
        return 0.7 + 0.8 * lever.slope * step + (lever.slope * step) ** 2

    assert ratio_after(step_to_length(lever, 0.7, ratio_after)) == pytest.approx(0.99, abs=0.015)


def test_a_feature_that_rarely_differs_gets_no_more_room_than_a_common_one():
    pick = np.random.RandomState(1)
    gold, rare = pick.rand(4000), (pick.rand(4000) < 0.01).astype(float)
    statistics = np.column_stack([gold + 50 * rare, np.ones(4000)])
    pool = Pool(np.array([gold, rare]), statistics, np.arange(0, 4001, 10))
    found = search(pool, Supplied(MetricOptions()), np.array([1.0, 0.0]), 1, reach=0.2)
    assert 0 < found.weights[1] < 0.1
