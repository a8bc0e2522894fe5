"""Neural scores of candidates. The modules of this folder import PyTorch, so import them late."""

from collections.abc import Mapping

# The features of `--neural`: the target's log probability from left to right and from right to left, and its words.
FEATURES = ("NeuralForward", "NeuralBackward", "NeuralLength")
DECODER = "decoder"
MODEL_FILE = "neural.bin"  # the sequence model, in a work folder
VARIANT = "neural"  # ends the variant of a task that reranks its lists
LIST_SIZE = 100  # of the decoder's lists that are reranked


def has_neural_features(weights: Mapping[str, float]) -> bool:
    return any(weights.get(name) for name in FEATURES)


def family_of(feature: str) -> str | None:
    """For the line search of `--neural`, to which all the decoder's features are one family."""
    return None if feature in FEATURES else DECODER
