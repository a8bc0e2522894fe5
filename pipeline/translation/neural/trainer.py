"""The trainer of the built-in sequence model. It is written as a user's would be."""

from typing import Any

from torch import Tensor

from pipeline.pytorch.api import TorchTrainer
from pipeline.translation.neural.examples import tensors
from pipeline.translation.neural.network import Network, Shape
from pipeline.translation.neural.optimizer import Muon


class SequenceTrainer(TorchTrainer):
    """Each of its lines holds a whole batch of pairs, so `batch_size` is 1."""

    def __init__(self, shape: dict[str, Any], steps: int) -> None:
        self._shape, self._steps = Shape(**shape), steps

    def module(self) -> Network:
        return Network(self._shape)

    def loss(self, module: Network, batch: list[str]) -> Tensor:
        return module.loss(*tensors(batch[0]))

    def optimizer(self, module: Network) -> Muon:
        return Muon(module, self._steps)
