"""Pickling what `tune` is given as an object, and knowing it again in a later call."""

import hashlib
import importlib
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from mixing.arrays import is_tensor, to_numpy
from pipeline.own.code import own_source
from shards.errors import InputError

# Fingerprints are stored, and hold the name of the module of a trainer's base class. So that name stays as it was.
_MOVED_BASE = re.compile(r"^pipeline\.(?=\w+\.api$)")


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Mends where cloudpickle and PyTorch do not agree."""

    def reducer_override(self, value: Any) -> Any:
        # A function that names `torch` and any attribute `classes` or `ops` takes along such a stand-in for a module.
        if isinstance(value, ModuleType) and type(value) is not ModuleType and sys.modules.get(value.__name__) is value:
            return importlib.import_module, (value.__name__,)
        # The first optimizer of a class wraps its method `step`, and will do so again in a worker.
        if isinstance(value, FunctionType) and getattr(value, "hooked", False):
            value = getattr(value, "__wrapped__", value)
        return super().reducer_override(value)


def fingerprint(trainer: object) -> str:
    """A digest of the code and the values that an object holds, without what differs from process to process."""
    files = {getattr(module, "__file__", None) for module in (sys.modules["__main__"], _module_of(trainer))}

    def stable(value: Any) -> bytes | None:
        """Bytes that are made anew each time, as a pickle would otherwise show which objects are one and the same."""
        if isinstance(value, CodeType):
            return repr((value.co_code, value.co_names, [stable(each) or each for each in value.co_consts])).encode()
        if isinstance(value, str):  # cloudpickle gives each class a random id
            varies = value in files or re.fullmatch(r"[0-9a-f]{32}", value)
            return ascii("" if varies else _MOVED_BASE.sub("pipeline.trainers.", value)).encode()
        if isinstance(value, set | frozenset):
            return repr(sorted(map(repr, value))).encode()
        return hashlib.sha256(to_numpy(value).tobytes()).digest() if is_tensor(value) else None

    pickler = type("Pickler", (Pickler,), {"persistent_id": staticmethod(stable)})
    pickler(SimpleNamespace(write=(digest := hashlib.sha256()).update)).dump(trainer)
    return digest.hexdigest()


def _module_of(trainer: object) -> ModuleType | None:
    return sys.modules.get(getattr(trainer, "__module__", ""))


@contextmanager
def by_value(given: object, name: str) -> Iterator[None]:
    """Pickle it within this. Its own module goes along, so that workers need not find it, and an edit to it shows."""
    module = _module_of(given)
    is_own = module and module.__name__ != "__main__" and own_source(module.__name__, getattr(module, "__file__", ""))
    if is_own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(f"{name} cannot be sent to the workers: {error}") from None
    finally:
        if is_own:
            cloudpickle.unregister_pickle_by_value(module)
