"""Complex arrays and their parts."""

from ._core import Array, ops
from ._typing import Operand

__all__ = ["make_complex", "view_as_complex", "view_as_real"]


def make_complex(real: Operand, imaginary: Operand, /) -> Array:
    """Joins two real arrays. Unlike real + 1j * imaginary, it keeps infinities and the signs of zeros."""
    return ops.make_complex(real, imaginary)


def view_as_real(x: Operand, /) -> Array:
    """A view of a complex array as floats, with a last axis of 2: the real part and the imaginary."""
    return ops.view_as_real(x)


def view_as_complex(x: Operand, /) -> Array:
    """Floats with a last axis of 2 as complex numbers. Like reshape, it copies only if the strides allow no view."""
    return ops.view_as_complex(x)
