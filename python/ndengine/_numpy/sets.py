"""Arrays as sets. Each function waits for its arguments, since they decide the result's shape."""

import math
from typing import Any

from .._constants import int64
from .._core import Array, asarray, ones, ops, zeros
from .._typing import Operand
from .arguments import axis_of, flat, is_inexact, together
from .positions import flatnonzero, lexsort

__all__ = ["intersect1d", "setdiff1d", "setxor1d", "union1d", "unique"]


def _count_spare_nans(values: Array) -> int:
    """The operators keep every NaN, after the numbers."""
    return max(int(ops.count_nonzero(ops.isnan(values))) - 1, 0) if is_inexact(values.dtype) else 0


def _unique_elements(x: Array, equal_nan: bool) -> tuple[Array, ...]:
    values, first, inverse, counts = ops.unique_all(x)
    if equal_nan and (spare := _count_spare_nans(values)):
        values, first, counts = values[:-spare], first[:-spare], counts[:-spare]
        counts[-1] += spare
        inverse = ops.minimum(inverse, values.size - 1)
    return values, first, inverse, counts


def _unique_slices(x: Array, axis: int) -> tuple[Array, ...]:
    count = x.shape[axis]
    slices = ops.moveaxis(x, source=axis, destination=0)
    rows = ops.reshape(slices, shape=(count, math.prod(slices.shape[1:])))
    order = lexsort(rows.T[::-1] if rows.shape[1] else zeros((1, count), device=x.device))
    rows = rows[order]
    is_first = ones(count, dtype=bool, device=x.device)
    is_first[1:] = ops.any(rows[1:] != rows[:-1], axes=1)
    starts = flatnonzero(is_first)
    inverse = zeros(count, dtype=int64, device=x.device)
    inverse[order] = ops.cumulative_sum(is_first, axis=0) - 1
    counts = ops.concat(starts[1:], ones(min(count, 1), dtype=int64, device=x.device) * count, axis=0) - starts
    return ops.take(x, order[starts], axis=axis), order[starts], inverse, counts


def unique(
    ar: Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, or slices along the axis, ascending. With `equal_nan`, NaN elements count as one.

    The flags add, in a tuple: their first positions, where each original is among them, and how often each occurs.
    """
    x, wanted = asarray(ar), (return_index, return_inverse, return_counts)
    if axis is not None:
        axis = axis_of("unique", axis, x.ndim)
    if axis is not None and x.ndim > 1:
        values, *others = _unique_slices(x, axis)
    elif any(wanted):
        values, *others = _unique_elements(x, equal_nan)
    else:
        values = ops.unique_values(x)
        return values[: values.size - _count_spare_nans(values)] if equal_nan else values
    return (values, *(one for one, flag in zip(others, wanted, strict=True) if flag)) if any(wanted) else values


def _distinct(x: Array) -> Array:
    return asarray(unique(x))


def union1d(ar1: Operand, ar2: Operand) -> Array:
    """The distinct elements of both, ascending."""
    return _distinct(ops.concat(*together(ar1, ar2), axis=None))


def intersect1d(ar1: Operand, ar2: Operand) -> Array:
    """The distinct elements that are in both, ascending."""
    both = ops.sort(ops.concat(*map(_distinct, together(ar1, ar2)), axis=0), axis=0)
    return both[1:][both[1:] == both[:-1]]


def setdiff1d(ar1: Operand, ar2: Operand) -> Array:
    """The distinct elements of the first that are not in the second, ascending."""
    first, second = together(ar1, ar2)
    first = _distinct(first)
    return first[ops.isin(first, flat(second), invert=True)]


def setxor1d(ar1: Operand, ar2: Operand) -> Array:
    """The distinct elements that are in exactly one, ascending."""
    return ops.sort(ops.concat(setdiff1d(ar1, ar2), setdiff1d(ar2, ar1), axis=0), axis=0)
