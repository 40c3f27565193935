"""The same elements in another shape or order."""

from typing import Any

from .._core import Array, asarray, ops
from .._manipulation import reshape
from .._typing import Axes, Operand
from .arguments import axis_of

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "fliplr", "flipud", "ndim", "ravel", "rot90", "shape", "size", "swapaxes",
    "transpose",
]  # fmt: skip


def shape(a: Operand) -> tuple[int, ...]:
    """The extents."""
    return asarray(a).shape


def ndim(a: Operand) -> int:
    """The number of axes."""
    return asarray(a).ndim


def size(a: Operand, axis: int | None = None) -> int:
    """The number of elements, in all or along the axis."""
    a = asarray(a)
    return a.size if axis is None else a.shape[axis_of("size", axis, a.ndim)]


def ravel(a: Operand, order: str = "C") -> Array:
    """A vector of the elements, row by row or for "F" column by column. It is a view where strides allow."""
    return reshape(asarray(a), -1, order)


def transpose(a: Operand, axes: Axes = None) -> Array:
    """A view with the axes in that order, and by default reversed."""
    a = asarray(a)
    return ops.permute_dims(a, axes=range(a.ndim - 1, -1, -1) if axes is None else axes)


def swapaxes(a: Operand, axis1: int, axis2: int) -> Array:
    """A view with two axes swapped."""
    a = asarray(a)
    axes = list(range(a.ndim))
    first, second = axis_of("swapaxes", axis1, a.ndim), axis_of("swapaxes", axis2, a.ndim)
    axes[first], axes[second] = second, first
    return ops.permute_dims(a, axes=axes)


def with_rank(a: Operand, rank: int) -> Array:
    """With leading axes of extent 1, up to that rank."""
    a = asarray(a)
    return a if a.ndim >= rank else ops.expand_dims(a, axes=range(rank - a.ndim))


def as_volume(a: Operand) -> Array:
    a = with_rank(a, 2)
    return a[..., None] if a.ndim == 2 else a


def _one_or_all(arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def atleast_1d(*arrays: Operand) -> Any:
    """Each array, and a number as a vector. Several give a tuple."""
    return _one_or_all([with_rank(a, 1) for a in arrays])


def atleast_2d(*arrays: Operand) -> Any:
    """Each array, and a vector as one row. Several give a tuple."""
    return _one_or_all([with_rank(a, 2) for a in arrays])


def atleast_3d(*arrays: Operand) -> Any:
    """As atleast_2d, and then a matrix gets a last axis of extent 1."""
    return _one_or_all([as_volume(a) for a in arrays])


def fliplr(m: Operand) -> Array:
    """A view with the columns reversed."""
    return ops.flip(m, axes=1)


def flipud(m: Operand) -> Array:
    """A view with the rows reversed."""
    return ops.flip(m, axes=0)


def rot90(m: Operand, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Array:
    """A view turned k quarters, from the first of the axes toward the second."""
    m = asarray(m)
    first, second = (axis_of("rot90", axis, m.ndim) for axis in axes)
    if first == second:
        raise ValueError(f"rot90: the axes must differ, but both are {first}")
    turned = ops.flip(m, axes=[[], [second], [first, second], [first]][k % 4])
    return swapaxes(turned, first, second) if k % 2 else turned
