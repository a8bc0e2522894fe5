import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn
from harness import run
from inline import tune_inline
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimators_unfitted

from pipeline import InputError, Ranker

PICK = np.random.RandomState(1)
X = PICK.rand(600, 12) * (PICK.rand(600, 12) < 0.6)
Y = np.rint(np.clip(3 * (X[:, 0] + X[:, 1] - X[:, 2]), 0, 4))
QID = np.arange(600) // 10


class Frame(dict):
    """As much of a data frame as a Ranker sees."""

    columns = property(list)

    def __array__(self, dtype=None, copy=None):
        return np.array([*self.values()], object).T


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


def test_named_columns_may_come_in_any_order_and_one_may_hold_the_queries():
    frame = Frame(a=X[:, 0], b=X[:, 1], c=X[:, 2])
    ranker = Ranker(epochs=1).fit(Frame(frame, qid=QID.astype(str)), Y)
    assert ranker.feature_names_in_.tolist() == ["a", "b", "c"]
    assert ranker.predict(Frame(reversed(frame.items()))) == pytest.approx(X[:, :3] @ ranker.coef_)
    assert ranker.score(Frame(frame, qid=QID), Y) == ranker.score(X[:, :3], Y, group=[10] * 60) > 0.95
    with pytest.raises(InputError, match=r"lacks \['b', 'c'\] and also has \['d'\]"):
        ranker.predict(Frame(a=[1], d=[1]))
    named = ranker.coef_
    assert ranker.fit(X[:, :3], Y, group=[10] * 60).coef_.tolist() == named.tolist()
    assert not hasattr(ranker, "feature_names_in_")


def test_a_missing_value_is_no_zero():
    """Zero would be the best of these log probabilities. The last two columns are constant and empty."""
    features = np.column_stack([X[:, :3] - 50, np.full(600, 0.1), np.full(600, np.nan)])
    gaps = np.where(np.random.RandomState(2).rand(600, 5) < 0.05, np.nan, features)
    dense, packed = (Ranker(epochs=3).fit(form(gaps), Y, qid=QID) for form in (np.array, sparse.csr_array))
    assert dense.score(gaps, Y, qid=QID) > 0.95
    assert np.abs(dense.coef_[3:]).max() < 1e-9
    assert packed.predict(sparse.csr_array(gaps)) == pytest.approx(dense.predict(gaps))
    assert dense.predict(np.ma.masked_equal(np.nan_to_num(gaps), 0)) == pytest.approx(dense.predict(gaps))
    whole = Ranker(epochs=1).fit(features[:, :3], Y, qid=QID)
    assert whole.predict([[None] * 3]) == pytest.approx(whole.predict(features[:, :3]).mean())


def test_that_a_value_is_missing_can_be_what_tells():
    clicked = np.column_stack([X[:, 5], np.where(Y > 0, 1, np.nan)])
    assert Ranker(score="map", epochs=3).fit(clicked, Y, qid=QID).score(clicked, Y, qid=QID) == 1


def test_held_out_queries_choose_the_epoch_and_stop_the_fit():
    noisy = Y + np.random.RandomState(3).randint(0, 4, 600)
    train, dev = (X[:200], noisy[:200], QID[:200]), (X[200:], noisy[200:])
    ranker = Ranker(epochs=40, patience=2).fit(*train, eval_set=[dev], eval_qid=[QID[200:]])
    assert len(ranker.dev_scores_) == ranker.best_epoch_ + 3 < 40
    assert ranker.dev_scores_[ranker.best_epoch_] == max(ranker.dev_scores_)
    assert ranker.score(*dev, qid=QID[200:]) == pytest.approx(max(ranker.dev_scores_))
    assert Ranker(epochs=ranker.best_epoch_ + 1).fit(*train).coef_.tolist() == ranker.coef_.tolist()
    for held_out in (
        {"eval_set": dev, "eval_qid": QID[200:].tolist()},
        {"eval_set": [train[:2], dev], "eval_group": [[10] * 20, [10] * 40]},
    ):
        assert sklearn.clone(ranker).fit(*train, **held_out).dev_scores_ == ranker.dev_scores_


def test_even_a_useless_epoch_is_kept_rather_than_no_weights():
    ranker = Ranker(patience=1).fit(X, Y, qid=QID, eval_set=[(X, 4 - Y)], eval_qid=[QID])
    assert ranker.best_epoch_ >= 0 and ranker.coef_[0] > 0


def test_selection_does_not_depend_on_a_columns_units():
    features, grades = np.column_stack([1000 * X[:, 0], X[:, 5]]), np.rint(3 * X[:, 0])
    ranker = Ranker(shards=2, epochs=2, lplp_args="l2 select_k 1").fit(features, grades, qid=QID)
    assert np.sign(ranker.coef_).tolist() == [1, 0]


def test_it_is_not_fitted_in_scikit_learns_sense():
    check_estimators_unfitted("Ranker", Ranker())
    with pytest.raises(NotFittedError):
        Ranker().score(X, Y, qid=QID)


def test_a_pickle_of_the_release_still_predicts():
    """The file holds Ranker(epochs=2), fitted on four rows with two columns by commit ceabf17."""
    ranker = pickle.loads(Path(__file__).with_name("ranker.pickle").read_bytes())
    assert ranker.predict([[1, 0], [1, 2]]) == pytest.approx([0.005883362406864762, -0.005883362406864762], rel=1e-12)
    assert ranker.get_params() == Ranker(epochs=2).get_params()
    assert ranker.score([[1, 0], [0, 1]], [1, 0], qid=[1, 1]) == 1
    with pytest.raises(InputError, match="fit it again"):
        ranker.predict([[1, np.nan]])
    assert ranker.fit(X, Y, qid=QID).n_features_in_ == 12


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
        (lambda: Ranker().fit(Frame(a=[1, 2], b=[1, np.inf]), [1, 0], qid=[1, 1]), "row 1 of the column 'b'"),
        (lambda: Ranker().fit(sparse.csr_array([[0, 1], [np.inf, 0]]), [1, 0], qid=[1, 1]), "row 1 of the column 0"),
        (lambda: Ranker().fit(Frame(a=[1, 2], b=["x", "y"]), [1, 0], qid=[1, 1]), r"X\['b'\] must hold numbers"),
        (lambda: Ranker().fit([[1], [2]], [1, np.nan], qid=[1, 1]), r"y\[1\] is not finite"),
        (lambda: Ranker().fit([[1], [2]], [1, 0], qid=[1, None]), r"qid\[1\] is missing"),
        (lambda: Ranker().fit(X, Y, group=[10] * 59), "one entry for each row"),
        (lambda: Ranker(patience=1).fit(X, Y, qid=QID), "need held-out queries"),
        (lambda: Ranker().fit(X, Y, qid=QID, eval_set=[(X, Y)]), "eval_qid is needed"),
        (lambda: Ranker().fit(X, Y, qid=QID, eval_set=[(X[:, 1:], Y)], eval_qid=[QID]), "eval_set: X has 11"),
        (lambda: Ranker().fit(X, Y - 4, qid=QID), "only those above 0 are relevant.*add 4 to every grade"),
        (lambda: Ranker(score="map").fit(X, Y + 1, qid=QID), "MAP prefers no ranking"),
        (lambda: Ranker().fit(X, 0 * Y, qid=QID), "no query has two rows with different grades"),
        (lambda: Ranker(score="wer").fit(X, Y, qid=QID), "takes ndcg, map or mrr"),
        (lambda: Ranker(epochs=1).fit(X, Y, qid=QID).predict(X[:, 1:]), "X has 11 features"),
    ],
)
def test_wrong_use_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "options",
    [{}, {"randomize": True, "adadelta": True}, {"reshard": True, "lplp_args": "l2 select_k 4"}, {"loss": "pairwise"}],
    ids=str,
)
def test_a_run_on_a_file_gives_the_same_weights(options):
    options = {"shards": 3, "epochs": 2} | options
    dump_svmlight_file(X, Y, "lists", query_id=QID)
    features, grades, qid = load_svmlight_file("lists", query_id=True, zero_based=True)
    weights = tune_inline(nbest="lists", **options).weights
    wanted = [weights.get(str(column), 0) for column in range(12)]
    assert Ranker(**options).fit(features, grades, qid=qid).coef_ == pytest.approx(wanted, rel=1e-9)
