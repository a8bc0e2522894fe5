"""The starting weights that a user gives."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any

import mixing
from mixing.spaces import holds_arrays
from pipeline.config.settings import Conf
from shards.errors import InputError

log = logging.getLogger("shardtune")


def given_start(conf: Conf, initial: Callable[[], Any] | None = None) -> Any:
    """`input_weights`, cut to `weights_matching`; None if there are none.

    Only a trainer with `initial` weights can have arrays. Those that do not match keep their initial values.
    """
    path = conf.input_weights
    if not path:
        return None
    weights = mixing.load(path)
    if holds_arrays(weights) and initial is None:
        raise InputError(f"{path}: holds arrays, which only a trainer of your own can use")
    if not len(weights):
        log.warning("%s: holds no weights", path)
    if not conf.weights_matching:
        return weights
    if not isinstance(weights, Mapping):
        raise InputError("weights_matching needs a model with names")
    matching = {name: value for name, value in weights.items() if re.search(conf.weights_matching, name)}
    if not matching:
        raise InputError(f"{path}: no name matches '{conf.weights_matching}'")
    return dict(initial()) | matching if initial and holds_arrays(weights) else mixing.Weights(matching)
