"""Mix the models of several shards into one: sparse weights, named arrays, or the checkpoints of PyTorch.

>>> import mixing
>>> shards = [{"Glue": 0.5, "LM": 1.0}, {"LM": 3.0, "rare": 0.1}]
>>> dict(mixing.mix(shards, select="l2 select_k 2"))
{'LM': 2.0, 'Glue': 0.25}
"""

from mixing.files import load, save
from mixing.mean import mix
from mixing.mixer import Mixer
from mixing.results import Trained
from mixing.state import AdaDeltaState, load_adadelta, mix_adadelta, save_adadelta
from mixing.weights import Weights

__all__ = [
    "AdaDeltaState",
    "Mixer",
    "Trained",
    "Weights",
    "load",
    "load_adadelta",
    "mix",
    "mix_adadelta",
    "save",
    "save_adadelta",
]
