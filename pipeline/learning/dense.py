"""The few weights that logs and the report show."""

import re
from typing import Any

import numpy as np

from mixing.weights import Weights, packed
from pipeline.learning.columns import FamilyOf

_MOST_DENSE = 40


def _without_template(model: Weights) -> dict[str, float]:
    """A guess that is quick enough for every task's log."""
    names, values = packed(model)
    found = list(re.finditer(rb"\0(?!Shape_)([^\0:~]++)(?=\0)", b"\0" + names))
    ends = np.flatnonzero(np.frombuffer(names, np.uint8) == 0)
    rows = np.searchsorted(ends, [match.start() for match in found]).astype(np.intp)
    return dict(zip((match[1].decode() for match in found), values[rows].tolist(), strict=True))


def shown_weights(model: Any, print_weights: str | None, family_of: FamilyOf | None = None) -> dict[str, float]:
    """The weights that `print_weights` names, or else the largest dense ones."""
    if not isinstance(model, Weights):
        return {}
    if print_weights:
        return {name: model.get(name, 0.0) for name in print_weights.split()}
    if family_of:
        dense = {name: value for name, value in model.items() if family_of(name) is None}
    else:
        dense = _without_template(model)
    return dict(sorted(sorted(dense.items(), key=lambda item: (-abs(item[1]), item[0]))[:_MOST_DENSE]))
