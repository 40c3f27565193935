"""Joining and splitting arrays, and copies with slices added or left out."""

import itertools
from collections.abc import Sequence
from typing import Any

from .._conversion import as_indices
from .._core import Array, arange, asarray, ones, ops
from .._typing import Operand
from .arguments import along, axis_of, beside, flat, part, together
from .shapes import as_volume, with_rank

__all__ = [
    "append", "array_split", "block", "column_stack", "delete", "dsplit", "dstack", "hsplit", "hstack", "insert",
    "split", "vsplit", "vstack",
]  # fmt: skip

Sections = int | Sequence[int] | Array


def hstack(tup: Sequence[Operand]) -> Array:
    """Vectors end to end, or other arrays joined on their second axis."""
    arrays = [with_rank(a, 1) for a in together(*tup)]
    return ops.concat(*arrays, axis=0 if arrays and arrays[0].ndim == 1 else 1)


def vstack(tup: Sequence[Operand]) -> Array:
    """The arrays joined on their first axis, where a vector is one row."""
    return ops.concat(*[with_rank(a, 2) for a in together(*tup)], axis=0)


def dstack(tup: Sequence[Operand]) -> Array:
    """The arrays joined on their third axis, after atleast_3d."""
    return ops.concat(*map(as_volume, together(*tup)), axis=2)


def column_stack(tup: Sequence[Operand]) -> Array:
    """The arrays joined on their second axis, where a vector is one column."""
    return ops.concat(*[a if a.ndim > 1 else flat(a)[:, None] for a in together(*tup)], axis=1)


def _depth(blocks: Any) -> int:
    if isinstance(blocks, tuple):
        raise TypeError("block: blocks are arranged in lists, not tuples")
    if not isinstance(blocks, list):
        return 0
    depths = {_depth(item) for item in blocks}
    if len(depths) != 1:
        raise ValueError("block: the lists must be nested equally deep, and none empty")
    return depths.pop() + 1


def block(arrays: Any) -> Array:
    """An array from nested lists of blocks. The innermost lists are joined on the last axis."""
    depth = _depth(arrays)
    if depth == 0:
        return ops.copy(asarray(arrays))
    parts = together(*(arrays if depth == 1 else map(block, arrays)))
    rank = max(depth, *(one.ndim for one in parts))
    return ops.concat(*[with_rank(one, rank) for one in parts], axis=-depth)


def _split(name: str, a: Operand, sections: Sections, axis: int) -> list[Array]:
    a = asarray(a)
    axis = axis_of(name, axis, a.ndim)
    cuts = as_indices(sections).tolist()
    if not isinstance(cuts, list):
        if cuts <= 0:
            raise ValueError(f"{name}: the number of parts is {cuts}")
        each, spare = divmod(a.shape[axis], cuts)
        if spare and name != "array_split":
            raise ValueError(f"{name}: {a.shape[axis]} does not divide into {cuts} equal parts; use array_split")
        cuts = [i * each + min(i, spare) for i in range(1, cuts)]
    return [part(a, axis, start, stop) for start, stop in itertools.pairwise([None, *cuts, None])]


def array_split(ary: Operand, indices_or_sections: Sections, axis: int = 0) -> list[Array]:
    """As split, but the first parts may be longer by one."""
    return _split("array_split", ary, indices_or_sections, axis)


def split(ary: Operand, indices_or_sections: Sections, axis: int = 0) -> list[Array]:
    """Views: that many equal parts along the axis, or the parts between those positions."""
    return _split("split", ary, indices_or_sections, axis)


def hsplit(ary: Operand, indices_or_sections: Sections) -> list[Array]:
    """split on the second axis, or on a vector's only one."""
    return _split("hsplit", ary, indices_or_sections, 1 if asarray(ary).ndim > 1 else 0)


def vsplit(ary: Operand, indices_or_sections: Sections) -> list[Array]:
    """split on the first axis."""
    return _split("vsplit", ary, indices_or_sections, 0)


def dsplit(ary: Operand, indices_or_sections: Sections) -> list[Array]:
    """split on the third axis."""
    return _split("dsplit", ary, indices_or_sections, 2)


def append(arr: Operand, values: Operand, axis: int | None = None) -> Array:
    """A copy with the values at the end of the axis. None flattens both first."""
    return ops.concat(*together(arr, values), axis=axis)


def delete(arr: Operand, obj: Operand | slice, axis: int | None = None) -> Array:
    """A copy without the slices that obj indexes along the axis. None flattens it first."""
    arr, axis = along("delete", arr, axis)
    kept = ones(arr.shape[axis], dtype=bool, device=arr.device)
    kept[obj] = False
    return ops.take(arr, ops.nonzero(kept)[0], axis=axis)


def insert(arr: Operand, obj: Operand | slice, values: Operand, axis: int | None = None) -> Array:
    """A copy with the values before those positions of the axis, in arr's dtype. None flattens it first."""
    arr, axis = along("insert", arr, axis)
    extent = arr.shape[axis]
    places = as_indices(range(extent)[obj] if isinstance(obj, slice) else obj, arr.device)
    if ops.any((places < -extent) | (places > extent)):
        raise IndexError(f"insert: a position is out of range for an extent of {extent}")
    values = with_rank(asarray(beside(values, arr), dtype=arr.dtype), arr.ndim)
    if places.ndim == 0:
        values = ops.moveaxis(values, source=0, destination=axis)
    places = flat(ops.where(places < 0, places + extent, places))
    if places.size == 1:
        places = ops.broadcast_to(places, shape=values.shape[axis])
    values = ops.broadcast_to(values, shape=(*arr.shape[:axis], places.size, *arr.shape[axis + 1 :]))
    # The sort is stable, so each new slice comes before the old one of its position.
    order = ops.argsort(ops.concat(places, arange(extent, device=arr.device), axis=0), axis=0)
    return ops.take(ops.concat(values, arr, axis=axis), order, axis=axis)
