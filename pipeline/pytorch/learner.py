"""One copy of the user's module on its device."""

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.pytorch.api import TorchTrainer
from shards.errors import InputError


def new_module(trainer: TorchTrainer, seed: int) -> nn.Module:
    """The same in every process."""
    torch.default_generator.manual_seed(seed)
    module = trainer.module()
    if not isinstance(module, nn.Module):
        raise InputError(f"the trainer's module() must return a torch.nn.Module, not {module!r:.60}")
    return module


class ModuleLearner:
    """Calls the trainer's methods on batches."""

    def __init__(self, trainer: TorchTrainer, seed: int, device: torch.device, weights: Mapping[str, Any]) -> None:
        self.trainer, self._device, trainer.device = trainer, device, device
        self.module = new_module(trainer, seed)
        self.module.load_state_dict(weights)  # first, as that gives lazy layers their shapes
        self.module.to(device)

    def buffers(self) -> dict[str, Tensor]:
        """Those of floats, such as the running statistics of BatchNorm."""
        stored = self.module.state_dict().keys()
        return {n: buffer for n, buffer in self.module.named_buffers() if n in stored and buffer.is_floating_point()}

    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def call(self, method: Callable[[Any, Any], Any], batch: Any) -> Any:
        """Within a method of the trainer, a GPU is the default device."""
        if self._device.type == "cpu":
            return method(self.module, batch)
        with self._device:
            return method(self.module, batch)

    def loss(self, batch: Any) -> Tensor:
        loss = self.call(self.trainer.loss, batch)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise InputError("the trainer's loss() must return a tensor of one element, the mean over the batch")
        return loss

    def backward(self, batch: Any, share: float = 1.0) -> Tensor:
        """Add the gradient of the batch's loss, times `share`. Returns the loss."""
        loss = self.loss(batch)
        (loss if share == 1 else loss * share).backward()  # type: ignore[no-untyped-call]
        return loss.detach()
