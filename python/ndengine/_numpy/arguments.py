"""The ways in which NumPy's functions read their arguments."""

import operator
from collections.abc import Sequence

from .._constants import float64
from .._core import Array, AxisError, DType, asarray, kind_of, ops
from .._dtypes import is_complex, result_type
from .._typing import Axes, Operand


def axis_of(name: str, axis: int, rank: int) -> int:
    """The axis, counted from the first."""
    if not -rank <= operator.index(axis) < rank:
        raise AxisError(f"{name}: axis {axis} is out of range for an array of rank {rank}")
    return axis % rank


def axes_of(name: str, axis: Axes, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    return [axis_of(name, one, rank) for one in (axis if isinstance(axis, Sequence) else [axis])]


def flat(x: Operand) -> Array:
    return ops.reshape(asarray(x), shape=-1)


def along(name: str, x: Operand, axis: int | None) -> tuple[Array, int]:
    """The array and its axis, where None stands for the only axis of the flattened array."""
    x = asarray(x)
    return (flat(x), 0) if axis is None else (x, axis_of(name, axis, x.ndim))


def part(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return x[(slice(None),) * axis + (slice(start, stop),)]


def beside(value: Operand, x: Array) -> Array:
    """Numbers and lists go to x's device. An array stays where it is."""
    return value if isinstance(value, Array) else asarray(value, device=x.device)


def together(*values: Operand) -> list[Array]:
    """Arrays, on the device of the first that already is one."""
    first = next((value for value in values if isinstance(value, Array)), None)
    return [asarray(value) if first is None else beside(value, first) for value in values]


def promoted(*values: Operand) -> list[Array]:
    """As `together`, and in the dtype that an operator would compute in, to which Python's numbers are weak."""
    items = [value if type(value) in (bool, int, float, complex) else asarray(value) for value in values]
    arrays = [item for item in items if isinstance(item, Array)]
    dtype = result_type(*items) if arrays else asarray(items).dtype
    device = next((value.device for value in values if isinstance(value, Array)), None)
    return [
        asarray(item, dtype=dtype, device=None if isinstance(value, Array) else device)
        for item, value in zip(items, values, strict=True)
    ]


def is_inexact(dtype: DType) -> bool:
    return kind_of(dtype).endswith("floating")


def inexact(x: Operand) -> Array:
    """x itself if it holds floats, and otherwise in float64."""
    x = asarray(x)
    return x if is_inexact(x.dtype) else ops.astype(x, dtype=float64)


def wide(x: Operand) -> Array:
    """In float64 or complex128, so that a formula of several steps rounds once, at its end."""
    x = asarray(x)
    return asarray(x, dtype="complex128" if is_complex(x.dtype) else float64)


def inexact_dtype(x: Array) -> DType:
    return x.dtype if is_inexact(x.dtype) else float64


def vector(name: str, what: str, x: Array) -> Array:
    if x.ndim != 1:
        raise ValueError(f"{name}: {what} must be a vector, not of shape {x.shape}")
    return x
