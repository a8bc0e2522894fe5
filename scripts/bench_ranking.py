"""`Ranker` beside a linear SVM on pairs and LightGBM, and the tuning of a recogniser's lists."""

import gzip
import io
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import click
import numpy as np
from measure import MULTI30K, benchmarks, measure, spread
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.svm import LinearSVC

from pipeline import Ranker

main = benchmarks(__doc__)

_RANKING, _SPEECH = MULTI30K.with_name("ranking"), MULTI30K.with_name("speech")


class Queries(NamedTuple):
    """Graded documents, query by query."""

    features: Any
    grades: Any
    qid: Any

    def where(self, chosen: Any) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def ndcg(self, scores: Any) -> float:
        identity = Ranker()
        identity.coef_ = np.ones(1)
        return identity.score(scores[:, None], self.grades, self.qid)


def _pair_svm(train: Queries, cost: float) -> Callable[[Any], Any]:
    pairs = []
    for rows in np.split(np.arange(len(train.qid)), np.flatnonzero(np.diff(train.qid)) + 1):
        pairs.append(rows[np.argwhere(train.grades[rows, None] > train.grades[rows])])
    better, worse = np.concatenate(pairs).T
    signs = np.resize([1.0, -1.0], len(better))
    differences = (train.features[better] - train.features[worse]) * signs[:, None]
    scorer: Callable[[Any], Any] = LinearSVC(C=cost, fit_intercept=False).fit(differences, signs).decision_function
    return scorer


def _lightgbm(train: Queries) -> Callable[[Any], Any]:
    from lightgbm import LGBMRanker

    sizes = np.unique(train.qid, return_counts=True)[1]
    scorer: Callable[[Any], Any] = LGBMRanker(n_jobs=1, verbose=-1).fit(*train[:2], group=sizes).predict
    return scorer


def _real_queries() -> Queries:
    def content(suffix: str) -> io.BytesIO:
        files = (_RANKING / f"rank.{part}{suffix}.gz" for part in ("train", "test"))
        return io.BytesIO(b"".join(gzip.decompress(file.read_bytes()) for file in files))

    (features, grades), sizes = load_svmlight_file(content("")), np.loadtxt(content(".query"), int)
    return Queries(features.toarray(), grades, np.repeat(np.arange(len(sizes)), sizes))


@main.command()
@click.option("--repeats", default=2)
def queries(repeats: int) -> None:
    """NDCG@10 by five-fold cross-validation over all 251 queries. It needs lightgbm."""
    learners: dict[str, Callable[[Queries], Callable[[Any], Any]]] = {
        "Ranker": lambda train: Ranker().fit(*train).predict,
        **{f"pair SVM, C = {cost}": lambda train, cost=cost: _pair_svm(train, cost) for cost in (1, 0.1, 0.01, 0.001)},
        "LightGBM": _lightgbm,
    }
    data = _real_queries()
    for name, learn in learners.items():
        results = []
        for seed in range(repeats):
            folds, scores = np.random.RandomState(seed).permutation(251)[data.qid] % 5, np.zeros(len(data.qid))
            for fold in range(5):
                scores[folds == fold] = learn(data.where(folds != fold))(data.features[folds == fold])
            results.append(data.ndcg(scores))
        print(f"{name}: {spread(results, 4)}", flush=True)


def _graded(features: Any, size: int, noise: float) -> tuple[Queries, Queries]:
    """Grades from 0 to 4 by a hidden linear score and noise, in queries of `size`. A tenth of them is held out."""
    pick, rows = np.random.RandomState(2), np.arange(features.shape[0])
    scores = features @ pick.normal(size=features.shape[1]).astype(features.dtype)
    scores += pick.normal(0, noise * scores.std(), len(rows))
    data = Queries(features, np.digitize(scores, np.quantile(scores, [0.5, 0.8, 0.93, 0.98])), rows // size)
    return data.where(slice(len(rows) // 11, None)), data.where(slice(len(rows) // 11))


@main.command()
def dense() -> None:
    """CPU time on 1,000 generated queries of 100 documents with 136 features, the shape of MSLR's."""
    train, test = _graded(np.random.RandomState(1).normal(size=(110_000, 136)), 100, noise=1)
    learners: dict[str, Callable[[], Callable[[Any], Any]]] = {
        "pair SVM": lambda: _pair_svm(train, 0.01),
        "Ranker": lambda: Ranker().fit(*train).predict,
        "Ranker with loss=pairwise": lambda: Ranker(loss="pairwise").fit(*train).predict,
    }
    for name, learn in learners.items():
        began, scorer = time.process_time(), learn()
        seconds = time.process_time() - began
        print(f"{name}: NDCG@10 {test.ndcg(scorer(test.features)):.4f} in {seconds:.1f} s", flush=True)


@main.command(name="sparse")
@click.option("--shards", default=4)
def sparse_features(shards: int) -> None:
    """Memory for a million generated documents with 50 of a million features each, the data's own included."""
    pick, rows, names = np.random.default_rng(1), 1_100_000, 1_000_000
    bands = np.geomspace(100, names, 51).astype(np.int32)  # a feature from each, so that most are rare
    ids = pick.integers(bands[:-1], bands[1:], (rows, 50), np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * 50
    features = sparse.csr_array((np.ones(ids.size, np.float32), ids.ravel(), starts), (rows, names))
    train, test = _graded(features, 50, noise=0.3)
    del features, ids
    began, ranker = time.process_time(), Ranker(shards=shards, lplp_args="l2 select_k 100000").fit(*train)
    seconds, memory = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    chance = test.ndcg(np.zeros(len(test.qid)))
    print(f"NDCG@10 {ranker.score(*test):.3f} against {chance:.3f} by chance, in {seconds:.0f} s and {memory:.0f} MB")


@main.command()
@click.argument("flags", nargs=-1)
def speech(flags: tuple[str, ...]) -> None:
    """Test WER after tuning on dev, with a language model of the Brown corpus. FLAGS go to parallelize."""
    measure(f"shardtune lm {_SPEECH}/brown.txt.gz -o brown.arpa")
    train = f"--nbest {_SPEECH}/dev.jsonl.gz --reference {_SPEECH}/dev.text.gz --score wer --lm brown.arpa"
    test = f"--test-nbest {_SPEECH}/test.jsonl.gz --test {_SPEECH}/test.text.gz"
    cost = measure(f"parallelize {train} {test} {' '.join(flags)} 2>log")
    print(*Path("log").read_text().splitlines()[-3:], f"{cost.cpu:.0f} s of CPU", sep="\n")


if __name__ == "__main__":
    main()
