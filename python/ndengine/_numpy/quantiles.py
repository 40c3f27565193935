"""Medians and other quantiles, from a sort."""

import math
from typing import Literal, get_args

from .._constants import float64, int64
from .._core import Array, asarray, ops
from .._dtypes import result_type
from .._typing import Axes, Operand
from .arguments import axes_of, beside, flat, inexact_dtype, is_inexact, wide

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

Method = Literal["linear", "lower", "higher", "nearest", "midpoint"]

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}


def _sorted_lines(a: Array, axes: list[int]) -> Array:
    """The axes become the last. NaN comes after the numbers, and stands for a line that is empty."""
    moved = ops.moveaxis(a, source=axes, destination=range(-len(axes), 0))
    others, length = moved.shape[: a.ndim - len(axes)], math.prod(a.shape[i] for i in axes)
    if length == 0:
        return ops.full(math.nan, shape=(*others, 1), dtype=inexact_dtype(a), device=a.device)
    return ops.sort(ops.reshape(moved, shape=(*others, length)), axis=-1)


def _between(low: Array, high: Array, share: Array) -> Array:
    """Exact at both ends, and right where the distance is infinite or overflows."""
    distance = high - low
    near = ops.where(share < 0.5, low + distance * share, high - distance * (1 - share))
    far = ops.where(ops.isfinite(distance), near, low * (1 - share) + high * share)
    return ops.where(share == 0, low, far)


def _pick(lines: Array, shares: Array, method: Method, skip_nan: bool) -> Array:
    counts = ops.full(lines.shape[-1], shape=(1,) * lines.ndim, dtype=int64, device=lines.device)
    if skip_nan:
        counts = ops.count_nonzero(~ops.isnan(lines), axes=-1, keepdims=True)
    places = ops.maximum(counts - 1, 0) * shares

    def at(positions: Array) -> Array:
        return ops.take_along_axis(lines, ops.astype(positions, dtype=int64), axis=-1)

    if method in _ROUNDINGS:
        found = at(getattr(ops, _ROUNDINGS[method])(places))
    else:
        below, above = ops.floor(places), ops.ceil(places)
        found = _between(
            wide(at(below)), wide(at(above)), places - below if method == "linear" else (above - below) / 2
        )
    return found if skip_nan or not is_inexact(lines.dtype) else ops.where(ops.isnan(lines[..., -1:]), math.nan, found)


def _quantile(name: str, a: Operand, q: Operand, whole: int, axis: Axes, method: Method, keepdims: bool) -> Array:
    if method not in get_args(Method):
        raise ValueError(f"{name}: method is one of {', '.join(get_args(Method))}, not {method!r}")
    a = asarray(a)
    axes, given = axes_of(name, axis, a.ndim), beside(q, a)
    if not ops.all((given >= 0) & (given <= whole)):
        raise ValueError(f"{name}: q must be from 0 to {whole}")
    found = _pick(_sorted_lines(a, axes), flat(asarray(given, dtype=float64)) / whole, method, name.startswith("nan"))
    if method not in _ROUNDINGS:
        is_weak = type(q) in (int, float)
        found = asarray(
            found, dtype=inexact_dtype(a) if is_weak else result_type(inexact_dtype(a), inexact_dtype(given))
        )
    kept = [1 if i in axes else extent for i, extent in enumerate(a.shape) if keepdims or i not in axes]
    return ops.reshape(ops.moveaxis(found, source=-1, destination=0), shape=(*given.shape, *kept))


def quantile(a: Operand, q: Operand, axis: Axes = None, *, method: Method = "linear", keepdims: bool = False) -> Array:
    """The value below which the share q lies, or NaN if there is one. q's axes come first in the result.

    The method says what to take where that falls between two elements.
    """
    return _quantile("quantile", a, q, 1, axis, method, keepdims)


def percentile(
    a: Operand, q: Operand, axis: Axes = None, *, method: Method = "linear", keepdims: bool = False
) -> Array:
    """quantile, with q from 0 to 100."""
    return _quantile("percentile", a, q, 100, axis, method, keepdims)


def median(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The middle element, or the mean of the middle two; NaN if there is one."""
    return _quantile("median", a, 0.5, 1, axis, "linear", keepdims)


def nanquantile(
    a: Operand, q: Operand, axis: Axes = None, *, method: Method = "linear", keepdims: bool = False
) -> Array:
    """quantile, without NaN."""
    return _quantile("nanquantile", a, q, 1, axis, method, keepdims)


def nanpercentile(
    a: Operand, q: Operand, axis: Axes = None, *, method: Method = "linear", keepdims: bool = False
) -> Array:
    """percentile, without NaN."""
    return _quantile("nanpercentile", a, q, 100, axis, method, keepdims)


def nanmedian(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """median, without NaN."""
    return _quantile("nanmedian", a, 0.5, 1, axis, "linear", keepdims)
