"""Models on disk: `name value` text for sparse weights, and the formats of `checkpoints` for arrays."""

import logging
import os
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mixing import _native
from mixing.checkpoints import open_array_file, reading_format, writing_format
from mixing.checkpoints.base import ArrayFile
from mixing.spaces import holds_arrays
from mixing.weights import Weights, from_packed, packed
from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import UTF8, blocks
from shards.streams import StrPath

log = logging.getLogger("shardtune")


def load(path: StrPath, *, encoding: str = UTF8) -> Any:
    """Read `Weights` from a text file, compressed or not, or arrays from an `.npz`, `.safetensors` or `.pt` file.

    The folder of a Hugging Face model, or the index of its parts, stands for its weights. No code in a file is run.
    `encoding` is for the weights of other programs. What `save` and the commands write is always UTF-8.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save({"Glue": 0.5, "two words": -1e-9}, f"{folder}/weights.zst")
    ...     load(f"{folder}/weights.zst")
    Weights({'Glue': 0.5, 'two words': -1e-09})
    """
    check_path(path)
    if checkpoint := open_array_file(path):
        with closing(checkpoint):
            return checkpoint.model()
    return load_weights(path, encoding or UTF8)


def save(model: Any, path: StrPath) -> None:
    """Write a model so that it reads back exactly. The suffix chooses the compression, or the format of arrays."""
    check_path(path)
    if holds_arrays(model):
        format_for_arrays(path).save(Path(path), model)
    else:
        check_suffix(path, arrays=False)
        streams.write(path, as_text(model, " "))


def check_suffix(path: StrPath, *, arrays: bool) -> None:
    """Refuse a name under which such a model cannot be saved."""
    if (writing_format(path) is None) if arrays else (Path(path).suffix == ".npz"):
        raise InputError(f"{path}: arrays are saved as .npz, .safetensors or .pt, and sparse weights not as .npz")


def format_for_arrays(path: StrPath) -> type[ArrayFile]:
    check_suffix(path, arrays=True)
    form = writing_format(path)
    assert form
    return form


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

    if not Path(path).is_dir() and reading_format(path):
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
