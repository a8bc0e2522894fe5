"""The outer optimizer for a state dict. `learner/combining.py` has the same rule for other weights."""

from collections.abc import Mapping
from typing import Any

from pipeline.config.settings import MixingOptions


def outer_step(
    options: MixingOptions, start: Mapping[str, Any], mixed: Mapping[str, Any], velocity: dict[str, Any]
) -> None:
    """Change the tensors of `mixed`, and `velocity`, in place. What a selection has zeroed stays zero."""
    for name, tensor in mixed.items():
        change = (tensor - start[name]) * (tensor != 0)
        velocity[name] = options.outer_momentum * velocity.get(name, 0) + change
        step = options.outer_rate * (change + options.outer_momentum * velocity[name])
        tensor.copy_((start[name] + step) * (tensor != 0))
