"""The trainer of the built-in sequence model. It is written as a user's would be."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from pipeline.pytorch.api import TorchTrainer
from pipeline.translation.neural.examples import Coded, batch_size, length, parts, tensors
from pipeline.translation.neural.network import PADDING, Network, Shape
from pipeline.translation.neural.optimizer import Muon

_WARM_UP = 50  # steps


class SequenceTrainer(TorchTrainer):
    """Its examples are pairs of pieces. The run has so many `steps`, and a target has so many `pieces` on average."""

    def __init__(self, shape: dict[str, Any], steps: int, pieces: float) -> None:
        self._shape, self._steps, self._pieces = Shape(**shape), steps, pieces

    def module(self) -> Network:
        return Network(self._shape)

    def length(self, example: Coded) -> int:
        return length(example)

    def collate(self, examples: list[Coded]) -> list[tuple[Tensor, Tensor]]:
        return [tensors(part) for part in parts(examples)]

    def loss(self, module: Network, batch: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Each piece counts the same, whether its batch is one of short pairs or of long ones."""
        sums = [module.loss(sources, targets) * (targets != PADDING).sum() for sources, targets in batch]
        return torch.stack(sums).sum() / (2 * self._pieces * sum(len(sources) for sources, _ in batch))

    def optimizer(self, module: Network) -> Muon:
        return Muon(module)

    def scheduler(self, optimizer: Muon) -> LambdaLR:
        """After the warm-up, the rate falls in a straight line to zero."""
        return LambdaLR(optimizer, lambda done: min((done + 1) / _WARM_UP, max(0, 1 - done / self._steps)))


def training(shape: Shape, pairs: list[Coded], epochs: int) -> dict[str, Any]:
    """The options of `tune`."""
    size, pieces = batch_size(pairs), sum(len(target) + 1 for _, target in pairs) / len(pairs)
    settings = {"shape": shape._asdict(), "steps": epochs * math.ceil(len(pairs) / size), "pieces": pieces}
    trainer = f"{__name__}:{SequenceTrainer.__name__}"
    return {"trainer": trainer, "trainer_settings": settings, "input": pairs, "epochs": epochs, "batch_size": size}
