"""Averages, spreads and running totals."""

import math
from typing import Any

from .._core import Array, asarray, ops
from .._dtypes import is_complex, result_type
from .._typing import Axes, DTypeLike, Operand
from .arguments import along, axes_of, beside, inexact_dtype, together, wide
from .creation import diagonal
from .shapes import with_rank

__all__ = ["average", "corrcoef", "cov", "cumprod", "cumsum", "ptp"]


def cumsum(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Running sums along the axis. None flattens a first."""
    a, axis = along("cumsum", a, axis)
    return ops.cumulative_sum(a, axis=axis, dtype=dtype)


def cumprod(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Running products along the axis. None flattens a first."""
    a, axis = along("cumprod", a, axis)
    return ops.cumulative_prod(a, axis=axis, dtype=dtype)


def ptp(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The largest element less the smallest."""
    a = asarray(a)
    return ops.max(a, axes=axis, keepdims=keepdims) - ops.min(a, axes=axis, keepdims=keepdims)


def _spread_weights(weights: Array, a: Array, axis: Axes) -> Array:
    if weights.shape == a.shape:
        return weights
    axes = axes_of("average", axis, a.ndim)
    if axis is None or weights.shape != tuple(a.shape[i] for i in axes):
        raise ValueError(f"average: weights of shape {weights.shape} do not suit the shape {a.shape} and axis {axis}")
    weights = ops.moveaxis(with_rank(weights, a.ndim), source=range(-len(axes), 0), destination=axes)
    return ops.broadcast_to(weights, shape=a.shape)


def average(
    a: Operand, axis: Axes = None, weights: Operand | None = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The mean, weighted by an array of a's shape or of the axes'. `returned` adds the weights' sum, in a tuple."""
    a = asarray(a)
    if weights is None:
        mean = ops.mean(a, axes=axis, keepdims=keepdims)
        count = math.prod(a.shape[i] for i in axes_of("average", axis, a.ndim))
        return (mean, ops.full_like(mean, count)) if returned else mean
    weights = _spread_weights(beside(weights, a), a, axis)
    dtype = result_type(inexact_dtype(a), weights)
    total = ops.sum(wide(weights), axes=axis, keepdims=keepdims)
    if ops.any(total == 0):
        raise ZeroDivisionError("average: the weights sum to zero")
    mean = asarray(ops.sum(wide(a) * weights, axes=axis, keepdims=keepdims) / total, dtype=dtype)
    return (mean, asarray(total, dtype=dtype)) if returned else mean


def _as_rows(x: Array, rowvar: bool) -> Array:
    if x.ndim > 2:
        raise ValueError(f"cov: needs a vector or a matrix, not the shape {x.shape}")
    return wide(x.T if x.ndim == 2 and not rowvar else with_rank(x, 2))


def cov(
    m: Operand, y: Operand | None = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Array:
    """The covariances of the rows of m and y, or unless `rowvar` the columns, in float64 or complex128.

    The sums are divided by their count less `ddof`, which by default is 1, or 0 with `bias`.
    """
    rows = ops.concat(*[_as_rows(x, rowvar) for x in together(*([m] if y is None else [m, y]))], axis=0)
    centred = rows - ops.mean(rows, axes=1, keepdims=True)
    sums = centred @ (ops.conj(centred) if is_complex(rows.dtype) else centred).T
    covariances = sums / max(rows.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return covariances[0, 0] if covariances.shape == (1, 1) else covariances


def corrcoef(x: Operand, y: Operand | None = None, rowvar: bool = True) -> Array:
    """Pearson's correlations, of the variables that cov takes."""
    c = cov(x, y, rowvar)
    if c.ndim == 0:
        return c / c
    deviations = ops.sqrt(ops.real(diagonal(c)))
    c = c / deviations[:, None] / deviations
    return c if is_complex(c.dtype) else ops.clip(c, -1, 1)
