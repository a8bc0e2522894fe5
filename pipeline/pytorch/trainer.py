"""The driver's side of a `TorchTrainer`."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import mixing
from mixing import trees
from mixing.arrays import import_torch, is_tensor, to_tensor
from mixing.spaces import holds_arrays
from pipeline.learning.figures import Figures, Measure
from pipeline.own.base import UsersTrainer
from pipeline.pytorch import require_torch
from pipeline.pytorch.api import TorchTrainer
from pipeline.pytorch.kind import PYTORCH, ModuleFacts
from pipeline.run.attempt import Attempt
from pipeline.run.sentences import Spool
from pipeline.run.shard import line_order
from pipeline.run.trainer import Checked
from shards.corpus import Corpus, Positions
from shards.errors import InputError
from shards.executors.protocol import Exchange

log = logging.getLogger("shardtune")

STATE = "state"  # the one part that the state of PyTorch's optimizer has, among the files of a checkpoint
_WRAPPERS = ("state_dict", "model_state_dict", "model")  # the keys under which checkpoints keep a state dict


def _tasks() -> Any:
    from pipeline.pytorch import tasks

    return tasks


def overrides(trainer: TorchTrainer, method: str) -> bool:
    return getattr(type(trainer), method) is not getattr(TorchTrainer, method)


def new_module(trainer: TorchTrainer, seed: int) -> Any:
    """The same in every process. The caller's random numbers go on."""
    torch = import_torch("a TorchTrainer")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        module = trainer.module()
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"the trainer's module() must return a torch.nn.Module, not {module!r:.60}")
    return module


class ModuleTrainer(UsersTrainer):
    """Its weights are a state dict. Workers train and score it in `tasks.py`, which imports PyTorch."""

    training_title = "Mean loss in training"

    @cached_property
    def _module(self) -> Any:
        with self.calling(self._conf.seed):
            return new_module(self._in_driver, self._conf.seed).cpu()

    @cached_property
    def buffers(self) -> frozenset[str]:
        """The names in the state dict that are not those of trained parameters."""
        parameters = self._module.named_parameters(remove_duplicate=False)
        return frozenset(self._module.state_dict().keys() - {name for name, each in parameters if each.requires_grad})

    def check(self, spool: Spool) -> Checked:
        run = self._request.run
        require_torch("a TorchTrainer", run.device if run.executor == "local" else "auto")
        if self._conf.adadelta_input:
            raise InputError("adadelta_input cannot apply to a TorchTrainer, whose optimizer is PyTorch's")
        checked = super().check(spool)
        if len(self.buffers) == len(self._module.state_dict()):
            raise InputError("the trainer's module has no parameters to train")
        own_optimizer = overrides(self._in_driver, "optimizer")
        return checked._replace(facts=ModuleFacts(kind=PYTORCH, own_optimizer=own_optimizer))

    def _check_methods(self, has_held_out: bool) -> None:
        if overrides(self._in_driver, "score") and not overrides(self._in_driver, "statistics"):
            raise InputError(f"the trainer '{self._name}' has score(), and so needs statistics() too")

    def _given_tensors(self, path: str) -> dict[str, Any]:
        given = mixing.load(path)
        if not (isinstance(given, Mapping) and holds_arrays(given)):
            raise InputError(f"{path}: holds no state dict")
        given = next((given[key] for key in _WRAPPERS if isinstance(given.get(key), Mapping)), given)
        named = trees.mapped(dict(given), lambda name, leaf: to_tensor(leaf) if hasattr(leaf, "flags") else leaf)
        return {name: part for name, part in named.items() if re.search(self._conf.weights_matching or "", name)}

    def given_start(self) -> Any:
        """What `-w` lacks, or `weights_matching` leaves out, keeps the values of a new module."""
        own = self._module.state_dict()
        if not (path := self._conf.input_weights):
            return own
        given, cure = self._given_tensors(path), "leave it out with weights_matching"
        for name, part in given.items():
            if name not in own:
                raise InputError(f"{path}: the module has nothing by the name of '{name}'; {cure}")
            if is_tensor(part) and part.shape != own[name].shape:
                shapes = f"{tuple(part.shape)}, but {tuple(own[name].shape)} in the module"
                raise InputError(f"{path}: '{name}' has shape {shapes}; {cure}")
        if not given:
            raise InputError(f"{path}: no name matches '{self._conf.weights_matching}'")
        if len(given) < len(own):
            log.info("note: %s gives %d of the module's %d tensors", path, len(given), len(own))
        self._module.load_state_dict(given, strict=False)
        return self._module.state_dict()

    @property
    def state_parts(self) -> list[str]:
        return [STATE]

    def mixer(self, **options: Any) -> mixing.Mixer:
        return super().mixer(buffers=self.buffers, **options)

    def shards(self, corpus: Corpus, epoch: int) -> list[Positions]:
        """Lines are dealt out, so that all-reduce has the batches of one worker."""
        if not (shards := self._request.run.shards):
            return super().shards(corpus, epoch)
        order = line_order(self._request, len(corpus), epoch)
        return [order[shard::shards] for shard in range(min(shards, len(order)))]

    def train(self, attempt: Attempt) -> None:
        _tasks().train(self, attempt)

    def team(self, attempts: Sequence[Attempt], exchange: Exchange) -> Any:
        return _tasks().team(self, attempts, exchange)

    def evaluate(self, attempt: Attempt) -> None:
        _tasks().evaluate(self, attempt)

    @property
    def measure(self) -> Measure:
        return (
            super().measure
            if overrides(self._in_driver, "score")
            else Measure("loss", higher_is_better=False, decimals=4)
        )

    def training_score(self, figures: Figures) -> float:
        return figures.mean_loss()

    def score(self, figures: Figures, file: str, warn: bool = False) -> float:
        if overrides(self._in_driver, "score"):
            return super().score(figures, file)
        return figures.mean_loss()
