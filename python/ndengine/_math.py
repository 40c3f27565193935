"""Arithmetic that has options: clipping, products, and the layers of neural networks."""

import math
import operator
from collections.abc import Sequence

from ._core import Array, ops
from ._typing import Integers, Operand

__all__ = ["clip", "layer_norm", "log_softmax", "softmax", "tensordot", "vecdot"]


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """x held between the bounds, in its own dtype. NaN if any of the three is."""
    return ops.clip(x, -math.inf if min is None else min, math.inf if max is None else max)


def tensordot(x1: Operand, x2: Operand, /, axes: int | Sequence[Integers] = 2) -> Array:
    """Sums the products over pairs of axes: the last `axes` of x1 with the first of x2, or those of two lists."""
    if isinstance(axes, Sequence):
        first, second = axes
        return ops.tensordot(x1, x2, a_axes=first, b_axes=second)
    if operator.index(axes) < 0:
        raise ValueError(f"tensordot: the number of axes is {axes}")
    return ops.tensordot(x1, x2, a_axes=range(-axes, 0), b_axes=range(axes))


def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    """Dot products along an axis, while the others broadcast. A complex x1 is conjugated."""
    return ops.vecdot(x1, x2, axis=axis)


def softmax(x: Operand, /, *, axis: int = -1) -> Array:
    """exp(x) divided by its sum along the axis, without overflow."""
    return ops.softmax(x, axis=axis)


def log_softmax(x: Operand, /, *, axis: int = -1) -> Array:
    """The logarithm of softmax, accurate where that is tiny."""
    return ops.log_softmax(x, axis=axis)


def layer_norm(
    x: Operand, /, weight: Operand | None = None, bias: Operand | None = None, *, epsilon: float = 1e-5
) -> Array:
    """(x - mean) / sqrt(variance + epsilon) * weight + bias, with the statistics of the last axis."""
    return ops.layer_norm(x, 1 if weight is None else weight, 0 if bias is None else bias, epsilon=epsilon)
