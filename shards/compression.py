"""The compression formats: each one's suffixes, its first bytes, and how it is inflated and deflated."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from isal import isal_zlib

from shards.errors import InputError

CHUNK = 1 << 17  # small enough to stay in the processor's cache between inflating and parsing

MAGIC_SIZE = 10  # the most bytes that it takes to recognise a format


class _Packed(io.RawIOBase):
    """Pieces as a file. A pipe cannot be opened again once its first bytes have shown its format."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece, self.has_ended = pieces, io.BytesIO(), False

    def readinto(self, buffer: Any) -> int:
        if not (size := self._piece.readinto(buffer)):
            self._piece = io.BytesIO(next(self._pieces, b""))
            size = self._piece.readinto(buffer)
        self.has_ended = not size
        return size


def _opened(opener: Callable[[Any], Any], pieces: Iterator[bytes]) -> Iterator[bytes]:
    with opener(packed := _Packed(pieces)) as file:
        yield from iter(lambda: file.read(CHUNK), b"")
    if not packed.has_ended:  # bz2 and lzma stop in silence at a member whose start is damaged
        raise OSError("a later part cannot be read")


def _gunzip(pieces: Iterator[bytes]) -> Iterator[bytes]:
    from isal import igzip

    return _opened(igzip.open, pieces)


def _unzstd(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Frame by frame, as `zstandard.open` accepts a cut file. Small steps bound the size of the output."""
    import zstandard

    new_frame = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj
    frame, output = new_frame(), bytearray()
    for data in (piece[start : start + 256] for piece in pieces for start in range(0, len(piece), 256)):
        while data:
            frame = new_frame() if frame.eof else frame
            try:
                output += frame.decompress(data)
            except zstandard.ZstdError as error:
                raise OSError(error) from None
            data = frame.unused_data
        while len(output) >= CHUNK:
            yield bytes(output[:CHUNK])
            del output[:CHUNK]
    if not frame.eof:
        raise EOFError
    if output:
        yield bytes(output)


def _zstd_deflater() -> Any:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compressobj()


class Codec(NamedTuple):
    """A compression format."""

    name: str
    suffixes: tuple[str, ...]
    start: bytes  # how its own program begins a file
    magic: bytes  # a regular expression for the first bytes
    inflater: Callable[[Iterator[bytes]], Iterator[bytes]]
    deflater: Callable[[], Any]  # makes an object like `bz2.BZ2Compressor`


_CODECS = (
    Codec("gzip", (".gz",), b"\x1f\x8b", rb"\x1f\x8b", _gunzip, lambda: isal_zlib.compressobj(1, wbits=31)),
    Codec("zstd", (".zst", ".zstd"), b"(\xb5/\xfd", rb"\(\xb5/\xfd|[P-_]\*M\x18", _unzstd, _zstd_deflater),
    Codec("bz2", (".bz2",), b"BZh", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", partial(_opened, bz2.open), bz2.BZ2Compressor),
    Codec("xz", (".xz",), b"\xfd7zXZ", rb"\xfd7zXZ", partial(_opened, lzma.open), lzma.LZMACompressor),
)


def of_content(head: bytes) -> Codec | None:
    """The format of a file that starts with `head`; None for plain data."""
    return next((codec for codec in _CODECS if re.match(codec.magic, head)), None)


SUFFIXES = tuple(suffix for codec in _CODECS for suffix in codec.suffixes)


def of_suffix(suffix: str) -> Codec | None:
    """The format that a suffix such as `.gz` asks for."""
    return next((codec for codec in _CODECS if suffix.lower() in codec.suffixes), None)


def is_stump(codec: Codec, content: bytes) -> bool:
    """Whether a file's whole content, which may be nothing, is a start of this format too short to be recognised."""
    return len(content) < MAGIC_SIZE and codec.start.startswith(content[: len(codec.start)])


def inflate(codec: Codec, packed: Iterator[bytes], name: str) -> Iterator[bytes]:
    """The content of all members of a file, in pieces that are never empty. `name` is for messages."""
    try:
        yield from codec.inflater(packed)
    except EOFError:
        raise InputError(f"{name}: the {codec.name} data is truncated; copy it again") from None
    except (OSError, lzma.LZMAError, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{name}: the {codec.name} data is corrupt ({error}); copy it again") from None
