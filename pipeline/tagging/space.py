"""The features of a tagger, which number its weights. These are one vector in a run, and have names in files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable
from mixing.selection import Selection
from mixing.spaces import SparseSpace
from mixing.weights import Vector, Weights, from_packed, packed
from pipeline import _native
from pipeline.tagging.files import strings
from pipeline.tagging.labels import THEN, Numbers, States
from pipeline.tagging.templates import TRANSITIONS
from shards.flatfile import Tables

Floats = NDArray[np.float32]

_PADDING = 8  # further numbers in a vector, which the C++ reads past the last row
_DECIMALS = 1e5  # weights are rounded to whole multiples of its inverse, as further digits would only fill files


def new_attributes() -> NameTable:
    table = NameTable()
    table.add(f"{TRANSITIONS}\0".encode())
    return table


def rounded(vector: Floats) -> Floats:
    return np.asarray(np.rint(vector * np.float32(_DECIMALS)) / np.float32(_DECIMALS), np.float32)


class SplitWeights:
    """Named weights, as the numbers of their attributes in a table, to which these are added, and their targets."""

    def __init__(self, weights: Mapping[str, float], table: NameTable) -> None:
        (names, self.values), targets = packed(weights), NameTable()
        self.attributes, self._places = _native.split_tagger_features(names, table, targets)
        self._targets = strings(targets.packed())

    @property
    def states(self) -> list[str]:
        return sorted({state for target in self._targets for state in target.split(THEN)})

    def targets(self, states: States) -> Numbers:
        return np.array([states.target(name) for name in self._targets], np.int32)[self._places]


def _keys(attributes: Numbers, targets: Numbers) -> Numbers:
    """They ascend with the numbers of the features."""
    return np.asarray(attributes.astype(np.int64) << 32 | targets)


@dataclass(frozen=True)
class FeatureSpace:
    """`tables` has the packed names of the `attributes`, and the arrays of `Features` in features.h.

    An attribute's `units` keep its values small, so that one rate and one penalty suit all. A vector holds each weight
    times that unit. In training, the table `allowed` adds to those of the states the neighbours that the text has.
    """

    states: States
    tables: Tables

    @classmethod
    def of(cls, states: States, attributes: bytes, starts: Numbers, targets: Numbers, units: Numbers) -> Self:
        tables = {"starts": starts.astype(np.int32), "targets": targets, "units": units.astype(np.float32)}
        return cls(states, tables | {"attributes": np.frombuffer(attributes, np.uint8)})

    @classmethod
    def holding(cls, states: States, weights: Mapping[str, float]) -> tuple[Self, Floats]:
        """The space of just these weights, and their vector."""
        split = SplitWeights(weights, table := new_attributes())
        order = np.argsort(_keys(split.attributes, targets := split.targets(states)), kind="stable")
        starts = np.searchsorted(split.attributes[order], np.arange(len(table) + 1))
        space = cls.of(states, table.packed(), starts, targets[order], np.zeros(0))
        return space, space._vector(slice(len(order)), split.values[order])

    def zeros(self) -> Floats:
        return np.zeros(len(self.tables["targets"]) + _PADDING, np.float32)

    def _vector(self, ids: Numbers | slice, values: Numbers) -> Floats:
        vector = self.zeros()
        vector[ids] = np.clip(values, -1e15, 1e15)
        return vector

    def learner(self, weights: Floats) -> _native.ChainLearner:
        """It works on `weights` in place."""
        allowed = self.tables.get("allowed", self.states.allowed)
        return _native.ChainLearner(len(self.states), self.tables, weights, allowed)

    def attribute_table(self) -> NameTable:
        table = NameTable()
        table.add(self.tables["attributes"].tobytes())
        return table

    def _attributes(self) -> Numbers:
        """That of each feature."""
        sizes = np.diff(self.tables["starts"])
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    def _units(self, ids: Numbers) -> Numbers | float:
        return self.tables["units"][self._attributes()[ids]] if len(self.tables["units"]) else 1.0

    def _names(self, ids: Numbers) -> bytes:
        return _native.tagger_feature_names(self.tables, self.states.names, ids)

    def _values(self, vector: Floats, ids: Numbers) -> Vector:
        """A weight that was `rounded` becomes the short decimal that it stands for."""
        values = vector[ids].astype(np.float64)
        short = np.rint(values * _DECIMALS) / _DECIMALS
        return np.where(short.astype(np.float32) == values, short, values) / self._units(ids)

    def named(self, vector: Floats) -> Weights:
        """The weights that are not zero."""
        ids = np.flatnonzero(vector[:-_PADDING])
        return from_packed(self._names(ids), self._values(vector, ids))

    def vector(self, weights: Mapping[str, float]) -> Floats:
        """The reverse of `named`. The space must have all the features."""
        if not weights:
            return self.zeros()
        split = SplitWeights(weights, self.attribute_table())
        keys = _keys(self._attributes(), self.tables["targets"])
        ids = np.searchsorted(keys, _keys(split.attributes, split.targets(self.states)))
        return self._vector(ids, split.values * self._units(ids))

    def cut_to(self, vector: Floats) -> tuple[Self, Floats]:
        """What `holding` would give for the named weights, without the time that names take."""
        ids = np.flatnonzero(vector[:-_PADDING])
        sizes = np.bincount(self._attributes()[ids], minlength=len(self.tables["starts"]) - 1)
        is_kept, text = sizes > 0, self.tables["attributes"]
        is_kept[0] = True  # the transitions
        if not is_kept.all():
            text = text[np.repeat(is_kept, np.diff(np.flatnonzero(text == 0), prepend=-1))]
        starts = np.append(0, np.cumsum(sizes[is_kept]))
        space = self.of(self.states, text.tobytes(), starts, self.tables["targets"][ids], np.zeros(0))
        return space, space._vector(slice(len(ids)), self._values(vector, ids))

    def chosen(self, selection: Selection, vector: Floats, norms: Vector) -> NDArray[np.bool_]:
        """For each weight, whether the selection keeps it. `norms` has those that it asks for."""
        ids, names = np.flatnonzero(vector[:-_PADDING]), SparseSpace()
        numbers = names.names.add(self._names(ids))
        is_kept = np.zeros(len(vector), bool)
        is_kept[ids[selection.choose(names, numbers, norms[ids] if selection.norm else norms)]] = True
        return is_kept
