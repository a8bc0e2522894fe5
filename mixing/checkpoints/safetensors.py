"""Hugging Face's safetensors, in one file or in several parts with an index.

Its own library maps whole files and writes only from memory, which takes over ten times the memory in averaging.
The format is a length of 8 bytes, a header in JSON that places each array, and the little-endian elements.
"""

import json
import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mixing import layout
from mixing.arrays import Array, type_named
from mixing.checkpoints.base import Checkpoint, Pieces
from mixing.layout import Slot
from shards import streams
from shards.errors import InputError

_LAYOUT = "shardtune"  # its key in the metadata
_MOST_HEADER = 100_000_000  # bytes, as in the library
_TYPES = {
    **{f"{code}{bits}": f"{name}{bits}" for code, name in (("I", "int"), ("U", "uint")) for bits in (8, 16, 32, 64)},
    **{"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool"},
    **{"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"},
}


class Safetensors(Checkpoint):
    """Gives tensors, unless PyTorch is missing or the file says that it is numpy's."""

    suffixes = (".safetensors",)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._places, self._files = dict[str, tuple[int, int]](), list[int]()  # a descriptor and an offset, by name
        slots, part = dict[str, Slot](), path
        try:
            index = json.loads(path.read_bytes())["weight_map"] if path.suffix == ".json" else None
            for part in [path.with_name(name) for name in dict.fromkeys(index.values())] if index else [path]:
                slots |= self._open_part(part)
            part, metadata = path, dict(self.metadata)
            self.hollow = layout.from_json(metadata.pop(_LAYOUT)) if _LAYOUT in metadata else slots
            self.metadata = metadata
            wanted = {name: slots[name] for name in index or ()} | layout.slots_of(self.hollow)
            if any((slot.shape, slot.dtype) != (slots[name].shape, slots[name].dtype) for name, slot in wanted.items()):
                raise ValueError("its layout does not fit its arrays")
        except (ValueError, KeyError, TypeError, AttributeError, OSError) as error:
            self.close()
            cause = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "strerror", error)
            raise InputError(f"{part}: not a readable safetensors file ({cause})") from None

    def _open_part(self, path: Path) -> dict[str, Slot]:
        self._files.append(file := os.open(path, os.O_RDONLY))
        length = int.from_bytes(os.pread(file, 8, 0), "little")
        room = os.fstat(file).st_size - 8 - length
        if room < 0 or length > _MOST_HEADER:
            raise ValueError("it is truncated, or of another format")
        header, slots = json.loads(os.pread(file, length, 8)), {}
        self.metadata = header.pop("__metadata__", None) or self.metadata
        as_tensors = self.metadata.get("format") != "np" and find_spec("torch") is not None
        for name, entry in header.items():
            if entry["dtype"] not in _TYPES:
                raise ValueError(f"'{name}' has the type {entry['dtype']}")
            slot = slots[name] = Slot(name, tuple(entry["shape"]), type_named(_TYPES[entry["dtype"]]), as_tensors)
            start, stop = entry["data_offsets"]
            if not 0 <= start <= stop <= room or stop - start != slot.size * slot.dtype.itemsize:
                raise ValueError(f"it is truncated or damaged at '{name}'")
            self._places[name] = file, 8 + length + start
        return slots

    @staticmethod
    def recognises(path: Path) -> bool:
        if path.name.endswith(".safetensors.index.json") and path.is_file():
            return True
        if not streams.starts_with(path, b""):
            return False
        with path.open("rb") as file:
            head = file.read(9)
        return head[4:] == b"\0\0\0\0{" or (path.suffix == ".safetensors" and b"\0" in head)

    def read(self, slot: Slot, start: int, stop: int) -> Array:
        (file, offset), array = self._places[slot.name], np.empty(stop - start, slot.dtype)
        rest, offset = array.view(np.uint8), offset + start * array.itemsize
        while len(rest):
            if not (count := os.preadv(file, [rest.data], offset)):
                raise InputError(f"{self.path}: was cut while it was being read")
            rest, offset = rest[count:], offset + count
        return array

    def close(self) -> None:
        while self._files:
            os.close(self._files.pop())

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
