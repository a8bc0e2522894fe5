"""Tuning in shards. `tune` and the classes below are the public API; the submodules are private."""

from pipeline.lists.ranker import Ranker
from pipeline.pytorch.api import TorchTrainer
from pipeline.run.results import Epoch, Result
from pipeline.tuning import tune
from shards.errors import InputError, RunError

__all__ = ["Epoch", "InputError", "Ranker", "Result", "RunError", "TorchTrainer", "tune"]
