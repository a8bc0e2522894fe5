"""What shards make of a round, whole or as changes, and what comes of mixing that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mixing.spaces import Ids, space_of
from mixing.weights import Vector, from_packed

State = Mapping[str, Any]  # each accumulator of an optimizer, in the form of a model
Located = tuple[Ids, Vector]


class Mixed(NamedTuple):
    """The weights and the optimizer's state with which all shards begin a round."""

    weights: Any
    state: State


@dataclass(frozen=True)
class Trained:
    """What one shard has made of a round. `visits` counts the steps that had each feature, for the rule `visits`."""

    weights: Any
    state: State = field(default_factory=dict)
    visits: Mapping[str, float] | None = None


class Changes(NamedTuple):
    """Stands for a `Trained` of sparse weights, and has only the features that the shard has changed."""

    names: bytes  # each followed by NUL
    values: np.ndarray  # a row of weights, one of visits, and one for each accumulator
    decays: dict[str, float]  # for each accumulator, the factor on the values of all other features

    def save(self, path: Path) -> None:
        names, decays = np.frombuffer(self.names, np.uint8), list(self.decays.values())
        np.savez(path, names=names, values=self.values, accumulators=list(self.decays), decays=decays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            decays = dict(zip(arrays["accumulators"].tolist(), arrays["decays"].tolist(), strict=True))
            return cls(arrays["names"].tobytes(), arrays["values"], decays)


class Origin:
    """The start of a round as vectors. Shards copy it and compare with it, and the mixer completes their changes."""

    def __init__(self, start: Mixed) -> None:
        self.space = space_of(start.weights)
        located = [self.space.locate(model) for model in (start.weights, *start.state.values())]
        self.weights, *state = (np.bincount(*each, len(self.space)).astype(np.float64) for each in located)
        self.state: dict[str, Vector] = dict(zip(start.state, state, strict=True))

    def unchanged(self, size: int, accumulator: str | None = None, decay: float = 1.0) -> Vector:
        """The weights, or an accumulator, as a shard has them if it changes no feature."""
        known = self.weights if accumulator is None else self.state.get(accumulator, np.zeros(0))
        vector = np.zeros(size)
        np.multiply(known, decay, out=vector[: len(known)])
        return vector

    def located(self, result: Trained | Changes) -> tuple[Located, Located, dict[str, Located]]:
        """A shard's weights, visits and state. Changes give the same numbers as the whole result, bit for bit."""
        locate = self.space.locate
        if isinstance(result, Trained):
            state = {name: locate(model) for name, model in result.state.items()}
            return locate(result.weights), locate(result.visits or {}), state
        weights, visits, *accumulators = result.values
        ids, _ = locate(from_packed(result.names, weights))

        def completed(values: Vector, *accumulator: Any) -> Located:
            vector = self.unchanged(len(self.space), *accumulator)
            vector[ids] = values
            return (held := np.flatnonzero(vector)), vector[held]

        state = {each[0]: completed(row, *each) for row, each in zip(accumulators, result.decays.items(), strict=True)}
        return completed(weights), (ids, visits), state
