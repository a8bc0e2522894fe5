"""A trainer and data that `tune` is given as objects. They become files, so that workers and a later call find them."""

import hashlib
import io
import os
import pickle
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from mixing.arrays import is_tensor, to_numpy
from pipeline.own.code import own_source
from shards import streams, temporary
from shards.errors import InputError

SUFFIX = ".pickle"

# Fingerprints are stored, and hold the name of the module of a trainer's base class. So that name is fixed here.
_STORED_NAMES = {"pipeline.pytorch.api": "pipeline.trainers.pytorch.api"}


def _fingerprint(trainer: object) -> str:
    """A digest of the code and the values that the trainer holds, without what differs from process to process."""
    import cloudpickle

    files = {getattr(module, "__file__", None) for module in (sys.modules["__main__"], _module_of(trainer))}

    def stable(value: Any) -> bytes | None:
        """Bytes that are made anew each time, as a pickle would otherwise show which objects are one and the same."""
        if isinstance(value, CodeType):
            return repr((value.co_code, value.co_names, [stable(each) or each for each in value.co_consts])).encode()
        if isinstance(value, str):  # cloudpickle gives each class a random id
            varies = value in files or re.fullmatch(r"[0-9a-f]{32}", value)
            return ascii("" if varies else _STORED_NAMES.get(value, value)).encode()
        if isinstance(value, set | frozenset):
            return repr(sorted(map(repr, value))).encode()
        return hashlib.sha256(to_numpy(value).tobytes()).digest() if is_tensor(value) else None

    pickler = type("Pickler", (cloudpickle.Pickler,), {"persistent_id": staticmethod(stable)})
    pickler(content := io.BytesIO()).dump(trainer)
    return hashlib.sha256(content.getvalue()).hexdigest()


def _module_of(trainer: object) -> ModuleType | None:
    return sys.modules.get(getattr(trainer, "__module__", ""))


def _write_trainer(trainer: object, path: Path) -> None:
    """Its own module goes along by value, so that workers need not find it, and an edit to it shows."""
    import cloudpickle

    module = _module_of(trainer)
    by_value = module and module.__name__ != "__main__" and own_source(module.__name__, getattr(module, "__file__", ""))
    if by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        folders = [str(Path(folder).absolute()) for folder in sys.path]
        streams.write(path, pickle.dumps((_fingerprint(trainer), folders, cloudpickle.dumps(trainer))))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(f"the trainer cannot be sent to the workers: {error}") from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _write_lines(name: str, lines: Iterable[Any], path: Path) -> None:
    """With a byte order mark, so that `encoding` does not apply."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(lines):
            if not isinstance(line, str):
                raise InputError(f"{name}[{number}] is of type {type(line).__name__}; each example must be a string")
            if "\n" in (line := line.removesuffix("\n")):
                raise InputError(f"{name}[{number}] holds a line break; each example must be one line")
            try:
                file.write(f"{line}\n")
            except UnicodeEncodeError as error:
                raise InputError(f"{name}[{number}] is not valid Unicode: {error.reason}") from None


@contextmanager
def as_files(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The options, with temporary files in the place of the trainer and of the lines that were given as objects."""
    named = ("trainer", "input", "dev", "test")
    objects = {name: options[name] for name in named if not isinstance(options.get(name, ""), str | os.PathLike)}
    if not objects:
        yield dict(options)
        return
    with temporary.folder("given.") as folder:
        files = {name: str(Path(folder, name)) for name in objects}
        for name, value in objects.items():
            if name == "trainer":
                _write_trainer(value, Path(folder, f"trainer{SUFFIX}"))
                files[name] += f"{SUFFIX}:{getattr(value, '__name__', type(value).__name__)}"
            elif isinstance(value, Iterable) and not isinstance(value, Mapping | set | bytes):
                _write_lines(name, value, Path(files[name]))
            else:
                raise InputError(f"{name} must be a path or a sequence of lines; found {value!r:.60}")
        yield {**options, **files}


class PickledCode:
    """A trainer that was given as an object. It offers what `TrainerCode` does."""

    imported: Mapping[str, Path] = {}

    def __init__(self, path: Path, attribute: str) -> None:
        self.attribute = attribute
        self.digest, folders, self._pickled = pickle.loads(path.read_bytes())
        sys.path += [folder for folder in folders if folder not in sys.path and folder != str(Path.cwd())]

    @contextmanager
    def active(self) -> Iterator[None]:
        yield

    def module(self) -> SimpleNamespace:
        """Each call unpickles anew, so that no task sees what another has done to the trainer."""
        try:
            return SimpleNamespace(**{self.attribute: pickle.loads(self._pickled)})
        except ImportError as error:
            raise InputError(f"the trainer '{self.attribute}' cannot be loaded in a worker: {error}") from error
