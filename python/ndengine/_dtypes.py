"""Questions about dtypes."""

from typing import NamedTuple

from . import _core
from ._core import Array, DType
from ._typing import DTypeLike, Operand

__all__ = ["FloatInfo", "IntegerInfo", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]

_OTHER_NAMES = {
    "int": "int64", "longlong": "int64", "ulonglong": "uint64", "float": "float64", "double": "float64",
    "single": "float32", "half": "float16", "complex": "complex128", "?": "bool", "f": "float32", "d": "float64",
}  # fmt: skip
# NumPy's codes, such as "f4".
_OTHER_NAMES |= {f"{name[0]}{dtype.itemsize}": name for name, dtype in _core.dtypes.items() if name[0] != "b"}
_KINDS = {
    "bool": {"bool"},
    "signed integer": {"signed integer"},
    "unsigned integer": {"unsigned integer"},
    "integral": {"signed integer", "unsigned integer"},
    "real floating": {"real floating"},
    "complex floating": {"complex floating"},
    "numeric": {"signed integer", "unsigned integer", "real floating", "complex floating"},
}


def as_dtype(dtype: object) -> DType:
    """The dtype for a name, a Python type, or one of NumPy's dtypes or scalar types."""
    if isinstance(dtype, type):
        name: object = dtype.__name__
    else:
        name = dtype if isinstance(dtype, str) else getattr(dtype, "name", None)
    name = _OTHER_NAMES.get(name, name) if isinstance(name, str) else name
    if not isinstance(name, str) or name not in _core.dtypes:
        raise TypeError(f"{dtype!r} is not one of ndengine's dtypes")
    return _core.dtypes[name]


def is_float(dtype: DTypeLike) -> bool:
    return _core.kind_of(dtype) == "real floating"


def is_complex(dtype: DTypeLike) -> bool:
    return _core.kind_of(dtype) == "complex floating"


def _dtype_of(source: DTypeLike | Array) -> DType:
    return source.dtype if isinstance(source, Array) else as_dtype(source)


class FloatInfo(NamedTuple):
    """The limits of a float dtype."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """The limits of a float dtype, or of an array's. For a complex one, those of its parts."""
    dtype = _dtype_of(type)
    limits = _core.float_info(dtype)
    return FloatInfo(*limits, as_dtype(f"float{limits[0]}") if is_complex(dtype) else dtype)


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """The limits of an integer dtype, or of an array's."""
    dtype = _dtype_of(type)
    return IntegerInfo(*_core.integer_info(dtype), dtype)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> bool:
    """Whether promoting the two gives `to`."""
    return _core.can_cast(_dtype_of(from_), to)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether the dtype is `kind`, is of that kind, or matches any in a tuple.

    The kinds are "bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating" and
    "numeric".
    """
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) is as_dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: {kind!r} is not a kind; they are {', '.join(map(repr, _KINDS))}")
    return _core.kind_of(dtype) in _KINDS[kind]


def _is_operand(item: object) -> bool:
    return isinstance(item, (Array, int, float, complex)) or (hasattr(item, "dtype") and not isinstance(item, type))


def result_type(*arrays_and_dtypes: Operand | DTypeLike) -> DType:
    """The dtype that an operator on these would compute in. Python's numbers are weak, as they are there."""
    operands = tuple(item for item in arrays_and_dtypes if _is_operand(item))
    return _core.result_type(operands, tuple(item for item in arrays_and_dtypes if not _is_operand(item)))
