"""Discrete Fourier transforms: the array API standard's extension, with NumPy's other names and its positional order.

    >>> import ndengine as nd
    >>> nd.fft.irfft(nd.fft.rfft([3.0, 1.0, 4.0, 1.0]))
    Array([3., 1., 4., 1.], dtype=float64)

`n`, and each of `s`, is the signal's length, to which x is cut or padded with zeros. `norm` names the direction that is
divided by the length; with "ortho", both are by its square root. float32, complex64 and the 16-bit floats are computed
in float32, and all else in float64.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from ._constants import float64
from ._core import Array, asarray, ops
from ._extents import is_open
from ._missing import refusal
from ._typing import Axes, DTypeLike, Operand

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_Norm = Literal["backward", "ortho", "forward"] | None
_Operator = Callable[..., Array]
_Sizes = Sequence[int] | None
_NORMS = {None: 0, "backward": 0, "ortho": 1, "forward": 2}


def _number_of(norm: _Norm) -> int:
    try:
        return _NORMS[norm]
    except (KeyError, TypeError):
        raise ValueError(f"fft: the norm is {norm!r}, not 'backward', 'ortho' or 'forward'") from None


def _along_one(op: _Operator, x: Operand, n: int | None, axis: int, norm: _Norm) -> Array:
    number = _number_of(norm)
    if n is None:
        return op(x, axis=axis, norm=number)
    if type(n) is not int and is_open(n):
        return op(x, asarray(n), axis=axis, norm=number)
    return op(x, n=n, axis=axis, norm=number)


def _along_several(op: _Operator, x: Operand, s: _Sizes, axes: Axes, norm: _Norm) -> Array:
    number = _number_of(norm)
    if s is None:
        return op(x, axes=axes, norm=number)
    if is_open(s):
        return op(x, *(asarray(n) if is_open(n) else n for n in s), axes=axes, norm=number)
    if isinstance(s, (tuple, list)) and not s and axes is None:
        axes = ()
    return op(x, sizes=s, axes=axes, norm=number)


def _frequencies(op: _Operator, n: int, d: float, dtype: DTypeLike | None, device: str | None) -> Array:
    dtype = float64 if dtype is None else dtype
    if is_open(n):
        return asarray(op(asarray(n), spacing=d, dtype=dtype), device=device)
    return op(n=n, spacing=d, dtype=dtype, device=device)


def fft(x: Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """Point k is the sum of x[j] * exp(-2 pi i j k / n). x may be real."""
    return _along_one(ops.fft, x, n, axis, norm)


def ifft(x: Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of fft."""
    return _along_one(ops.ifft, x, n, axis, norm)


def rfft(x: Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The first n // 2 + 1 points of the fft of reals, which the others mirror."""
    return _along_one(ops.rfft, x, n, axis, norm)


def irfft(x: Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The n reals whose rfft is x. By default n is 2 * (x's extent - 1), so an odd one must be given.

    The imaginary parts of the first point, and of the middle one of an even n, are ignored.
    """
    return _along_one(ops.irfft, x, n, axis, norm)


def hfft(x: Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real fft of a symmetric signal of n points, from its first half. n defaults as in irfft."""
    return _along_one(ops.hfft, x, n, axis, norm)


def ihfft(x: Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of hfft."""
    return _along_one(ops.ihfft, x, n, axis, norm)


def fftn(x: Operand, /, s: _Sizes = None, axes: Axes = None, norm: _Norm = "backward") -> Array:
    """fft along these axes; by default the last len(s), or all. In `s`, -1 is x's extent."""
    return _along_several(ops.fftn, x, s, axes, norm)


def ifftn(x: Operand, /, s: _Sizes = None, axes: Axes = None, norm: _Norm = "backward") -> Array:
    """The inverse of fftn."""
    return _along_several(ops.ifftn, x, s, axes, norm)


def rfftn(x: Operand, /, s: _Sizes = None, axes: Axes = None, norm: _Norm = "backward") -> Array:
    """rfft along the last of these axes, and fft along the others."""
    return _along_several(ops.rfftn, x, s, axes, norm)


def irfftn(x: Operand, /, s: _Sizes = None, axes: Axes = None, norm: _Norm = "backward") -> Array:
    """The inverse of rfftn."""
    return _along_several(ops.irfftn, x, s, axes, norm)


def fft2(x: Operand, /, s: _Sizes = None, axes: Axes = (-2, -1), norm: _Norm = "backward") -> Array:
    """fftn along the last two axes."""
    return _along_several(ops.fftn, x, s, axes, norm)


def ifft2(x: Operand, /, s: _Sizes = None, axes: Axes = (-2, -1), norm: _Norm = "backward") -> Array:
    """ifftn along the last two axes."""
    return _along_several(ops.ifftn, x, s, axes, norm)


def rfft2(x: Operand, /, s: _Sizes = None, axes: Axes = (-2, -1), norm: _Norm = "backward") -> Array:
    """rfftn along the last two axes."""
    return _along_several(ops.rfftn, x, s, axes, norm)


def irfft2(x: Operand, /, s: _Sizes = None, axes: Axes = (-2, -1), norm: _Norm = "backward") -> Array:
    """irfftn along the last two axes."""
    return _along_several(ops.irfftn, x, s, axes, norm)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: str | None = None) -> Array:
    """The frequency of each point of the fft of n samples that are d apart."""
    return _frequencies(ops.fftfreq, n, d, dtype, device)


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: DTypeLike | None = None, device: str | None = None) -> Array:
    """The frequency of each point of the rfft of n samples that are d apart."""
    return _frequencies(ops.rfftfreq, n, d, dtype, device)


def fftshift(x: Operand, /, axes: Axes = None) -> Array:
    """A copy, rolled so that frequency 0 is in the middle of these axes, or of all."""
    return ops.fftshift(x, axes=axes)


def ifftshift(x: Operand, /, axes: Axes = None) -> Array:
    """The inverse of fftshift."""
    return ops.ifftshift(x, axes=axes)


if not TYPE_CHECKING:
    __getattr__ = refusal(globals())
