"""Hugging Face's safetensors, whose library reads and checks the header.

The elements are read and written here, a piece at a time. The library's slices keep the whole file mapped and
lack float8, and it writes only from memory.
"""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from mixing import layout
from mixing.arrays import Array, type_named
from mixing.checkpoints.base import ArrayFile, Pieces
from mixing.layout import Slot
from shards import streams
from shards.errors import InputError

_LAYOUT = "shardtune"  # its key in the metadata
_TYPES = {
    **{f"{code}{bits}": f"{name}{bits}" for code, name in (("I", "int"), ("U", "uint")) for bits in (8, 16, 32, 64)},
    **{"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool"},
    **{"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"},
}


class Safetensors(ArrayFile):
    """Gives tensors, unless PyTorch is missing or the file says that it is numpy's."""

    suffixes = (".safetensors",)

    def __init__(self, path: Path) -> None:
        from safetensors import SafetensorError, safe_open

        super().__init__(path)
        try:
            with safe_open(path, "np") as file:
                metadata = dict(sorted((file.metadata() or {}).items()))
                stored = {name: file.get_slice(name) for name in file.offset_keys()}
            as_tensors = metadata.get("format") != "np" and find_spec("torch") is not None
            slots = {
                name: Slot(name, tuple(array.get_shape()), type_named(_TYPES[array.get_dtype()]), as_tensors)
                for name, array in stored.items()
            }
            self.hollow = layout.from_json(metadata.pop(_LAYOUT)) if _LAYOUT in metadata else slots
            for name, slot in layout.slots_of(self.hollow).items():
                if name not in slots or (slot.shape, slot.dtype) != (slots[name].shape, slots[name].dtype):
                    raise ValueError("its layout does not fit its arrays")
        except (SafetensorError, ValueError, KeyError, OSError) as error:
            cause = f"it has the type {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: not a readable safetensors file ({cause})") from None
        sizes = [slot.size * slot.dtype.itemsize for slot in slots.values()]  # the arrays end the file, without gaps
        self._offsets = dict(zip(slots, accumulate(sizes, initial=path.stat().st_size - sum(sizes)), strict=False))
        self.metadata = metadata

    @staticmethod
    def recognises(path: Path) -> bool:
        if not streams.starts_with(path, b""):
            return False
        with path.open("rb") as file:
            head = file.read(9)
        return head[4:] == b"\0\0\0\0{" or (path.suffix == ".safetensors" and b"\0" in head)

    def read(self, slot: Slot, start: int, stop: int) -> Array:
        array = np.empty(stop - start, slot.dtype)
        with self.path.open("rb") as file:
            file.seek(self._offsets[slot.name] + start * array.itemsize)
            if file.readinto(array.view(np.uint8).data) < array.nbytes:
                raise InputError(f"{self.path}: was cut while it was being read")
        return array

    @classmethod
    def write(cls, path: Path, hollow: Any, pieces: Pieces, metadata: Mapping[str, str]) -> None:
        """A tied tensor is written under each of its names, so that every loader finds it."""
        named, codes = layout.slots_of(hollow), {name: code for code, name in _TYPES.items()}
        form = "pt" if any(slot.is_tensor for slot in named.values()) else "np"
        metadata = {"format": form, **metadata}
        if not isinstance(hollow, Mapping) or dict(hollow) != {slot.name: slot for slot in named.values()}:
            metadata[_LAYOUT] = layout.to_json(hollow)
        named = dict(sorted(named.items(), key=lambda item: -item[1].dtype.itemsize))  # so that all are aligned
        header, size = dict[str, Any](__metadata__=metadata), 0
        for name, slot in named.items():
            if slot.dtype.name not in codes or not slot.dtype.isnative:
                raise InputError(f"{path}: cannot hold '{name}', which has the type {slot.dtype}")
            start, size = size, size + slot.size * slot.dtype.itemsize
            header[name] = {"dtype": codes[slot.dtype.name], "shape": slot.shape, "data_offsets": [start, size]}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with streams.replacing(path) as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for slot in named.values():
                file.writelines(np.ascontiguousarray(piece).view(np.uint8).data for piece in pieces(slot))
