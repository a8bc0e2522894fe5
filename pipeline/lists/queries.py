"""The rows of a matrix in memory as a source of candidates, for `Ranker`. Each query's rows are one list."""

from typing import Any

import numpy as np

from mixing.arrays import is_sparse
from mixing.weights import Vector
from pipeline.metrics.base import Table
from pipeline.metrics.ranking import HIGHEST_GRADE
from pipeline.rows import Candidates, Matrix, Starts
from pipeline.rows.spreads import Spreads
from shards.bitext import Sentence
from shards.errors import InputError


def _numbers(name: str, given: Any, dimensions: int) -> Any:
    """An array or a CSR matrix of finite numbers. It is copied only if it has another form."""
    try:
        array: Any = given.tocsr() if is_sparse(given) else np.asarray(given)
        array = array if array.dtype.kind in "fiub" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if array.ndim != dimensions:
        raise InputError(f"{name} must have {dimensions} dimension(s), but has the shape {array.shape}")
    values = array.data if is_sparse(array) else array
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        place = np.argwhere(~np.isfinite(values))[0, 0]
        row = array.indptr.searchsorted(place, side="right") - 1 if is_sparse(array) else place
        raise InputError(f"{name}[{row}] holds a value that is not finite")
    return array


def checked_features(given: Any) -> Any:
    features = _numbers("X", given, 2)
    if is_sparse(features) and not features.has_canonical_format:
        features = features.copy()
        features.sum_duplicates()
    return features


class Queries:
    """Graded rows, grouped by query. A query's rows may lie anywhere. Queries are numbered as they first come."""

    def __init__(self, features: Any, grades: Any, qid: Any) -> None:
        if qid is None:
            cure = "in cross-validation, call sklearn.set_config(enable_metadata_routing=True) and give it in params"
            raise InputError(f"qid is needed, with the query of each row; {cure}")
        self.features, grades, qid = checked_features(features), _numbers("y", grades, 1), np.asarray(qid)
        if not (rows := self.features.shape[0]) or grades.shape != (rows,) or qid.shape != (rows,):
            shapes = f"X has {rows} rows, y has the shape {grades.shape} and qid {qid.shape}"
            raise InputError(f"X, y and qid need one entry for each row, and at least one; {shapes}")
        if grades.max() > HIGHEST_GRADE:
            raise InputError(f"y[{grades.argmax()}] is past the limit of {HIGHEST_GRADE}; scale the grades down")
        _, firsts, queries = np.unique(qid.astype(str) if qid.dtype == object else qid, True, True)
        self.order = firsts[queries].argsort(kind="stable")  # the rows, query by query
        self.starts: Starts = np.cumsum([0, *np.bincount(queries)[firsts.argsort()]])
        self.statistics: Table = np.column_stack([grades[self.order], np.ones(rows)])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def _matrix(self, query: int) -> Matrix:
        rows, features = self.order[self.starts[query] : self.starts[query + 1]], self.features
        if not is_sparse(features):
            return Matrix.of_columns(np.arange(features.shape[1], dtype=np.int32), features[rows].T)
        ids, values, starts = Matrix(features.indices, features.data, features.indptr).take(rows)
        return Matrix(ids.astype(np.int32, copy=False), values.astype(np.float64, copy=False), starts.astype(np.int64))

    def spreads(self) -> Vector:
        spreads, size = Spreads(), self.features.shape[1]
        for query in range(len(self)):
            spreads.add(self._matrix(query), size)
        return spreads.result(size)

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates:
        features, statistics = self._matrix(sentence.id), self.statistics[slice(*self.starts[sentence.id :][:2])]
        model = features.scores(weights)
        return Candidates(lambda row: b"", features, model, (-model).argsort(kind="stable"), statistics)

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates:
        return self.candidates(sentence, weights, 0)
