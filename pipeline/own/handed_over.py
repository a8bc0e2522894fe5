"""A trainer and data that `tune` is given as objects. The options get the names of files in their place."""

import io
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from mixing.arrays import is_array, is_sparse
from shards import streams, temporary
from shards.errors import InputError

SUFFIX = ".pickle"
_DATASET = ".given-dataset"  # ends the name of an empty file that stands for one
_ONLY_LINES = "each example must be a string, unless all are in a dataset with __getitem__ and __len__"

_datasets: dict[str, Any] = {}  # of the calls under way, by those names


def search_path() -> list[str]:
    """Where the caller finds modules, for a worker's `extend_path`."""
    return [str(Path(folder).absolute()) for folder in sys.path]


def extend_path(folders: Iterable[str]) -> None:
    """Last, so that none of them can hide a package."""
    sys.path += [folder for folder in folders if folder not in sys.path]


def _write_trainer(trainer: object, path: Path) -> None:
    from pipeline.own.pickling import Pickler, by_value, fingerprint

    with by_value(trainer, "the trainer"):
        Pickler(pickled := io.BytesIO()).dump(trainer)
        streams.write(path, pickle.dumps((fingerprint(trainer), search_path(), pickled.getvalue())))


def _write_lines(name: str, lines: Iterable[Any], path: Path) -> None:
    """With a byte order mark, so that `encoding` does not apply."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(lines):
            if not isinstance(line, str):
                raise InputError(f"{name}[{number}] is of type {type(line).__name__}; {_ONLY_LINES}")
            if "\n" in (line := line.removesuffix("\n")):
                raise InputError(f"{name}[{number}] holds a line break; each example must be one line")
            try:
                file.write(f"{line}\n")
            except UnicodeEncodeError as error:
                raise InputError(f"{name}[{number}] is not valid Unicode: {error.reason}") from None


def _holds_lines(name: str, value: Any) -> bool:
    """Otherwise it is a map-style dataset."""
    if hasattr(value, "columns") or (isinstance(value, tuple) and value and all(map(is_array, value))):
        cure = "give its rows, as an array, a list or a TensorDataset"
        raise InputError(f"{name} is a {type(value).__name__} of columns; {cure}")
    has_places = hasattr(value, "__getitem__") and hasattr(value, "__len__") and getattr(value, "ndim", 1) != 0
    if isinstance(value, Mapping | set | bytes) or is_sparse(value) or not (has_places or isinstance(value, Iterable)):
        raise InputError(f"{name} must be a path, a sequence of lines or a map-style dataset; found {value!r:.60}")
    return not has_places or (isinstance(value, Iterable) and isinstance(next(iter(value), ""), str))


def is_dataset(path: str | None) -> bool:
    return bool(path and path.endswith(_DATASET))


def dataset(path: str | None) -> Any:
    """In the driver: the dataset for which a name stands, or None if that is the name of a plain file."""
    if is_dataset(path) and path not in _datasets:
        raise InputError(f"{path}: no input may have a name that ends in {_DATASET}")
    return _datasets.get(path or "")


@contextmanager
def as_files(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The options, with temporary files in the place of the trainer and of the data that were given as objects."""
    named = ("trainer", "input", "dev", "test")
    objects = {name: options[name] for name in named if not isinstance(options.get(name, ""), str | os.PathLike)}
    if not objects:
        yield dict(options)
        return
    with temporary.folder("given.") as folder, ExitStack() as stack:
        files = {name: str(Path(folder, name)) for name in objects}
        for name, value in objects.items():
            if name == "trainer":
                _write_trainer(value, Path(folder, f"trainer{SUFFIX}"))
                files[name] += f"{SUFFIX}:{getattr(value, '__name__', type(value).__name__)}"
            elif _holds_lines(name, value):
                _write_lines(name, value, Path(files[name]))
            elif "trainer" not in options:
                raise InputError(f"{name} must hold strings; only a TorchTrainer takes other examples")
            else:  # it may be large, so it is written only once, into the work folder
                files[name] += _DATASET
                Path(files[name]).touch()
                _datasets[files[name]] = value
                stack.callback(_datasets.pop, files[name])
        yield {**options, **files}


class PickledCode:
    """A trainer that was given as an object. It offers what `TrainerCode` does."""

    imported: Mapping[str, Path] = {}

    def __init__(self, path: Path, attribute: str) -> None:
        self.attribute = attribute
        self.digest, folders, self._pickled = pickle.loads(path.read_bytes())
        extend_path(folders)

    @contextmanager
    def active(self) -> Iterator[None]:
        yield

    def module(self) -> SimpleNamespace:
        """Each call unpickles anew, so that no task sees what another has done to the trainer."""
        try:
            return SimpleNamespace(**{self.attribute: pickle.loads(self._pickled)})
        except ImportError as error:
            raise InputError(f"the trainer '{self.attribute}' cannot be loaded in a worker: {error}") from error
