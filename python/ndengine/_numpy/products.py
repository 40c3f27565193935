"""NumPy's products, which the standard spells with matmul and tensordot."""

from typing import Literal

from .._core import Array, asarray, ops, zeros
from .._dtypes import is_complex, is_float, result_type
from .._layers import conv
from .._typing import DTypeLike, Operand
from .arguments import flat, together, vector
from .creation import diagonal
from .shapes import with_rank

__all__ = ["convolve", "correlate", "cross", "dot", "inner", "kron", "outer", "trace", "vdot"]

Mode = Literal["full", "same", "valid"]


def dot(a: Operand, b: Operand) -> Array:
    """Sums the products over a's last axis and b's last but one, or its only one. A number just multiplies."""
    a, b = together(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return a @ b if b.ndim <= 2 else ops.tensordot(a, b, a_axes=-1, b_axes=-2)


def inner(a: Operand, b: Operand) -> Array:
    """Sums the products over the last axis of each."""
    a, b = together(a, b)
    return a * b if a.ndim == 0 or b.ndim == 0 else ops.tensordot(a, b, a_axes=-1, b_axes=-1)


def vdot(a: Operand, b: Operand) -> Array:
    """The dot product of the flattened arrays, of which the first is conjugated."""
    return ops.vecdot(*map(flat, together(a, b)), axis=-1)


def outer(a: Operand, b: Operand) -> Array:
    """The matrix of each element of a times each of b."""
    a, b = together(a, b)
    return flat(a)[:, None] * flat(b)


def kron(a: Operand, b: Operand) -> Array:
    """The Kronecker product: a block of b for each element of a, which scales it."""
    a, b = together(a, b)
    rank = max(a.ndim, b.ndim)
    a, b = with_rank(a, rank), with_rank(b, rank)
    blocks = ops.expand_dims(a, axes=range(1, 2 * rank, 2)) * ops.expand_dims(b, axes=range(0, 2 * rank, 2))
    return ops.reshape(blocks, shape=[m * n for m, n in zip(a.shape, b.shape, strict=True)])


def trace(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None) -> Array:
    """The sums of what diagonal gives."""
    return ops.sum(diagonal(a, offset, axis1, axis2), axes=-1, dtype=dtype)


def cross(a: Operand, b: Operand, *, axis: int = -1) -> Array:
    """The cross products of the vectors of three along the axis."""
    a, b = (ops.moveaxis(x, source=axis, destination=-1) for x in together(a, b))
    return ops.moveaxis(ops.cross(a, b, axis=-1), source=-1, destination=axis)


def _slide(signal: Array, kernel: Array) -> Array:
    """The kernel's products with each window that lies within the signal."""
    if is_float(kernel.dtype):
        return conv(signal[None, None], kernel[None, None])[0, 0]
    count = signal.size - kernel.size + 1
    if count < kernel.size:
        return ops.stack(*[signal[i : i + kernel.size] @ kernel for i in range(count)], axis=0)
    total = signal[:count] * kernel[0]
    for i in range(1, kernel.size):
        total = total + signal[i : i + count] * kernel[i]
    return total


def _convolve(name: str, a: Array, v: Array, mode: Mode) -> Array:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"{name}: mode is 'full', 'same' or 'valid', not {mode!r}")
    short, long = sorted((vector(name, "each argument", with_rank(x, 1)) for x in (v, a)), key=len)
    if short.size == 0:
        raise ValueError(f"{name}: an argument is empty")
    dtype = result_type(a, v)
    short, long = asarray(short, dtype=dtype)[::-1], asarray(long, dtype=dtype)
    reach = short.size - 1
    before, after = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}[mode]
    ends = [zeros(count, dtype=dtype, device=a.device) for count in (before, after)]
    if reach and mode != "valid" and not ops.all(ops.isfinite(short)):
        # Padding would turn an infinity into NaN in sums that it has no part in.
        total = zeros(long.size + reach, dtype=dtype, device=a.device)
        for i in range(short.size):
            total[reach - i : reach - i + long.size] += long * short[i]
        return total[reach - before : long.size + after]
    return _slide(ops.concat(ends[0], long, ends[1], axis=0), short)


def convolve(a: Operand, v: Operand, mode: Mode = "full") -> Array:
    """The convolution of two vectors: wherever they overlap, the "same" length as the longer, or only within it."""
    a, v = together(a, v)
    return _convolve("convolve", a, v, mode)


def correlate(a: Operand, v: Operand, mode: Mode = "valid") -> Array:
    """The dot products of v's conjugate with the windows of a, in the modes of convolve."""
    a, v = (with_rank(x, 1) for x in together(a, v))
    v = ops.conj(v) if is_complex(v.dtype) else v
    if v.size > a.size:
        return _convolve("correlate", v, a[::-1], mode)[::-1]
    return _convolve("correlate", a, v[::-1], mode)
