"""Weights in the form of the [weight] section of a moses.ini."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing

import mixing
from pipeline.nbest.parsed import ParsedLists
from shards.lines import UTF8


def moses_text(weights: Mapping[str, float], all_names: Iterable[str] = ()) -> bytes:
    """NAME_0, NAME_1, ... become `NAME= v0 v1 ...`. Weights leave out zeros, which `all_names` can bring back."""
    everything = dict.fromkeys(all_names, 0.0) | dict(weights)
    groups: dict[str, dict[int, float]] = {}
    for name, value in everything.items():
        if (match := re.fullmatch(r"([^:~_]+)_(\d{1,2})", name)) and match[1] not in everything:
            groups.setdefault(match[1], {})[int(match[2])] = value
        else:
            groups[name] = {0: value}
    rows = (
        f"{name}= {' '.join(repr(values.get(i, 0.0)) for i in range(max(values) + 1))}\n"
        for name, values in groups.items()
    )
    return "".join(rows).encode()


def convert(weights: str, nbest: str | None) -> bytes:
    with closing(ParsedLists(None)) as lists:
        if nbest:
            lists.read(nbest, UTF8)
        return moses_text(mixing.load(weights), lists.names.packed().decode().split("\0")[:-1])
