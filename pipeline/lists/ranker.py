"""`Ranker`, an estimator by scikit-learn's conventions. Only methods that scikit-learn itself calls import it."""

from typing import TYPE_CHECKING, Any, Self

from shards.errors import InputError, nearest

if TYPE_CHECKING:
    from mixing.weights import Vector
    from pipeline.config.request import Request

_OPTIONS = """
    shards epochs lplp_args randomize reshard processes_at_once outer_rate outer_momentum score seed
    loss sharpness cut adjust margin threshold all max_pairs structured pro_sampling scale_bleu_diff
    optimizer adadelta learning_rate adadelta_decay batch_size clip_gradient normalize l1_reg l1_cumulative gamma
    average_steps
""".split()  # noqa: SIM905


class NotFittedError(InputError, AttributeError):
    """It is both kinds of error, as scikit-learn's own is."""


class Ranker:
    """A linear ranker. `options` are those of `tune` for shards, selection, the loss and steps; None is the default.

    >>> ranker = Ranker(epochs=2).fit([[1, 0], [0, 1], [0, 2], [2, 0]], [1, 0, 0, 1], qid=["a", "a", "b", "b"])
    >>> int(ranker.predict([[0, 3], [3, 0]]).argmax()), ranker.coef_.shape
    (1, (2,))
    """

    coef_: "Vector"  # a weight for each column
    n_features_in_: int

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = dict.fromkeys(_OPTIONS)
        self.set_params(**options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._options)

    def set_params(self, **options: Any) -> Self:
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise InputError(f"Ranker has no option '{unknown[0]}'; {nearest(unknown[0], _OPTIONS)}")
        self._options.update(options)
        return self

    def __getattr__(self, name: str) -> Any:
        if name in _OPTIONS:
            return self._options[name]
        if name in ("coef_", "n_features_in_"):
            raise NotFittedError("this Ranker is not fitted yet; call fit first")
        raise AttributeError(f"'Ranker' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OPTIONS:
            self._options[name] = value
        else:
            super().__setattr__(name, value)

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self._options.items() if value is not None}

    def __repr__(self) -> str:
        return f"Ranker({', '.join(f'{name}={value!r}' for name, value in self._given().items())})"

    def _request(self, longest_list: int) -> "Request":
        from pipeline.config.conflicts import refuse_conflicts
        from pipeline.config.resolve import resolve
        from pipeline.kinds import read_request, read_run
        from pipeline.lists.kind import ListFacts

        given = self._given() | {"nbest": "X"}
        request = read_request(read_run(given), given)
        if not request.run.shards:
            raise InputError("shards is 0, but must be at least 1")
        refuse_conflicts(request)
        request = resolve(request, ListFacts(arrays=True, longest_list=longest_list, score="ndcg"))
        if not request.conf.scores_rankings:
            raise InputError(f"score is '{request.conf.score}', but a Ranker takes ndcg, map or mrr")
        return request

    def fit(self, X: Any, y: Any, qid: Any = None) -> Self:
        """Learn to rank the rows of each query by their grades. `X` is an array or a sparse matrix of scipy."""
        from pipeline.config.effects import warn_of_idle_options
        from pipeline.lists.in_memory import fit
        from pipeline.lists.queries import Queries

        queries = Queries(X, y, qid)
        request = self._request(int((queries.starts[1:] - queries.starts[:-1]).max()))
        warn_of_idle_options(request)
        self.coef_ = fit(request, queries).coef
        self.n_features_in_ = len(self.coef_)
        return self

    def predict(self, X: Any) -> "Vector":
        """A score for each row. Within a query, the highest ranks first."""
        from pipeline.lists.queries import checked_features

        features = checked_features(X)
        if features.shape[1] != len(self.coef_):
            raise InputError(f"X has {features.shape[1]} features, but this Ranker was fitted on {len(self.coef_)}")
        scores: Vector = features @ self.coef_
        return scores

    def score(self, X: Any, y: Any, qid: Any = None) -> float:
        """The mean over the queries of the measure that the option `score` names, by default NDCG@10."""
        from pipeline.lists.queries import Queries
        from pipeline.metrics import make_metric

        queries, metric = Queries(X, y, qid), make_metric(self._request(1).conf)
        scores = self.predict(queries.features)[queries.order]
        return metric.corpus_score(metric.of_lists(queries.statistics, queries.starts, scores).sum(axis=0))

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=InputTags(sparse=True))

    def get_metadata_routing(self) -> Any:
        """Asks scikit-learn to pass `qid` on to `fit` and `score`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="qid", alias=True)
        request.score.add_request(param="qid", alias=True)
        request.score.add_request(param="sample_weight", alias=None)  # a Pipeline passes it on, even if it is None
        return request
