"""New arrays. Unless told otherwise they are float64, and on the CPU."""

import math
import operator
from typing import Any, Literal

from . import _core, _extents
from ._constants import complex128, float64, int64
from ._core import Array, DType, asarray, ops
from ._dtypes import as_dtype, is_float
from ._typing import DTypeLike, Integers, Operand

__all__ = ["empty_like", "eye", "full", "full_like", "linspace", "meshgrid", "ones_like", "tril", "triu", "zeros_like"]

_DTYPES_OF_NUMBERS: dict[type, DType] = {kind: as_dtype(kind) for kind in (bool, int, float, complex)}


def full(shape: Integers, fill_value: Operand, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """An array with `fill_value` everywhere, and by default of its dtype."""
    default = _DTYPES_OF_NUMBERS.get(type(fill_value))
    if default is None or (type(fill_value) is int and fill_value.bit_length() > 63):
        fill_value = asarray(fill_value, dtype=dtype, device=device)
        default = fill_value.dtype
    dtype = default if dtype is None else dtype
    try:
        return ops.full(fill_value, shape=shape, dtype=dtype, device=device)
    except TypeError:
        if not _extents.is_open(shape):
            raise
    return _extents.full(fill_value, shape, dtype, device)


def zeros_like(x: Operand, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Zeros in x's shape, and by default in its dtype and on its device."""
    return ops.zeros_like(x, dtype=dtype) if device is None else full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Operand, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Ones in x's shape, and by default in its dtype and on its device."""
    return ops.ones_like(x, dtype=dtype) if device is None else full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: Operand, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """The same as zeros_like."""
    return zeros_like(x, dtype=dtype, device=device)


def full_like(
    x: Operand, /, fill_value: Operand, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """`fill_value` in x's shape, and by default in its dtype and on its device."""
    if device is None:
        return ops.full_like(x, fill_value, dtype=dtype)
    x = asarray(x)
    if x.is_symbol:
        return asarray(ops.full_like(x, fill_value, dtype=dtype), device=device)
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=device)


def _number(value: Any) -> Any:
    """A Python int for whatever is an integer, and else a float. A tracked array is left for the operator to judge."""
    if type(value) is int or type(value) is float or (type(value) is Array and value.is_tracked):
        return value
    try:
        return operator.index(value)
    except TypeError:
        return float(value)


def _wide_arange(start: int, stop: int, step: int, dtype: DTypeLike, device: str | None) -> Array:
    """For bounds or a step beyond int64, whose values may still fit: uint64 wraps its way to them."""
    values = range(start, stop, step)
    asarray([*values[:1], *values[-1:]], dtype=dtype)  # raises unless both ends fit
    positions = ops.arange(start=0, stop=len(values), step=1, dtype="uint64", device=device)
    return ops.astype(positions * (step % 2**64) + start % 2**64, dtype=dtype)


def any_range(start: float, stop: float | None, step: float, dtype: DTypeLike | None, device: str | None) -> Array:
    """The extension's arange calls this for anything but Python's integers within int64."""
    start, stop = (0, start) if stop is None else (start, stop)
    if _extents.is_open((start, stop, step)):
        return _extents.arange(start, stop, step, dtype, device)
    start, stop, step = _number(start), _number(stop), _number(step)
    if type(start) is int and type(stop) is int and type(step) is int:
        dtype = int64 if dtype is None else dtype
        if (abs(start) | abs(stop) | abs(step)) < 2**63:
            return ops.arange(start=start, stop=stop, step=step, dtype=dtype, device=device)
        if not is_float(dtype):
            return _wide_arange(start, stop, step, dtype, device)
    if dtype is None or is_float(dtype):
        return ops.arange_float(
            start=start, stop=stop, step=step, dtype=float64 if dtype is None else dtype, device=device
        )
    if start != math.floor(start) or step != math.floor(step):
        raise TypeError(f"arange: steps of {step} from {start} need a float dtype")
    end = math.ceil(stop) if step > 0 else math.floor(stop)
    return any_range(int(start), end, int(step), dtype, device)


def holds(dtype: DTypeLike, *bounds: float) -> bool:
    """Whether it is an integer dtype, of which these are values."""
    if not _core.kind_of(dtype).endswith("integer"):
        return False
    _, highest, lowest = _core.integer_info(as_dtype(dtype))
    return all(lowest <= bound <= highest and bound == int(bound) for bound in bounds)


def as_attribute(integer: float) -> int:
    """An attribute is an int64, so a uint64 passes as its bits."""
    return int(integer) if integer < 2**63 else int(integer) - 2**64


def _is_complex(value: object) -> bool:
    return isinstance(value, complex) or str(getattr(value, "dtype", "")).startswith("complex")


def _is_more_than_a_number(value: Any) -> bool:
    if type(value) is Array and (value.is_symbol or value.is_tracked):
        return True
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0


def _between_arrays(start: Any, stop: Any, num: int, endpoint: bool, device: str | None) -> Array:
    device = device or next((end.device for end in (start, stop) if type(end) is Array), None)
    ends = [end if type(end) in (int, float, complex) else asarray(end, device=device) for end in (start, stop)]
    ends = [end * 1.0 for end in ends]  # integers would wrap
    distance = ends[1] - ends[0]
    shares = ops.reshape(linspace(0, 1, num, device=device, endpoint=endpoint), shape=(num,) + (1,) * distance.ndim)
    return asarray(ops.where(shares == 1, ends[1], ends[0] + shares * distance), dtype=distance.dtype)


def linspace(
    start: Operand,
    stop: Operand,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from start, of which the last is stop if `endpoint`.

    An integer dtype gets them rounded down, and exactly so if it holds both bounds. Bounds that are arrays broadcast,
    and the values lie along a new first axis.
    """
    if _is_more_than_a_number(start) or _is_more_than_a_number(stop):
        values = _between_arrays(start, stop, num, endpoint, device)
        return values if dtype is None else asarray(ops.floor(values) if holds(dtype) else values, dtype=dtype)
    if _is_complex(start) or _is_complex(stop):
        low, high = complex(asarray(start)), complex(asarray(stop))
        real = linspace(low.real, high.real, num, device=device, endpoint=endpoint)
        imaginary = linspace(low.imag, high.imag, num, device=device, endpoint=endpoint)
        return asarray(ops.make_complex(real, imaginary), dtype=complex128 if dtype is None else dtype)
    dtype = float64 if dtype is None else dtype
    if holds(dtype, first := _number(start), last := _number(stop)):
        first, last = as_attribute(first), as_attribute(last)
        return ops.linspace_integers(start=first, stop=last, num=num, endpoint=endpoint, dtype=dtype, device=device)
    return ops.linspace(start=first, stop=last, num=num, endpoint=endpoint, dtype=dtype, device=device)


def _diagonal(k: int) -> int:
    """Beyond int64, one diagonal is as far outside the matrix as another."""
    return max(1 - 2**63, min(operator.index(k), 2**63 - 1))


def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """A matrix with ones on diagonal k, which lies above the main one for k > 0."""
    n_cols = n_rows if n_cols is None else n_cols
    if _extents.is_open((n_rows, n_cols)):
        ones = _extents.full(1, (n_rows, n_cols), dtype, device)
        return tril(triu(ones, k=k), k=k)
    return ops.eye(
        n_rows=n_rows, n_cols=n_cols, k=_diagonal(k), dtype=float64 if dtype is None else dtype, device=device
    )


def tril(x: Operand, /, k: int = 0) -> Array:
    """The matrices of the last two axes, with zeros above diagonal k."""
    return ops.tril(x, k=_diagonal(k))


def triu(x: Operand, /, k: int = 0) -> Array:
    """The matrices of the last two axes, with zeros below diagonal k."""
    return ops.triu(x, k=_diagonal(k))


def meshgrid(*arrays: Operand, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """A grid for each vector, which varies along that vector's axis. "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing is 'xy' or 'ij', not {indexing!r}")
    return ops.meshgrid(*arrays, cartesian=indexing == "xy") if arrays else ()
