"""Symbols: Arrays without elements. An operator that is given one checks its call, records it, and gives another."""

from collections.abc import Iterable
from typing import overload

from . import _core
from ._core import Array, asarray, ops
from ._extents import Extent
from ._files import encode
from ._typing import DTypeLike, OpenShape, Operand
from ._values import choose_dtype

__all__ = ["Extent", "alias", "constant", "grad", "input", "named", "parameter", "stop_gradient", "value"]


def input(name: str, /, shape: OpenShape, dtype: DTypeLike | None = None, *, sparse: bool = False) -> Array:
    """A symbol that each run of a graph gives a value, float64 by default. An extent of None is left to the run.

    Only sparse operators take a `sparse` one, and its products get row-sparse gradients. Names need not differ.
    In its `shape`, an open extent is an Extent.
    """
    return _core.symbol_input(encode(name), shape, choose_dtype(dtype), sparse)


def parameter(name: str, value: Operand, /) -> Array:
    """A symbol for an array, whose memory it shares: each run reads the array as it is then."""
    return _core.symbol_parameter(encode(name), asarray(value))


def constant(name: str, value: Operand, /) -> Array:
    """As parameter, for an array that is not meant to be trained. An array beside a symbol is one without a name."""
    return _core.symbol_constant(encode(name), asarray(value))


def named(name: str, x: Operand, /) -> Array:
    """A new symbol that stands for x, and has the name. Of an array, it is a constant."""
    return _core.symbol_named(encode(name), asarray(x))


def alias(x: Operand, /) -> Array:
    """x itself under a new handle: a view of an array, or a node for a symbol."""
    return ops.alias(x)


def stop_gradient(x: Operand, /) -> Array:
    """As alias, but no gradient passes through it."""
    return ops.stop_gradient(x)


def value(symbol: Array, /) -> Array:
    """A parameter's or constant's own array. Write to it to change a parameter."""
    return _core.symbol_value(symbol)


@overload
def grad(loss: Array, with_respect_to: Array, /) -> Array: ...  # type: ignore[overload-overlap]
@overload
def grad(loss: Array, with_respect_to: Iterable[Array], /) -> tuple[Array, ...]: ...
def grad(loss: Array, with_respect_to: Array | Iterable[Array], /) -> Array | tuple[Array, ...]:
    """The symbol for the gradient of `loss`, which has one element, with respect to a float symbol; or one for each.

    A parameter that is used only as an embedding (its rows taken, or multiplied by a sparse array on its left) gets a
    row-sparse gradient, which `accumulate` applies.
    """
    if isinstance(with_respect_to, Array):
        return _core.symbol_grad(loss, (with_respect_to,))[0]
    return _core.symbol_grad(loss, tuple(with_respect_to))
