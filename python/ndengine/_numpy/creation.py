"""New arrays, under NumPy's names."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

from .._constants import float64
from .._core import Array, arange, asarray, ones, ops, zeros
from .._creation import eye, linspace, tril, triu
from .._images import pad
from .._typing import DTypeLike, Operand
from .arguments import axis_of, flat, vector, wide
from .shapes import with_rank

__all__ = [
    "array", "ascontiguousarray", "diag", "diagflat", "diagonal", "fromiter", "geomspace", "identity", "logspace",
    "tri", "vander",
]  # fmt: skip


def array(
    object: Any, dtype: DTypeLike | None = None, *, copy: bool | None = True, ndmin: int = 0, device: str | None = None
) -> Array:
    """As asarray, but a copy unless told otherwise, with at least `ndmin` axes."""
    return with_rank(asarray(object, dtype=dtype, device=device, copy=copy), ndmin)


def is_row_major(a: Array) -> bool:
    expected = 1
    for extent, stride in zip(reversed(a.shape), reversed(a.element_strides), strict=True):
        if extent > 1 and stride != expected:
            return a.size == 0
        expected *= extent
    return True


def ascontiguousarray(a: Any, dtype: DTypeLike | None = None) -> Array:
    """The array if its elements lie row by row without gaps, and otherwise such a copy."""
    x = with_rank(asarray(a, dtype=dtype), 1)
    return x if x.is_symbol or is_row_major(x) else ops.copy(x)


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Array:
    """A vector of the first `count` items, or of all."""
    items = list(iter if count < 0 else islice(iter, count))
    if len(items) < count:
        raise ValueError(f"fromiter: there are {len(items)} items, not {count}")
    return asarray(items, dtype=dtype)


def identity(n: int, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """A square matrix with ones on its diagonal."""
    return eye(n, dtype=dtype, device=device)


def tri(n: int, m: int | None = None, /, k: int = 0, dtype: DTypeLike = float64, *, device: str | None = None) -> Array:
    """A matrix with ones on and below diagonal k."""
    return tril(ones((n, n if m is None else m), dtype=dtype, device=device), k=k)


def diagonal(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A view of the diagonals of the matrices on those two axes, along a new last axis."""
    a = asarray(a)
    axes = [axis_of("diagonal", axis, a.ndim) for axis in (axis1, axis2)]
    return ops.diagonal(ops.moveaxis(a, source=axes, destination=(-2, -1)), offset=offset)


def diagflat(v: Operand, k: int = 0) -> Array:
    """A matrix with the elements on diagonal k."""
    v = flat(v)
    if v.is_symbol:  # a graph cannot write
        row = pad(v, (max(k, 0), max(-k, 0)))
        return tril(triu(ops.broadcast_arrays(row, row[:, None])[0], k=k), k=k)
    matrix, steps = zeros((v.size + abs(k),) * 2, dtype=v.dtype, device=v.device), arange(v.size, device=v.device)
    matrix[steps + max(-k, 0), steps + max(k, 0)] = v
    return matrix


def diag(v: Operand, k: int = 0) -> Array:
    """Diagonal k of a matrix, or the matrix that has a vector there."""
    v = asarray(v)
    if v.ndim not in (1, 2):
        raise ValueError(f"diag: needs a vector or a matrix, not the shape {v.shape}")
    return diagflat(v, k) if v.ndim == 1 else diagonal(v, k)


def vander(x: Operand, n: int | None = None, /, increasing: bool = False) -> Array:
    """A row of n powers for each element, down to the 0th or `increasing` from it."""
    x = vector("vander", "x", asarray(x))
    powers = arange(x.size if n is None else n, device=x.device)
    return x[:, None] ** (powers if increasing else powers[::-1])


def logspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """`base` to the powers that linspace gives."""
    powers = linspace(start, stop, num, endpoint=endpoint, device=device)
    return asarray(ops.pow(base, powers), dtype=dtype)


def geomspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Values from start to stop, each the same multiple of the one before it."""
    if start == 0 or stop == 0 or (start < 0) != (stop < 0):
        raise ValueError(f"geomspace: {start} and {stop} must have one sign, and not be 0")
    first, last = (ops.log10(abs(wide(x))) if isinstance(x, Array) else math.log10(abs(x)) for x in (start, stop))
    values = logspace(first, last, num, endpoint, device=device) * math.copysign(1, start)
    if endpoint:
        values[-1:] = stop
    values[:1] = start
    return asarray(values, dtype=dtype)
