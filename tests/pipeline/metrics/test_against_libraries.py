"""Error rates and the measures of rankings, against the programs that their fields use."""

import itertools
import random

import jiwer
import numpy as np
import pytest
import pytrec_eval
from harness import write
from sklearn.metrics import ndcg_score

from pipeline.config.settings import Conf
from pipeline.lists.judged import score_rankings
from pipeline.metrics import make_metric
from pipeline.metrics.corpus import score_files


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
    """The run has ties and unjudged documents, and misses some. trec_eval takes a grade as the gain itself."""
    pick, documents = random.Random(seed), [f"d{number}" for number in range(14)]
    qrels = {f"q{n}": {each: pick.randrange(1 + n % 4) for each in pick.sample(documents, 9)} for n in range(20)}
    run = {query: {each: pick.randrange(4) / 2 for each in pick.sample(documents, 12)} for query in [*qrels][1:]}
    write("qrels", "".join(f"{q} 0 {d} {grade}\n" for q, own in qrels.items() for d, grade in own.items()))
    write("run", "".join(f"{q} Q0 {d} 0 {score} tag\n" for q, own in run.items() for d, score in own.items()))
    gains = {query: {each: 2**grade - 1 for each, grade in own.items()} for query, own in qrels.items()}
    for ours, theirs in {"ndcg": "ndcg_cut_10", "map": "map", "map@5": "map_cut_5", "mrr": "recip_rank"}.items():
        wanted = sum(own[theirs] for own in pytrec_eval.RelevanceEvaluator(gains, {theirs}).evaluate(run).values())
        printed = score_rankings("run", ["qrels"], [ours], None, Conf())
        assert float(printed.split()[2]) == pytest.approx(wanted / len(qrels), abs=1e-6)


@pytest.mark.parametrize("name", ["ndcg@3", "map", "mrr"])
def test_a_measure_is_exact_along_a_line(name):
    pick, starts = np.random.RandomState(2), np.array([0, 1, 7, 15, 24])
    grades, scores, slopes = pick.randint(0, 3, 24), pick.randint(0, 9, 24) * 1.0, pick.randint(-2, 3, 24) * 1.0
    statistics = np.column_stack([grades, np.ones(24)])
    steps, sums = make_metric(Conf(score=name)).along_line(statistics, starts, scores, slopes, -5, 5)
    assert len(set(sums[:, 0])) > 2
    for step in pick.uniform(-5, 5, 200):
        wanted = of_lists(name, grades, scores + step * slopes, starts).sum()
        assert sums[steps.searchsorted(step), 0] == pytest.approx(wanted)
