"""Open extents as values, and the operators that take them. The extension calls on this when it meets one."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, SupportsIndex

from . import _core
from ._constants import float64, int64
from ._core import Array, asarray, ops
from ._typing import DTypeLike, Operand

_OMITTED = -(2**63)
_Binary = Callable[[Any, Any], Any]


def _forward(function: _Binary) -> Callable[["Extent", Any], Any]:
    return lambda self, other: _combine(function, self, other)


def _reflected(function: _Binary) -> Callable[["Extent", Any], Any]:
    return lambda self, other: _combine(function, other, self)


class Extent(_core.OpenNumber):
    """A number that each run of a graph decides: a symbol's open extent or size, or a formula of such.

    It serves as an extent, a bound, an index, or a number beside an array. Whatever needs its value at once raises
    TypeError. It equals None, which declares an open extent.
    """

    __slots__ = ("_axis", "_made", "_source")
    __array_ufunc__ = None

    def __init__(self, source: Array, axis: int | None = None, /) -> None:
        """The extent of `source` on that axis, or its size."""
        self._source, self._axis = source, axis
        self._made: Array | None = None

    @classmethod
    def _of(cls, symbol: Array) -> "Extent":
        self = cls(symbol)
        self._made = symbol
        return self

    @property
    def symbol(self) -> Array:
        """The same number as a symbol of rank 0, int64 or float64."""
        if self._made is None:
            self._made = ops.size(self._source, axes=self._axis)
        return self._made

    __add__, __radd__ = _forward(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _forward(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _forward(operator.mul), _reflected(operator.mul)
    __floordiv__, __rfloordiv__ = _forward(operator.floordiv), _reflected(operator.floordiv)
    __mod__, __rmod__ = _forward(operator.mod), _reflected(operator.mod)
    __truediv__, __rtruediv__ = _forward(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _forward(operator.pow), _reflected(operator.pow)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)

    def __neg__(self) -> "Extent":
        return Extent._of(-self.symbol)

    def __pos__(self) -> "Extent":
        return self

    def __abs__(self) -> "Extent":
        return Extent._of(abs(self.symbol))

    def _is_surely(self, other: object) -> bool:
        is_same = isinstance(other, Extent) and other._source is self._source and other._axis == self._axis
        return is_same or other is None

    def __eq__(self, other: object) -> Any:
        return self._is_surely(other) or _combine(operator.eq, self, other)

    def __ne__(self, other: object) -> Any:
        return not self._is_surely(other) and _combine(operator.ne, self, other)

    def __hash__(self) -> int:
        return hash(None)

    def _refuse(self) -> NoReturn:
        raise TypeError("an open extent has no value until its graph is run, and this needs one now")

    __index__ = __int__ = __float__ = __bool__ = _refuse

    def __repr__(self) -> str:
        return "<Extent: open>"

    def __str__(self) -> str:
        return "any number"


def _combine(function: _Binary, a: Any, b: Any) -> Any:
    """Numbers give an Extent, or a symbol if they are compared. An array is left to its own operator."""
    a, b = (_as_number(x) for x in (a, b))
    if a is None or b is None:
        return NotImplemented
    if function in (operator.floordiv, operator.mod, operator.truediv) and type(b) is not Array and b == 0:
        raise ZeroDivisionError("an extent is divided by zero")
    is_inverse = function is operator.pow and type(b) is int and b < 0
    result = function(a, float(b) if is_inverse else b)
    return result if _core.kind_of(result.dtype) == "bool" else Extent._of(result)


def _as_number(x: Any) -> Array | int | float | None:
    if isinstance(x, Extent):
        return x.symbol
    if type(x) is Array or getattr(x, "ndim", 0) > 0:
        return None
    return operator.index(x) if isinstance(x, SupportsIndex) else float(x) if hasattr(x, "__float__") else None


class Shape(tuple[Any, ...]):
    """A symbol's shape that has an Extent. It prints and compares as it was declared, with None for each."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return Shape(item) if isinstance(key, slice) else item

    def __contains__(self, item: object) -> bool:
        return item in declared(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and declared(self) == declared(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(declared(self))

    def __repr__(self) -> str:
        return repr(declared(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (declared(self),)


def declared(shape: Sequence[Any]) -> tuple[int | None, ...]:
    """With None for each open extent."""
    return tuple(None if isinstance(extent, Extent) else extent for extent in shape)


def shape_of(symbol: Array, known: tuple[int | None, ...]) -> Shape:
    return Shape(Extent(symbol, axis) if extent is None else extent for axis, extent in enumerate(known))


def as_operand(extent: Extent, peers: list[Operand]) -> Array:
    """As a Python number would, it takes the dtype of the arrays beside it, unless that may be too narrow for it."""
    x = extent.symbol
    dtype = _core.result_type((*peers, 0.0 if x.dtype is float64 else 0), ())
    is_narrow = _core.kind_of(dtype) != "real floating" and _core.integer_info(dtype)[0] < 32
    return x if dtype is x.dtype or is_narrow else ops.astype(x, dtype=dtype)


def is_open(value: object) -> bool:
    """Whether it is an Extent or a symbol, or a list with one."""
    if isinstance(value, (tuple, list)):
        return any(map(is_open, value))
    return isinstance(value, Extent) or (type(value) is Array and value.is_symbol)


def _integer(value: Any) -> Array | int:
    return asarray(value) if is_open(value) else operator.index(value)


def _integers(shape: Any) -> list[Array | int]:
    return [_integer(extent) for extent in (shape if isinstance(shape, (tuple, list)) else [shape])]


def reshape(x: Operand, shape: Any, as_view: bool) -> Array:
    if isinstance(shape, (tuple, list)):
        own = asarray(x).shape
        shape = [own[axis] if extent is None and axis < len(own) else extent for axis, extent in enumerate(shape)]
    return ops.dynamic_reshape(x, *_integers(shape), as_view=as_view)


def broadcast_to(x: Operand, shape: Any) -> Array:
    return ops.dynamic_broadcast_to(x, *_integers(shape))


def full(value: Operand, shape: Any, dtype: DTypeLike | None, device: str | None) -> Array:
    filled = ops.dynamic_full(value, *_integers(shape), dtype=float64 if dtype is None else dtype)
    return asarray(filled, device=device)


def arange(start: Any, stop: Any, step: Any, dtype: DTypeLike | None, device: str | None) -> Array:
    bounds = [asarray(x) if is_open(x) else _as_number(x) for x in (start, stop, step)]
    if _core.kind_of(_core.result_type(tuple(bounds), ())) != "real floating":
        return asarray(ops.dynamic_arange(*bounds, dtype=int64 if dtype is None else dtype), device=device)
    if dtype is not None and _core.kind_of(dtype) != "real floating":
        raise TypeError("arange: open bounds with a float among them need a float dtype")
    if not is_open(step) and step == 0:
        raise ValueError("arange: the step is 0")
    count = ops.astype(ops.ceil(asarray((stop - start) / step)), dtype=int64)
    return asarray(ops.dynamic_arange(0, count, 1, dtype=float64) * step + start, dtype=dtype, device=device)


def _axes_taken(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    if isinstance(item, (slice, Extent)):
        return 1
    index = asarray(item)
    return index.ndim if _core.kind_of(index.dtype) == "bool" else 1


def _bound(value: Any) -> Array | int:
    bound = _OMITTED if value is None else _integer(value)
    return bound if value is None or isinstance(bound, Array) else max(_OMITTED + 1, min(bound, -_OMITTED - 1))


def getitem(x: Array, key: Any) -> Array:
    """A slice with an open bound keeps its axis, so each is taken first, and leaves a whole axis to the rest."""
    items = list(key) if isinstance(key, tuple) else [key]
    taken = [_axes_taken(item) for item in items]
    if sum(taken) > x.ndim:
        raise IndexError(f"getitem: the index takes {sum(taken)} axes, but shape {x.shape} has {x.ndim}")
    axis = 0
    for i, item in enumerate(items):
        if isinstance(item, slice) and is_open(bounds := (item.start, item.stop, item.step)):
            x, items[i] = ops.dynamic_slice(x, *map(_bound, bounds), axis=axis), slice(None)
        axis += x.ndim - sum(taken) if item is Ellipsis else taken[i]
    is_whole = all(isinstance(item, slice) and item == slice(None) for item in items)
    return x if is_whole else x[tuple(asarray(item) if is_open(item) else item for item in items)]
