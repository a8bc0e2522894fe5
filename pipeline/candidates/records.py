"""Groups of arrays in one file, read back one group at a time without mapping or holding the rest.

Each record ends in its CRC-32, so a reader checks just what it reads.
"""

import os
import struct
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from shards.errors import InputError

Place = tuple[int, int]  # offset and size

_CHECKSUM = struct.Struct("<I")


def append(file: IO[bytes], arrays: Sequence[NDArray[Any]], types: Sequence[type]) -> Place:
    """Wider types come first, so that every array is aligned."""
    head = struct.pack(f"<{len(arrays)}q", *(array.size for array in arrays))
    data = b"".join(
        [head, *(array.astype(kind, copy=False).tobytes() for array, kind in zip(arrays, types, strict=True))]
    )
    offset = file.tell()
    file.write(data)
    file.write(_CHECKSUM.pack(crc32(data)))
    return offset, len(data) + _CHECKSUM.size


def read(file: IO[bytes], place: Place, types: Sequence[type]) -> list[NDArray[Any]]:
    data = os.pread(file.fileno(), place[1], place[0])
    if len(data) != place[1] or data[-_CHECKSUM.size :] != _CHECKSUM.pack(crc32(memoryview(data)[: -_CHECKSUM.size])):
        raise InputError(f"{file.name}: is damaged, as a checksum shows; the same command makes it again if it can")
    arrays, at = list[NDArray[Any]](), 8 * len(types)
    for size, kind in zip(struct.unpack_from(f"<{len(types)}q", data), types, strict=True):
        arrays.append(np.frombuffer(data, kind, size, at))
        at += arrays[-1].nbytes
    return arrays
