"""Counting elements in bins."""

import math
import operator

from .._constants import float64, int64
from .._conversion import as_indices
from .._core import Array, asarray, ops, zeros
from .._creation import linspace
from .._dtypes import result_type
from .._typing import Operand
from .arguments import beside, flat, inexact_dtype, is_inexact, together, vector, wide

__all__ = ["bincount", "digitize", "histogram", "histogram_bin_edges"]


def _tally(name: str, bins: Array, count: int, weights: Array | None) -> Array:
    if weights is not None and weights.shape != bins.shape:
        raise ValueError(f"{name}: weights of shape {weights.shape} do not suit the shape {bins.shape}")
    values = 1 if weights is None else flat(wide(weights) if is_inexact(weights.dtype) else weights)
    totals = zeros(count, dtype=result_type(int64, values), device=bins.device)
    ops.scatter_add(totals, flat(bins), values, axis=0)
    return totals


def bincount(x: Operand, /, weights: Operand | None = None, minlength: int = 0) -> Array:
    """How often each integer from 0 up occurs in the vector, or the sum of its weights. Waits for x."""
    x = vector("bincount", "x", as_indices(x))
    if is_inexact(x.dtype):
        raise TypeError(f"bincount: needs integers, not {x.dtype}")
    if minlength < 0 or ops.any(x < 0):
        raise ValueError("bincount: the elements and minlength must not be negative")
    count = max(int(ops.max(x)) + 1 if x.size else 0, minlength)
    return _tally("bincount", asarray(x, dtype=int64), count, None if weights is None else wide(beside(weights, x)))


def _limits(a: Array, given: tuple[float, float] | None) -> tuple[float, float]:
    low, high = map(float, given if given is not None else (ops.min(a), ops.max(a)) if a.size else (0, 1))
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"histogram: the range from {low} to {high} must be finite and ascending")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def histogram_bin_edges(a: Operand, bins: Operand = 10, range: tuple[float, float] | None = None) -> Array:
    """The edges that histogram would use."""
    a = asarray(a)
    if isinstance(bins, str):
        raise ValueError(f"histogram: bins is a number or the edges; numpy.histogram_bin_edges has the rule {bins!r}")
    edges = beside(bins, a)
    if edges.ndim > 0:
        if not ops.all(vector("histogram", "the edges", edges)[1:] >= edges[:-1]) or edges.size == 0:
            raise ValueError("histogram: the edges must ascend")
        return edges
    count = operator.index(edges)
    if count < 1:
        raise ValueError(f"histogram: the number of bins is {count}")
    edges = linspace(*_limits(a, range), count + 1, dtype=inexact_dtype(a), device=a.device)
    if not ops.all(edges[1:] > edges[:-1]):
        raise ValueError(f"histogram: {edges.dtype} cannot tell {count} bins apart in that range")
    return edges


def histogram(
    a: Operand,
    bins: Operand = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, Array]:
    """The counts, or weights, in each bin, and the bins' edges. With `density`, their integral is 1.

    `bins` is the edges, or a number of equal bins over the range. A bin has its left edge, and the last has both.
    """
    a = asarray(a)
    edges = histogram_bin_edges(a, bins, range)
    # Bin 0 is below the range, and the last is above it, with NaN.
    numbers = ops.searchsorted(edges, a, right=True) - (a == edges[-1])
    weights = None if weights is None else beside(weights, a)
    counts = _tally("histogram", numbers, edges.size + 1, weights)[1:-1]
    if density:
        return counts / ops.diff(asarray(edges, dtype=float64), axis=0, n=1) / ops.sum(counts), edges
    return counts if weights is None or weights.dtype == "bool" else asarray(counts, dtype=weights.dtype), edges


def digitize(x: Operand, bins: Operand, right: bool = False) -> Array:
    """The number of each element's bin, between ascending or descending edges. With `right`, bins have that edge."""
    x, edges = together(x, bins)
    if ops.all(vector("digitize", "bins", edges)[1:] >= edges[:-1]):
        return ops.searchsorted(edges, x, right=not right)
    if not ops.all(edges[1:] <= edges[:-1]):
        raise ValueError("digitize: the edges must ascend or descend")
    return edges.size - ops.searchsorted(edges[::-1], x, right=not right)
