"""Error rates and the measures of rankings, against the programs that their fields use."""

import itertools
import random

import jiwer
import numpy as np
import pytest
import pytrec_eval
from harness import write
from sklearn.metrics import ndcg_score

from pipeline.kinds import Conf
from pipeline.lists.judged import score_rankings
from pipeline.metrics import make_metric
from pipeline.metrics.corpus import score_files
from shards.errors import InputError


def of_lists(name, grades, scores, starts=None):
    statistics = np.column_stack([grades, np.ones(len(grades))])
    starts = np.array([0, len(grades)] if starts is None else starts)
    return make_metric(Conf(score=name)).of_lists(statistics, starts, np.asarray(scores, float))[:, 0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "theirs"), [("wer", jiwer.wer), ("cer", jiwer.cer)])
def test_error_rates_are_jiwers(name, theirs, seed):
    pick = random.Random(seed)
    found, wanted = (
        [" ".join(pick.choices(["a", "bé", "語", "A"], k=pick.randrange(6))) for _ in range(40)] for _ in "12"
    )
    assert "" in found and "" in wanted
    metric = make_metric(Conf(score=name))
    rows = [metric.of_sentences([one.encode()], [other.encode()]) for one, other in zip(found, wanted, strict=True)]
    assert metric.corpus_score(np.vstack(rows).sum(axis=0)) == pytest.approx(100 * theirs(wanted, found))
    printed = score_files(
        write("found", "\n".join([*found, ""])), [write("wanted", "\n".join([*wanted, ""]))], [name], None, Conf()
    )
    assert printed.split()[2] == f"{100 * theirs(wanted, found):.2f}"


@pytest.mark.parametrize("depth", [1, 3, 10])
def test_ndcg_is_scikit_learns_with_ties_and_without_relevant_candidates(depth):
    pick = np.random.RandomState(depth)
    for size, highest in itertools.product(range(2, 16), range(5)):
        grades, scores = pick.randint(0, highest + 1, size), pick.randint(0, 4, size)
        wanted = ndcg_score([2.0**grades - 1], [scores], k=depth)
        assert of_lists(f"ndcg@{depth}", grades, scores)[0] == pytest.approx(wanted)


@pytest.mark.parametrize("name", ["map", "map@2", "mrr", "mrr@2", "ndcg@2"])
def test_ties_count_as_the_mean_over_all_their_orders(name):
    pick = np.random.RandomState(1)
    for _ in range(25):
        grades, scores = pick.randint(0, 3, 5), pick.randint(0, 3, 5)
        orders = [of_lists(name, grades, scores + np.array(order) / 9)[0] for order in itertools.permutations(range(5))]
        assert of_lists(name, grades, scores)[0] == pytest.approx(np.mean(orders))


@pytest.mark.parametrize("seed", range(5))
def test_the_measures_of_a_run_are_trec_evals(seed):
    """The run has ties and unjudged documents, and misses some. Grades go from -1 to 3."""
    pick, documents = random.Random(seed), [f"d{number}" for number in range(14)]
    qrels = {
        f"q{n}": {each: pick.randrange(-(n % 2), 1 + n % 4) for each in pick.sample(documents, 9)} for n in range(20)
    }
    run = {query: {each: pick.randrange(4) / 2 for each in pick.sample(documents, 12)} for query in [*qrels][1:]}
    write("qrels", "".join(f"{q} 0 {d} {grade}\n" for q, own in qrels.items() for d, grade in own.items()))
    write("run", "".join(f"{q} Q0 {d} 0 {score} tag\n" for q, own in run.items() for d, score in own.items()))
    for ours, theirs in {"ndcg": "ndcg_cut_10", "map": "map", "map@5": "map_cut_5", "mrr": "recip_rank"}.items():
        wanted = sum(own[theirs] for own in pytrec_eval.RelevanceEvaluator(qrels, {theirs}).evaluate(run).values())
        printed = score_rankings("run", ["qrels"], [ours], None, Conf())
        assert float(printed.split()[2]) == pytest.approx(wanted / len(qrels), abs=1e-6)


@pytest.mark.parametrize("name", ["ndcg@1", "ndcg@3", "ndcg@500", "map", "map@4", "mrr", "mrr@2"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_measure_is_exact_along_a_line(name, whole):
    """With whole numbers, many candidates are tied, or meet at one step."""
    pick, starts = np.random.RandomState(2), np.array([0, 1, 7, 15, 24, 150])
    grades, scores, slopes = pick.randint(-1, 3, 150), pick.uniform(0, 9, 150), pick.uniform(-2, 3, 150)
    scores, slopes = (scores.round(), slopes.round()) if whole else (scores, slopes)
    statistics, metric = np.column_stack([grades, np.ones(150)]), make_metric(Conf(score=name))
    for low, high in ((-5, 5), (0, 2), (-np.inf, np.inf)):
        steps, sums = metric.along_line(statistics, starts, scores, slopes, low, high)
        assert np.abs(np.diff(sums[:, 0])).min(initial=1) > 1e-10
        for step in pick.uniform(max(low, -20), min(high, 20), 60):
            wanted = of_lists(name, grades, scores + step * slopes, starts).sum()
            assert sums[steps.searchsorted(step), 0] == pytest.approx(wanted, abs=1e-9)
    assert len(set(sums[:, 0])) > 2


def test_a_line_through_the_longest_list_is_exact_or_refused():
    pick, starts = np.random.RandomState(3), np.array([0, 100_000])
    grades, scores, slopes = pick.randint(0, 3, 100_000), pick.rand(100_000), pick.rand(100_000)
    line = (np.column_stack([grades, np.ones(100_000)]), starts, scores, slopes, -3, 3)
    for name in ("ndcg", "mrr"):
        steps, sums = make_metric(Conf(score=name)).along_line(*line)
        for step in (-2, -0.5, 1):
            assert sums[steps.searchsorted(step), 0] == pytest.approx(of_lists(name, grades, scores + step * slopes)[0])
    with pytest.raises(InputError, match=r"too many relevant documents .* map@100"):
        make_metric(Conf(score="map")).along_line(*line)
