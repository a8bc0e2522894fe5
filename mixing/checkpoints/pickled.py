"""The files of `torch.save`. They are read with `weights_only`, so no code in them runs."""

import os
import pickle
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mixing import layout, trees
from mixing.arrays import Array, import_torch, is_sparse, to_tensor
from mixing.checkpoints.base import ArrayFile, Pieces
from mixing.checkpoints.npz import ARCHIVE_MARKS
from mixing.layout import Slot
from shards import streams
from shards.errors import InputError

_OLDER_MARK = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"  # of files that are no archives
_LENGTHS_AT = 26  # in the header of a zip member: those of its name and its extra field, which the content follows
_DESCRIPTOR_MARK = b"PK\x07\x08"
_MOST_MAPPED = 48 << 20  # bytes; what was touched counts as the process's memory until the file is mapped anew


def _load(path: Path, *, mapped: bool) -> Any:
    from argparse import Namespace  # holds fairseq's settings, and has no behaviour

    torch = import_torch(f"{path}: reading it")
    try:
        with torch.serialization.safe_globals(
            [] if Namespace in torch.serialization.get_safe_globals() else [Namespace]
        ):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        what = f"an object of {named[1]}" if named else "more than tensors and plain values"
        raise InputError(f"{path}: holds {what}, and reading that could run code; save only its state dict") from None
    except (RuntimeError, OSError, EOFError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path}: not a readable PyTorch file ({str(error).partition('.')[0]})") from None


class Pickled(ArrayFile):
    """Maps the file into memory, and does so anew every so often."""

    suffixes = (".pt", ".pth", ".ckpt", ".bin")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_archive, self._touched = streams.starts_with(path, *ARCHIVE_MARKS), 0
        self._arrays = dict[str, Array]()

    @cached_property
    def hollow(self) -> Any:
        return self._map()

    def _map(self) -> Any:
        self._arrays, self._touched = {}, 0
        hollow, self._arrays = layout.hollowed(_load(self.path, mapped=self._is_archive))
        return hollow

    @staticmethod
    def recognises(path: Path) -> bool:
        if not streams.starts_with(path, *ARCHIVE_MARKS):
            return streams.starts_with(path, _OLDER_MARK)
        try:
            with zipfile.ZipFile(path) as archive:
                return any(name.endswith("/data.pkl") for name in archive.namelist())
        except (zipfile.BadZipFile, OSError, ValueError, RuntimeError):
            return path.suffix != ".npz"

    def read(self, slot: Slot, start: int, stop: int) -> Array:
        if not self._arrays or (self._is_archive and self._touched > _MOST_MAPPED):
            self._map()
        self._touched += (stop - start) * slot.dtype.itemsize
        array = self._arrays[slot.name]
        return array.reshape(-1)[start:stop] if array.flags.c_contiguous else array.flat[start:stop]

    def model(self) -> Any:
        return _load(self.path, mapped=False)

    def close(self) -> None:
        self._arrays = {}

    @classmethod
    def write(cls, path: Path, hollow: Any, pieces: Pieces, metadata: Mapping[str, str]) -> None:
        """PyTorch writes the archive with room for the elements. These and their checksums are then filled in."""
        serialization = import_torch(f"{path}: writing it").serialization
        slots = dict.fromkeys(layout.slots_of(hollow).values())
        empty = layout.filled(hollow, lambda slot: np.empty(slot.size, slot.dtype))
        with streams.replacing(path) as file:
            with serialization.skip_data():
                _save(path, empty, file)
            with zipfile.ZipFile(file, "a") as archive:
                members = [member for member in archive.infolist() if re.search(r"/data/\d+$", member.filename)]
                if [each.file_size for each in members] != [slot.size * slot.dtype.itemsize for slot in slots]:
                    raise InputError(f"{path}: cannot be written, as the model has tensors outside dicts and lists")
                for member, slot in zip(members, slots, strict=True):
                    _fill(file, member, pieces(slot))
                archive.comment = b""  # a change, after which zipfile writes the directory anew

    @classmethod
    def save(cls, path: Path, model: Any) -> None:
        with streams.replacing(path) as file:
            _save(path, model, file)


def _save(path: Path, model: Any, file: BinaryIO) -> None:
    try:
        import_torch(f"{path}: writing it").save(_as_tensors(model), file)
    except RuntimeError as error:
        if isinstance(error.__context__, OSError):  # such as a full disk, which PyTorch's own error hides
            raise error.__context__ from None
        raise


def _fill(file: BinaryIO, member: zipfile.ZipInfo, pieces: Iterable[Array]) -> None:
    """Write the content of a member, and its checksum, which stands both after it and in the directory."""
    file.seek(member.header_offset + _LENGTHS_AT)
    file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
    member.CRC = 0
    for piece in pieces:
        content = np.ascontiguousarray(piece).view(np.uint8).data
        member.CRC = zlib.crc32(content, member.CRC)
        file.write(content)
    if member.file_size and file.read(4) == _DESCRIPTOR_MARK:
        file.write(struct.pack("<I", member.CRC))


def _as_tensors(model: Any) -> Any:
    """Anything else could not be read without running code."""

    def converted(name: str, leaf: Any) -> Any:
        if is_sparse(leaf):
            raise InputError(f"'{name}' is a sparse matrix of scipy, which needs .npz or .safetensors")
        return (
            to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf.item() if isinstance(leaf, np.generic) else leaf
        )

    return trees.mapped(model, converted)
