"""The rows of a matrix in memory as a source of candidates, for `Ranker`. Each query's rows are one list."""

from typing import Any

import numpy as np

from mixing.arrays import is_sparse
from mixing.weights import Vector
from pipeline.lists.table import QID, column_names, numbers
from pipeline.metrics.base import Table
from pipeline.metrics.ranking import HIGHEST_GRADE
from pipeline.rows import Candidates, Matrix, Starts
from pipeline.rows.spreads import Spreads
from shards.bitext import Sentence
from shards.errors import InputError


def query_of_each_row(table: Any, qid: Any, group: Any, prefix: str = "") -> Any:
    """From XGBoost's `qid` or the table's column of that name, or from LightGBM's `group` with the queries' sizes."""
    if qid is None and group is None:
        if QID in (column_names(table) or ()):
            return table[QID]
        cure = "in cross-validation, call sklearn.set_config(enable_metadata_routing=True) and give it in params"
        raise InputError(f"{prefix}qid is needed, with the query of each row, or else {prefix}group; {cure}")
    if group is None:
        return qid
    sizes = numbers(f"{prefix}group", group, 1)
    if qid is not None or not ((sizes >= 0) & (sizes < 2**31) & (sizes == sizes.round())).all():
        raise InputError(f"{prefix}group must hold the number of rows of each query, and cannot go with {prefix}qid")
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.int64))


class Queries:
    """Graded rows, grouped by query. A query's rows may lie anywhere. Queries are numbered as they first come."""

    def __init__(self, features: Any, grades: Any, qid: Any) -> None:
        """`features` is an array or a CSR matrix. Its numbers must be finite by the time that candidates are taken."""
        self.features, grades, qid = features, numbers("y", grades, 1), np.asarray(qid)
        if not (rows := self.features.shape[0]) or grades.shape != (rows,) or qid.shape != (rows,):
            shapes = f"X has {rows} rows, y has the shape {grades.shape} and qid {qid.shape}"
            raise InputError(f"X, y and qid need one entry for each row, and at least one; {shapes}")
        if not np.isfinite(grades).all():
            raise InputError(f"y[{np.isfinite(grades).argmin()}] is not finite; drop the rows without a grade")
        if qid.dtype.kind in "fO" and (nameless := np.isin(qid.astype(str), ("nan", "None", "<NA>"))).any():
            raise InputError(f"qid[{nameless.argmax()}] is missing; drop the rows without a query")
        if grades.max() > HIGHEST_GRADE:
            raise InputError(f"y[{grades.argmax()}] is past the limit of {HIGHEST_GRADE}; scale the grades down")
        _, firsts, queries = np.unique(qid.astype(str) if qid.dtype == object else qid, True, True)
        self.order = firsts[queries].argsort(kind="stable")  # the rows, query by query
        self.starts: Starts = np.cumsum([0, *np.bincount(queries)[firsts.argsort()]])
        self.statistics: Table = np.column_stack([grades[self.order], np.ones(rows)])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def grades(self) -> list[Vector]:
        """Those of each query."""
        return np.split(self.statistics[:, 0], self.starts[1:-1])

    def leads(self) -> Vector:
        """Each row's grade, less the mean of its query."""
        leads = np.empty(len(self.order))
        leads[self.order] = np.concatenate([grades - grades.mean() for grades in self.grades()])
        return leads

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
