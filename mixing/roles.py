"""What each part of a model is, and so which mean it takes: weights, a counter, a table, or bookkeeping.

No format says this, so it is told from the first model's names, types and shapes.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mixing import adapters, trees
from mixing.arrays import is_array, is_float, is_sparse, type_of
from mixing.layout import Slot
from mixing.parts import CounterMean, FirstPart, PartMean, SamePart, mean_for
from mixing.quantised import UNQUANTISED, QuantisedMean, RoundedMean
from shards.errors import InputError

_MODEL_KEYS = {"state_dict", "model", "model_state_dict", "model_state", "module", "net", "weights", "params"}
_SETTINGS = r"hyper ?param\w*|hparams|args|cfg|config"
_RECORDS = rf"callbacks?|loops|optim\w*|schedulers?|scaler|extra|history|metrics?|loss(es)?|{_SETTINGS}"
_DERIVED = (".position_ids", ".masked_bias", ".inv_freq")  # from the configuration; only some versions save these
_RANDOM = r"rngs?|prng|(random|generator) (states?|seed)|seeds?"
_MEANINGS = (  # what gives the weights their meaning
    r"(id2label|label2id|(class|label|word|token) to idx?|idx? to (class|label)|class names|classes|labels|stoi|itos"
    r"|vocab(ulary)?|(n|num) (attention )?heads?|hidden act)(?! (path|file|dir))"
)
_COUNTS = r"counts?|counters?|steps?|visits|n|num|seen|tracked|totals?|hits|freq\w*|hist\w*|updates|epochs?"
_WEIGHTS = r"weights?|w\d*|bias(es)?|kernel|coefs?|embeddings?"
_TABLES = r"indices|indptr|index|idx|ids|perm\w*|vocab\w*"
_PACKED = r"qweight|qzeros|packed|blocks|w q|quant state( \w+)*"
_NOT_LINEAR = re.compile(r"lora_magnitude_vector|dora_scale|\.lora_E\b|hada_[wt]\d|lokr_[wt]\d|vera_lambda|oft_[rRb]")


@dataclass(frozen=True)
class Role:
    """How one part is mixed."""

    mean: Callable[[str, Any], PartMean]  # is given the name, and what `taken` finds in the first model
    together: tuple[str, ...] = ()  # if there are any, the mean takes a tuple of these parts
    optional: bool = False  # bookkeeping, which is the first model's where the models do not fit each other

    def taken(self, name: str, part: Callable[[str], Any]) -> Any:
        return tuple(map(part, self.together)) if self.together else part(name)


WEIGHTS = Role(mean_for)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _says(pattern: str, name: str, *, at_end: bool = False) -> bool:
    return bool(re.search(rf"\b({pattern})" + ("$" if at_end else r"\b"), _words(name)))


def _is_dense(leaf: Any) -> bool:
    return isinstance(leaf, Slot) or (is_array(leaf) and not is_sparse(leaf))


def _is_meaning(name: str, leaf: Any) -> bool:
    """Whether it is one of the labels or words, or a size that no shape shows."""
    if _is_dense(leaf):
        return (kind := type_of(leaf).kind) in "SU" or (
            kind in "iu" and _says(_MEANINGS, name) and not _counts(name, leaf)
        )
    return isinstance(leaf, int | str) and _says(_MEANINGS, name)


def bookkeeping(model: Any) -> set[str]:
    """The parts that record a run and are no weights, so that another model may lack them."""
    found = set[str]()
    if not isinstance(model, Mapping):
        return found
    inner = {key for key in _MODEL_KEYS & model.keys() if isinstance(model[key], Mapping)}
    for key, branch in model.items():
        is_matrix = len(getattr(branch, "shape", ())) > 1
        is_record = "." not in str(key) and not is_matrix and _says(_RECORDS, str(key), at_end=_is_dense(branch))
        is_beside = bool(inner) and key not in inner
        for name, leaf in trees.leaves({key: branch}).items():
            axes, is_number = len(getattr(leaf, "shape", ())), hasattr(leaf, "shape") or isinstance(leaf, float)
            is_derived = name.endswith(_DERIVED) or (axes == 4 and name.endswith(".bias"))  # a mask of attention
            is_aside = is_beside and axes < 2 and not _says(_WEIGHTS, name, at_end=True)
            if (is_record or is_derived or is_aside or not is_number) and not _is_meaning(name, leaf):
                found.add(name)
    return found


def check_same_parts(model: Any, named: Mapping[str, Any], roles: Mapping[str, Role]) -> None:
    """Refuse a model that has other parts than the first, bookkeeping aside."""
    lacking = {name for name in roles.keys() - named.keys() if not roles[name].optional}
    further = named.keys() - roles.keys()
    if unshared := lacking | (further - bookkeeping(model) if further else set()):
        raise InputError(f"the array '{min(unshared)}' is missing from one of the models")


def _counts(name: str, leaf: Any) -> bool:
    """Whether the name says so. Wide integers may have it further up, as in `steps.fc.weight`."""
    is_wide = not _is_dense(leaf) or type_of(leaf).itemsize > 2
    return _says(_COUNTS, name if is_wide else name.rstrip(".0123456789").rpartition(".")[2])


def _beside(name: str, named: Mapping[str, Any], endings: tuple[str, ...]) -> str | None:
    """The part that describes this one: `fc.weight_scale`, say, or else the layer's `fc.scale`."""
    stems = name, re.sub(r"[._](q|data|_data|int8|quant|quantized)$", "", name)
    others = [f"{stem}{joint}{ending}" for stem in stems for joint in ("_", ".", "._", "/") for ending in endings]
    if _says(_WEIGHTS, name, at_end=True) or (type_of(named[name]).itemsize <= 2 and math.prod(named[name].shape) > 1):
        others += [name[: name.rfind(".") + 1] + ending for ending in endings]
    found = (other for other in others if _is_dense(leaf := named.get(other)) or isinstance(leaf, int | float))
    return next((other for other in found if other != name), None)


def _same(cause: str) -> Role:
    return Role(partial(SamePart, cause))


def _of_whole_numbers(name: str, named: Mapping[str, Any], *, strangers: bool) -> dict[str, Role]:
    """The role of an array of integers or of float8, and that of its zero point."""
    dtype, is_table = type_of(named[name]), math.prod(named[name].shape) > 1
    if not is_float(dtype) and _counts(name, named[name]):
        return {}
    scale = _beside(name, named, ("scale", "scales", "scale_inv", "SCB", "absmax"))
    zero = _beside(name, named, ("zero_point", "zero_points", "zero", "zeros", "zp")) if scale else None
    if is_float(dtype) and not scale:
        return {}
    if strangers:
        is_packed = scale and (dtype.itemsize > 2 or (dtype.kind == "u" and not zero))
        if is_packed or _says(_PACKED, name, at_end=True) or (dtype.kind == "u" and name.endswith("_scales")):
            return {name: _same(f"it holds packed weights, which have no mean; {UNQUANTISED}")}
        if is_table and _says(_TABLES, name, at_end=True):
            return {name: _same("it is a table of indices, which has no mean")}
    if scale and zero:
        return {name: Role(QuantisedMean, (name, scale, zero)), zero: Role(QuantisedMean, (zero, scale))}
    if scale:
        return {name: Role(QuantisedMean, (name, scale))}
    is_unknown = strangers and is_table and not _says("masks?|flags?", name)
    if _says(_WEIGHTS, name, at_end=True) or (is_unknown and dtype.itemsize == 1):
        return {name: Role(RoundedMean, (name,))}
    return {name: Role(CounterMean)} if is_unknown else {}


def _of_strangers(name: str, named: Mapping[str, Any]) -> dict[str, Role]:
    """What only the shards of one run are sure to have in common: their labels, and the start of their adapters."""
    leaf = named[name]
    if _is_dense(leaf) and (together := adapters.factors(name, named)):
        return {each: Role(partial(adapters.ProductMean, place), together) for place, each in enumerate(together)}
    if _NOT_LINEAR.search(name):
        return {name: _same("the mean of such adapters is no adapter; merge each into its model, and average those")}
    if _is_meaning(name, leaf):
        return {
            name: _same("the models must have the same labels and words, in the same order, and the same architecture")
        }
    return {}


def roles_of(model: Any, named: Mapping[str, Any], *, strangers: bool) -> dict[str, Role]:
    """The role of each part. Unless the models are `strangers`, they are one run's, and every part keeps its shape."""
    records, roles = bookkeeping(model) if strangers else set(), dict[str, Role]()
    for name, leaf in named.items():
        dtype = type_of(leaf) if _is_dense(leaf) else np.dtype(object)
        is_bytes = name in records and dtype.kind in "iu" and dtype.itemsize == 1  # no counter, and no known weights
        is_random = strangers and (name in records or dtype.kind in "iu") and _says(_RANDOM, name)
        is_setting = name in records and _says(_SETTINGS, name.partition(".")[0])
        if is_bytes or is_setting or (is_random and not _counts(name, leaf)):
            roles[name] = Role(FirstPart, optional=True)
        elif name in records:
            roles[name] = Role(mean_for, optional=True)
        elif strangers and (found := _of_strangers(name, named)):
            roles |= found
        elif name not in roles and (dtype.kind in "iu" or (is_float(dtype) and dtype.itemsize == 1)):
            roles |= _of_whole_numbers(name, named, strangers=strangers)
    if strangers and (unscaled := [name for name, role in roles.items() if role.mean is RoundedMean]):
        known = records.union(*(role.together for role in roles.values()))
        strays = [name for name in named if name not in known and _says("scales?|zero points?", name)]
        roles |= {name: Role(RoundedMean, (name, *strays)) for name in unscaled}
    return {name: roles.get(name, WEIGHTS) for name in named}
