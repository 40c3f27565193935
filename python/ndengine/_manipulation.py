"""Views, which share their base's memory, and arrays joined from others."""

from collections.abc import Sequence

from . import _extents
from ._core import Array, asarray, ops
from ._typing import Axes, Integers, OpenShape, Operand

__all__ = [
    "broadcast_arrays", "broadcast_to", "concat", "expand_dims", "flip", "matrix_transpose", "moveaxis", "permute_dims",
    "repeat", "reshape", "roll", "squeeze", "stack", "tile", "unstack",
]  # fmt: skip


def reshape(x: Operand, /, shape: OpenShape, order: str = "C", *, copy: bool | None = None) -> Array:
    """The elements in another shape, of which one extent may be -1. One of None is x's own on that axis.

    With `copy` None it is a view where strides allow. False raises ValueError where they do not.
    Order "F" reads and writes column by column.
    """
    if order != "C":
        return _reshape_by_columns(x, shape, order, copy)
    as_view = copy is not None and not copy
    x = ops.copy(x) if copy else x
    try:
        return ops.reshape(x, shape=shape, as_view=True) if as_view else ops.reshape(x, shape=shape)
    except TypeError:
        if not _extents.is_open(shape):
            raise
    return _extents.reshape(x, shape, as_view)


def _reshape_by_columns(x: Operand, shape: OpenShape, order: str, copy: bool | None) -> Array:
    if order != "F":
        raise ValueError(f"reshape: order is 'C' or 'F', not {order!r}")
    x = asarray(x)
    turned = ops.permute_dims(x, axes=range(x.ndim)[::-1])
    turned = reshape(turned, shape[::-1] if isinstance(shape, Sequence) else shape, copy=copy)
    return ops.permute_dims(turned, axes=range(turned.ndim)[::-1])


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Array:
    """A view whose axis i is axis axes[i] of x."""
    return ops.permute_dims(x, axes=axes)


def matrix_transpose(x: Operand, /) -> Array:
    """A view with the last two axes swapped."""
    return ops.matrix_transpose(x)


def moveaxis(x: Operand, source: Integers, destination: Integers, /) -> Array:
    """A view with the `source` axes at `destination`, and the others in their order."""
    return ops.moveaxis(x, source=source, destination=destination)


def expand_dims(x: Operand, /, axis: Integers = 0) -> Array:
    """A view with extents of 1 at these positions of the result."""
    return ops.expand_dims(x, axes=axis)


def squeeze(x: Operand, /, axis: Axes = None) -> Array:
    """A view without these axes, whose extents must be 1. None removes all such."""
    return ops.squeeze(x, axes=axis)


def flip(x: Operand, /, axis: Axes = None) -> Array:
    """A view with these axes reversed, or all."""
    return ops.flip(x, axes=axis)


def broadcast_to(x: Operand, /, shape: Integers) -> Array:
    """A read-only view in a larger shape."""
    try:
        return ops.broadcast_to(x, shape=shape)
    except TypeError:
        if not _extents.is_open(shape):
            raise
    return _extents.broadcast_to(x, shape)


def broadcast_arrays(*arrays: Operand) -> tuple[Array, ...]:
    """Read-only views, all of the shape that the arrays broadcast to."""
    return ops.broadcast_arrays(*arrays) if arrays else ()


def unstack(x: Operand, /, axis: int = 0) -> tuple[Array, ...]:
    """A view for each position on the axis."""
    return ops.unstack(asarray(x), axis=axis)


def concat(arrays: Sequence[Operand], /, axis: int | None = 0) -> Array:
    """The arrays end to end on an existing axis. None flattens them first."""
    return ops.concat(*arrays, axis=axis)


def stack(arrays: Sequence[Operand], /, axis: int = 0) -> Array:
    """Arrays of one shape, side by side on a new axis."""
    return ops.stack(*arrays, axis=axis)


def tile(x: Operand, repetitions: Integers, /) -> Array:
    """x, repetitions[i] times along each axis."""
    return ops.tile(x, repetitions=repetitions)


def repeat(x: Operand, repeats: Operand, /, axis: int | None = None) -> Array:
    """Each slice along the axis `repeats` times: one count for all, or an array of them. None flattens x first."""
    return ops.repeat(x, repeats, axis=axis)


def roll(x: Operand, /, shift: Integers, axis: Axes = None) -> Array:
    """The elements moved toward the end of each axis, and from there to its start. None rolls x as if flat."""
    return ops.roll(x, shifts=shift, axes=axis)
