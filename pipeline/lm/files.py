"""Opening a language model, whichever of the three formats it has."""

import logging
from typing import Any

from pipeline import _native
from pipeline.lm import kenlm
from shards import flatfile, streams
from shards.errors import InputError, in_file
from shards.flatfile import Tables
from shards.lines import UTF8, blocks, printable

log = logging.getLogger("shardtune")


def _read_arpa(path: str, encoding: str) -> tuple[int, Tables]:
    reader = _native.ArpaReader()
    undecodable: list[int] = []  # a corpus from the web brings such words along, and KenLM takes them as bytes
    for block in blocks(path, encoding, on_invalid=lambda _, line: undecodable.append(line)):
        reader.read(*block)
    tables = reader.finish(printable(path))
    if undecodable:
        message = "%s, line %d: a word that is not %s, and so matches no text; if all are like it, use --encoding"
        log.warning(message, path, undecodable[0], encoding)
    repeated, first_line = reader.repeated
    if repeated:
        log.warning("%s, line %d: repeats an n-gram, as %d line(s) do; the last counts", path, first_line, repeated)
    if not reader.has_unknown:
        log.warning("%s: has no <unk>; unknown words get a log probability of -100", path)
    return reader.order, tables


def read_tables(path: str, encoding: str = UTF8) -> tuple[dict[str, Any], Tables]:
    """A language model of any format, in the form that `flatfile` saves."""
    if streams.starts_with(path, flatfile.MAGIC):
        return flatfile.load(path)
    order, tables = kenlm.read(path) if streams.starts_with(path, kenlm.MAGIC) else _read_arpa(path, encoding)
    return {"kind": "backoff", "order": order}, tables


def open_model(path: str, encoding: str = UTF8) -> _native.NgramModel:
    """An ARPA file, a KenLM binary or the language model of a prepared folder, ready to score."""
    about, tables = read_tables(path, encoding)
    with in_file(path):
        if about.get("kind") == "backoff":
            return _native.BackoffModel(about["order"], tables)
        if about.get("kind") == "counts":
            return _native.CountModel(about["order"], tables)
    raise InputError(f"{path}: is no language model")
