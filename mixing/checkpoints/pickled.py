"""The files of `torch.save`. They are read with `weights_only`, so no code in them runs."""

import mmap
import pickle
import re
import zipfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mixing import layout, trees
from mixing.arrays import Array, import_torch, is_sparse, to_tensor
from mixing.checkpoints.base import Checkpoint, Pieces
from mixing.checkpoints.npz import ARCHIVE_MARKS
from mixing.layout import Slot
from shards import streams
from shards.errors import InputError

_OLDER_MARK = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"  # of files that are no archives
_MOST_MAPPED = 48 << 20  # bytes; what was touched counts as the process's memory until the file is mapped anew


def _load(path: Path, *, mapped: bool) -> Any:
    torch = import_torch(f"{path}: reading it")
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        what = f"an object of {named[1]}" if named else "more than tensors and plain values"
        raise InputError(f"{path}: holds {what}, and reading that could run code; save only its state dict") from None
    except (RuntimeError, OSError, EOFError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path}: not a readable PyTorch file ({str(error).partition('.')[0]})") from None


class Pickled(Checkpoint):
    """Maps the file into memory, and does so anew every so often."""

    suffixes = (".pt", ".pth")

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
        """PyTorch writes the file with room for the elements, which are then filled in."""
        serialization = import_torch(f"{path}: writing it").serialization
        slots = layout.slots_of(hollow)
        empty = _as_tensors(layout.filled(hollow, lambda slot: np.empty(slot.size, slot.dtype)))
        with streams.replacing(path) as file, serialization.set_default_mmap_options(mmap.MAP_SHARED):
            with serialization.skip_data():
                serialization.save(empty, file)
            file.flush()
            written = cls(Path(file.name))
            for slot in dict.fromkeys(slots.values()):
                start = 0
                for piece in pieces(slot):
                    written.read(slot, start, start + len(piece))[:] = piece
                    start += len(piece)

    @classmethod
    def save(cls, path: Path, model: Any) -> None:
        torch = import_torch(f"{path}: writing it")
        with streams.replacing(path) as file:
            torch.save(_as_tensors(model), file)


def _as_tensors(model: Any) -> Any:
    """Anything else could not be read without running code."""

    def converted(name: str, leaf: Any) -> Any:
        if is_sparse(leaf):
            raise InputError(f"'{name}' is a sparse matrix of scipy, which needs .npz or .safetensors")
        return (
            to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf.item() if isinstance(leaf, np.generic) else leaf
        )

    return trees.mapped(model, converted)
