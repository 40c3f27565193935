"""Sorting, searching and sets. NaN comes after every number, and positions are int64."""

from typing import Literal, NamedTuple

from ._core import Array, ops
from ._typing import Operand

__all__ = [
    "TopK", "UniqueAll", "UniqueCounts", "UniqueInverse", "argsort", "argwhere", "isin", "nonzero", "searchsorted",
    "sort", "top_k", "unique_all", "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


class TopK(NamedTuple):
    """The result of top_k."""

    values: Array
    indices: Array


class UniqueAll(NamedTuple):
    """The result of unique_all."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    """The result of unique_counts."""

    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    """The result of unique_inverse."""

    values: Array
    inverse_indices: Array


def sort(
    x: Operand, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True, kind: str | None = None
) -> Array:
    """A copy sorted along the axis, or for None flattened and sorted. Every kind is stable."""
    x, axis = (ops.reshape(x, shape=-1), 0) if axis is None else (x, axis)
    return ops.sort(x, axis=axis, descending=descending)


def argsort(
    x: Operand, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True, kind: str | None = None
) -> Array:
    """The positions that would sort x along the axis. Equal elements always keep their order."""
    x, axis = (ops.reshape(x, shape=-1), 0) if axis is None else (x, axis)
    return ops.argsort(x, axis=axis, descending=descending)


def top_k(x: Operand, k: int, /, *, axis: int = -1, largest: bool = True) -> TopK:
    """The k largest, or smallest, elements along the axis in that order, and their positions."""
    return TopK(*ops.top_k(x, k=k, axis=axis, largest=largest))


def searchsorted(
    x1: Operand, x2: Operand, /, side: Literal["left", "right"] = "left", sorter: Operand | None = None
) -> Array:
    """Where each element of x2 would go in the ascending vector x1, or in x1[sorter]: left or right of its equals."""
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side is 'left' or 'right', not {side!r}")
    if sorter is None:
        return ops.searchsorted(x1, x2, right=side == "right")
    return ops.searchsorted(x1, x2, sorter, right=side == "right")


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of x1 equals any of x2, or with `invert` none."""
    return ops.isin(x1, x2, invert=invert)


def nonzero(x: Operand, /) -> tuple[Array, ...]:
    """For each axis, the positions of the elements that are not zero. Waits for x."""
    return ops.nonzero(x)


def argwhere(x: Operand, /) -> Array:
    """A row of positions for each element that is not zero. Waits for x."""
    return ops.argwhere(x)


def unique_values(x: Operand, /) -> Array:
    """The distinct elements, ascending; no NaN equals another. Waits for x."""
    return ops.unique_values(x)


def unique_counts(x: Operand, /) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    return UniqueCounts(*ops.unique_counts(x))


def unique_inverse(x: Operand, /) -> UniqueInverse:
    """The distinct elements, and where each element of x is among them."""
    return UniqueInverse(*ops.unique_inverse(x))


def unique_all(x: Operand, /) -> UniqueAll:
    """The distinct elements, their first positions in the flattened x, the inverse and the counts."""
    return UniqueAll(*ops.unique_all(x))
