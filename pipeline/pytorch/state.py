"""The file of a PyTorch optimizer's state, and the mean of such states."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import mixing
from mixing.parts import PartMean, mean_for
from mixing.state import part_path

PART = "state"  # the one part that such a state has, among the files of a checkpoint

ModuleState = dict[str, dict[str, Any]]  # parameter → the optimizer's name for a value → that value


def save(state: ModuleState, prefix: Path) -> None:
    mixing.save({"parameters": np.array(len(state)), "state": state}, part_path(prefix, PART, arrays=True))


def load(prefix: Path) -> ModuleState:
    state: ModuleState = mixing.load(part_path(prefix, PART, arrays=True))["state"]
    return state


def mean(states: Iterable[ModuleState]) -> ModuleState:
    """Each value is mixed over the shards that have it, as a parameter without a gradient gets no state."""
    means, counts, mixed = dict[tuple[str, str], PartMean](), Counter[tuple[str, str]](), ModuleState()
    for state in states:
        for name, key, value in ((name, *item) for name, own in state.items() for item in own.items()):
            if (name, key) not in means:
                means[name, key] = mean_for(f"{name}/{key}", value)
            means[name, key].add(value, 1.0)
            counts[name, key] += 1
    for (name, key), each in means.items():
        mixed.setdefault(name, {})[key] = each.result(counts[name, key])
    return mixed
