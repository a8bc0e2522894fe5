"""The source files of a user's trainer: which they are, and running them as they now are on disk."""

import ast
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from pipeline.run import digests
from shards.errors import InputError

_NOT_THE_USERS = {"__main__", "pipeline", "mixing", "shards", *sys.stdlib_module_names}


def _find(name: str) -> ModuleSpec | None:
    """Where a module lies. Unlike `importlib.util.find_spec`, this runs none of the packages that hold it."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return PathFinder.find_spec(name)
    package = _find(parent)
    folders = package and package.submodule_search_locations
    return PathFinder.find_spec(last, list(folders)) if folders else None


def own_source(name: str, file: str | None = None) -> Path | None:
    """The Python file of a module, unless that is installed or is one of ours. Without `file`, it is looked for."""
    if name.partition(".")[0] in _NOT_THE_USERS:
        return None
    file = file or getattr(_find(name), "origin", None)
    if not file or not file.endswith(".py"):
        return None
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    path = Path(file).absolute()
    is_installed = "site-packages" in path.parts or any(path.is_relative_to(folder) for folder in installed)
    return None if is_installed else path


def _with_packages(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _imports(name: str, path: Path) -> Iterator[str]:
    """All that may be a module among the names that a file's import statements hold, also within functions."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # importing it says what is wrong
    package = name.split(".") if path.name == "__init__.py" else name.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package):
            start = package[: len(package) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


class _SourceLoader(SourceFileLoader):
    """Ignores cached bytecode, which Python takes for current after an edit within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class TrainerCode:
    """The module that `--trainer` names, and the user's own modules that it imports, directly or not.

    A caller's interpreter may hold older versions of them. Within `active` it sees these instead, so that the driver
    runs the same code as the workers.
    """

    def __init__(self, trainer: str) -> None:
        place, _, self.attribute = trainer.rpartition(":")
        if not place or not self.attribute:
            raise InputError(f"the trainer '{trainer}' is not of the form module:name or file.py:name")
        self._trainer, self._name = trainer, place
        self._modules: dict[str, ModuleType] = {}
        self.sources: dict[str, Path] = {}  # by module
        folder = str(Path(place).resolve().parent if place.endswith(".py") else Path.cwd())
        if folder not in sys.path:
            sys.path.append(folder)  # last, so that it cannot hide a package
        importlib.invalidate_caches()
        if place.endswith(".py"):  # under a name of its own, since the file may well be called pipeline.py
            self._name = f"shardtune_trainer_{digests.of_file(place)[:12]}"
            self.sources[self._name] = Path(place).resolve()
        self._collect(list(_imports(self._name, Path(place))) if self.sources else [place])

    def _collect(self, waiting: list[str]) -> None:
        seen = set[str]()
        while waiting:
            for name in set(_with_packages(waiting.pop())) - seen:
                seen.add(name)
                if path := own_source(name):
                    self.sources[name] = path
                    waiting += _imports(name, path)

    @property
    def imported(self) -> dict[str, Path]:
        """The sources apart from the trainer's own module."""
        return {name: path for name, path in sorted(self.sources.items()) if name != self._name}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """What `sys.meta_path` asks of a finder."""
        if name not in self.sources:
            return None
        file = str(self.sources[name])
        return importlib.util.spec_from_file_location(name, file, loader=_SourceLoader(name, file))

    def _exchange(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Put `modules` in the place of the user's packages in `sys.modules`, and return those."""
        packages = {name.partition(".")[0] for name in self.sources}
        inside = tuple(f"{package}." for package in packages)
        taken = [name for name in list(sys.modules) if name in packages or name.startswith(inside)]
        replaced = {name: sys.modules.pop(name) for name in taken}
        sys.modules.update(modules)
        return replaced

    @contextmanager
    def active(self) -> Iterator[None]:
        callers = self._exchange(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._exchange(callers)

    def module(self) -> ModuleType:
        """Call this within `active`."""
        try:
            return importlib.import_module(self._name)
        except (ImportError, SyntaxError) as error:
            raise InputError(f"the trainer '{self._trainer}' cannot be loaded: {error}") from error
