import pickle
import sys

import numpy as np
import pytest
import sklearn
from harness import run
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import InputError, Ranker

PICK = np.random.RandomState(1)
X = PICK.rand(600, 12) * (PICK.rand(600, 12) < 0.6)
Y = np.rint(np.clip(3 * (X[:, 0] + X[:, 1] - X[:, 2]), 0, 4))
QID = np.arange(600) // 10


def test_arrays_and_sparse_matrices_give_one_ranker_wherever_a_querys_rows_lie():
    wanted = Ranker(epochs=3).fit(X, Y, qid=QID)
    assert wanted.score(X, Y, qid=QID) > 0.95
    assert wanted.predict(sparse.csr_array(X)) == pytest.approx(X @ wanted.coef_)
    order = np.arange(600).reshape(60, 10).T.ravel()
    for features, rows in ((sparse.csr_array(X), np.arange(600)), (sparse.csc_matrix(X[order]), order)):
        found = Ranker(epochs=3).fit(features, Y[rows], qid=[f"q{number}" for number in QID[rows]])
        assert found.coef_ == pytest.approx(wanted.coef_)
    assert pickle.loads(pickle.dumps(wanted)).coef_.tolist() == wanted.coef_.tolist()


@pytest.mark.parametrize("options", [{}, {"adadelta": True}, {"loss": "pairwise"}, {"score": "map"}], ids=str)
def test_shards_select_the_features_that_matter(options):
    ranker = Ranker(shards=4, epochs=3, lplp_args="l2 select_k 3", **options).fit(X, Y, qid=QID)
    assert np.sign(ranker.coef_).tolist() == [1, 1, -1, *[0] * 9]


def test_processes_change_no_weight():
    one, two = (Ranker(shards=2, epochs=2, processes_at_once=n).fit(X, Y, qid=QID).coef_ for n in (1, 2))
    assert one.tolist() == two.tolist()


def test_clone_pipeline_and_grouped_cross_validation():
    ranker = Ranker(epochs=2, shards=2).fit(X, Y, qid=QID)
    clone = sklearn.clone(ranker)
    assert (clone.get_params(), hasattr(clone, "coef_")) == (ranker.get_params(), False)
    steps = Pipeline([("scale", StandardScaler()), ("rank", clone)])
    assert steps.fit(X, Y, rank__qid=QID).predict(X) == pytest.approx(ranker.predict(X - X.mean(axis=0)), abs=0.02)
    with sklearn.config_context(enable_metadata_routing=True):
        assert min(cross_val_score(steps, X, Y, cv=GroupKFold(3), params={"qid": QID, "groups": QID})) > 0.9
        grid = GridSearchCV(clone, {"lplp_args": ["l2 select_k 1", "none"]}, cv=GroupKFold(2))
        assert grid.fit(X, Y, qid=QID, groups=QID).best_params_ == {"lplp_args": "none"}


def test_it_needs_neither_scikit_learn_nor_scipy_nor_torch():
    code = "import sys; sys.modules.update(sklearn=None, scipy=None, torch=None); import pipeline; print(pipeline.Ranker().fit([[1], [0]], [1, 0], qid=[7, 7]).coef_[0] > 0)"
    assert run([sys.executable, "-c", code]).stdout == "True\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Ranker(epoch=1), "no option 'epoch'.*epochs"),
        (lambda: Ranker().predict(X), "not fitted"),
        (lambda: Ranker().fit(X, Y), "qid is needed"),
        (lambda: Ranker().fit(X, Y[1:], qid=QID), "one entry for each row"),
        (lambda: Ranker().fit([[1], [np.nan]], [1, 0], qid=[1, 1]), r"X\[1\] holds a value that is not finite"),
        (lambda: Ranker().fit(X, 0 * Y, qid=QID), "no query has two rows with different grades"),
        (lambda: Ranker(score="wer").fit(X, Y, qid=QID), "takes ndcg, map or mrr"),
        (lambda: Ranker(epochs=1).fit(X, Y, qid=QID).predict(X[:, 1:]), "X has 11 features"),
    ],
)
def test_wrong_use_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
