"""Low-rank adapters (LoRA), which change a layer by the product of two factors.

The product of the factors' means is not the mean of the products. The factors of all models side by side give that
mean exactly, at the sum of their ranks.
"""

import re
from collections.abc import Container
from typing import Any

import numpy as np

from mixing.arrays import Array, like, to_numpy
from shards.errors import InputError

_UP_OF = {"A": "B", "a": "b", "down": "up"}
_DOWN = re.compile(r"(.*?)(lora[_.](?:embedding_)?)(A|a|down)((?:\.[^.]+)?\.weight|\.[^.]+|)")


def factors(name: str, names: Container[str]) -> tuple[str, ...]:
    """If this is the factor that leads down to the rank: its name, the other's, and that of alpha if it is stored."""
    if "lora" not in name or not (match := _DOWN.fullmatch(name)):
        return ()
    layer, kind, down, rest = match.groups()
    up, alpha = f"{layer}{kind}{_UP_OF[down]}{rest}", f"{layer}alpha"
    return () if up not in names else (name, up, alpha) if alpha in names else (name, up)


def layer_of(name: str) -> str:
    return name[: name.rindex("lora")].rstrip(".")


def rank_axis(name: str, down: tuple[int, ...], up: tuple[int, ...]) -> int:
    """The axis of the rank in the first factor, given the shapes of both. In the second it is the other of two."""
    axes = [axis for axis in (0, 1) if min(len(down), len(up)) > 1 and down[axis] == up[1 - axis]]
    if not axes:
        raise InputError(f"'{name}' is a factor of an adapter, but its shape {down} does not fit the other's, {up}")
    return min(axes, key=lambda axis: down[axis]) if name.endswith("lora_a") else axes[0]  # MLX transposes both


class ProductMean:
    """Gives the part at `place` among those that `factors` names. The result is scaled as the first model is.

    Models that share their first factor, as when it is frozen, do not add to the rank.
    """

    def __init__(self, place: int, name: str, first: tuple[Any, ...]) -> None:
        self._place, self._name, self._first = place, name, first
        self._shapes = [tuple(part.shape) for part in first[:2]]
        self._axis = rank_axis(name.replace("lora_b", "lora_a"), *self._shapes)
        self._first_scale = self._scale(first)
        self._terms = list[tuple[Array, Array]]()

    def _scale(self, part: tuple[Any, ...]) -> float:
        return float(part[2]) / int(part[0].shape[self._axis]) if part[2:] else 1.0

    def _layer_shape(self, down: tuple[int, ...], up: tuple[int, ...]) -> tuple[int, ...]:
        return (down[1 - self._axis], *down[2:], up[self._axis], *up[2:])

    def add(self, part: tuple[Any, ...], share: float) -> None:
        down, up = (to_numpy(factor).astype(np.float64) for factor in part[:2])
        fits = min(down.ndim, up.ndim) > 1 and down.shape[self._axis] == up.shape[1 - self._axis]
        if not fits or self._layer_shape(down.shape, up.shape) != self._layer_shape(*self._shapes):
            raise InputError(f"'{self._name}' adapts a layer of another shape than in the first model")
        if not (np.isfinite(down).all() and np.isfinite(up).all()):
            raise InputError(f"the adapter of '{self._name}' holds a value that is not finite")
        up *= share * self._scale(part) / (self._first_scale or 1)
        for known, total in self._terms:
            if np.array_equal(known, down):
                total += up
                return
        if share:
            self._terms.append((down, up))

    def result(self, total_share: float) -> Any:
        down = np.concatenate([down for down, _ in self._terms], self._axis)
        up = np.concatenate([up for _, up in self._terms], 1 - self._axis) / total_share
        alpha = np.asarray(self._first_scale * down.shape[self._axis])
        first = self._first[self._place]
        return like((down, up, alpha)[self._place].astype(to_numpy(first).dtype), first)
