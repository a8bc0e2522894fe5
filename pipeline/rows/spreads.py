"""The size of each feature, by which `normalize` divides its steps."""

import numpy as np

from mixing.weights import Vector, grown
from pipeline.rows import Matrix


class Spreads:
    """Each feature's size: its standard deviation within a list, or for a rare one its typical value."""

    def __init__(self) -> None:
        self._sums = [np.zeros(0) for _ in range(4)]
        self._lists = 0

    def add(self, features: Matrix, size: int) -> None:
        ids, first, places = np.unique(features.ids, return_index=True, return_inverse=True)
        counts, rows = np.bincount(places), features.rows
        base = features.values[first] * (counts == rows)  # so that a constant has no variance, not even by rounding
        shifted = features.values - base[places]
        variance = np.bincount(places, shifted**2) / rows - (np.bincount(places, shifted) / rows) ** 2
        squares, nonzero = np.bincount(places, features.values**2), np.bincount(places, features.values != 0)
        self._sums = [grown(total, size) for total in self._sums]
        for total, term in zip(self._sums, (np.maximum(variance, 0), variance > 0, squares, nonzero), strict=True):
            total[ids] += term
        self._lists += 1

    def result(self, size: int) -> Vector:
        variances, varying, squares, nonzero = (grown(total, size)[:size] for total in self._sums)
        rare = 2 * varying < self._lists
        spreads: Vector = np.sqrt(np.where(rare, squares / np.maximum(nonzero, 1), variances / np.maximum(varying, 1)))
        return spreads
