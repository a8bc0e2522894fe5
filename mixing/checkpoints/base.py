"""What every format of arrays offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from mixing import layout
from mixing.arrays import Array
from mixing.layout import Slot

Pieces = Callable[[Slot], Iterable[Array]]  # gives a slot's elements in flat pieces, row by row


class ArrayFile(ABC):
    """An open file. It raises `InputError`, with the file's name, for one that is damaged."""

    suffixes: ClassVar[tuple[str, ...]]  # under which it is written

    hollow: Any  # the model, with slots for its arrays
    metadata: Mapping[str, str] = {}

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]  # all that it reads

    @staticmethod
    @abstractmethod
    def recognises(path: Path) -> bool: ...

    @abstractmethod
    def read(self, slot: Slot, start: int, stop: int) -> Array:
        """Some of the elements, row by row."""

    def model(self) -> Any:
        return layout.filled(self.hollow, lambda slot: self.read(slot, 0, slot.size))

    def close(self) -> None:  # noqa: B027
        """Let go of the file."""

    @classmethod
    @abstractmethod
    def write(cls, path: Path, hollow: Any, pieces: Pieces, metadata: Mapping[str, str]) -> None:
        """The file is replaced only once it is whole."""

    @classmethod
    def save(cls, path: Path, model: Any) -> None:
        hollow, arrays = layout.hollowed(model)
        cls.write(path, hollow, lambda slot: [arrays[slot.name].reshape(-1)], {})
