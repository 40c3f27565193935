"""Sparse arrays: the same Array, storing only some of its elements. Entries at one position add up.

They take transposes, rows, `sum`, `multiply`, `matmul` beside a dense array, and copies. Anything else raises
NotImplementedError, and never makes a dense copy unasked.
"""

import importlib
import math
from typing import Any, Literal, NamedTuple

from . import _core
from ._constants import bfloat16, float16, float64
from ._conversion import as_indices
from ._core import Array, asarray, ops
from ._typing import DTypeLike, Integers, Operand

__all__ = [
    "SKIP", "Compressed", "SparseRows", "accumulate", "from_csc", "from_csr", "from_rows", "from_scipy", "one_hot",
    "sparse_reshape", "sparse_values", "to_csc", "to_csr", "to_dense", "to_rows", "to_scipy", "to_sparse",
]  # fmt: skip

SKIP = -1  # the one-hot index of a line of zeros
_FREE_ROWS, _ROWS_AN_ENTRY = 1 << 20, 64  # with more rows than that, a pickle leaves out their starts


class Compressed(NamedTuple):
    """CSR or CSC: row, or column, i has the entries from starts[i] up to starts[i + 1]."""

    starts: Array
    indices: Array
    values: Array


class SparseRows(NamedTuple):
    """The result of to_rows."""

    indices: Array
    values: Array


def _assemble(
    op: Any, indices: tuple[Any, ...], values: Any, dtype: DTypeLike | None, device: str | None, read_only: bool,
    **extents: int,
) -> Array:  # fmt: skip
    parts = (*indices, values)
    # Lists and NumPy's arrays go where ours are. Ours move only if asked to.
    home = device or next((part.device for part in parts if type(part) is Array and not part.is_symbol), None)
    *places, last = (device if type(part) is Array else home for part in parts)
    x: Array = op(*map(as_indices, indices, places), asarray(values, dtype=dtype, device=last), **extents)
    if not x.is_symbol:
        _core.wait(x)
    return ops.as_read_only(x) if read_only else x


def from_csr(
    row_starts: Operand,
    col_indices: Operand,
    values: Operand,
    /,
    shape: tuple[int, int],
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    read_only: bool = False,
) -> Array:
    """A sparse matrix from copies of its parts. Indices need be neither ordered nor distinct.

    Waits for them, so that a bad structure raises here: IndexError for an index out of range, and else ValueError.
    """
    rows, cols = shape
    return _assemble(ops.from_csr, (row_starts, col_indices), values, dtype, device, read_only, rows=rows, cols=cols)


def from_csc(
    col_starts: Operand,
    row_indices: Operand,
    values: Operand,
    /,
    shape: tuple[int, int],
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    read_only: bool = False,
) -> Array:
    """As from_csr, column by column."""
    rows, cols = shape
    return _assemble(ops.from_csc, (col_starts, row_indices), values, dtype, device, read_only, rows=rows, cols=cols)


def from_rows(
    row_indices: Operand,
    values: Operand,
    /,
    rows: int,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    read_only: bool = False,
) -> Array:
    """A row-sparse array of shape (rows, ...), from k row numbers and values of shape (k, ...). Checks as from_csr."""
    return _assemble(ops.from_rows, (row_indices,), values, dtype, device, read_only, rows=rows)


def one_hot(indices: Operand, /, depth: int, *, dtype: DTypeLike | None = None, device: str | None = None) -> Array:
    """A sparse array with a 1 at each index, on a new last axis. SKIP gives a line of zeros.

    Any other index out of range raises IndexError when the result is read, as take's does.
    """
    return ops.one_hot(as_indices(indices, device), depth=depth, dtype=float64 if dtype is None else dtype)


def to_sparse(x: Operand, /) -> Array:
    """A sparse copy, of the elements that are not zero. Waits for x."""
    return ops.to_sparse(x)


def to_dense(x: Operand, /) -> Array:
    """A dense copy."""
    return ops.to_dense(x)


def sparse_reshape(x: Operand, /, shape: Integers) -> Array:
    """The same elements in another shape without -1, still sparse."""
    return ops.sparse_reshape(x, shape=shape)


def to_csr(x: Operand, /) -> Compressed:
    """Copies of a sparse or dense matrix's parts. Indices are int64, and ascend in each row without repeating."""
    return Compressed(*ops.to_csr(x))


def to_csc(x: Operand, /) -> Compressed:
    """As to_csr, column by column."""
    return Compressed(*ops.to_csc(x))


def to_rows(x: Operand, /) -> SparseRows:
    """The ascending numbers of the slices along the first axis that have any entry, and those slices."""
    return SparseRows(*ops.to_rows(x))


def sparse_values(x: Array, /) -> Array:
    """A view of the stored values, in the order that they were given. Writing to it is the only way to change x."""
    return _core.values_stored(x)


def accumulate(dst: Array, x: Operand, /) -> None:
    """dst += x, for a dense dst and an x of its shape. A sparse x costs time for its entries alone."""
    ops.accumulate(dst, x)


def from_scipy(matrix: Any, /, *, device: str | None = None, read_only: bool = False) -> Array:
    """A copy of one of SciPy's sparse matrices or arrays. CSC stays CSC, and any other format becomes CSR."""
    if not hasattr(matrix, "tocsr"):
        raise TypeError(f"from_scipy: expected one of SciPy's sparse matrices or arrays, not {type(matrix).__name__}")
    shape = tuple(matrix.shape)
    if matrix.format not in ("csr", "csc"):
        matrix = (matrix.reshape(_as_matrix(shape)) if len(shape) > 2 else matrix).tocsr()
    make = from_csc if matrix.format == "csc" else from_csr
    x = make(matrix.indptr, matrix.indices, matrix.data, _as_matrix(shape), device=device)
    x = x if len(shape) == 2 else sparse_reshape(x, shape)
    return ops.as_read_only(x) if read_only else x


def to_scipy(x: Operand, /, format: Literal["csr", "csc"] | None = None) -> Any:
    """A copy of a matrix, from any device, as SciPy's csr_array or csc_array; by default, as it is laid out.

    This is the only function that imports SciPy. `scipy.sparse.csr_matrix(result)` gives the older type.
    """
    x = asarray(x)
    if format not in (None, "csr", "csc"):
        raise ValueError(f"to_scipy: format is 'csr' or 'csc', not {format!r}")
    if x.dtype in (float16, bfloat16):
        raise TypeError(f"to_scipy: SciPy has no sparse {x.dtype}; cast it to float32")
    by_columns = (format or x.layout) == "csc"
    sparse, numpy = importlib.import_module("scipy.sparse"), importlib.import_module("numpy")
    parts = tuple(numpy.asarray(part.to_device("cpu")) for part in reversed(to_csc(x) if by_columns else to_csr(x)))
    return (sparse.csc_array if by_columns else sparse.csr_array)(parts, shape=x.shape)


def _as_matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    return (shape[0], math.prod(shape[1:])) if len(shape) > 1 else (1, shape[0])


def rebuild(layout: str, shape: tuple[int, ...], *parts: Array) -> Array:
    """Pickles name this function, so it must stay here."""
    if layout == "row_sparse":
        return from_rows(parts[0], parts[1], shape[0])
    x = (from_csc if layout == "csc" else from_csr)(parts[0], parts[1], parts[2], _as_matrix(shape))
    return x if len(shape) == 2 else sparse_reshape(x, shape)


def reduce(x: Array) -> tuple[Any, ...]:
    if x.layout == "row_sparse":
        return rebuild, (x.layout, x.shape, *to_rows(x))
    if x.layout == "csr" and x.ndim > 1 and x.shape[0] > _FREE_ROWS + _ROWS_AN_ENTRY * sparse_values(x).shape[0]:
        return sparse_reshape, (sparse_reshape(x, (1, math.prod(x.shape))), x.shape)
    parts = to_csc(x) if x.layout == "csc" else to_csr(x if x.ndim == 2 else sparse_reshape(x, _as_matrix(x.shape)))
    return rebuild, (x.layout, x.shape, *parts)
