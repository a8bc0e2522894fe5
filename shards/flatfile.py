"""Named arrays in one file that workers map into memory and share.

The file starts with MAGIC and a line of JSON; the arrays follow, each at a multiple of 64 bytes. From format 2 on, the
JSON holds the checksum of the arrays, and a line with the checksum of the JSON follows it. `load` checks only the
header and the size, so that a task does not read a whole file. `verify` reads it all.
"""

import json
import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shards import checksums, streams
from shards.errors import InputError
from shards.streams import StrPath

MAGIC = b"shardtune tables\n"
VERSION = 2

Tables = dict[str, NDArray[Any]]

_CURE = "copy or prepare it again"


def _aligned(size: int) -> int:
    return -(-size // 64) * 64


def _body(tables: Tables) -> Iterator[bytes | memoryview]:
    for table in tables.values():
        yield np.ascontiguousarray(table).reshape(-1).view(np.uint8).data
        yield bytes(_aligned(table.nbytes) - table.nbytes)


def save(path: StrPath, about: Mapping[str, Any], tables: Tables) -> None:
    layout, size = {}, 0
    for name, table in tables.items():
        layout[name] = (size, table.dtype.str, table.shape)
        size += _aligned(table.nbytes)
    checksum = checksums.of_pieces(_body(tables))
    fields = {"version": VERSION, "about": about, "tables": layout, "size": size, "checksum": checksum}
    head = checksums.sealed(MAGIC + json.dumps(fields).encode() + b"\n")
    with streams.replacing(path) as file:
        file.write(head.ljust(_aligned(len(head)), b"\0"))
        file.writelines(_body(tables))


def _header(path: StrPath) -> tuple[dict[str, Any], int]:
    """The fields of the header, and the offset of the first array."""
    if not streams.starts_with(path, MAGIC):
        raise InputError(f"{path}: missing, damaged, or not a file that shardtune has prepared")
    with Path(path).open("rb") as file:
        text = file.readline() + file.readline()
        try:
            head = json.loads(text[len(MAGIC) :])
            if head["version"] > VERSION:
                raise InputError(f"{path}: has format {head['version']}, which needs a later shardtune")
            is_whole = head["version"] == 1 or checksums.unsealed(text + file.readline()) is not None
            start = _aligned(file.tell())
            size = start + head["size"]
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            is_whole = False
    if not is_whole:
        raise InputError(f"{path}: its header is damaged; {_CURE}")
    if Path(path).stat().st_size != size:
        raise InputError(f"{path}: is truncated or damaged; {_CURE}")
    return head, start


def load(path: StrPath) -> tuple[dict[str, Any], Tables]:
    head, start = _header(path)
    with Path(path).open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        return head["about"], {
            name: np.frombuffer(data, dtype, int(np.prod(shape)), start + offset).reshape(shape)
            for name, (offset, dtype, shape) in head["tables"].items()
        }
    except (ValueError, KeyError, TypeError):  # the header of format 1 has no checksum
        raise InputError(f"{path}: its header is damaged; {_CURE}") from None


def verify(path: StrPath) -> str | None:
    """Refuse a damaged file. Returns a text that identifies its content, or None if it has no checksum."""
    head, start = _header(path)
    if "checksum" not in head:
        return None
    if checksums.of_file(path, start) != head["checksum"]:
        raise InputError(f"{path}: is damaged, as its checksum shows; {_CURE}")
    return json.dumps(head)
