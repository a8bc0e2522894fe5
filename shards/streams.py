"""Compressed byte streams: read by content, written by suffix, and never left half written."""

import itertools
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, cast

from shards import access, compression
from shards.compression import CHUNK
from shards.errors import InputError

StrPath = str | os.PathLike[str]
Write = Callable[[bytes], object]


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


def starts_with(path: StrPath, *marks: bytes) -> bool:
    """Whether a plain file begins with one of these. A pipe never does, as reading would use it up."""
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(max(map(len, marks))).startswith(marks)
    except OSError:
        return False  # its reader says why


def first_bytes(pieces: Iterator[bytes], count: int) -> bytes:
    """Take pieces until they hold `count` bytes. A whole line is enough too, so that a pipe is never waited for."""
    head = b""
    while len(head) < count and b"\n" not in head and (more := next(pieces, b"")):
        head += more
    return head


def chunks(path: StrPath) -> Iterator[bytes]:
    """The content of a file, a pipe or `-`, decompressed, in pieces that are never empty."""
    with _open(path) as file:
        raw = iter(lambda: file.read1(CHUNK), b"")
        head = first_bytes(raw, compression.MAGIC_SIZE)
        whole = itertools.chain([head] if head else [], raw)
        if codec := compression.of_content(head):
            yield from compression.inflate(codec, whole, label(path))
            return
        named = compression.of_suffix(Path(path).suffix)
        if named and b"\n" not in head and compression.is_stump(named, head):
            cause = f"has {len(head)} bytes, so its {named.name} data is truncated or was never written"
            raise InputError(f"{label(path)}: {cause}; copy or make it again")
        yield from whole


def _inherit_access(file: BinaryIO, target: Path) -> None:
    """Give a new file the mode, and where we may the owner and group, of the file that it is to replace."""
    try:
        old = target.stat()
    except FileNotFoundError:
        return
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(file.fileno(), owner, group)
    with suppress(OSError):  # some file systems have no modes
        os.fchmod(file.fileno(), old.st_mode & 0o777)


def _new_file(path: Path) -> tuple[BinaryIO, bool]:
    """A file that is to get this name, and whether it has none so far. Then a killed writer leaves nothing behind."""
    try:
        return os.fdopen(access.opener(str(path.parent), os.O_TMPFILE | os.O_RDWR), "r+b"), True
    except OSError:  # NFS, for one, has no nameless files
        return open(path, "x+b", opener=access.opener), False


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it is whole and on disk. It keeps the mode of the one it replaces."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        with target.open("wb") as device:
            yield device
        return
    target = target.resolve()
    partial = target.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        file, is_nameless = _new_file(partial)
        with file:
            _inherit_access(file, target)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if is_nameless:  # Python follows the link in /proc only if it is given some descriptor of a folder
                os.link(f"/proc/self/fd/{file.fileno()}", partial, src_dir_fd=file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename is None or str(partial) in (error.filename, error.filename2):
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
    codec = compression.of_suffix(Path(path).suffix)
    with replacing(path) as file:
        if codec is None:
            yield file.write
        else:
            deflater = codec.deflater()
            yield lambda data: file.write(deflater.compress(data))
            file.write(deflater.flush())


def write(path: StrPath, data: bytes) -> None:
    """Write a whole file, as `writing` does."""
    with writing(path) as put:
        put(data)


def check_writable(path: StrPath) -> None:
    """Refuse, before any work is done, a result that would have nowhere to go."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if path != "-" and not target.exists() and not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written: its folder is missing or read-only")


def check_not_input(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Refuse an output that would replace one of the inputs, under whatever name. An input `-` is standard input."""
    if output == "-" or not Path(output).is_file():
        return
    for path in inputs:
        with suppress(OSError):  # its reader says why
            status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
            if os.path.samestat(status, Path(output).stat()):
                raise InputError(f"{output}: is also an input, which would be lost; name another output")


def copy(source: Path, target: Path) -> None:
    """Copy the bytes as they are, whatever the suffixes say."""
    with source.open("rb") as original, replacing(target) as file:
        shutil.copyfileobj(original, file)


@contextmanager
def rereadable(path: str) -> Iterator[str]:
    """`path` itself, or for a pipe a temporary copy of its content."""
    if path != "-" and (Path(path).is_file() or not Path(path).exists()):
        yield path
        return
    from shards import temporary

    with temporary.folder("piped.") as folder:
        with (folder / "copy").open("wb") as copied:
            copied.writelines(chunks(path))
        yield copied.name
