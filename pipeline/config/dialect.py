"""The configuration dialect of the dtrain in cdec's main line, translated into ours."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from pipeline.config.keyfile import Entry
from pipeline.config.settings import Conf
from shards.errors import nearest

log = logging.getLogger("shardtune")

_DEFAULTS = {"learning_rate": 1.0, "margin": 0.0, "iterations": 10, "score": "lin", "average": False, "adjust": True}

_RENAMED = {
    "input": "source",
    "refs": "reference",
    "decoder_config": "decoder_conf",
    "epochs": "iterations",
    "noup": "disable_learning",
    "hi_lo": "cut",
    "loss_margin": "margin",
    "pair_threshold": "threshold",
    "approx_bleu_d": "chiang_decay",
    "l1_reg_strength": "l1_reg",
}
_SCORERS = {
    "bleu": "papineni",
    "stupid_bleu": "lin",
    "fixed_stupid_bleu": "nakov",
    "smooth_bleu": "liang",
    "sum_bleu": "sum",
    "approx_bleu": "chiang",
}
_CHOICES: dict[str, dict[str, dict[str, Any]]] = {
    "pair_sampling": {"XYX": {"adjust": True}, "all": {"cut": 0}, "PRO": {"pro_sampling": True}},
    "filter": {"uniq": {"unique_kbest": True}, "not": {"unique_kbest": False}},
    "sample_from": {"kbest": {"forest_sample": False}, "forest": {"forest_sample": True}},
    "scorer": {older: {"score": ours} for older, ours in _SCORERS.items()},
    "pclr": {"no": {}, "adagrad": {"optimizer": "adagrad"}},
    "l1_reg": {"none": {"l1_reg": 0}, "clip": {}, "cumul": {"l1_cumulative": True}},
}
_IGNORED = ("quiet", "verbose", "tmp")

KEYS = tuple(key for key in (*_RENAMED, *_CHOICES, *_IGNORED) if key != "l1_reg")


_SWITCHES = ("batch", "keep", "noup", "rescale", "scale_bleu_diff")

# Where the same settings give other weights than that program's. The manual says how.
_DIFFERENCES: dict[str, Callable[[Conf], object]] = {
    "pair_sampling=XYX": lambda conf: conf.adjust and conf.cut and not (conf.pro_sampling or conf.structured),
    "pair_sampling=PRO": lambda conf: conf.pro_sampling,
    "sample_from=forest": lambda conf: conf.forest_sample,
    "loss_margin": lambda conf: conf.margin and "margin" in conf.given,
    "max_pairs": lambda conf: conf.max_pairs,
    "scale_bleu_diff": lambda conf: conf.scale_bleu_diff,
    "batch": lambda conf: conf.batch,
    "repeat": lambda conf: conf.repeat > 1,
    "gamma": lambda conf: conf.gamma,
    "scorer=approx_bleu": lambda conf: conf.score == "chiang",
    "l1_reg=cumul": lambda conf: conf.l1_cumulative and conf.l1_reg,
    "l1_reg": lambda conf: conf.l1_reg and conf.batch,
    "pclr=adagrad": lambda conf: conf.optimizer == "adagrad",
    "rescale": lambda conf: conf.rescale and conf.repeat > 1,
}


def _is_older(entry: Entry) -> bool:
    return entry.key in KEYS or (entry.key == "l1_reg" and str(entry.value).isalpha())


def defaults(entries: list[Entry]) -> dict[str, Any]:
    """The older dtrain's defaults, which apply if the file has a key that only it has. Flags do not switch them on."""
    for entry in entries:
        if entry.file and _is_older(entry):
            log.info(
                "note: %s has the older dtrain's key '%s', so that program's defaults apply", entry.file, entry.key
            )
            return _DEFAULTS | {"recipe": "dtrain", "average_steps": False}
    return {}


def defaults_in_force(conf: Mapping[str, Any]) -> set[str]:
    """The keys that count as given although they may only be the older dtrain's defaults."""
    keys = _DEFAULTS.keys() - {"iterations"}
    return {key for key in keys if conf[key] == _DEFAULTS[key]} if keys <= set(conf["given"]) else set()


def note_differences(entries: list[Entry], conf: Conf) -> None:
    """Say where a call in the older dialect does not train as the older dtrain would."""
    if not any(map(_is_older, entries)):
        return
    found = [key for key, applies in _DIFFERENCES.items() if applies(conf)]
    for entry in entries:
        if entry.file and entry.key in _SWITCHES and not getattr(conf, _RENAMED.get(entry.key, entry.key)):
            found.append(f"{entry.key}={entry.value}")
    for key in found:
        log.info("note: %s differs from the older dtrain's; docs/from-dtrain.md says how", key)


def translate(entries: list[Entry]) -> list[Entry]:
    """The same settings under our keys."""
    keys = {entry.key for entry in entries}
    if "l1_reg_strength" in keys and "l1_reg" not in keys:  # that program then applies no penalty
        entries = [entry for entry in entries if entry.key != "l1_reg_strength"]
    plain, implied = [], []
    for entry in entries:
        if entry.key == "stop_after" and str(entry.value) == "0":
            continue
        if entry.key == "input" and not keys & {"refs", "reference"}:
            plain.append(entry._replace(key="bitext"))
        elif entry.key in _IGNORED:
            log.info("note: the key '%s' is ignored", entry.key)
        elif entry.key in _CHOICES and _is_older(entry):
            choices = _CHOICES[entry.key]
            if entry.value not in choices:
                raise entry.error(f"{entry.key}={entry.value} is not supported; {nearest(entry.value, choices)}")
            implied += [entry._replace(key=key, value=value) for key, value in choices[entry.value].items()]
        else:
            plain.append(entry._replace(key=_RENAMED.get(entry.key, entry.key)))
    # pair_sampling=all beats hi_lo wherever it stands, and a flag beats the file.
    return sorted(plain + implied, key=lambda entry: entry.file is None)
