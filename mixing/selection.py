"""Which features survive mixing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from mixing.norms import NORMS
from mixing.spaces import Ids, Space, SparseSpace
from mixing.weights import Vector
from shards.errors import InputError, nearest
from shards.lines import UTF8, lines

_FORMS = "'NORM select_k K', 'NORM cut THRESHOLD', 'NAMES_FILE feature_names' or 'none'"


@runtime_checkable
class Selection(Protocol):
    """A rule for which features a `Mixer` keeps."""

    @property
    def norm(self) -> str | None:
        """The key of NORMS that the rule needs, if any."""

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        """Those of `ids` to keep, in the order in which they are written. `norms` is indexed by id."""


class Everything:
    """Keeps all features."""

    norm = None

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        return space.ordered(ids)


@dataclass(frozen=True)
class Largest:
    """`NORM select_k K`: the k features with the largest norm, largest first."""

    norm: str
    k: int

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        if self.k < len(ids):
            least_kept = np.partition(norms[ids], -self.k)[-self.k]
            ids = ids[norms[ids] >= least_kept]
        ids = ids[np.argsort(-norms[ids])]
        is_tie = norms[ids[1:]] == norms[ids[:-1]]
        tied = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie)) if len(ids) else ids
        by_name = space.ordered(ids[tied])  # ties fall by name
        ids[tied] = by_name[np.argsort(-norms[by_name], kind="stable")]
        return ids[: self.k]


@dataclass(frozen=True)
class AtLeast:
    """`NORM cut THRESHOLD`: the features whose norm is at least this far from zero."""

    norm: str
    threshold: float

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        return space.ordered(ids[np.abs(norms[ids]) >= self.threshold])


@dataclass(frozen=True)
class Named:
    """`NAMES_FILE feature_names`: the features, or the whole arrays, that a file names."""

    path: str
    names: frozenset[bytes]
    norm = None

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        if isinstance(space, SparseSpace):
            kept = space.ordered(ids[np.isin(ids, [space.names.find(name) for name in self.names])])
        else:
            kept = ids[[space.name(id).encode() in self.names for id in ids.tolist()]]
        if len(ids) and not len(kept):
            raise InputError(f"{self.path}: names none of the features; it must have one name a line")
        return kept


@dataclass(frozen=True)
class BySpread:
    """A selection that sees each weight times its feature's spread, so that the features' units do not matter."""

    selection: Selection
    spreads: Callable[[Space, Ids], Vector]  # zero where a feature has none

    @property
    def norm(self) -> str | None:
        return self.selection.norm

    def choose(self, space: Space, ids: Ids, norms: Vector) -> Ids:
        if self.norm not in (None, "l0"):  # all other norms grow in proportion to the values
            spreads, norms = self.spreads(space, ids), norms.copy()
            norms[ids] *= np.where(spreads > 0, spreads, 1.0)
        return self.selection.choose(space, ids, norms)


def parse(text: str | None, encoding: str = UTF8) -> Selection:
    """Read a selection as `lplp` and `parallelize -l` take it, such as 'l2 select_k 100000'."""
    if text is None or str(text).strip() == "none":
        return Everything()
    path, found, rest = str(text).strip().rpartition(" feature_names")
    if found and rest.strip() in ("", "--"):
        return Named(path, frozenset(line.strip() for line in lines(path, encoding)))
    if len(words := str(text).split()) != 3:
        raise InputError(f"the selection '{text}' is not of the form {_FORMS}")
    norm, kind, amount = words
    if norm not in NORMS:
        raise InputError(f"unknown norm '{norm}'; {nearest(norm, NORMS)}")
    try:
        number = float(amount)
    except ValueError:
        number = math.nan
    if kind == "select_k":
        if not (number >= 1 and number.is_integer()):
            raise InputError(f"select_k takes a whole number of at least 1, not '{amount}'")
        return Largest(norm, int(number))
    if kind == "cut":
        if not 0 <= number < math.inf:
            raise InputError(f"cut takes a number of at least 0, not '{amount}'")
        return AtLeast(norm, number)
    raise InputError(f"unknown selection '{kind}'; {nearest(kind, ['select_k', 'cut', 'feature_names'])}")
