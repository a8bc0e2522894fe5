"""Knowing inputs by their content, so that a run is resumed only on the same ones."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mixing import trees
from mixing.arrays import is_array, to_numpy
from mixing.spaces import SparseSpace, holds_arrays, space_of
from shards.errors import InputError
from shards.streams import StrPath


def of_parts(parts: Iterable[bytes | str]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(os.fsencode(part) + b"\0")
    return digest.hexdigest()


def of_bytes(content: bytes) -> str:
    """The digest that a file with this content would have."""
    return hashlib.sha256(content).hexdigest()


def of_file(path: StrPath) -> str:
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise InputError(f"{path}: must be a plain file, as it is read more than once")
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def of_sentence_grammar(path: StrPath) -> str:
    """There are many of these, so a gzip file is known by its size and its end, where it keeps a checksum."""
    with Path(path).open("rb") as file:
        is_gzip, size = file.read(2) == b"\x1f\x8b", file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 4096) if is_gzip else 0)
        return of_parts([str(size), file.read()])


def of_model(model: Any) -> str:
    if holds_arrays(model) and not trees.is_plain(model):
        named = trees.leaves(model)
        return of_parts(
            [*named, *(to_numpy(leaf).tobytes() if is_array(leaf) else repr(leaf) for leaf in named.values())]
        )
    space = space_of(model)
    ids, values = space.locate(model)
    order = space.ordered(ids)
    names = space.names.pack(order) if isinstance(space, SparseSpace) else b""
    return of_parts([names, values[order].tobytes()])  # a fresh space numbers a model's values as they stand
