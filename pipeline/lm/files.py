"""Opening a language model, whichever of the three formats it has."""

import logging
from typing import Any

from pipeline import _native
from pipeline.lm import kenlm
from shards import flatfile, streams
from shards.errors import InputError
from shards.flatfile import Tables
from shards.lines import UTF8, blocks, printable

log = logging.getLogger("shardtune")


def _read_arpa(path: str, encoding: str) -> tuple[int, Tables]:
    reader = _native.ArpaReader()
    for block in blocks(path, encoding):
        reader.read(*block)
    tables = reader.finish(printable(path))
    if not reader.has_unknown:
        log.warning("%s: has no <unk>; unknown words get a log probability of -100", path)
    return reader.order, tables


def read_tables(path: str, encoding: str = UTF8) -> tuple[dict[str, Any], Tables]:
    """A model in the form that `flatfile` saves."""
    if streams.starts_with(path, flatfile.MAGIC):
        return flatfile.load(path)
    order, tables = kenlm.read(path) if streams.starts_with(path, kenlm.MAGIC) else _read_arpa(path, encoding)
    return {"kind": "backoff", "order": order}, tables


def open_model(path: str, encoding: str = UTF8) -> _native.NgramModel:
    about, tables = read_tables(path, encoding)
    if about["kind"] == "backoff":
        return _native.BackoffModel(about["order"], tables)
    if about["kind"] == "counts":
        return _native.CountModel(about["order"], tables)
    raise InputError(f"{path}: is no language model")
