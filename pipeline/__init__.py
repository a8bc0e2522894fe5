"""Tuning in shards. `tune` and the classes below are the public API; the submodules are private.

Each name is imported when it is first used, so that a command or a worker loads no kind of work that it does not need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from shards.errors import InputError, RunError

__all__ = ["Epoch", "InputError", "Ranker", "Result", "RunError", "Tagger", "TorchTrainer", "Translator", "tune"]

_MODULES = {
    "Epoch": "pipeline.run.results",
    "Ranker": "pipeline.lists.ranker",
    "Result": "pipeline.run.results",
    "Tagger": "pipeline.tagging.tagger",
    "TorchTrainer": "pipeline.pytorch.api",
    "Translator": "pipeline.translation.api",
    "tune": "pipeline.tuning",
}

if TYPE_CHECKING:
    from pipeline.lists.ranker import Ranker
    from pipeline.pytorch.api import TorchTrainer
    from pipeline.run.results import Epoch, Result
    from pipeline.tagging.tagger import Tagger
    from pipeline.translation.api import Translator
    from pipeline.tuning import tune
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'pipeline' has no attribute '{name}'")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
