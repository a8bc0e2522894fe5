"""A classifier of float frames, started from all but the last layer of another, with the halving schedule.

The data is made up: frames of 40 features around the centres of 20 sounds, and then a few frames of 8 other classes.
"""

from collections import OrderedDict
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset

import pipeline


class Frames(pipeline.TorchTrainer):
    measure = "accuracy"

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def module(self) -> nn.Module:
        hidden = nn.Sequential(nn.Linear(40, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        return nn.Sequential(OrderedDict(hidden=hidden, last=nn.Linear(64, self.classes)))

    def loss(self, module: nn.Module, batch: list[Tensor]) -> Tensor:
        frames, classes = batch
        return nn.functional.cross_entropy(module(frames), classes)

    def statistics(self, module: nn.Module, batch: list[Tensor]) -> dict[str, float]:
        frames, classes = batch
        return {"right": (module(frames).argmax(1) == classes).sum(), "all": len(classes)}

    def score(self, statistics: Mapping[str, float]) -> float:
        return statistics["right"] / statistics["all"]


def made_up(count: int, classes: int, seed: int) -> TensorDataset:
    """Sorted by class, as recordings often are. The run shuffles them."""
    centres = torch.randn(20, 40, generator=torch.Generator().manual_seed(0))
    noise = torch.randn(count, 40, generator=torch.Generator().manual_seed(seed))
    sounds = torch.arange(count) * 20 // count
    return TensorDataset(centres[sounds] + 1.2 * noise, sounds * classes // 20)


def main() -> None:
    first = pipeline.tune(trainer=Frames(20), input=made_up(3000, 20, 1), epochs=3, work_dir="work-first")
    second = pipeline.tune(
        trainer=Frames(8),
        input=made_up(400, 8, 2),
        dev=made_up(400, 8, 3),
        weights=first.path,
        weights_matching="^hidden",
        optimizer="sgd",
        learning_rate=0.1,
        schedule="halve",
        epochs=20,
        work_dir="work-second",
    )
    print(f"{second.stopped}, at a scale of {second.history[-1].scale}, with an accuracy of {second.dev:.3f}")


if __name__ == "__main__":
    main()
