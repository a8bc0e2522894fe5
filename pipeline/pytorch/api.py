"""`TorchTrainer`. Importing this does not import PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


class TorchTrainer(ABC):
    """Write `module` and `loss`, and give the class to `tune` as its `trainer`. The other methods are optional.

    A batch of text is a list of lines, and that of a dataset is PyTorch's default collation. The result's weights are
    a state dict.
    """

    measure = "score"  # what `score` is called in the table and the report
    device: "torch.device"  # where the module is; it is set before a batch is given

    @abstractmethod
    def module(self) -> "torch.nn.Module":
        """A new module."""

    @abstractmethod
    def loss(self, module: Any, batch: Any) -> "torch.Tensor":
        """The mean loss of the batch."""

    def optimizer(self, module: Any) -> "torch.optim.Optimizer | None":
        """By default, the one that the options `optimizer` and `learning_rate` name."""
        return None

    def scheduler(self, optimizer: Any) -> "torch.optim.lr_scheduler.LRScheduler | None":
        """It is stepped after each update, and goes on through epochs and stops."""
        return None

    def collate(self, examples: list[Any]) -> Any:
        """Makes the batch, whose tensors are then moved to the module's device."""
        from torch.utils.data import default_collate

        return default_collate(examples)

    def length(self, example: Any) -> float:
        """With this method, a batch holds examples of like length."""
        raise NotImplementedError

    def statistics(self, module: Any, batch: Any) -> Mapping[str, Any]:
        """Numbers of a held-out batch, which are summed over all batches."""
        return {}

    def score(self, statistics: Mapping[str, float]) -> float:
        """Higher is better. Without this method, the held-out loss steers the run."""
        raise NotImplementedError

    @staticmethod
    def _shardtune_trainer(*arguments: Any) -> Any:
        """What runs an object of this class."""
        from mixing.arrays import import_torch

        import_torch("a TorchTrainer")
        from pipeline.pytorch.trainer import ModuleTrainer

        return ModuleTrainer(*arguments)


def overrides(trainer: TorchTrainer, method: str) -> bool:
    """Whether it has such a method of its own. A mere value, such as a number `length`, does not count."""
    own = getattr(trainer, method)
    return callable(own) and getattr(own, "__func__", own) is not getattr(TorchTrainer, method)
