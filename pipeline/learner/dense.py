"""The few weights that logs and the report show."""

import re
from typing import Any

import numpy as np

from mixing.weights import Weights, packed

_MOST_DENSE = 40


def shown_weights(model: Any, print_weights: str | None) -> dict[str, float]:
    """The weights that `print_weights` names, or else the dense ones: those whose names follow no template."""
    if not isinstance(model, Weights):
        return {}
    if print_weights:
        return {name: model.get(name, 0.0) for name in print_weights.split()}
    names, values = packed(model)
    found = [
        (match[1].decode(), match.start()) for match in re.finditer(rb"\0(?!Shape_)([^\0:~]++)(?=\0)", b"\0" + names)
    ]
    ends = np.flatnonzero(np.frombuffer(names, np.uint8) == 0)
    rows = np.searchsorted(ends, [start for _, start in found]).astype(np.intp)
    dense = dict(zip((name for name, _ in found), values[rows].tolist(), strict=True))
    return dict(sorted(sorted(dense.items(), key=lambda item: (-abs(item[1]), item[0]))[:_MOST_DENSE]))
