"""`Ranker`, an estimator by scikit-learn's conventions. Only methods that scikit-learn itself calls import it."""

from typing import TYPE_CHECKING, Any, Self, cast

from pipeline.config.estimator import Estimator
from shards.errors import InputError, in_file

if TYPE_CHECKING:
    from mixing.weights import Vector
    from pipeline.config.request import Request
    from pipeline.metrics.ranking import RankingMetric

_OPTIONS = """
    shards epochs lplp_args randomize reshard processes_at_once outer_rate outer_momentum score seed
    loss sharpness cut adjust margin threshold all max_pairs structured pro_sampling scale_bleu_diff
    optimizer adadelta learning_rate adadelta_decay batch_size clip_gradient normalize l1_reg l1_cumulative gamma
    average_steps patience refine
""".split()  # noqa: SIM905


def _metric(request: "Request") -> "RankingMetric":
    from pipeline.metrics import make_metric

    return cast("RankingMetric", make_metric(request.conf))


def _last(given: Any) -> Any:
    """LightGBM and XGBoost take a list with an entry for each held-out set. As in XGBoost, the last one counts."""
    import numpy as np

    return given[-1] if isinstance(given, list | tuple) and given and np.ndim(given[-1]) else given


class Ranker(Estimator):
    """A linear ranker. `options` are those of `tune` for shards, selection, the loss and steps; None is the default.

    >>> ranker = Ranker(epochs=2).fit([[1, 0], [0, 1], [0, 2], [2, 0]], [1, 0, 0, 1], qid=["a", "a", "b", "b"])
    >>> int(ranker.predict([[0, 3], [3, 0]]).argmax()), ranker.coef_.shape
    (1, (2,))
    """

    _NAMES = _OPTIONS

    coef_: "Vector"  # a weight for each column
    missing_: "Vector"  # for each column, what a NaN in it adds to a row's score
    n_features_in_: int
    feature_names_in_: Any  # only after a fit on a data frame
    best_epoch_: int  # counted from 0; this and the next only after a fit with `eval_set`
    dev_scores_: list[float]

    def _request(self, longest_list: int, has_dev: bool) -> "Request":
        from pipeline.config.catalogue import Catalogue
        from pipeline.config.conflicts import refuse_conflicts
        from pipeline.config.resolve import resolve
        from pipeline.lists.kind import LISTS, ListFacts

        given = self._given() | {"nbest": "X"} | ({"dev_nbest": "eval_set"} if has_dev else {})
        kinds = Catalogue(LISTS)
        request = kinds.read_request(kinds.read_run(given), given)
        if not request.run.shards:
            raise InputError("shards is 0, but must be at least 1")
        refuse_conflicts(request)
        request = resolve(request, ListFacts(arrays=True, longest_list=longest_list, score="ndcg"))
        if not request.conf.scores_rankings:
            raise InputError(f"score is '{request.conf.score}', but a Ranker takes ndcg, map or mrr")
        return request

    def fit(
        self,
        X: Any,
        y: Any,
        qid: Any = None,
        *,
        group: Any = None,
        eval_set: Any = None,
        eval_qid: Any = None,
        eval_group: Any = None,
    ) -> Self:
        """Learn to rank the rows of each query by their grades. `X` is an array, a sparse matrix or a data frame.

        `qid` has the query of each row, or else `group` the number of rows of each query. With held-out queries, as in
        `eval_set=[(X, y)], eval_qid=[qid]`, the best epoch's weights are kept, and the option `patience` stops early.
        """
        import numpy as np

        from pipeline.config.effects import warn_of_idle_options
        from pipeline.lists.in_memory import fit
        from pipeline.lists.queries import Queries, query_of_each_row
        from pipeline.lists.table import QID, FeatureTable, Gaps, column_names

        if eval_set is None and any(each is not None for each in (self.patience, eval_qid, eval_group)):
            raise InputError("patience, eval_qid and eval_group need held-out queries: give eval_set=[(X, y)] to fit")
        if (names := column_names(X)) and qid is None and group is None:
            names = [name for name in names if name != QID]
        table = FeatureTable.of(X, names)
        queries, dev = Queries(table.values, y, query_of_each_row(X, qid, group)), None
        gaps = Gaps.of(table, queries.leads())
        queries.features = gaps.features(table)
        request = self._request(int(np.diff(queries.starts).max()), eval_set is not None)
        if request.conf.loss == "lambda":
            _metric(request).check_grades(queries.grades())
        if eval_set is not None:
            pair = eval_set[-1] if eval_set and isinstance(eval_set[0], tuple) else eval_set
            if len(pair) != 2:
                raise InputError("eval_set must be [(X, y)]; give its queries as eval_qid or eval_group")
            with in_file("eval_set"):
                held_out = gaps.features(FeatureTable.of(pair[0], names, len(gaps.means)))
                dev = Queries(
                    held_out, pair[1], query_of_each_row(pair[0], _last(eval_qid), _last(eval_group), "eval_")
                )
                _metric(request).check_grades(dev.grades())
        warn_of_idle_options(request)
        fitted = fit(request, queries, dev)
        for name in Ranker.__annotations__:  # nothing stays of an earlier fit
            vars(self).pop(name, None)
        self.coef_, self.missing_ = gaps.split(fitted.coef)
        self.n_features_in_ = len(self.coef_)
        if names:
            self.feature_names_in_ = np.array(names, object)
        if dev is not None:
            self.best_epoch_, self.dev_scores_ = fitted.best_epoch, list(fitted.dev_scores)
        return self

    def predict(self, X: Any) -> "Vector":
        """A score for each row. Within a query, the highest ranks first. Named columns may come in any order."""
        import numpy as np

        from pipeline.lists.table import FeatureTable

        table = FeatureTable.of(X, getattr(self, "feature_names_in_", None), len(self.coef_))
        if table.has_gaps and not hasattr(self, "missing_"):
            raise InputError("X holds NaN, but this Ranker was stored without values for missing ones; fit it again")
        scores: Vector = table.filled(np.zeros(len(self.coef_))) @ self.coef_
        return scores + table.gaps() @ self.missing_ if table.has_gaps else scores

    def score(self, X: Any, y: Any, qid: Any = None, *, group: Any = None) -> float:
        """The mean over the queries of the measure that the option `score` names, by default NDCG@10."""
        from pipeline.lists.queries import Queries, query_of_each_row

        scores = self.predict(X)
        queries = Queries(scores[:, None], y, query_of_each_row(X, qid, group))
        metric = _metric(self._request(1, has_dev=True))
        return metric.corpus_score(
            metric.of_lists(queries.statistics, queries.starts, scores[queries.order]).sum(axis=0)
        )

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=True),
            input_tags=InputTags(sparse=True, allow_nan=True),
        )

    def get_metadata_routing(self) -> Any:
        """Asks scikit-learn to pass `qid` on to `fit` and `score`, and the held-out queries to `fit`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for name in ("qid", "eval_set", "eval_qid", "eval_group"):
            request.fit.add_request(param=name, alias=True)
        request.score.add_request(param="qid", alias=True)
        request.score.add_request(param="sample_weight", alias=None)  # a Pipeline passes it on, even if it is None
        return request
