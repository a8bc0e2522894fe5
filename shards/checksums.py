"""Checksums that show whether stored bytes are still those that were written.

They are CRC-32, which ISA-L computes at the speed of memory. They reveal accidents, and do not withstand forgery.
"""

import itertools
from collections.abc import Iterable
from pathlib import Path

from isal.isal_zlib import crc32

from shards.streams import StrPath

_PIECE = 1 << 20


def of_beginnings(pieces: Iterable[bytes | memoryview]) -> list[str]:
    """The checksums of the first piece, of the first two, and so on. Each is a size and a CRC, as in `120:09af31c2`."""
    found, size, crc = [], 0, 0
    for piece in pieces:
        size += len(piece)
        crc = crc32(piece, crc)
        found.append(f"{size}:{crc:08x}")
    return found


def of_pieces(pieces: Iterable[bytes | memoryview]) -> str:
    return of_beginnings(itertools.chain([b""], pieces))[-1]


def of_bytes(content: bytes) -> str:
    return of_pieces([content])


def of_file(path: StrPath, start: int = 0) -> str:
    """The checksum of a file from the offset `start` on. It is read in pieces, so its size costs no memory."""
    with Path(path).open("rb", buffering=0) as file:
        file.seek(start)
        return of_pieces(iter(lambda: file.read(_PIECE), b""))


def sealed(content: bytes) -> bytes:
    """Lines of text, followed by a line with their checksum."""
    return content + of_bytes(content).encode() + b"\n"


def unsealed(data: bytes) -> bytes | None:
    """The lines that `sealed` was given, or None if `data` is damaged."""
    content = data[: data.rfind(b"\n", 0, -1) + 1]
    return content if data == sealed(content) else None
