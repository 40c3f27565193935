"""Reductions that leave NaN out. A line of nothing else gives NaN, or 0 for a sum and 1 for a product."""

import math

from .._core import Array, asarray, ops
from .._dtypes import finfo, is_complex
from .._typing import Axes, DTypeLike, Operand
from .arguments import inexact_dtype, is_inexact, wide
from .statistics import cumprod, cumsum

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd", "nansum",
    "nanvar",
]  # fmt: skip


def _filled(a: Operand, value: float) -> Array:
    a = asarray(a)
    return ops.where(ops.isnan(a), value, a) if is_inexact(a.dtype) else a


def nansum(a: Operand, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """sum, without NaN."""
    return ops.sum(_filled(a, 0), axes=axis, dtype=dtype, keepdims=keepdims)


def nanprod(a: Operand, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """prod, without NaN."""
    return ops.prod(_filled(a, 1), axes=axis, dtype=dtype, keepdims=keepdims)


def nancumsum(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """cumsum, with 0 for NaN."""
    return cumsum(_filled(a, 0), axis, dtype)


def nancumprod(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """cumprod, with 1 for NaN."""
    return cumprod(_filled(a, 1), axis, dtype)


def _extreme(a: Operand, axis: Axes, keepdims: bool, largest: bool) -> Array:
    a = asarray(a)
    found = (ops.max if largest else ops.min)(
        _filled(a, -math.inf if largest else math.inf), axes=axis, keepdims=keepdims
    )
    if not is_inexact(a.dtype):
        return found
    return ops.where(ops.all(ops.isnan(a), axes=axis, keepdims=keepdims), math.nan, found)


def nanmax(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """max, without NaN."""
    return _extreme(a, axis, keepdims, largest=True)


def nanmin(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """min, without NaN."""
    return _extreme(a, axis, keepdims, largest=False)


def _position(name: str, a: Operand, axis: int | None, keepdims: bool, largest: bool) -> Array:
    """Found by its value, since an infinity put in for NaN could tie with a real one."""
    a = asarray(a)
    found = _extreme(a, axis, True, largest)
    if ops.any(ops.isnan(found)):
        raise ValueError(f"{name}: a line has nothing but NaN")
    return ops.argmax(a == found, axes=axis, keepdims=keepdims)


def nanargmax(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """argmax, without NaN. A line of nothing else raises ValueError."""
    return _position("nanargmax", a, axis, keepdims, largest=True)


def nanargmin(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """argmin, without NaN. A line of nothing else raises ValueError."""
    return _position("nanargmin", a, axis, keepdims, largest=False)


def _count(a: Array, axis: Axes, keepdims: bool) -> Array:
    return ops.count_nonzero(~ops.isnan(a), axes=axis, keepdims=keepdims)


def _mean(a: Array, axis: Axes, keepdims: bool) -> Array:
    return nansum(wide(a), axis, keepdims=keepdims) / _count(a, axis, keepdims)


def nanmean(a: Operand, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """mean, without NaN."""
    a = asarray(a)
    return asarray(_mean(a, axis, keepdims), dtype=inexact_dtype(a) if dtype is None else dtype)


def _spread(a: Operand, axis: Axes, dtype: DTypeLike | None, ddof: float, keepdims: bool, root: bool) -> Array:
    a = asarray(a)
    distances = ops.where(ops.isnan(a), 0, wide(a) - _mean(a, axis, True))
    squares = ops.square(ops.abs(distances) if is_complex(a.dtype) else distances)
    freedom = _count(a, axis, keepdims) - ddof
    variance = ops.where(freedom > 0, ops.sum(squares, axes=axis, keepdims=keepdims) / freedom, math.nan)
    # As for std, the gradient is 0 where there is no spread.
    spread = ops.where(variance == 0, 0, ops.sqrt(variance)) if root else variance
    return asarray(spread, dtype=finfo(inexact_dtype(a)).dtype if dtype is None else dtype)


def nanvar(
    a: Operand, axis: Axes = None, dtype: DTypeLike | None = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """var, without NaN."""
    return _spread(a, axis, dtype, ddof, keepdims, root=False)


def nanstd(
    a: Operand, axis: Axes = None, dtype: DTypeLike | None = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """std, without NaN."""
    return _spread(a, axis, dtype, ddof, keepdims, root=True)
