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

# Where the same settings give other weights than that program's: the key, when it applies, and what we do.
_DIFFERENCES: tuple[tuple[str, Callable[[Conf], object], str], ...] = (
    (
        "pair_sampling=XYX",
        lambda conf: conf.adjust and conf.cut and not (conf.pro_sampling or conf.structured),
        "the middle is paired with the bottom too, which that program leaves out",
    ),
    (
        "pair_sampling=PRO",
        lambda conf: conf.pro_sampling,
        "the 5,000 pairs are drawn and must be 0.05 apart, where that program takes the first that pass its threshold",
    ),
    ("sample_from=forest", lambda conf: conf.forest_sample, "other random numbers are drawn"),
    ("loss_margin", lambda conf: conf.margin > 0, "a pair that is ranked right by exactly the margin still counts"),
    ("loss_margin", lambda conf: conf.margin < 0, "a negative margin is kept, which that program takes for 0"),
    ("max_pairs", lambda conf: conf.max_pairs, "only pairs that are learned from count towards it, and it is firm"),
    (
        "scale_bleu_diff",
        lambda conf: conf.scale_bleu_diff,
        "a pair's gold difference multiplies learning_rate, where that program puts it in its place",
    ),
    ("batch", lambda conf: conf.batch, "the step is on the mean over the pairs, where that program takes their sum"),
    ("repeat", lambda conf: conf.repeat > 1, "each step chooses its pairs anew, where that program keeps the first"),
    ("gamma", lambda conf: conf.gamma, "the weights shrink once for each step, and not a little after each pair"),
    (
        "scorer=approx_bleu",
        lambda conf: conf.score == "chiang",
        "all candidates of a sentence see the same context, whose lengths count in the brevity penalty",
    ),
    (
        "l1_reg=cumul",
        lambda conf: conf.l1_cumulative and conf.l1_reg,
        "each weight is credited with the penalty that it has paid, where that program adds up its values",
    ),
    ("l1_reg", lambda conf: conf.l1_reg and conf.batch, "the penalty applies under batch too"),
    (
        "pclr=adagrad",
        lambda conf: conf.optimizer == "adagrad",
        "a step is divided by the root of the summed squares, where that program multiplies it by their sum",
    ),
    ("rescale", lambda conf: conf.rescale and conf.repeat > 1, "it follows each repeated step, and not only the last"),
)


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
    found = [(key, ours) for key, applies, ours in _DIFFERENCES if applies(conf)]
    if "margin" not in conf.given:
        found = [(key, ours) for key, ours in found if key != "loss_margin"]
    for entry in entries:
        if entry.file and entry.key in _SWITCHES and not getattr(conf, _RENAMED.get(entry.key, entry.key)):
            found.append((f"{entry.key}={entry.value}", "it is off, where for that program any value turns it on"))
    for key, ours in found:
        log.info("note: %s differs from the older dtrain's: %s", key, ours)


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
