"""Arrays from other objects, and from other dtypes and devices."""

import importlib
import math
from typing import Any

from . import _core
from ._constants import int64
from ._core import Array, DType, asarray, ops
from ._dlpack import from_dlpack
from ._dtypes import as_dtype, is_complex, is_float
from ._typing import DTypeLike, Operand

__all__ = ["astype", "copy"]

_PLAIN_TYPES = frozenset((list, tuple, bool, int, float, complex))


def _from_buffer(obj: Any, may_copy: bool) -> tuple[Array, bool] | None:
    try:
        found = _core.from_buffer(obj, may_copy, False)
    except BufferError:
        if not hasattr(type(obj), "__dlpack__"):
            raise
        # JAX lends no buffer of bfloat16 or on a GPU, and its DLPack tensors do not say that they must not change.
        return ops.as_read_only(from_dlpack(obj, copy=None if may_copy else False)), False
    except (TypeError, ValueError) as error:
        if getattr(getattr(obj, "dtype", None), "name", None) == "bfloat16":  # ml_dtypes'
            return _core.from_buffer(obj.view(f"{obj.dtype.byteorder}u2"), may_copy, True)
        # NumPy's way of saying that a dtype has no buffer format.
        if "cannot include dtype" not in str(error):
            raise
        raise TypeError(f"asarray: no dtype matches {obj.dtype}") from None
    # NumPy's dates pass as their bytes.
    if found is not None and getattr(obj, "ndim", None) == 0 < found[0].ndim:
        raise TypeError(f"asarray: no dtype matches {type(obj).__name__}")
    return found


def _from_foreign(obj: Any, may_copy: bool) -> tuple[Array, bool] | None:
    """An array on the object's memory where that can be, and whether it is a copy."""
    found = _from_buffer(obj, may_copy)
    if found is None and hasattr(type(obj), "__dlpack__"):
        return from_dlpack(obj, copy=None if may_copy else False), False
    if found is None and hasattr(type(obj), "__array__"):
        return _from_buffer(obj.__array__() if may_copy else obj.__array__(copy=False), may_copy)
    if found is None and may_copy and hasattr(type(obj), "tocsr"):
        return importlib.import_module("ndengine._sparse").from_scipy(obj), True
    return found


def _from_items(items: Any, dtype: DTypeLike | None, device: str | None) -> Array:
    """From a number, or lists of numbers and arrays."""
    made = _core.from_numbers(items, dtype, device)
    if made is not None:
        return made
    if isinstance(items, range):
        return _from_items(list(items), dtype, device)
    if isinstance(items, float):
        return _from_items(float(items), dtype, device)
    if isinstance(items, complex):
        return _from_items(complex(items), dtype, device)
    if not isinstance(items, (list, tuple)):
        raise TypeError(f"asarray: cannot make an array of {type(items).__name__}")
    if device is None:
        device = next((item.device for item in items if type(item) is Array and not item.is_symbol), None)
    return ops.stack(*[asarray(item, dtype=dtype, device=device) for item in items], axis=0)


def _is_on(x: Array, device: str | None) -> bool:
    return device is None or _core.parse_device(device) == x.__dlpack_device__()


def from_any(obj: Any, dtype: DTypeLike | None, device: str | None, copy: bool | None) -> Array:
    """The extension's asarray calls this for all but plain numbers, and arrays that need no change."""
    may_copy = copy is None or bool(copy)
    if type(obj) is Array:
        x, is_copy = obj, False
    elif type(obj) not in _PLAIN_TYPES and (found := _from_foreign(obj, may_copy)):
        x, is_copy = found
    elif may_copy:
        return _from_items(obj, dtype, device)
    else:
        raise ValueError(f"asarray: an array of a {type(obj).__name__} needs a copy, but copy is False")

    if dtype is not None and dtype is not x.dtype and as_dtype(dtype) is not x.dtype:
        if not may_copy:
            raise ValueError(f"asarray: turning {x.dtype} into {as_dtype(dtype)} needs a copy, but copy is False")
        x, is_copy = ops.astype(x, dtype=dtype), True
    if device is not None and not _is_on(x, device):
        if not may_copy:
            raise ValueError(f"asarray: moving from {x.device} to {device} needs a copy, but copy is False")
        return _core.copy_to_device(x, device)
    return ops.copy(x) if copy and not is_copy else x


def astype(x: Operand, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None) -> Array:
    """x in another dtype. With `copy` False, x itself if there is nothing to change.

    Integers wrap into narrower integers. Floats truncate and saturate into integers, and NaN gives 0. Complex
    numbers cast only to a complex dtype or to bool.
    """
    if copy and device is None:
        return ops.astype(x, dtype=dtype)
    return asarray(asarray(x), dtype=as_dtype(dtype), device=device, copy=True if copy else None)


def copy(x: Operand, /) -> Array:
    """A writable, row-major copy, which shares no memory."""
    return ops.copy(x)


# The extension calls the rest, for the objects that it does not handle itself.


def as_operand(obj: Any, peer: Array | None, compared: bool, as_float: bool) -> Array | complex | None:
    """An array or a weak number to use beside `peer`, or None if the object is neither."""
    if isinstance(obj, (list, tuple, range)):
        return _from_items(obj, None, peer.device if peer is not None else None)
    if isinstance(obj, int):
        return _as_weak_integer(int(obj), peer, compared, as_float)
    if not hasattr(type(obj), "__array__") or isinstance(obj, str):
        return float(obj) if isinstance(obj, float) else complex(obj) if isinstance(obj, complex) else None
    x = asarray(obj)
    # A scalar has no device of its own.
    return asarray(x, device=peer.device) if x.ndim == 0 and peer is not None else x


def _as_weak_integer(value: int, peer: Array | None, compared: bool, as_float: bool) -> int | float:
    if -(2**63) <= value < 2**64:
        return value
    if as_float:
        return float(value)
    if compared and peer is not None:
        return math.inf if value > 0 else -math.inf
    raise OverflowError(f"an integer of {value.bit_length()} bits does not fit any integer dtype")


def as_index(obj: Any, indexed: Array) -> Array:
    if not isinstance(obj, (list, tuple, range, bool)) and not hasattr(type(obj), "__array__"):
        raise IndexError(f"an index is an integer, a slice, None, ... or an array, not {type(obj).__name__}")
    return as_indices(obj, indexed.device)


def as_indices(indices: Any, device: str | None = None) -> Array:
    """An empty list has no floats in it."""
    x = asarray(indices, device=device)
    return ops.astype(x, dtype=int64) if isinstance(indices, (list, tuple, range)) and x.size == 0 else x


def as_values(items: list[Any] | tuple[Any, ...], target: Array) -> Array:
    """A list to be written to `target`, whose numbers are weak as a single one would be."""
    return weak_items(items, target.dtype, target.device)


def weak_items(items: Any, dtype: DType, device: str | None) -> Array:
    """Numbers, or lists of them, in that dtype if their kind allows, and otherwise in their own."""
    x = _from_items(items, dtype if is_float(dtype) or is_complex(dtype) else None, device)
    adopts_dtype = x.size == 0 or (not is_float(x.dtype) and _core.kind_of(dtype) != "bool")
    return _from_items(items, dtype, device) if adopts_dtype and x.dtype is not dtype else x
