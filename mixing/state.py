"""Optimizer state: accumulators with a value per feature, averaged and cut to the features that were kept."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mixing import files
from mixing.parts import mean_for
from mixing.results import Located, State
from mixing.spaces import Ids, Model, Space, holds_arrays, space_of
from mixing.weights import Vector, grown
from shards.errors import InputError
from shards.streams import StrPath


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


class NestedMean:
    """The mean of nested dicts, such as the state of PyTorch's optimizers.

    Each value is mixed over the shards that have it, as a parameter without a gradient gets no state.
    """

    def __init__(self, name: str = "") -> None:
        self._name, self._means, self._counts = name, dict[Any, Any](), Counter[Any]()

    def add(self, tree: Mapping[Any, Any], share: float = 1.0) -> None:
        for key, value in tree.items():
            if key not in self._means:
                name = f"{self._name}/{key}"
                self._means[key] = NestedMean(name) if isinstance(value, Mapping) else mean_for(name, value)
            self._means[key].add(value, share)
            self._counts[key] += 1

    def result(self, total_share: float = 1.0) -> dict[Any, Any]:
        return {key: mean.result(self._counts[key]) for key, mean in self._means.items()}


class StateMean:
    """Takes in the optimizer state of one shard after another. An absent feature counts as zero."""

    def __init__(self, space: Space | None = None) -> None:
        self._space, self._sums, self._nested = space, dict[str, Vector](), NestedMean()
        self.shards = 0

    def take(self, state: State) -> None:
        located = {}
        for part, model in state.items():
            if isinstance(model, dict) and any(isinstance(value, Mapping) for value in model.values()):
                self._nested.add({part: model})
            else:
                self._space = space_of(model) if self._space is None else self._space
                located[part] = self._space.locate(model)
        self.add(located)

    def add(self, state: Mapping[str, Located]) -> None:
        """Take in a shard's state, as the space has located it."""
        self.shards += 1
        for part, (ids, values) in state.items():
            self._sums[part] = grown(self._sums.get(part, np.zeros(0)), len(self._space or ()))
            self._sums[part][ids] += values

    def of_ids(self, kept: Ids) -> State:
        """The mean of each accumulator for these features, without zeros."""
        space = self._space
        assert space is not None
        kept = space.ordered(kept) if self._sums else kept
        means = {part: grown(total, len(space))[kept] / self.shards for part, total in self._sums.items()}
        return {part: space.model(kept[mean != 0], mean[mean != 0]) for part, mean in means.items()}

    def of_model(self, keep: Model | None) -> State:
        """The mean for the features of `keep`, or with None for all. Nested state is not cut."""
        if self._space is None:
            return self._nested.result()
        if keep is None:
            kept: Ids = np.arange(len(self._space))
        else:
            ids, values = self._space.locate(keep)
            kept = ids[values != 0] if holds_arrays(keep) else ids
        return {**self._nested.result(), **self.of_ids(kept)}


def mix_state(states: Iterable[State], keep: Model | None) -> State:
    """The mean of each accumulator, cut to the features of `keep` if that is given, and without zeros."""
    mean = StateMean(None if keep is None else space_of(keep))
    for state in states:
        mean.take(state)
    if not mean.shards:
        raise InputError("no states to mix")
    return mean.of_model(keep)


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
