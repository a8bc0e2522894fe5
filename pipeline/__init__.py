"""Tuning in shards. `tune` and the classes below are the public API; the submodules are private."""

from pipeline.lists.ranker import Ranker
from pipeline.pytorch.api import TorchTrainer
from pipeline.run.results import Epoch, Result
from pipeline.tagging.tagger import Tagger
from pipeline.translation.api import Translator
from pipeline.tuning import tune
from shards.errors import InputError, RunError

__all__ = ["Epoch", "InputError", "Ranker", "Result", "RunError", "Tagger", "TorchTrainer", "Translator", "tune"]
