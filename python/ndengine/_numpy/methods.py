"""The methods of NumPy's arrays. _core.pyi declares them with the rest."""

from collections.abc import Callable
from typing import Any

from .. import _core, _indexing, _manipulation, _math, _reductions, _sorting
from .._conversion import astype
from .._core import Array, ops
from .._dtypes import is_complex
from .._methods import method
from .._typing import DTypeLike, Operand
from . import creation, positions, products, shapes, statistics
from .arguments import flat

_FUNCTIONS: list[Callable[..., Any]] = [
    _reductions.all, _reductions.any, _reductions.argmax, _reductions.argmin, _reductions.max, _reductions.mean,
    _reductions.min, _reductions.prod, _reductions.std, _reductions.sum, _reductions.var, _manipulation.repeat,
    _manipulation.squeeze, _math.clip, _sorting.argsort, _sorting.nonzero, _sorting.searchsorted, creation.diagonal,
    positions.argpartition, positions.choose, products.dot, products.trace, shapes.ravel, shapes.swapaxes,
    statistics.cumprod, statistics.cumsum,
]  # fmt: skip

for _function in _FUNCTIONS:
    setattr(Array, _function.__name__, _function)


def _one_or_several(integers: tuple[Any, ...]) -> Any:
    """f(2, 3) is f((2, 3))."""
    return integers[0] if len(integers) == 1 else integers


@method("reshape")
def _reshape(self: Array, /, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
    """The elements in another shape, given as a tuple or as several arguments."""
    return _manipulation.reshape(self, _one_or_several(shape), order, copy=copy)


@method("transpose")
def _transpose(self: Array, /, *axes: Any) -> Array:
    """A view with the axes in that order, given as a tuple or as several arguments; by default reversed."""
    return shapes.transpose(self, _one_or_several(axes) if axes else None)


@method("flatten")
def _flatten(self: Array, /, order: str = "C") -> Array:
    """As ravel, but always a copy."""
    return _manipulation.reshape(self, -1, order, copy=True)


@method("astype")
def _astype(self: Array, dtype: DTypeLike, *, copy: bool = True) -> Array:
    """The elements in another dtype. With `copy` False, this array if there is nothing to change."""
    return astype(self, dtype, copy=copy)


@method("copy")
def _copy(self: Array, /) -> Array:
    """A writable, row-major copy, which shares no memory."""
    return ops.copy(self)


@method("round")
def _round(self: Array, /, decimals: int = 0) -> Array:
    """Rounded to that many decimals, and halves to the even digit."""
    return _core.round(self, decimals)


@method("conjugate")
def _conjugate(self: Array, /) -> Array:
    """The complex conjugate."""
    return _core.conj(self)


Array.conj = _conjugate  # type: ignore[method-assign]


@method("take")
def _take(self: Array, /, indices: Operand, axis: int | None = None) -> Array:
    """Copies the slices at `indices` along the axis. None flattens the array first."""
    return _indexing.take(flat(self) if axis is None else self, indices, axis)


@method("compress")
def _compress(self: Array, /, condition: Operand, axis: int | None = None) -> Array:
    """The slices along the axis for which the condition holds."""
    return positions.compress(condition, self, axis)


@method("fill")
def _fill(self: Array, value: Operand, /) -> None:
    """Writes the value to every element."""
    self[...] = value


@method("sort")
def _sort(self: Array, /, axis: int = -1, *, kind: str | None = None) -> None:
    """Sorts in place along the axis. Every kind is stable."""
    self[...] = ops.sort(self, axis=axis)


@method("tobytes")
def _to_bytes(self: Array, /) -> bytes:
    """The elements' bytes, row by row."""
    return _core.to_bytes(self)


class Flat:
    """An array's elements row by row, to iterate, read or write."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Any:
        return iter(flat(self._array))

    def __getitem__(self, key: Any) -> Array:
        return ops.copy(flat(self._array)[key])

    def __setitem__(self, key: Any, values: Operand) -> None:
        # The flattened array may be a copy.
        x = shapes.with_rank(self._array, 1)
        x[positions.unravel_index(_core.arange(x.size, device=x.device)[key], x.shape)] = values


def _write_flat(self: Array, values: Operand) -> None:
    Flat(self)[:] = values


def _real(self: Array) -> Array:
    return ops.view_as_real(self)[..., 0] if is_complex(self.dtype) else self


def _imag(self: Array) -> Array:
    return ops.view_as_real(self)[..., 1] if is_complex(self.dtype) else ops.as_read_only(ops.zeros_like(self))


def _write_real(self: Array, values: Operand) -> None:
    _real(self)[...] = values


def _write_imag(self: Array, values: Operand) -> None:
    _imag(self)[...] = values


_PROPERTIES: dict[str, property] = {
    "flat": property(Flat, _write_flat, doc=Flat.__doc__),
    "real": property(_real, _write_real, doc="A view of the real parts."),
    "imag": property(_imag, _write_imag, doc="A view of the imaginary parts, or read-only zeros."),
    "itemsize": property(lambda self: self.dtype.itemsize, doc="Bytes in one element."),
    "nbytes": property(lambda self: self.size * self.dtype.itemsize, doc="Bytes in all the elements."),
}

for _name, _property in _PROPERTIES.items():
    setattr(Array, _name, _property)


_ASK_ONLY_THE_SHAPE = ("ndim", "shape", "size")


@method("__array_function__")
def _call_numpy(self: Array, function: Any, types: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """NumPy's functions compute on NumPy's arrays. Without this, np.sum(x) would look for a method, and call ours."""
    changed = False

    def convert(item: Any) -> Any:
        nonlocal changed
        if type(item) in (list, tuple):
            return type(item)(map(convert, item))
        if not isinstance(item, Array) or function.__name__ in _ASK_ONLY_THE_SHAPE:
            return item
        changed = True
        return item.__array__()

    arguments, keywords = convert(arguments), {name: convert(item) for name, item in keywords.items()}
    return (function if changed else getattr(function, "__wrapped__", function))(*arguments, **keywords)
