"""The module with which a run starts, as the driver makes it."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm, _LazyNormBase
from torch.nn.parameter import is_lazy

import mixing
from mixing import trees
from mixing.arrays import is_tensor, to_tensor
from mixing.spaces import holds_arrays
from pipeline.pytorch.api import TorchTrainer
from shards.errors import InputError

log = logging.getLogger("shardtune")

_WRAPPERS = ("state_dict", "model_state_dict", "model")  # the keys under which checkpoints keep a state dict


def needs_two_examples(module: nn.Module) -> bool:
    """BatchNorm cannot train on one example, so a last batch of that size joins the one before it."""
    return any(
        isinstance(layer, _BatchNorm) or (isinstance(layer, _LazyNormBase) and "Batch" in type(layer).__name__)
        for layer in module.modules()
    )


def lazy_names(module: nn.Module) -> list[str]:
    return [name for name, each in module.state_dict(keep_vars=True).items() if is_lazy(each)]


def initialise(trainer: TorchTrainer, module: nn.Module, batch: Any) -> None:
    """Give lazy layers their shapes and first values, by a pass that counts nothing."""
    with torch.no_grad():
        trainer.loss(module.eval(), batch)
    if names := lazy_names(module):
        raise InputError(f"the module's '{names[0]}' is lazy, and the first batch does not reach it; give it its shape")


def check_module(module: nn.Module) -> None:
    """Refuse now what could not be saved or mixed after an epoch."""
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("the trainer's module has no parameters to train")
    for name, part in module.state_dict().items():
        if isinstance(part, Tensor) and part.layout != torch.strided:
            cure = "make it dense or, if it is constant, register it as a buffer with persistent=False"
            raise InputError(f"the module's '{name}' is a sparse tensor, which cannot be saved or mixed; {cure}")
        if isinstance(part, Tensor) and part.is_complex():
            cure = "keep it as pairs of real numbers, and use torch.view_as_complex"
            raise InputError(f"the module's '{name}' holds complex numbers, which cannot be mixed; {cure}")


def load_given(module: nn.Module, path: str, matching: str | None) -> None:
    """What the file lacks, or `matching` leaves out, keeps its values."""
    given, own, cure = mixing.load(path), module.state_dict(), "leave it out with weights_matching"
    if not (isinstance(given, Mapping) and holds_arrays(given)):
        raise InputError(f"{path}: holds no state dict")
    given = next((given[key] for key in _WRAPPERS if isinstance(given.get(key), Mapping)), given)
    given = trees.mapped(dict(given), lambda name, leaf: to_tensor(leaf) if hasattr(leaf, "flags") else leaf)
    given = {name: part for name, part in given.items() if re.search(matching or "", name)}
    for name, part in given.items():
        if name not in own:
            raise InputError(f"{path}: the module has nothing by the name of '{name}'; {cure}")
        if is_tensor(part) and part.shape != own[name].shape:
            shapes = f"{tuple(part.shape)}, but {tuple(own[name].shape)} in the module"
            raise InputError(f"{path}: '{name}' has shape {shapes}; {cure}")
    if not given:
        raise InputError(f"{path}: no name matches '{matching}'")
    if len(given) < len(own):
        log.info("note: %s gives %d of the module's %d tensors", path, len(given), len(own))
    module.load_state_dict(given, strict=False)
