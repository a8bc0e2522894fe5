"""The few weights that logs and the report show."""

import re
from typing import Any

import numpy as np

from mixing.weights import Weights, packed
from pipeline.learning.columns import FamilyOf

_MOST_DENSE = 40


def _largest_without_template(model: Weights) -> dict[str, float]:
    """A guess that is quick enough for every task's log, also among millions of weights."""
    names, values = packed(model)
    text, sizes = np.frombuffer(names, np.uint8), np.abs(values)
    ends = np.flatnonzero(text == 0)
    shapes = [match.start() for match in re.finditer(rb"\0Shape_", b"\0" + names)]
    for marks in (np.flatnonzero(text == ord(":")), np.flatnonzero(text == ord("~")), shapes):
        sizes[np.searchsorted(ends, marks)] = 0
    rows = np.flatnonzero(sizes >= np.partition(np.append(np.zeros(_MOST_DENSE), sizes), -_MOST_DENSE)[-_MOST_DENSE])
    rows = rows[sizes[rows] > 0]
    rows = rows[np.argsort(-sizes[rows], kind="stable")[:_MOST_DENSE]].tolist()
    return {names[ends[row - 1] + 1 if row else 0 : ends[row]].decode(): float(values[row]) for row in rows}


def shown_weights(model: Any, print_weights: str | None, family_of: FamilyOf | None = None) -> dict[str, float]:
    """The weights that `print_weights` names, or else the largest dense ones."""
    if not isinstance(model, Weights):
        return {}
    if print_weights:
        return {name: model.get(name, 0.0) for name in print_weights.split()}
    if family_of:
        dense = {name: value for name, value in model.items() if family_of(name) is None}
    else:
        dense = _largest_without_template(model)
    return dict(sorted(sorted(dense.items(), key=lambda item: (-abs(item[1]), item[0]))[:_MOST_DENSE]))
