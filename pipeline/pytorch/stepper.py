"""An optimizer with its scheduler, and their way from one task to the next."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from pipeline.config.settings import Conf
from pipeline.pytorch.api import TorchTrainer, overrides
from shards.errors import InputError

_OPTIMIZERS: dict[str, Callable[[Iterable[Tensor], Conf], Optimizer]] = {
    "sgd": lambda parameters, conf: torch.optim.SGD(parameters, conf.learning_rate),
    "adadelta": lambda parameters, conf: torch.optim.Adadelta(parameters, rho=conf.adadelta_decay),
    "adagrad": lambda parameters, conf: torch.optim.Adagrad(parameters, conf.learning_rate),
    "adam": lambda parameters, conf: torch.optim.Adam(parameters, conf.learning_rate),
}
_SCHEDULED = ("lr", "momentum", "betas")  # what a scheduler sets in the optimizer's groups
_SPARSE = "sparse dimensions"  # marks a sparse tensor of the state, which is saved and mixed as a dense one

Replayed = dict[str, Any]  # where a scheduler stood in a worker's last task


def _new_optimizer(trainer: TorchTrainer, module: nn.Module, conf: Conf) -> Optimizer:
    optimizer = trainer.optimizer(module)
    if optimizer is None and conf.optimizer in _OPTIMIZERS:
        optimizer = _OPTIMIZERS[conf.optimizer]([each for each in module.parameters() if each.requires_grad], conf)
    if not isinstance(optimizer, Optimizer):
        raise InputError(f"the trainer's optimizer() must return a torch.optim.Optimizer, not {optimizer!r:.60}")
    if any("initial_lr" in group for group in optimizer.param_groups):
        raise InputError(
            "the trainer's optimizer() makes a scheduler, which would start again in each epoch; "
            "return that from a method scheduler(optimizer), and leave its steps to the run"
        )
    return optimizer


def _settings(optimizer: Optimizer) -> list[dict[str, Any]]:
    return [copy.deepcopy({k: v for k, v in group.items() if k != "params"}) for group in optimizer.param_groups]


def _saved(value: Any) -> Any:
    is_sparse = isinstance(value, Tensor) and value.is_sparse
    return {_SPARSE: value.sparse_dim(), "values": value.to_dense()} if is_sparse else value


def _restored(value: Any) -> Any:
    return value["values"].to_sparse(value[_SPARSE]) if isinstance(value, Mapping) and _SPARSE in value else value


def _clip(parameters: list[Tensor], limit: float) -> None:
    """`clip_grad_norm_`, also for sparse gradients."""
    values = []
    for parameter in parameters:
        if parameter.grad is not None and parameter.grad.is_sparse:
            parameter.grad = parameter.grad.coalesce()
            values.append(parameter.grad.values())
        elif parameter.grad is not None:
            values.append(parameter.grad)
    nn.utils.clip_grads_with_norm_(parameters, limit, nn.utils.get_total_norm(values))


class Stepper:
    """Takes the steps of one module. `scale` is the factor of `--schedule`."""

    def __init__(self, trainer: TorchTrainer, module: nn.Module, conf: Conf, scale: float = 1.0) -> None:
        self._trainer, self._conf, self._scale = trainer, conf, scale
        self._optimizer = _new_optimizer(trainer, module, conf)
        self._scheduler: Any = None
        self._first_settings, self._all = _settings(self._optimizer), list(module.parameters())
        names = {id(parameter): name for name, parameter in module.named_parameters()}
        own = [parameter for group in self._optimizer.param_groups for parameter in group["params"]]
        if any(id(parameter) not in names for parameter in own):
            raise InputError("the trainer's optimizer() has a parameter that is not the module's")
        self._numbered = [(names[id(parameter)], parameter) for parameter in own]  # as the optimizer numbers them
        self._own = own
        self.parameters: dict[str, Tensor] = {name: each for name, each in self._numbered if each.requires_grad}
        closure = inspect.signature(self._optimizer.step).parameters.get("closure")
        self.needs_closure = closure is not None and closure.default is closure.empty
        self.name = type(self._optimizer).__name__

    def schedule(self, steps: int, replayed: Replayed) -> None:
        """Make the trainer's scheduler, and step it as often as the shard has stepped. So it needs no file.

        For PyTorch's own, a worker goes on from where it got to the last time, which it keeps in `replayed`.
        """
        if not overrides(self._trainer, "scheduler") or (scheduler := self._trainer.scheduler(self._optimizer)) is None:
            return
        self._scheduler = scheduler
        if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
            raise InputError("ReduceLROnPlateau follows scores, not updates; use --schedule plateau in its place")
        if not callable(getattr(scheduler, "step", None)):
            raise InputError(f"the trainer's scheduler() must return a scheduler of PyTorch, not {scheduler!r:.60}")
        if replayed and (done := replayed["steps"]) <= steps:
            scheduler.load_state_dict(copy.deepcopy(replayed["state"]))
            for group, settings in zip(self._optimizer.param_groups, replayed["settings"], strict=True):
                group.update(copy.deepcopy(settings))
        else:
            done = 0
        with warnings.catch_warnings(action="ignore"):  # of steps before the optimizer's first
            for _ in range(done, steps):
                scheduler.step()
        parts = [scheduler, *getattr(scheduler, "_schedulers", ())]
        if all(type(part).__module__ == lr_scheduler.__name__ for part in parts):
            state = copy.deepcopy(scheduler.state_dict())
            replayed.update(steps=steps, state=state, settings=_settings(self._optimizer))

    def _clip(self) -> None:
        if self._conf.clip_gradient:
            _clip(self._own, self._conf.clip_gradient)

    def _forget_gradients(self) -> None:
        for parameter in self._all:
            parameter.grad = None

    def _scaled(self, step: Callable[[], object]) -> None:
        """The scheduler never sees the scale. Where there is no rate to scale, the change itself is."""
        groups = self._optimizer.param_groups
        rated = [(group, group["lr"]) for group in groups if group.get("lr") is not None]
        before = [(p, p.detach().clone()) for group in groups if group.get("lr") is None for p in group["params"]]
        for group, rate in rated:
            group["lr"] = rate * self._scale
        step()
        for group, rate in rated:
            group["lr"] = rate
        for parameter, old in before:
            parameter.detach().lerp_(old, 1 - self._scale)

    def step(self, loss: Tensor | None = None, again: Callable[[], Tensor] | None = None) -> None:
        """Step on the parameters' gradients. If it `needs_closure`, give their `loss`, and what computes both again."""
        known = [loss]

        def closure() -> Any:
            if not known and again:
                self._forget_gradients()
                known.append(again())
                self._clip()
            return known.pop()

        def step() -> object:
            return self._optimizer.step(closure) if self.needs_closure else self._optimizer.step()

        self._clip()
        if not self._conf.disable_learning:
            step() if self._scale == 1 else self._scaled(step)
            if self._scheduler is not None:
                self._scheduler.step()
        self._forget_gradients()

    def state(self) -> dict[str, Any]:
        """The optimizer's. That of a parameter stands under its name, so that shards can be mixed."""
        whole = self._optimizer.state_dict()
        state, scheduled = whole.pop("state"), () if self._scheduler is None else (*_SCHEDULED, "initial_lr")
        changed = {  # some optimizers count and estimate within their groups
            number: {
                key: value
                for key, value in group.items()
                if isinstance(value, int | float | Tensor)
                and key not in scheduled
                and (isinstance(value, Tensor) or value != first.get(key))
            }
            for number, (group, first) in enumerate(zip(whole.pop("param_groups"), self._first_settings, strict=True))
        }
        by_name = {
            name: {key: _saved(value) for key, value in state[number].items()}
            for number, (name, _) in enumerate(self._numbered)
            if number in state
        }
        shared = {key: value for key, value in state.items() if isinstance(key, str)}
        return {"state": by_name, "groups": changed, "shared": shared, "more": whole}

    def load_state(self, saved: Mapping[str, Any]) -> None:
        saved, whole = copy.deepcopy(saved), self._optimizer.state_dict()  # an optimizer changes the tensors it gets
        state = {
            number: {key: _restored(value) for key, value in saved["state"][name].items()}
            for number, (name, _) in enumerate(self._numbered)
            if name in saved["state"]
        }
        for number, changed in saved.get("groups", {}).items():
            whole["param_groups"][number].update(changed)
        self._optimizer.load_state_dict(whole | saved.get("more", {}) | {"state": state | saved.get("shared", {})})
        # PyTorch has cast each tensor to its parameter's type, but not to its layout, which fused steps take as given.
        for number, own in state.items():
            parameter = self._own[number]
            for key, value in own.items():
                if isinstance(value, Tensor) and key != "step" and not value.is_sparse:
                    is_alike = value.shape == parameter.shape
                    placed = torch.empty_like(parameter, dtype=value.dtype).copy_(value) if is_alike else value
                    self._optimizer.state[parameter][key] = placed.to(parameter.device)
