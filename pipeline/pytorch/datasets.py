"""A map-style dataset that `tune` was given: how a run knows it again, and how it reaches the workers.

It is pickled once, with its arrays and tensors apart. Each worker maps that file, so all share one copy of them.
"""

import dataclasses
import hashlib
import io
import mmap
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from torch.utils.data import TensorDataset

from mixing.arrays import Array, to_numpy
from pipeline.own.handed_over import extend_path, search_path
from pipeline.own.pickling import Pickler, by_value, fingerprint
from shards.errors import InputError

_ALIGNMENT = 16  # bytes
_PLAIN = (int, float, bool, str, bytes, type(None))


def takes_many_indices(dataset: Any) -> bool:
    """Whether a slice or a list of indices gives its examples already stacked. A subclass may do anything."""
    if type(dataset) in (np.ndarray, np.memmap):
        return dataset.dtype.kind in "biuf"
    tensors = dataset.tensors if type(dataset) is TensorDataset else [dataset]
    return all(type(each) is torch.Tensor and each.layout == torch.strided and not each.is_nested for each in tensors)


def _span(array: Array) -> tuple[Array, Array]:
    """The array, and the bytes from its first element to its last. It is copied only if it leaves most of them out."""
    size = array.itemsize + sum((count - 1) * step for count, step in zip(array.shape, array.strides, strict=True))
    if min(array.strides) < 0 or size > 2 * array.nbytes:
        array = np.ascontiguousarray(array)
    if array.flags.c_contiguous:
        return array, array.reshape(-1).view(np.uint8)
    first = array[(slice(1),) * array.ndim].reshape(1).view(np.uint8)
    return array, np.lib.stride_tricks.as_strided(first, (size,), (1,))


def _array(content: Any, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    if not isinstance(dtype, torch.dtype):
        return np.ndarray(shape, dtype, content, strides=strides)
    return torch.frombuffer(content, dtype=dtype).as_strided(shape, [step // dtype.itemsize for step in strides])


def _mapped(path: str, mode: Any, offset: int, *form: Any) -> Any:
    return _array(np.memmap(path, mode=mode, offset=offset), *form)


def _in_file(array: Any) -> tuple[str, str, int] | None:
    """Where a `numpy.memmap` lies in its file, if its elements are those of the file."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not (isinstance(whole, np.memmap) and whole.filename and whole.mode != "c" and min(array.strides) >= 0):
        return None
    place = str(whole.filename), "r" if whole.mode == "r" else "c", whole.offset + array.ctypes.data - whole.ctypes.data
    return place if Path(whole.filename).is_file() else None


class _Pickler(Pickler):
    """Hands out the memory of arrays and tensors, where a plain pickle would copy it."""

    def reducer_override(self, value: Any) -> Any:
        is_tensor = type(value) is torch.Tensor and value.layout == torch.strided and not value.is_nested
        is_array = type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject
        if not ((is_tensor or is_array) and value.ndim and value.nbytes):
            return super().reducer_override(value)
        if is_array and (place := _in_file(value)):
            return _mapped, (*place, value.dtype, value.shape, value.strides)
        array, content = _span(to_numpy(value))
        return _array, (pickle.PickleBuffer(content.data), value.dtype, array.shape, array.strides)


class Packed:
    """A pickled dataset, whose arrays are still the caller's."""

    def __init__(self, dataset: Any, name: str) -> None:
        self._buffers: list[pickle.PickleBuffer] = []
        with by_value(dataset, name):
            _Pickler(pickled := io.BytesIO(), 5, self._buffers.append).dump(dataset)
        self._pickled = pickled.getvalue()

    def copy(self) -> Any:
        """Reading this leaves the caller's object as it is, with its caches and its random generators."""
        return pickle.loads(self._pickled, buffers=self._buffers)

    def write(self, file: BinaryIO) -> None:
        places = np.zeros((len(self._buffers), 2), np.int64)
        for place, buffer in zip(places, self._buffers, strict=True):
            file.write(bytes(-file.tell() % _ALIGNMENT))
            place[:] = file.tell(), file.tell() + file.write(buffer)
        start = file.tell()
        pickle.dump((search_path(), places, self._pickled), file, 5)
        file.write(start.to_bytes(8))


def load(path: Path) -> Any:
    """What `Packed.write` has written in this very call. A change to its arrays stays with the one who makes it."""
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    folders, places, pickled = pickle.loads(content[int.from_bytes(content[-8:]) :])
    extend_path(folders)
    try:
        return pickle.loads(pickled, buffers=(content[start:end] for start, end in places))
    except ImportError as error:
        raise InputError(f"the dataset cannot be loaded in a worker: {error}") from error


def _add(update: Callable[[Any], None], value: Any) -> None:
    if isinstance(value, torch.Tensor) and value.layout != torch.strided:
        entries = value.to_sparse_coo().coalesce()  # type: ignore[no-untyped-call]
        _add(update, [tuple(value.shape), entries.indices(), entries.values()])
    elif isinstance(value, np.ndarray | np.generic | torch.Tensor) and not (array := to_numpy(value)).dtype.hasobject:
        update(f"{array.dtype.str}{array.shape}".encode())
        update(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    elif type(value) in _PLAIN or (isinstance(value, list | tuple) and all(type(each) in _PLAIN for each in value)):
        update(ascii(value).encode())
    elif isinstance(value, Mapping):
        _add(update, sorted(value.items(), key=lambda item: repr(item[0])))
    elif dataclasses.is_dataclass(value):
        _add(update, [getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, list | tuple):
        update(b"[%d" % len(value))
        for each in value:
            _add(update, each)
    else:
        update(fingerprint(value).encode())


class Digest:
    """Of the values of examples, wherever they come from."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, example: Any) -> None:
        _add(self._hash.update, example)

    def __str__(self) -> str:
        return self._hash.hexdigest()
