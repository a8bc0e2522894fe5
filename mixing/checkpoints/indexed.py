"""A model in several parts, with the index in which Hugging Face's libraries list them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mixing.arrays import Array
from mixing.checkpoints.base import ArrayFile, Pieces
from mixing.checkpoints.pickled import Pickled
from mixing.checkpoints.safetensors import Safetensors
from mixing.layout import Slot
from shards.errors import InputError


def parts_of(index: Path) -> dict[str, Path]:
    """The file of each array."""
    try:
        return {name: index.with_name(part) for name, part in json.loads(index.read_bytes())["weight_map"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, OSError, RecursionError) as error:
        raise InputError(f"{index}: not a readable index of a model's parts ({error})") from None


class Indexed(ArrayFile):
    """Is only read. One part at a time holds memory."""

    suffixes = ()

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        form = Safetensors if ".safetensors." in path.name else Pickled
        places = parts_of(path)
        parts = {file: form(file) for file in dict.fromkeys(places.values())}
        self._parts = {name: parts[file] for name, file in places.items()}
        self._last: ArrayFile | None = None
        self.files += parts
        self.hollow = {}
        for name, part in self._parts.items():
            if name not in part.hollow:
                raise InputError(f"{part.path}: lacks '{name}', which {path.name} places there")
            self.hollow[name], self.metadata = part.hollow[name], part.metadata

    @staticmethod
    def recognises(path: Path) -> bool:
        return ".index." in path.name and path.suffix == ".json" and path.is_file()

    def read(self, slot: Slot, start: int, stop: int) -> Array:
        if self._parts[slot.name] is not self._last:
            self.close()
        self._last = self._parts[slot.name]
        return self._last.read(slot, start, stop)

    def close(self) -> None:
        if self._last:
            self._last.close()

    @classmethod
    def write(cls, path: Path, hollow: Any, pieces: Pieces, metadata: Mapping[str, str]) -> None:
        raise NotImplementedError("no suffix chooses this format")
