"""What `tune` reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """The figures of a finished epoch."""

    epoch: int  # from 0
    dev: float | None  # None where it was not scored
    updates: int  # since the run began, of the shard that has made the most
    features: int  # that mixing kept; for arrays, the elements that are not zero
    scale: float  # the schedule's factor on this epoch's steps
    statistics: Mapping[str, float]  # the trainer's, summed over the shards
    seconds: float
    path: Path  # of the mixed weights


@dataclass(frozen=True, kw_only=True)
class Result:
    """A finished run."""

    weights: Any  # mixing.Weights, arrays or a state dict: the best on dev, else the last
    path: Path  # of these weights
    history: tuple[Epoch, ...]
    best_epoch: int  # -1 if no epoch beat the starting weights on dev
    dev: float | None
    test: float | None  # of the same weights
    stopped: str  # why
