"""The configuration of a PEFT adapter, which says how strongly the product of its factors counts."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from mixing import adapters, layout
from mixing.checkpoints import settings
from mixing.checkpoints.base import ArrayFile
from shards.errors import InputError

CONFIG = "adapter_config.json"

# The kinds, other than LoRA, whose change of the model is linear in their weights.
_LINEAR = ("IA3", "PROMPT_TUNING", "PREFIX_TUNING", "P_TUNING", "LN_TUNING", "TRAINABLE_TOKENS", "FOURIERFT")
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")  # the others change the base model, by their rank
_VARIANTS = ("use_dora", "use_qalora", "use_bdlora", "target_parameters", "arrow_config", "kasa_config")


def _ranks(hollow: Any) -> dict[tuple[str, ...], int]:
    """The rank of each pair of factors."""
    slots = layout.slots_of(hollow)
    return {pair: slots[name].shape[0] for name in slots if (pair := adapters.factors(name, slots))}


def _layer(pair: tuple[str, ...]) -> str:
    return adapters.layer_of(pair[0]).removeprefix("base_model.model.")


class Adapter:
    """One LoRA adapter's scale for each pair of factors. It has none if it is of another kind."""

    def __init__(self, checkpoint: ArrayFile, path: Path) -> None:
        self._config = config = settings.read(path)
        try:
            unfit = [key for key in _VARIANTS if config.get(key)]
            unfit += ["peft_type"] * (config.get("peft_type", "LORA") not in ("LORA", *_LINEAR))
            unfit += ["init_lora_weights"] * (config.get("init_lora_weights", True) not in _PLAIN_STARTS)
            self.scales = {
                pair: self._alpha(_layer(pair)) / self._divisor(rank)
                for pair, rank in _ranks(checkpoint.hollow).items()
            }
        except (AttributeError, KeyError, TypeError, IndexError, ArithmeticError, re.error) as error:
            raise InputError(f"{path}: not the configuration of this adapter ({error!r})") from None
        if unfit:
            cure = "merge each into its model with merge_and_unload(), and average those"
            raise InputError(f"{path}: with {unfit[0]}={config[unfit[0]]}, the mean of adapters is no adapter; {cure}")

    def _alpha(self, layer: str) -> float:
        patterns = self._config.get("alpha_pattern") or {}
        found = (alpha for pattern, alpha in patterns.items() if re.match(rf"(.*\.)?({pattern})$", layer))
        return float(next(found, self._config["lora_alpha"]))

    def _divisor(self, rank: int) -> float:
        return math.sqrt(rank) if self._config.get("use_rslora") else rank

    def strengths(self, first: "Adapter") -> dict[str, float]:
        """For the second factor of each pair, and its bias, how much more it counts here than in the first adapter."""
        found = dict[str, float]()
        for pair, scale in self.scales.items():
            ratio = scale / (first.scales.get(pair) or 1)
            found |= {pair[1]: ratio, pair[1].removesuffix("weight") + "bias": ratio}
        return found

    def config_for(self, hollow: Any) -> dict[str, Any]:
        """The configuration under which factors of these new ranks have this adapter's scales."""
        layers = {}
        for pair, rank in _ranks(hollow).items():
            alpha = round(self.scales[pair] * self._divisor(rank), 10)
            layers[re.escape(_layer(pair))] = rank, int(alpha) if alpha.is_integer() else alpha
        (rank, alpha), _ = Counter(layers.values()).most_common(1)[0]
        ranks = {layer: own for layer, (own, _) in layers.items() if own != rank}
        alphas = {layer: own for layer, (_, own) in layers.items() if own != alpha}
        return {**self._config, "r": rank, "lora_alpha": alpha, "rank_pattern": ranks, "alpha_pattern": alphas}
