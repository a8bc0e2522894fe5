"""Named arrays in one file that workers map into memory and share.

The file starts with MAGIC and a line of JSON; the arrays follow, each at a multiple of 64 bytes.
"""

import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shards import streams
from shards.errors import InputError
from shards.streams import StrPath

MAGIC = b"shardtune tables\n"
VERSION = 1

Tables = dict[str, NDArray[Any]]


def _aligned(size: int) -> int:
    return -(-size // 64) * 64


def save(path: StrPath, about: Mapping[str, Any], tables: Tables) -> None:
    layout, size = {}, 0
    for name, table in tables.items():
        layout[name] = (size, table.dtype.str, table.shape)
        size += _aligned(table.nbytes)
    head = MAGIC + json.dumps({"version": VERSION, "about": about, "tables": layout, "size": size}).encode() + b"\n"
    with streams.replacing(path) as file:
        file.write(head.ljust(_aligned(len(head)), b"\0"))
        for table in tables.values():
            file.write(np.ascontiguousarray(table).reshape(-1).view(np.uint8).data)
            file.write(bytes(_aligned(table.nbytes) - table.nbytes))


def load(path: StrPath) -> tuple[dict[str, Any], Tables]:
    if not streams.starts_with(path, MAGIC):
        raise InputError(f"{path}: missing, or not a file that shardtune has prepared")
    with Path(path).open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    end = data.find(b"\n", len(MAGIC)) + 1
    try:
        head = json.loads(data[len(MAGIC) : end])
    except ValueError:
        raise InputError(f"{path}: its header is damaged; copy or prepare it again") from None
    if head["version"] > VERSION:
        raise InputError(f"{path}: has format {head['version']}, which needs a later shardtune")
    if len(data) != _aligned(end) + head["size"]:
        raise InputError(f"{path}: is truncated or damaged; copy or prepare it again")
    return head["about"], {
        name: np.frombuffer(data, dtype, int(np.prod(shape)), _aligned(end) + offset).reshape(shape)
        for name, (offset, dtype, shape) in head["tables"].items()
    }
