"""`TorchTrainer`. Importing this does not import PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


class TorchTrainer(ABC):
    """Write `module` and `loss`, and give the class to `tune` as its `trainer`. The other methods are optional.

    A batch is a list of lines of the input. The result's weights are a state dict.
    """

    measure = "score"  # what `score` is called in the table and the report
    device: "torch.device"  # where the module is; it is set before a batch is given

    @abstractmethod
    def module(self) -> "torch.nn.Module":
        """A new module."""

    @abstractmethod
    def loss(self, module: Any, batch: list[str]) -> "torch.Tensor":
        """The mean loss of the batch."""

    def optimizer(self, module: Any) -> "torch.optim.Optimizer | None":
        """By default, the one that the options `optimizer` and `learning_rate` name."""
        return None

    def statistics(self, module: Any, batch: list[str]) -> Mapping[str, Any]:
        """Numbers of a held-out batch, which are summed over all batches."""
        return {}

    def score(self, statistics: Mapping[str, float]) -> float:
        """Higher is better. Without this method, the held-out loss steers the run."""
        raise NotImplementedError

    @staticmethod
    def _shardtune_trainer(*arguments: Any) -> Any:
        """What runs an object of this class."""
        from pipeline.pytorch.trainer import ModuleTrainer

        return ModuleTrainer(*arguments)
