"""Optimizer state: accumulators with a value per feature, averaged and cut to the features that were kept."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mixing import files
from mixing.spaces import ArraySpace, Model, holds_arrays, space_of
from mixing.weights import Vector, grown
from shards.errors import InputError
from shards.streams import StrPath

State = Mapping[str, Any]  # accumulator → model


def part_path(prefix: StrPath, part: str, arrays: bool) -> Path:
    """The file of one accumulator."""
    files.check_path(prefix)
    return Path(f"{os.fspath(prefix)}.{part}.{'npz' if arrays else 'gz'}")


def load_state(prefix: StrPath, parts: Iterable[str]) -> State:
    """Read these accumulators, whether they were saved as arrays or as sparse weights."""
    state = {}
    for part in parts:
        has_arrays = part_path(prefix, part, arrays=True).exists()
        state[part] = files.load(part_path(prefix, part, has_arrays))
    return state


def save_state(state: State, prefix: StrPath) -> None:
    for part, model in state.items():
        files.save(model, part_path(prefix, part, holds_arrays(model)))


def mix_state(states: Iterable[State], keep: Model | None) -> State:
    """The mean of each accumulator, cut to the features of `keep` if that is given, and without zeros."""
    space = None if keep is None else space_of(keep)
    kept = None
    if space is not None:
        ids, values = space.locate(keep)
        kept = ids[values != 0] if isinstance(space, ArraySpace) else ids
    sums: dict[str, Vector] = {}
    count = 0
    for state in states:
        count += 1
        for part, model in state.items():
            space = space_of(model) if space is None else space
            ids, values = space.locate(model)
            sums[part] = grown(sums.get(part, np.zeros(0)), len(space))
            sums[part][ids] += values
    if not count:
        raise InputError("no states to mix")
    if space is None:
        return {}
    kept = space.ordered(np.arange(len(space)) if kept is None else kept)
    means = {part: grown(total, len(space))[kept] / count for part, total in sums.items()}
    return {part: space.model(kept[mean != 0], mean[mean != 0]) for part, mean in means.items()}


@dataclass(frozen=True)
class AdaDeltaState:
    """AdaDelta's running means of the squared directions and the squared steps, each in the form of a model."""

    gradient: Any
    update: Any


def _accumulators(state: AdaDeltaState) -> State:
    if not (hasattr(state, "gradient") and hasattr(state, "update")):
        raise InputError(f"expected an AdaDeltaState; found {state!r:.60}")
    return {"gradient": state.gradient, "update": state.update}


def load_adadelta(prefix: StrPath) -> AdaDeltaState:
    """Read `PREFIX.gradient.gz` and `PREFIX.update.gz`, or the `.npz` files of a model of arrays."""
    return AdaDeltaState(**load_state(prefix, ("gradient", "update")))


def save_adadelta(state: AdaDeltaState, prefix: StrPath) -> None:
    """Write the files that `load_adadelta` reads."""
    save_state(_accumulators(state), prefix)


def mix_adadelta(states: Iterable[AdaDeltaState], keep: Model | None = None) -> AdaDeltaState:
    """Average each accumulator over all states, absent as zero, and cut it to the features of `keep`.

    >>> one = AdaDeltaState(gradient={"a": 1.0, "b": 2.0}, update={"a": 0.5})
    >>> two = AdaDeltaState(gradient={"a": 3.0}, update={})
    >>> mix_adadelta([one, two], keep={"a": 0.1})
    AdaDeltaState(gradient=Weights({'a': 2.0}), update=Weights({'a': 0.25}))
    """
    if not isinstance(states, Iterable):
        raise InputError(f"mix_adadelta takes several states, as in mix_adadelta([a, b]); it was given {states!r:.60}")
    return AdaDeltaState(**mix_state(map(_accumulators, states), keep))
