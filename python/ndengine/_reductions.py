"""Reductions and running totals. An `axis` of None is all of them, and `keepdims` leaves them with extent 1."""

from collections.abc import Callable

from ._core import Array, asarray, ops
from ._dtypes import result_type
from ._typing import Axes, DTypeLike, Operand

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "logsumexp", "max",
    "mean", "min", "prod", "std", "sum", "var",
]  # fmt: skip


def sum(x: Operand, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """The sum over the axes. Integers give int64 or uint64; floats keep their dtype, but add up in float64."""
    return ops.sum(x, axes=axis, dtype=dtype, keepdims=keepdims)


def prod(x: Operand, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """The product over the axes, with the dtypes of sum."""
    return ops.prod(x, axes=axis, dtype=dtype, keepdims=keepdims)


def _in_dtype(op: Callable[..., Array], x: Operand, dtype: DTypeLike, **attributes: object) -> Array:
    x = asarray(x)
    return asarray(op(asarray(x, dtype=result_type(x, dtype)), **attributes), dtype=dtype)


def mean(x: Operand, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Array:
    """The mean over the axes, computed in float64."""
    if dtype is not None:
        return _in_dtype(ops.mean, x, dtype, axes=axis, keepdims=keepdims)
    return ops.mean(x, axes=axis, keepdims=keepdims)


def _spread(
    op: Callable[..., Array], x: Operand, dtype: DTypeLike | None, correction: float, ddof: float, **attributes: object
) -> Array:
    if correction and ddof:
        raise ValueError("ddof is another name for correction: give only one")
    if dtype is not None:
        return _in_dtype(op, x, dtype, correction=correction or ddof, **attributes)
    return op(x, correction=correction or ddof, **attributes)


def var(
    x: Operand,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0.0,
    ddof: float = 0.0,
    keepdims: bool = False,
) -> Array:
    """The squared distances from the mean, summed and divided by their count less `correction`, or `ddof`."""
    return _spread(ops.var, x, dtype, correction, ddof, axes=axis, keepdims=keepdims)


def std(
    x: Operand,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0.0,
    ddof: float = 0.0,
    keepdims: bool = False,
) -> Array:
    """The square root of var."""
    return _spread(ops.std, x, dtype, correction, ddof, axes=axis, keepdims=keepdims)


def min(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The smallest element over the axes; NaN if there is one."""
    return ops.min(x, axes=axis, keepdims=keepdims)


def max(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The largest element over the axes; NaN if there is one."""
    return ops.max(x, axes=axis, keepdims=keepdims)


def argmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest element or NaN, counted row-major over the axes."""
    return ops.argmin(x, axes=axis, keepdims=keepdims)


def argmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest element or NaN, counted row-major over the axes."""
    return ops.argmax(x, axes=axis, keepdims=keepdims)


def any(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether some element over the axes is not zero."""
    return ops.any(x, axes=axis, keepdims=keepdims)


def all(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether no element over the axes is zero."""
    return ops.all(x, axes=axis, keepdims=keepdims)


def count_nonzero(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many elements over the axes are not zero."""
    return ops.count_nonzero(x, axes=axis, keepdims=keepdims)


def logsumexp(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """log(sum(exp(x))) over the axes, without overflow."""
    return ops.logsumexp(x, axes=axis, keepdims=keepdims)


def cumulative_sum(
    x: Operand, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    """Running sums along the axis, which only a vector may omit. With `include_initial`, a 0 comes first."""
    return ops.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumulative_prod(
    x: Operand, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    """Running products along the axis, which only a vector may omit. With `include_initial`, a 1 comes first."""
    return ops.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)


def diff(
    x: Operand, /, n: int = 1, axis: int = -1, prepend: Operand | None = None, append: Operand | None = None
) -> Array:
    """Each element less the one before it, n times over, after joining `prepend` and `append` to x."""
    ends = [end for end in (prepend, append) if end is not None]
    return ops.diff(x, *ends, axis=axis, n=n, prepend=prepend is not None, append=append is not None)
