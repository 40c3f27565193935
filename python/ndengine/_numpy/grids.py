"""Arrays of coordinates, and the objects that make arrays from slices."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._constants import float64, int64
from .._conversion import as_indices
from .._core import Array, arange, asarray, ops, zeros
from .._creation import linspace
from .._typing import DTypeLike, Operand
from .arguments import flat, promoted, vector
from .joining import column_stack
from .shapes import with_rank

__all__ = ["c_", "fromfunction", "indices", "ix_", "mgrid", "ndenumerate", "ndindex", "ogrid", "r_", "s_"]


def _spread(vectors: Sequence[Array]) -> tuple[Array, ...]:
    """Vector i along axis i, so that they broadcast to a grid."""
    axes = range(len(vectors))
    return tuple(ops.expand_dims(v, axes=[j for j in axes if j != i]) for i, v in enumerate(vectors))


def _filled(vectors: Sequence[Array]) -> Array:
    return ops.stack(*ops.broadcast_arrays(*_spread(vectors)), axis=0)


def ix_(*args: Operand) -> tuple[Array, ...]:
    """Indices that pick every combination of these vectors of positions, or masks."""
    vectors = [vector("ix_", "each argument", as_indices(one)) for one in args]
    return _spread([ops.nonzero(v)[0] if v.dtype == "bool" else v for v in vectors])


def indices(
    dimensions: Sequence[int], dtype: DTypeLike = int64, sparse: bool = False, *, device: str | None = None
) -> Any:
    """For each axis, every element's position on it: stacked, or with `sparse` a tuple that broadcasts."""
    vectors = [arange(extent, dtype=dtype, device=device) for extent in dimensions]
    if sparse:
        return _spread(vectors)
    return _filled(vectors) if vectors else zeros(0, dtype=dtype, device=device)


def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: DTypeLike = float64, **keywords: Any
) -> Any:
    """The function's result for one array of coordinates an axis."""
    return function(*indices(shape, dtype), **keywords)


def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    """Each position in the shape, row by row."""
    return itertools.product(*map(range, shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape))


def ndenumerate(arr: Operand) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each position with its element, as a Python number."""
    arr = asarray(arr)
    return zip(ndindex(arr.shape), flat(arr).tolist(), strict=True)


def _range(item: slice) -> Array:
    """An imaginary step is the number of points, and includes the stop."""
    start, step = 0 if item.start is None else item.start, 1 if item.step is None else item.step
    return linspace(start, item.stop, int(abs(step))) if isinstance(step, complex) else arange(start, item.stop, step)


class _Indexed:
    """A function that is called with square brackets."""

    def __init__(self, function: Callable[[Any], Any], doc: str) -> None:
        self._function, self.__doc__ = function, doc

    def __getitem__(self, key: Any) -> Any:
        return self._function(key)


def _grid(key: Any, join: Callable[[Sequence[Array]], Any]) -> Any:
    return _range(key) if isinstance(key, slice) else join(promoted(*map(_range, key)))


def _pieces(key: Any) -> list[Array]:
    items = [_range(item) if isinstance(item, slice) else item for item in (key if isinstance(key, tuple) else [key])]
    return [with_rank(piece, 1) for piece in promoted(*items)]


mgrid = _Indexed(lambda key: _grid(key, _filled), "mgrid[0:3, 0:1:5j] stacks the coordinates of a grid.")
ogrid = _Indexed(lambda key: _grid(key, _spread), "ogrid[0:3, 0:1:5j] gives coordinates that broadcast to a grid.")
r_ = _Indexed(lambda key: ops.concat(*_pieces(key), axis=0), "r_[1:4, 0, x] joins ranges, numbers and arrays.")
c_ = _Indexed(lambda key: column_stack(_pieces(key)), "c_[x, y] joins them as columns.")
s_ = _Indexed(lambda key: key, "s_[1:, ::2] is that index itself.")
