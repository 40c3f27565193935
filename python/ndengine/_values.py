"""Batches of samples from the host's memory, which is copied, and checked in full at the call.

Lists take the dtype that is asked for. A buffer has its own, and one of another dtype raises TypeError.
"""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from . import _core
from ._constants import float64, int64
from ._conversion import as_indices, weak_items
from ._core import Array, DType, asarray, ops
from ._dtypes import as_dtype
from ._typing import DTypeLike, Integers, Operand
from .autograd import is_recording

__all__ = ["batch_from_dense", "batch_from_one_hot", "one_hot_indices"]

HostData: TypeAlias = tuple[bytes, DType]

_LISTS = (list, tuple, range)


def choose_dtype(dtype: DTypeLike | None, buffers: Iterable[Any] = ()) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    return next((asarray(buffer).dtype for buffer in buffers if not isinstance(buffer, _LISTS)), float64)


def _as_elements(elements: Any, dtype: DType) -> Array:
    return weak_items(elements, dtype, None) if isinstance(elements, _LISTS) else asarray(elements)


def _on_host(x: Array) -> HostData:
    if x.is_tracked and is_recording():
        raise NotImplementedError("a copy through the host cannot be recorded; detach the array, or use operators")
    return _core.to_bytes(x), x.dtype


def host_elements(elements: Any, dtype: DType) -> HostData:
    return _on_host(_as_elements(elements, dtype))


def host_indices(indices: Any) -> HostData:
    return _on_host(as_indices(indices))


def host_flags(starts: Sequence[bool] | Operand | None, count: int) -> bytes | None:
    if starts is None:
        return None
    flags = asarray(starts, dtype=bool)
    return _core.to_bytes(ops.broadcast_to(flags, shape=count) if flags.ndim == 0 else flags)


def batch_from_dense(
    data: Operand,
    /,
    sample_shape: Integers,
    *,
    start: int = 0,
    count: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    read_only: bool = False,
) -> Array:
    """An array of shape (samples, *sample_shape), from the `count` elements of a flat buffer that begin at `start`.

    The count is by default all that are left, and must be a whole number of samples. A list is float64 by default.
    """
    dtype = choose_dtype(dtype, [data])
    flat = ops.reshape(_as_elements(data, dtype), shape=-1)
    start = operator.index(start)
    count = max(flat.size - start, 0) if count is None else operator.index(count)
    if start < 0 or count < 0 or start + count > flat.size:
        raise ValueError(f"batch_from_dense: {count} elements from {start} do not lie within a buffer of {flat.size}")
    return _core.values_batch((dtype, sample_shape, device, read_only), _on_host(flat[start : start + count]), False)


def batch_from_one_hot(
    indices: Operand,
    /,
    sample_shape: Integers,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    read_only: bool = False,
) -> Array:
    """A sparse array of shape (samples, *sample_shape), from int32 or int64 indices.

    Each, or SKIP, is a position on the sample's last axis: a sample of shape (2, 3, 5) takes six.
    """
    return _core.values_batch((choose_dtype(dtype), sample_shape, device, read_only), host_indices(indices), True)


def one_hot_indices(x: Operand, /) -> Array:
    """The reverse of one_hot, as int64 on the CPU. A line that has anything but zeros and one 1 raises ValueError."""
    x = asarray(x)
    return _core.from_bytes(_core.values_read_one_hot(x), int64, x.shape[:-1], None)
