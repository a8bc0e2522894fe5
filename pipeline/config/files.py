"""From a configuration file and flags to checked settings."""

import dataclasses
import logging
import re
from collections.abc import Mapping
from typing import Any

from pipeline.config import dialect, keyfile
from pipeline.config.keyfile import Entry
from pipeline.config.options import declared
from pipeline.config.settings import Conf
from shards.errors import InputError, nearest

log = logging.getLogger("shardtune")

CANDIDATE_KEYS = ("decoder_conf", "nbest", "decoder_command")

# A flag for one of these ways to name a thing replaces the file's other ways.
_ALTERNATIVES = (
    (("bitext",), ("source", "reference")),
    tuple((key,) for key in CANDIDATE_KEYS),
    (("optimizer",), ("adadelta",)),
    (("average",), ("select_weights",)),
)


def read_conf(path: str | None, flags: Mapping[str, Any], *, foreign: bool = False) -> Conf:
    """Flags beat the file. A `foreign` file is for another trainer, and may hold keys that we lack."""
    entries = keyfile.read(path, flags.get("encoding", Conf.encoding)) if path else []
    entries += [Entry(key, value) for key, value in flags.items()]
    older = dialect.defaults(entries)
    values = _parse(_without_replaced(dialect.translate(entries)), foreign)
    # The older defaults beat those of a trainer, apart from one pass per epoch.
    values = {key: value for key, value in older.items() if key != "iterations"} | values
    conf = Conf(**values, given=tuple(values)).with_defaults(**older)
    if conf.adadelta and "optimizer" in conf.given and conf.optimizer != "adadelta":
        raise InputError(f"adadelta contradicts optimizer={conf.optimizer}; leave one of them out")
    _check(conf)
    return dataclasses.replace(conf, optimizer="adadelta" if conf.adadelta else conf.optimizer, adadelta=False)


def _without_replaced(entries: list[Entry]) -> list[Entry]:
    flags = {entry.key for entry in entries if entry.file is None}
    replaced = set(flags)
    for ways in _ALTERNATIVES:
        for way in ways:
            if flags.intersection(way):
                replaced.update(key for other in ways if other != way for key in other)
    return [entry for entry in entries if entry.file is None or entry.key not in replaced]


def _parse(entries: list[Entry], foreign: bool) -> dict[str, Any]:
    options, values = declared(Conf), dict[str, Any]()
    for entry in entries:
        option = options.get(entry.key)
        try:
            if option is None:
                raise entry.error(f"unknown key '{entry.key}'; {nearest(entry.key, [*options, *dialect.KEYS])}")
            if entry.value == "" and option.kind in (str, tuple):
                continue
            value = entry.parse(option)
        except InputError:
            if foreign and entry.file:
                continue
            raise
        values[entry.key] = values.get(entry.key, ()) + value if option.repeatable else value
    return values


def _check(conf: Conf) -> None:
    if len(named := [key for key in CANDIDATE_KEYS if getattr(conf, key)]) > 1:
        raise InputError(f"{' and '.join(named)} each name the candidates; keep one of them")
    if conf.bitext and (conf.source or conf.reference):
        raise InputError("name either a bitext, or a source and references")
    if conf.batch and conf.batch_size > 1:
        raise InputError("batch takes one step per iteration, so batch_size cannot be set too")
    if conf.repeat > 1 and (conf.batch or conf.batch_size > 1):
        raise InputError("repeat needs a step per sentence, so it cannot go with batch or batch_size")
    if conf.match_length and conf.score != "nakov":
        raise InputError("match_length steers nakov_fix, so it needs score=nakov")
    if conf.average_steps and (conf.gamma or conf.rescale):
        raise InputError("average_steps cannot go with gamma or rescale")
    if 2 * conf.gamma * conf.learning_rate >= 1:
        raise InputError("2 · gamma · learning_rate must be below 1, or the weights shrink past zero")
    try:
        re.compile(conf.weights_matching or "")
    except re.error as error:
        raise InputError(f"weights_matching is no regular expression: {error}") from None
