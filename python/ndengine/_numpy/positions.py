"""Finding positions, converting them, and choosing by them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._constants import int64
from .._conversion import as_indices
from .._core import Array, arange, asarray, ops
from .._typing import Integers, Operand
from .arguments import along, axis_of, beside, flat, is_inexact, promoted, together, vector
from .creation import tri

__all__ = [
    "apply_along_axis", "argpartition", "choose", "compress", "copyto", "diag_indices", "extract", "fill_diagonal",
    "flatnonzero", "lexsort", "partition", "ravel_multi_index", "select", "tril_indices", "triu_indices",
    "unravel_index",
]  # fmt: skip


def flatnonzero(a: Operand) -> Array:
    """The positions in the flattened array of the elements that are not zero."""
    return ops.nonzero(flat(a))[0]


def _extents(shape: Integers) -> list[int]:
    return list(flat(as_indices(shape)).tolist())


def _within(name: str, positions: Array, extent: int) -> Array:
    if is_inexact(positions.dtype):
        raise TypeError(f"{name}: positions are integers, not {positions.dtype}")
    if ops.any((positions < 0) | (positions >= extent)):
        raise ValueError(f"{name}: a position is out of range for an extent of {extent}")
    return asarray(positions, dtype=int64)


def unravel_index(indices: Operand, shape: Integers) -> tuple[Array, ...]:
    """For positions in a flattened array of that shape, the positions on each axis."""
    extents = _extents(shape)
    positions = _within("unravel_index", as_indices(indices), math.prod(extents))
    return tuple(positions // math.prod(extents[axis + 1 :]) % extent for axis, extent in enumerate(extents))


def ravel_multi_index(multi_index: Sequence[Operand], dims: Integers) -> Array:
    """The reverse of unravel_index."""
    extents = _extents(dims)
    if len(multi_index) != len(extents) or not extents or math.prod(extents) >= 2**63:
        raise ValueError(f"ravel_multi_index: {len(multi_index)} indices do not suit the shape {tuple(extents)}")
    total: Any = 0
    for positions, extent in zip(multi_index, extents, strict=True):
        total = total * extent + _within("ravel_multi_index", as_indices(positions), extent)
    return asarray(total)


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The index of the diagonal of an array whose extents are all n."""
    return (arange(n),) * ndim


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The index of the elements on and below diagonal k of an n by m matrix."""
    return ops.nonzero(tri(n, m, k, bool))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The index of the elements on and above diagonal k of an n by m matrix."""
    return ops.nonzero(~tri(n, m, k - 1, bool))


def fill_diagonal(a: Array, val: Operand) -> None:
    """Writes the value, or the values in turn, to the diagonal."""
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"fill_diagonal: needs a matrix or equal extents, not the shape {a.shape}")
    steps = arange(min(a.shape), device=a.device)
    values = flat(asarray(beside(val, a), dtype=a.dtype))
    a[(steps,) * a.ndim] = values[steps % values.size]


def copyto(dst: Array, src: Operand, *, where: Operand = True) -> None:
    """Writes src to dst, where the mask holds."""
    dst[...] = src if where is True else ops.where(where, src, dst)


def compress(condition: Operand, a: Operand, axis: int | None = None) -> Array:
    """The slices along the axis for which the vector `condition` holds. None flattens a first."""
    a, axis = along("compress", a, axis)
    return ops.take(a, flatnonzero(vector("compress", "the condition", beside(condition, a))), axis=axis)


def extract(condition: Operand, arr: Operand) -> Array:
    """A vector of the elements for which the condition holds."""
    condition, arr = together(condition, arr)
    return compress(flat(condition), arr)


def select(condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0) -> Array:
    """For each element, the choice of the first condition that holds, and otherwise the default."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError(f"select: there are {len(condlist)} conditions and {len(choicelist)} choices")
    conditions = together(*condlist)
    # A bool changes no dtype, and brings its device.
    *choices, chosen, _ = promoted(*choicelist, default, conditions[0] != 0)
    for condition, choice in zip(reversed(conditions), reversed(choices), strict=True):
        chosen = ops.where(condition, choice, chosen)
    return chosen


def choose(a: Operand, choices: Sequence[Operand]) -> Array:
    """For each element of a, the same element of the choice with that number."""
    numbers, *arrays = ops.broadcast_arrays(*together(a, *choices))
    numbers = _within("choose", numbers, len(arrays))
    return ops.take_along_axis(ops.stack(*arrays, axis=0), numbers[None], axis=0)[0]


def _partitioned(name: str, a: Operand, kth: Integers, axis: int | None) -> tuple[Array, int]:
    a, axis = along(name, a, axis)
    if any(not -a.shape[axis] <= k < a.shape[axis] for k in _extents(kth)):
        raise ValueError(f"{name}: kth {kth} is out of range for an extent of {a.shape[axis]}")
    return a, axis


def partition(a: Operand, kth: Integers, axis: int | None = -1) -> Array:
    """A sorted copy, which has every element in its place. For a few of the largest or smallest, top_k is faster."""
    a, axis = _partitioned("partition", a, kth, axis)
    return ops.sort(a, axis=axis)


def argpartition(a: Operand, kth: Integers, axis: int | None = -1) -> Array:
    """The positions that partition would take."""
    a, axis = _partitioned("argpartition", a, kth, axis)
    return ops.argsort(a, axis=axis)


def lexsort(keys: Sequence[Operand] | Array, axis: int = -1) -> Array:
    """The positions that sort by the last key, then by the one before it, and so on."""
    arrays = together(*keys)
    if len({key.shape for key in arrays}) != 1:
        raise ValueError("lexsort: needs one or more keys, all of one shape")
    order = ops.argsort(arrays[0], axis=axis)
    for key in arrays[1:]:
        within = ops.argsort(ops.take_along_axis(key, order, axis=axis), axis=axis)
        order = ops.take_along_axis(order, within, axis=axis)
    return order


def apply_along_axis(func1d: Callable[..., Operand], axis: int, arr: Operand, *args: Any, **kwargs: Any) -> Array:
    """Calls the function on each line along the axis. Its result's axes take that axis's place."""
    arr = asarray(arr)
    axis = axis_of("apply_along_axis", axis, arr.ndim)
    lines = ops.moveaxis(arr, source=axis, destination=-1)
    others = lines.shape[:-1]
    if math.prod(others) == 0:
        raise ValueError(f"apply_along_axis: an array of shape {arr.shape} has no lines")
    lines = ops.reshape(lines, shape=(math.prod(others), arr.shape[axis]))
    results = ops.stack(*[beside(func1d(line, *args, **kwargs), arr) for line in lines], axis=0)
    results = ops.reshape(results, shape=others + results.shape[1:])
    added = results.ndim - len(others)
    return ops.moveaxis(results, source=range(len(others), results.ndim), destination=range(axis, axis + added))
