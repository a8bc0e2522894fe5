"""Models on disk: `name value` text for sparse weights, `.npz` for arrays."""

import logging
import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mixing import _native
from mixing.spaces import Arrays, Model, holds_arrays
from mixing.weights import Weights, from_packed, packed
from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import UTF8, blocks
from shards.streams import StrPath

log = logging.getLogger("shardtune")

_ARCHIVE_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
_LIST_MARK = b"shardtune: a list of arrays"  # the archive's comment
# What zipfile raises, and numpy while it parses an array's header.
_DAMAGED_ARCHIVE = (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def load(path: StrPath, *, encoding: str = UTF8) -> Any:
    """Read `Weights` from a text file, compressed or not, or arrays from an `.npz` file.

    `encoding` is for the weights of other programs. What `save` and the commands write is always UTF-8.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save({"Glue": 0.5, "two words": -1e-9}, f"{folder}/weights.zst")
    ...     load(f"{folder}/weights.zst")
    Weights({'Glue': 0.5, 'two words': -1e-09})
    """
    check_path(path)
    if streams.starts_with(path, *_ARCHIVE_MARKS):
        return _load_arrays(path)
    return load_weights(path, encoding or UTF8)


def save(model: Model, path: StrPath) -> None:
    """Write a model so that it reads back exactly. The suffix chooses the compression; arrays need `.npz`."""
    check_path(path)
    if holds_arrays(model) != (Path(path).suffix == ".npz"):
        raise InputError(f"{path}: arrays are saved as .npz, and sparse weights under any other suffix")
    if holds_arrays(model):
        _save_arrays(model, path)
    else:
        streams.write(path, as_text(model, " "))


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, as a string or a Path; found {path!r:.60}")


def as_text(weights: Any, separator: str) -> bytes:
    """A line for each weight, in UTF-8."""
    return _native.format_weights(*packed(weights), separator)


def load_weights(path: StrPath, encoding: str = UTF8) -> Weights:
    """Read sparse weights, for a caller that has no use for arrays."""

    def refuse(file: str, line: int) -> None:
        cure = "convert it with iconv, as weights are UTF-8 whatever the encoding of the corpus"
        raise bad_line(file, line, f"bytes that are not UTF-8; {cure}" if encoding == UTF8 else f"is not {encoding}")

    if streams.starts_with(path, *_ARCHIVE_MARKS):
        raise InputError(f"{path}: holds arrays, but weights of the form 'name value' are needed")
    parsed = [_native.parse_weights(*block) for block in blocks(path, encoding, on_invalid=refuse)]
    table = _native.NameTable()
    ids = table.add(b"".join(names for names, _ in parsed))
    values = np.concatenate([np.zeros(0), *(values for _, values in parsed)])
    if len(table) < len(ids):
        repeated = table.pack(np.flatnonzero(np.bincount(ids) > 1)[:1]).decode()[:-1]
        message = "%s: %d name(s) stand more than once, such as '%s'; the last value counts"
        log.warning(message, streams.label(path), len(ids) - len(table), repeated)
        last_places = np.zeros(len(table), np.int64)
        np.maximum.at(last_places, ids, np.arange(len(ids)))
        values = values[last_places]
    return from_packed(table.packed(), values)


def _load_arrays(path: StrPath) -> Arrays:
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive.files}
            is_list = archive.zip.comment == _LIST_MARK
    except _DAMAGED_ARCHIVE as error:
        raise InputError(f"{path}: not a readable .npz file ({error})") from None
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):  # numpy gives the bytes of any other member
            raise InputError(f"{path}: is a zip archive, but no .npz file: its member '{name}' is no array")
    return list(arrays.values()) if is_list else arrays


def _save_arrays(model: Any, path: StrPath) -> None:
    named = model if isinstance(model, Mapping) else {f"arr_{i}": array for i, array in enumerate(model)}
    # Unlike np.savez, this takes any name and stores no time, so equal models give equal files.
    with streams.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = b"" if named is model else _LIST_MARK
        for name, array in named.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
