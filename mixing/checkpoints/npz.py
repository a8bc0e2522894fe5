"""numpy's archive of arrays. A model that is not plain has its layout as a further member."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mixing import layout, trees
from mixing.arrays import Array, is_sparse
from mixing.checkpoints.base import ArrayFile, Pieces
from mixing.layout import Slot
from shards import streams
from shards.errors import InputError

ARCHIVE_MARKS = (b"PK\x03\x04", b"PK\x05\x06")

_LAYOUT = "shardtune.json"
_LIST_MARK = b"shardtune: a list of arrays"  # the archive's comment
# What zipfile raises, and numpy while it parses an array's header.
_DAMAGED = (ValueError, EOFError, OSError, RuntimeError, KeyError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)
_OF_SCIPY = {"format.npy", "shape.npy", "data.npy"}  # among the members that scipy.sparse.save_npz writes


class Npz(ArrayFile):
    """Holds in memory only the array that was read last."""

    suffixes = (".npz",)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._last: tuple[Slot, Array] | None = None
        self._matrix: Any = None  # in a file of scipy's own
        with self._reading():
            self._archive = zipfile.ZipFile(path)
        names = self._archive.namelist()
        if strange := [name for name in names if not name.endswith(".npy") and name != _LAYOUT]:
            self.close()
            raise InputError(f"{path}: is a zip archive, but no .npz file: its member '{strange[0]}' is no array")
        with self._reading():
            if _LAYOUT in names:
                self.hollow = layout.from_json(self._archive.read(_LAYOUT))
            elif _OF_SCIPY.issubset(names) and self._slot("format.npy").dtype.kind in "SU":
                import scipy.sparse

                self._matrix = scipy.sparse.load_npz(path)
                getattr(self._matrix, "check_format", lambda: None)()
                self.hollow = layout.hollowed(self._matrix)[0]
            else:
                slots = {slot.name: slot for slot in map(self._slot, names)}
                self.hollow = list(slots.values()) if self._archive.comment == _LIST_MARK else slots

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGED, MemoryError) as error:
            raise InputError(f"{self.path}: not a readable .npz file ({error})") from None

    def _slot(self, member: str) -> Slot:
        with self._archive.open(member) as file:
            is_first = np.lib.format.read_magic(file) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
            shape, _, dtype = read(file)
        if not dtype.hasobject and math.prod(shape) * dtype.itemsize > self._archive.getinfo(member).file_size:
            raise ValueError(f"'{member}' is too short for its shape, {shape}")
        return Slot(member.removesuffix(".npy"), shape, dtype, is_tensor=False)

    @staticmethod
    def recognises(path: Path) -> bool:
        return streams.starts_with(path, *ARCHIVE_MARKS)

    def read(self, slot: Slot, start: int, stop: int) -> Array:
        if not self._last or self._last[0] != slot:
            with self._reading(), self._archive.open(f"{slot.name}.npy") as file:
                self._last = slot, np.lib.format.read_array(file).reshape(slot.size).view(slot.dtype)
        return self._last[1][start:stop]

    def model(self) -> Any:
        return super().model() if self._matrix is None else self._matrix

    def close(self) -> None:
        self._archive.close()

    @classmethod
    def write(cls, path: Path, hollow: Any, pieces: Pieces, metadata: Mapping[str, str]) -> None:
        """Unlike np.savez, this takes any name and stores no time, so equal models give equal files."""
        is_list, slots = isinstance(hollow, list | tuple), dict.fromkeys(layout.slots_of(hollow).values())
        parts = hollow if is_list else hollow.values() if isinstance(hollow, Mapping) else [None]
        is_plain = all(isinstance(p, Slot) and not p.is_tensor and p.dtype.isbuiltin < 2 for p in parts)
        with streams.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.comment = _LIST_MARK if is_plain and is_list else b""
            if not is_plain:
                archive.writestr(zipfile.ZipInfo(_LAYOUT), layout.to_json(hollow))
            for place, slot in enumerate(slots):
                name = f"arr_{place}" if is_plain and is_list else slot.name
                if slot.dtype.hasobject:
                    raise InputError(f"the array '{slot.name}' holds objects, not numbers")
                stored = slot.dtype if slot.dtype.isbuiltin < 2 else np.dtype(f"u{slot.dtype.itemsize}")
                header = {"descr": np.lib.format.dtype_to_descr(stored), "fortran_order": False, "shape": slot.shape}
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    member.writelines(piece.tobytes() for piece in pieces(slot))

    @classmethod
    def save(cls, path: Path, model: Any) -> None:
        if is_sparse(model) and model.format not in ("lil", "dok"):  # which scipy does not save
            import scipy.sparse

            with streams.replacing(path) as file:
                scipy.sparse.save_npz(file, model)
            return
        if trees.is_plain(model):
            is_mapping = isinstance(model, Mapping)
            model = {str(k): np.asarray(v) for k, v in model.items()} if is_mapping else list(map(np.asarray, model))
        super().save(path, model)
