"""What lists show about their features, counted while they are parsed."""

import re
from collections import Counter

import numpy as np

from mixing._native import NameTable
from mixing.spaces import Ids
from mixing.weights import Vector, grown
from pipeline.lists.sink import GOLD
from pipeline.rows import Matrix
from pipeline.rows.kinds import OTHER, FeatureKinds, template

_MOST_FAMILIES = 16  # each gets a scale of its own in the line search
_ROUNDING = 1e-9  # totals are printed with about six digits, and this is compared with their squares


class Census:
    """Counts the candidates that have each feature. `ParsedLists` shows it every list once."""

    def __init__(self, names: NameTable) -> None:
        self._names = names
        self._candidates = 0
        self._counts = np.zeros(0, np.int64)  # by feature
        # While the lists have one feature x, with the total t: the sums of x·x, x·t and t·t.
        self._products = np.zeros(3)
        self._totals_fall = self._totals_rise = False  # anywhere within a list

    def add(self, features: Matrix, totals: Vector) -> None:
        self._candidates += features.rows
        self._totals_fall |= bool((totals[1:] < totals[:-1]).any())
        self._totals_rise |= bool((totals[1:] > totals[:-1]).any())
        self._counts = grown(self._counts, len(self._names))
        np.add.at(self._counts, features.ids, 1)
        if len(self._names) > 2:
            return
        values = features.values[features.ids != self._names.find(GOLD.encode())]
        if len(values) == len(totals):
            totals = np.where(np.isnan(totals), values, totals)
            with np.errstate(over="ignore", invalid="ignore"):
                self._products += [(values * values).sum(), (values * totals).sum(), (totals * totals).sum()]

    def _own(self) -> Ids:
        """The features of the lists themselves. The table of names also holds gold scores and what we add."""
        ids = np.flatnonzero(self._counts)
        own: Ids = ids[ids != self._names.find(GOLD.encode())]
        return own

    def _spelled(self, ids: Ids) -> list[str]:
        return self._names.pack(ids).decode().split("\0")[:-1]

    @property
    def features(self) -> int:
        return len(self._own())

    @property
    def uniform(self) -> bool:
        """Whether every candidate has every feature."""
        return bool((self._counts[self._own()] == self._candidates).all())

    @property
    def is_ranked(self) -> bool:
        """Whether the totals show that the order of the candidates is that of their decoder's scores, or costs."""
        return self._totals_fall != self._totals_rise

    def partial(self) -> dict[int, str]:
        """The features that at least a tenth of the candidates have, but not all."""
        own = self._own()
        ids = own[(10 * self._counts[own] >= self._candidates) & (self._counts[own] < self._candidates)]
        return dict(zip(ids.tolist(), self._spelled(ids), strict=True))

    def total_as_feature(self) -> tuple[str, float] | None:
        """The lists' only feature and the factor that makes it their total, if the total says nothing more."""
        if self.features != 1 or not self.uniform or not np.isfinite(self._products).all():
            return None
        xx, xt, tt = self._products.tolist()
        if not (xx and xt and xt / xx * xt >= (1 - _ROUNDING) * tt):
            return None
        return self._spelled(self._own())[0], xt / xx

    def templates(self, ids: Ids | None = None) -> Counter[str]:
        """How many of these features, by default all, have each template."""
        packed = self._names.pack(self._own() if ids is None else ids).decode()
        # This is `template` for all names in one pass.
        found = Counter(re.findall(r"\0([^\0:_]+)[:_]", "\0" + packed))
        return found + Counter({OTHER: packed.count("\0") - found.total()})

    def kinds(self, groups: dict[str, tuple[str, ...]]) -> FeatureKinds:
        """A feature is dense if every candidate has it, or if it belongs to a group.

        cdec leaves out zeros. So a feature is also dense if half of the candidates have it, unless it is just the
        commonest of a template that has rare features too.
        """
        own = self._own()
        is_common = 2 * self._counts[own] >= self._candidates
        rare_templates = self.templates(own[~is_common])
        dense = {name for members in groups.values() for name in members}
        for name, count in zip(self._spelled(own[is_common]), self._counts[own[is_common]], strict=True):
            if count == self._candidates or template(name) == OTHER or template(name) not in rare_templates:
                dense.add(name)
        families = sorted(rare_templates, key=lambda family: (-rare_templates[family], family))[:_MOST_FAMILIES]
        return FeatureKinds(tuple(sorted(dense)), groups, tuple(sorted(families)))
