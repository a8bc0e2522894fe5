"""One copy of the user's module on its device, with its optimizer."""

import random
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.config.settings import Conf
from pipeline.pytorch.api import TorchTrainer
from pipeline.pytorch.trainer import new_module
from shards.errors import InputError, RunError

_OPTIMIZERS: dict[str, Callable[[Iterable[Tensor], Conf], torch.optim.Optimizer]] = {
    "sgd": lambda parameters, conf: torch.optim.SGD(parameters, conf.learning_rate),
    "adadelta": lambda parameters, conf: torch.optim.Adadelta(parameters, rho=conf.adadelta_decay),
    "adagrad": lambda parameters, conf: torch.optim.Adagrad(parameters, conf.learning_rate),
    "adam": lambda parameters, conf: torch.optim.Adam(parameters, conf.learning_rate),
}


class ModuleLearner:
    """Takes steps, and gives access to the tensors that a scheme mixes."""

    def __init__(self, trainer: TorchTrainer, conf: Conf, device: torch.device, scale: float = 1.0) -> None:
        """`scale` is the schedule's factor on the learning rate."""
        self.trainer, self._conf, self._device, self._scale = trainer, conf, device, scale
        trainer.device = device
        self.module = new_module(trainer, conf.seed).to(device)
        self.parameters: dict[str, Tensor] = {n: p for n, p in self.module.named_parameters() if p.requires_grad}

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        optimizer = self.trainer.optimizer(self.module)
        if optimizer is None and self._conf.optimizer in _OPTIMIZERS:
            optimizer = _OPTIMIZERS[self._conf.optimizer](self.parameters.values(), self._conf)
        if not isinstance(optimizer, torch.optim.Optimizer):
            raise InputError(f"the trainer's optimizer() must return a torch.optim.Optimizer, not {optimizer!r:.60}")
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * self._scale
        return optimizer

    @property
    def _optimized(self) -> list[str]:
        """The name of each parameter, in the order by which the optimizer numbers them."""
        names = {id(parameter): name for name, parameter in self.module.named_parameters()}
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        if any(id(parameter) not in names for parameter in parameters):
            raise InputError("the trainer's optimizer() has a parameter that is not the module's")
        return [names[id(parameter)] for parameter in parameters]

    def state(self) -> dict[str, dict[str, Any]]:
        """The optimizer's, by the name of the parameter."""
        names = self._optimized
        return {names[number]: dict(own) for number, own in self.optimizer.state_dict()["state"].items()}

    def load_state(self, state: Mapping[str, Mapping[str, Any]]) -> None:
        numbered = {number: dict(state[name]) for number, name in enumerate(self._optimized) if name in state}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": numbered})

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

    def loss(self, batch: list[str]) -> Tensor:
        loss = self.trainer.loss(self.module, batch)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise InputError("the trainer's loss() must return a tensor of one element, the mean over the batch")
        return loss

    def backward(self, batch: list[str], share: float = 1.0) -> Tensor:
        """Add the gradient of the batch's loss, times `share`. Returns the loss."""
        loss = self.loss(batch)
        (loss if share == 1 else loss * share).backward()  # type: ignore[no-untyped-call]
        return loss.detach()

    def step(self) -> None:
        if self._conf.clip_gradient:
            torch.nn.utils.clip_grad_norm_(self.parameters.values(), self._conf.clip_gradient)
        if not self._conf.disable_learning:
            self.optimizer.step()
        for parameter in self.parameters.values():
            parameter.grad = None

    def check_finite(self) -> None:
        for name, parameter in self.parameters.items():
            if not parameter.isfinite().all():
                raise RunError(f"'{name}' is no longer finite; lower learning_rate, or set clip_gradient")
