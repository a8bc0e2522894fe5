"""The compression formats: each one's suffixes, its first bytes, and how it is inflated and deflated."""

import bz2
import lzma
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, cast

from isal import igzip_lib, isal_zlib

from shards.errors import InputError

CHUNK = 1 << 17  # small enough to stay in the processor's cache between inflating and parsing

MAGIC_SIZE = 10  # the most bytes that it takes to recognise a format

_CORRUPT = cast(tuple[type[Exception], ...], (OSError, EOFError, lzma.LZMAError, igzip_lib.IsalError))


class _Inflater(Protocol):
    """Decompresses one member of a file, as `bz2.BZ2Decompressor` does."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Deflater(Protocol):
    """Compresses one member of a file, as `bz2.BZ2Compressor` does."""

    def compress(self, data: bytes, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _ZstdInflater:
    """One zstd frame. The library cannot limit its output, so it is fed in small pieces."""

    def __init__(self) -> None:
        import zstandard

        self._frame = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
        self._error = zstandard.ZstdError
        self._input = memoryview(b"")
        self.eof = False
        self.needs_input = True
        self.unused_data = b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        if data:
            self._input = memoryview(data)
        output = bytearray()
        while self._input and len(output) < max_length and not self._frame.eof:
            try:
                output += self._frame.decompress(self._input[:256])
            except self._error as error:
                raise OSError(error) from None
            self._input = self._input[256:]
        self.eof = self._frame.eof
        self.needs_input = not self._input
        if self.eof:
            self.unused_data = self._frame.unused_data + self._input
        return bytes(output)


def _zstd_deflater() -> _Deflater:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compressobj()


class Codec(NamedTuple):
    """A compression format."""

    name: str
    suffixes: tuple[str, ...]
    start: bytes  # how its own program begins a file
    magic: bytes  # a regular expression for the first bytes
    inflater: Callable[[], _Inflater]
    deflater: Callable[[], _Deflater]


_CODECS = (
    Codec(
        "gzip",
        (".gz",),
        b"\x1f\x8b",
        rb"\x1f\x8b",
        lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
        lambda: isal_zlib.compressobj(1, wbits=31),
    ),
    Codec(
        "zstd",
        (".zst", ".zstd"),
        b"\x28\xb5\x2f\xfd",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        _ZstdInflater,
        _zstd_deflater,
    ),
    Codec("bz2", (".bz2",), b"BZh", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.BZ2Decompressor, bz2.BZ2Compressor),
    Codec("xz", (".xz",), b"\xfd7zXZ", rb"\xfd7zXZ", lzma.LZMADecompressor, lzma.LZMACompressor),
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
    data = b""
    while data := data or next(packed, b""):
        data = data.lstrip(b"\0")  # padding between or after members
        if not data:
            continue
        member = codec.inflater()
        while not member.eof:
            if member.needs_input and not data:
                data = next(packed, b"")
            is_starved = member.needs_input and not data
            try:
                chunk = member.decompress(data, CHUNK)
            except _CORRUPT as error:
                raise InputError(f"{name}: the {codec.name} data is corrupt ({error}); copy it again") from None
            data = b""
            if chunk:
                yield chunk
            elif is_starved and not member.eof:
                raise InputError(f"{name}: the {codec.name} data is truncated; copy it again")
        data = member.unused_data
