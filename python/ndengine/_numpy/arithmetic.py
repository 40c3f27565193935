"""Element-wise functions that are short formulas, and comparisons of whole arrays."""

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

from .._core import Array, asarray, ops
from .._dtypes import finfo, is_complex
from .._typing import Operand
from .arguments import inexact, inexact_dtype, is_inexact, promoted, together, wide

__all__ = [
    "allclose", "angle", "array_equal", "cbrt", "deg2rad", "degrees", "divmod", "exp2", "fabs", "float_power", "fmax",
    "fmin", "fmod", "heaviside", "isclose", "iscomplexobj", "isneginf", "isposinf", "isrealobj", "isscalar", "modf",
    "nan_to_num", "rad2deg", "radians", "sinc",
]  # fmt: skip


def _on_parts(function: Callable[[Array], Array], x: Array) -> Array:
    """The function of a real array, or of both parts of a complex one."""
    return ops.view_as_complex(function(ops.view_as_real(x))) if is_complex(x.dtype) else function(x)


def _round_integers(x: Array, decimals: int) -> Array:
    """In integers, since float64 would lose the low digits of large ones."""
    unit = 10 ** min(-decimals, 20)
    if unit >= 2**64:
        return ops.zeros_like(x)
    values = ops.astype(x, dtype="uint64")
    values = ops.where(x < 0, -values, values)
    units, rest = values // unit, values % unit
    rounded = (units + ((rest > unit // 2) | ((rest == unit // 2) & (units % 2 == 1)))) * unit
    return ops.astype(ops.where(x < 0, -rounded, rounded), dtype=x.dtype)


def _round_floats(x: Array, decimals: int) -> Array:
    values = wide(x)
    if decimals < -308:
        return ops.where(ops.isfinite(x), x * 0, x)
    # Two factors, since 10.0 ** 309 overflows. Past 324 decimals, every float is as it was.
    first, second = 10.0 ** min(abs(decimals), 308), 10.0 ** min(max(decimals - 308, 0), 30)
    scaled = values * first * second if decimals > 0 else values / first
    rounded = ops.round(scaled) / second / first if decimals > 0 else ops.round(scaled) * first
    return ops.astype(ops.where(ops.abs(scaled) < 2.0**52, rounded, values), dtype=x.dtype)


def round_to(x: Operand, decimals: int) -> Array:
    """The extension's round calls this when it is given decimals."""
    x, decimals = asarray(x), operator.index(decimals)
    if decimals == 0 or (decimals > 0 and not is_inexact(x.dtype)):
        return ops.round(x)
    if not is_inexact(x.dtype):
        return _round_integers(x, decimals)
    return _on_parts(lambda part: _round_floats(part, decimals), x)


def isclose(a: Operand, b: Operand, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Array:
    """Whether each element of a is within atol + rtol * abs(b) of b's. An infinity is close only to itself."""
    a, b = promoted(a, b, 1.0)[:2]
    close: Array = ((ops.abs(a - b) <= atol + rtol * ops.abs(b)) & ops.isfinite(b)) | (a == b)
    return close | (ops.isnan(a) & ops.isnan(b)) if equal_nan else close


def allclose(a: Operand, b: Operand, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether isclose holds everywhere."""
    return bool(ops.all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> bool:
    """Whether the shapes and all the elements are equal."""
    a, b = together(a1, a2)
    return a.shape == b.shape and bool(ops.all((a == b) | (ops.isnan(a) & ops.isnan(b)) if equal_nan else a == b))


def isscalar(element: object) -> bool:
    """Whether it is a Python or NumPy number. An array of rank 0 is not."""
    return isinstance(element, numbers.Number)


def iscomplexobj(x: Operand) -> bool:
    """Whether the dtype is complex."""
    return is_complex(asarray(x).dtype)


def isrealobj(x: Operand) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def isposinf(x: Operand) -> Array:
    """Whether each element is +inf."""
    return asarray(x) == math.inf


def isneginf(x: Operand) -> Array:
    """Whether each element is -inf."""
    return asarray(x) == -math.inf


def nan_to_num(
    x: Operand, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """x with numbers for NaN and the infinities, which by default become the dtype's limits. In place unless `copy`."""

    def replace(part: Array) -> Array:
        limits = finfo(part)
        high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
        return ops.where(ops.isnan(part), nan, ops.where(isposinf(part), high, ops.where(isneginf(part), low, part)))

    x = asarray(x)
    result = _on_parts(replace, x) if is_inexact(x.dtype) else ops.copy(x)
    if not copy:
        x[...] = result
    return result if copy else x


def fmax(x1: Operand, x2: Operand, /) -> Array:
    """The larger; NaN only if both are."""
    a, b = promoted(x1, x2)
    return ops.where((a >= b) | ops.isnan(b), a, b)


def fmin(x1: Operand, x2: Operand, /) -> Array:
    """The smaller; NaN only if both are."""
    a, b = promoted(x1, x2)
    return ops.where((a <= b) | ops.isnan(b), a, b)


def fmod(x1: Operand, x2: Operand, /) -> Array:
    """The remainder that has the sign of x1."""
    a, b = promoted(x1, x2)
    if is_inexact(a.dtype):
        sign = ops.copysign(1, a.detach())  # abs would have no slope at 0
        return (a * sign) % ops.abs(b) * sign
    rest = a % b
    return ops.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def divmod(x1: Operand, x2: Operand, /) -> tuple[Array, Array]:
    """x1 // x2 and x1 % x2."""
    return ops.floor_divide(x1, x2), ops.remainder(x1, x2)


def modf(x: Operand, /) -> tuple[Array, Array]:
    """The fractional and the whole part, both with the sign of x."""
    x = inexact(x)
    return fmod(ops.where(ops.isinf(x), ops.sign(x), x), 1), ops.trunc(x)


def fabs(x: Operand, /) -> Array:
    """The absolute value, as a float."""
    return ops.abs(inexact(x))


def float_power(x1: Operand, x2: Operand, /) -> Array:
    """x1 ** x2, in float64 or complex128."""
    return ops.pow(*map(wide, together(x1, x2)))


def exp2(x: Operand, /) -> Array:
    """2 to the power of x."""
    return 2.0 ** inexact(x)


def cbrt(x: Operand, /) -> Array:
    """The real cube root."""
    x = asarray(x)
    values = wide(x)
    root = ops.copysign(ops.abs(values) ** (1 / 3), values)
    # A third is not a float, so one of Newton's steps gives back the last bits.
    better = root - (root - values / (root * root)) / 3
    return asarray(ops.where(ops.isfinite(better), better, root), dtype=inexact_dtype(x))


def sinc(x: Operand) -> Array:
    """sin(pi * x) / (pi * x), and 1 at 0."""
    x = asarray(x)
    turn = math.pi * wide(x)
    return asarray(ops.where(x == 0, 1, ops.sin(turn) / turn), dtype=inexact_dtype(x))


def heaviside(x1: Operand, x2: Operand, /) -> Array:
    """0 where x1 is negative, 1 where it is positive, and x2 where it is 0."""
    x1 = inexact(x1)
    return ops.where(x1 == 0, x2, ops.maximum(ops.sign(x1), 0))


def deg2rad(x: Operand, /) -> Array:
    """Degrees as radians."""
    return inexact(x) * (math.pi / 180)


def rad2deg(x: Operand, /) -> Array:
    """Radians as degrees."""
    return inexact(x) * (180 / math.pi)


radians, degrees = deg2rad, rad2deg


def angle(z: Operand, deg: bool = False) -> Array:
    """The angle of each number from the positive real axis, in radians or with `deg` in degrees."""
    z = inexact(z)
    turn = ops.atan2(ops.imag(z), ops.real(z))
    return rad2deg(turn) if deg else turn
