"""One array of any kind: numpy's, a tensor of PyTorch, or a sparse matrix of scipy. Neither library is needed."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shards.errors import InputError

Array = NDArray[Any]

_BEYOND_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")  # ml_dtypes has these, under PyTorch's names


def import_torch(purpose: str) -> Any:
    """PyTorch, for which `purpose` says the need."""
    try:
        import torch
    except ModuleNotFoundError:
        raise InputError(
            f"{purpose} needs PyTorch; install shardtune with its extra, as in pip install '.[torch]'"
        ) from None
    return torch


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value) or is_sparse(value)


def type_named(name: str) -> np.dtype[Any]:
    if name in _BEYOND_NUMPY:
        import ml_dtypes

        name = getattr(ml_dtypes, name)
    return np.dtype(name)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name in _BEYOND_NUMPY


def to_numpy(value: Any) -> Array:
    """It shares a tensor's memory where it can."""
    if not is_tensor(value):
        return np.asarray(value)
    try:
        tensor, name = value.detach().cpu(), str(value.dtype).removeprefix("torch.")
        if name not in _BEYOND_NUMPY:
            return np.asarray(tensor.numpy())
        bits = getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}")
        return np.asarray(tensor.view(bits).numpy()).view(type_named(name))
    except (TypeError, RuntimeError) as error:
        raise InputError(f"a tensor is not a plain one: {str(error).partition('. ')[0]}") from None


def to_tensor(array: Array) -> Any:
    torch, array = import_torch("a tensor"), np.require(array, requirements=["C", "W"])
    if array.dtype.name not in _BEYOND_NUMPY:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def type_of(value: Any) -> np.dtype[Any]:
    """numpy's type for the elements of anything that has a `dtype`. No tensor is copied for it."""
    return np.dtype(to_numpy(value.new_empty(0)).dtype if is_tensor(value) else value.dtype)


def like(array: Array, other: Any) -> Any:
    """The array as a tensor on the other's device, if that is a tensor."""
    return to_tensor(array).to(other.device) if is_tensor(other) else array


def identity(value: Any) -> Hashable:
    """The same for tensors that are tied, as they are views of the same elements. None for all else."""
    if not is_tensor(value) or value.is_sparse or not value.numel():
        return None
    return value.device, value.data_ptr(), value.dtype, value.shape, value.stride()


def check_alike(name: str, array: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse an array that cannot be mixed with the first model's, which has this shape and type."""
    if array.shape != shape:
        raise InputError(f"the array '{name}' has shape {array.shape}, but {shape} in the first model")
    if array.dtype.kind not in "iub" and not is_float(array.dtype):
        raise InputError(f"the array '{name}' holds {array.dtype}, not real numbers")
    if not is_float(dtype) and is_float(array.dtype) and (array != array.round()).any():
        raise InputError(f"the array '{name}' holds fractions, but {dtype} in the first model")


def wider(first: np.dtype[Any], second: np.dtype[Any]) -> np.dtype[Any]:
    """A type for the values of both."""
    if first == second:
        return first
    return np.promote_types(*(np.float32 if dtype.name in _BEYOND_NUMPY else dtype for dtype in (first, second)))


def narrowed(values: Array, dtype: np.dtype[Any], widest: np.dtype[Any]) -> Array:
    """The values in `dtype` if they lie within its range, and otherwise in `widest`."""
    if widest == dtype:
        return values.astype(dtype)
    if dtype.kind == "b":
        fits = ((values >= 0) & (values <= 1)).all()
    elif is_float(dtype):
        with np.errstate(over="ignore", invalid="ignore"):
            fits = (np.isfinite(values.astype(dtype)) == np.isfinite(values)).all()
    else:
        fits = ((values >= np.iinfo(dtype).min) & (values <= np.iinfo(dtype).max)).all()
    return values.astype(dtype if fits else widest)
