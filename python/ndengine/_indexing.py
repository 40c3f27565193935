"""Reading and writing by arrays of positions.

Negative indices count from the end. One out of range raises IndexError when the result, or the target of the write,
is read or waited for.
"""

from ._conversion import as_index
from ._core import Array, asarray, ops
from ._extents import is_open
from ._typing import Operand

__all__ = ["put", "put_along_axis", "scatter_add", "take", "take_along_axis"]


def _only_axis(name: str, x: Operand) -> int:
    rank = asarray(x).ndim
    if rank > 1:
        raise ValueError(f"{name}: an array of rank {rank} needs an axis")
    return 0


def _positions(x: Operand, indices: Operand) -> Operand:
    """As in x[indices], an empty list holds integers."""
    if not isinstance(indices, (list, tuple, range)):
        return indices
    return asarray(indices) if indices and is_open(indices[0]) else as_index(indices, asarray(x))


def take(x: Operand, indices: Operand, /, axis: int | None = None) -> Array:
    """Copies the slices at `indices` along the axis, which only a vector may omit."""
    return ops.take(x, _positions(x, indices), axis=_only_axis("take", x) if axis is None else axis)


def take_along_axis(x: Operand, indices: Operand, /, axis: int = -1) -> Array:
    """Picks one element along the axis for each index. `indices` has x's rank, as the result of argsort does."""
    return ops.take_along_axis(x, _positions(x, indices), axis=axis)


def put(x: Array, indices: Operand, values: Operand, /, axis: int | None = None) -> None:
    """Writes the elements of x that take would read. Of repeated indices, the last wins."""
    ops.put(x, _positions(x, indices), values, axis=_only_axis("put", x) if axis is None else axis)


def put_along_axis(x: Array, indices: Operand, values: Operand, /, axis: int = -1) -> None:
    """Writes the elements of x that take_along_axis would read."""
    ops.put_along_axis(x, _positions(x, indices), values, axis=axis)


def scatter_add(x: Array, indices: Operand, values: Operand, /, *, axis: int = 0) -> None:
    """Adds, in place, to the slices of x at `indices` along the axis. Every repeated index counts."""
    ops.scatter_add(x, _positions(x, indices), values, axis=axis)
