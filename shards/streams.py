"""Compressed byte streams: read by content, written by suffix, and never left half written."""

import bz2
import itertools
import lzma
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, cast

from isal import igzip_lib, isal_zlib

from shards.errors import InputError

StrPath = str | os.PathLike[str]
Write = Callable[[bytes], object]

CHUNK = 1 << 17  # small enough to stay in the processor's cache between inflating and parsing

_CORRUPT = cast(tuple[type[Exception], ...], (OSError, EOFError, lzma.LZMAError, igzip_lib.IsalError))


class _Inflater(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Deflater(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _ZstdInflater:
    """One zstd frame. The library cannot limit its output, so it is fed in small pieces."""

    def __init__(self) -> None:
        import zstandard

        self._frame = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
        self._error = zstandard.ZstdError
        self._input = memoryview(b"")
        self.eof, self.needs_input, self.unused_data = False, True, b""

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
        self.eof, self.needs_input = self._frame.eof, not self._input
        if self.eof:
            self.unused_data = self._frame.unused_data + self._input
        return bytes(output)


def _zstd_deflater() -> _Deflater:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compressobj()


class _Codec(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    magic: bytes  # a regular expression
    inflater: Callable[[], _Inflater]
    deflater: Callable[[], _Deflater]


_CODECS = (
    _Codec(
        "gzip",
        (".gz",),
        rb"\x1f\x8b",
        lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
        lambda: isal_zlib.compressobj(1, wbits=31),
    ),
    _Codec("zstd", (".zst", ".zstd"), rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _ZstdInflater, _zstd_deflater),
    _Codec("bz2", (".bz2",), rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.BZ2Decompressor, bz2.BZ2Compressor),
    _Codec("xz", (".xz",), rb"\xfd7zXZ", lzma.LZMADecompressor, lzma.LZMACompressor),
)


def label(path: StrPath) -> str:
    """What messages call a stream."""
    return "standard input" if path == "-" else os.fspath(path)


def _open(path: StrPath) -> AbstractContextManager[BufferedReader]:
    if path == "-":
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _inflate(codec: _Codec, packed: Iterator[bytes], name: str) -> Iterator[bytes]:
    data = b""
    while data := data or next(packed, b""):
        if not (data := data.lstrip(b"\0")):  # padding between or after members
            continue
        member = codec.inflater()
        while not member.eof:
            starved = member.needs_input and not (data := data or next(packed, b""))
            try:
                chunk, data = member.decompress(data, CHUNK), b""
            except _CORRUPT as error:
                raise InputError(f"{name}: the {codec.name} data is corrupt ({error}); copy it again") from None
            if chunk:
                yield chunk
            elif starved and not member.eof:
                raise InputError(f"{name}: the {codec.name} data is truncated; copy it again")
        data = member.unused_data


def chunks(path: StrPath) -> Iterator[bytes]:
    """The content of a file, a pipe or `-`, decompressed, in pieces that are never empty."""
    with _open(path) as file:
        raw = iter(lambda: file.read1(CHUNK), b"")
        head = b""
        while len(head) < 10 and b"\n" not in head and (more := next(raw, b"")):
            head += more
        whole = itertools.chain([head] if head else [], raw)
        codec = next((codec for codec in _CODECS if re.match(codec.magic, head)), None)
        yield from _inflate(codec, whole, label(path)) if codec else whole


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it is whole and on disk."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    partial = target.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def writing(path: StrPath) -> Iterator[Write]:
    """A function that writes to `path`, compressed as its suffix says, or to standard output for `-`."""
    if path == "-":
        yield sys.stdout.buffer.write
        sys.stdout.buffer.flush()
        return
    codec = next((codec for codec in _CODECS if Path(path).suffix.lower() in codec.suffixes), None)
    with replacing(path) as file:
        if codec is None:
            yield file.write
        else:
            deflater = codec.deflater()
            yield lambda data: file.write(deflater.compress(data))
            file.write(deflater.flush())


def write(path: StrPath, data: bytes) -> None:
    with writing(path) as put:
        put(data)


def check_writable(path: StrPath) -> None:
    """Refuse, before any work is done, a result that would have nowhere to go."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if path != "-" and not target.exists() and not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written: its folder is missing or read-only")


def copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, replacing(target) as file:
        shutil.copyfileobj(original, file)


@contextmanager
def rereadable(path: str) -> Iterator[str]:
    """`path` itself, or for a pipe a temporary copy of its content."""
    if path != "-" and (Path(path).is_file() or not Path(path).exists()):
        yield path
        return
    with tempfile.NamedTemporaryFile(prefix="piped.") as copied:
        copied.writelines(chunks(path))
        copied.flush()
        yield copied.name
