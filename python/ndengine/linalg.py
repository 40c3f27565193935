"""Linear algebra: the array API standard's extension, with NumPy's lstsq, norm and cond.

    >>> import ndengine as nd
    >>> nd.linalg.solve(nd.asarray([[2.0, 1.0], [0.0, 4.0]]), nd.asarray([4.0, 8.0]))
    Array([1., 2.], dtype=float64)

Matrices are the last two axes, and any others are a batch. LinAlgError is an error in the data, so it is raised when a
result is read or waited for.
"""

import math
from typing import TYPE_CHECKING, Literal, NamedTuple, overload

from ._core import Array, asarray, matmul, ops
from ._core import LinAlgError as LinAlgError
from ._manipulation import matrix_transpose
from ._math import tensordot, vecdot
from ._missing import refusal
from ._typing import Axes, DTypeLike, Operand

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm", "outer", "pinv", "qr",
    "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_Order = float | Literal["fro", "nuc"]
_MATRIX_ORDERS: dict[object, int] = {"fro": 0, 1: 1, -1: -1, 2: 2, -2: -2, math.inf: 3, -math.inf: -3, "nuc": 4}


class EigResult(NamedTuple):
    """Eigenvalues, and a column for each."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """A determinant, as sign * exp(logabsdet)."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """A matrix, as U @ diag(S) @ Vh."""

    U: Array
    S: Array
    Vh: Array


class LstsqResult(NamedTuple):
    """What lstsq finds."""

    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def solve(x1: Operand, x2: Operand, /) -> Array:
    """The x for which x1 @ x is x2. An x2 of one axis is a vector, and any other is matrices."""
    return ops.solve(x1, x2)


def inv(x: Operand, /) -> Array:
    """The inverse. LinAlgError if a pivot is exactly 0."""
    return ops.inv(x)


def det(x: Operand, /) -> Array:
    """The determinant."""
    return ops.det(x)


def slogdet(x: Operand, /) -> SlogdetResult:
    """The determinant's sign or phase, and the logarithm of its size."""
    return SlogdetResult(*ops.slogdet(x))


def cholesky(x: Operand, /, *, upper: bool = False) -> Array:
    """The lower triangular L for which L @ conj(L).mT is x, or with `upper` conj(L).mT. Only that triangle is read."""
    return ops.cholesky(x, upper=upper)


@overload
def qr(x: Operand, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult: ...
@overload
def qr(x: Operand, /, mode: Literal["r"]) -> Array: ...
def qr(x: Operand, /, mode: str = "reduced") -> QRResult | Array:
    """x as Q @ R. Q is square if the mode is "complete", and "r" gives R alone."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: the mode is {mode!r}, not 'reduced', 'complete' or 'r'")
    return ops.qr_r(x) if mode == "r" else QRResult(*ops.qr(x, complete=mode == "complete"))


def matrix_power(x: Operand, n: int, /) -> Array:
    """x multiplied by itself n times. A negative n inverts it first."""
    return ops.matrix_power(x, n=n)


def _is_upper(name: str, triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"{name}: UPLO is {triangle!r}, not 'L' or 'U'")
    return triangle in "Uu"


def eigh(x: Operand, /, UPLO: str = "L") -> EigResult:  # noqa: N803 - NumPy's name
    """The ascending eigenvalues and the eigenvectors of a symmetric or Hermitian matrix, from one triangle."""
    return EigResult(*ops.eigh(x, upper=_is_upper("eigh", UPLO)))


def eigvalsh(x: Operand, /, UPLO: str = "L") -> Array:  # noqa: N803
    """The eigenvalues of eigh alone."""
    return ops.eigvalsh(x, upper=_is_upper("eigvalsh", UPLO))


def eig(x: Operand, /) -> EigResult:
    """The eigenvalues and eigenvectors of any square matrix. Both are complex, whatever the values."""
    return EigResult(*ops.eig(x))


def eigvals(x: Operand, /) -> Array:
    """The eigenvalues of eig alone."""
    return ops.eigvals(x)


@overload
def svd(x: Operand, /, full_matrices: bool = True, compute_uv: Literal[True] = True) -> SVDResult: ...
@overload
def svd(x: Operand, /, full_matrices: bool = True, *, compute_uv: Literal[False]) -> Array: ...
def svd(x: Operand, /, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """The singular value decomposition. U and Vh are square with `full_matrices`."""
    return SVDResult(*ops.svd(x, full_matrices=full_matrices)) if compute_uv else ops.svdvals(x)


def svdvals(x: Operand, /) -> Array:
    """The singular values, descending."""
    return ops.svdvals(x)


def pinv(x: Operand, /, rcond: Operand | None = None, *, rtol: Operand | None = None) -> Array:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as 0; `rcond` is its older name."""
    if rcond is not None and rtol is not None:
        raise ValueError("pinv: give rtol or rcond, not both")
    rtol = rcond if rtol is None else rtol
    return ops.pinv(x) if rtol is None else ops.pinv(x, rtol)


def matrix_rank(x: Operand, /, tol: Operand | None = None, *, rtol: Operand | None = None) -> Array:
    """The number of singular values above `rtol` times the largest, or else above `tol`."""
    if tol is None:
        return ops.matrix_rank(x) if rtol is None else ops.matrix_rank(x, rtol)
    if rtol is not None:
        raise ValueError("matrix_rank: give rtol or tol, not both")
    return ops.count_nonzero(ops.greater(ops.moveaxis(ops.svdvals(x), source=-1, destination=0), tol), axes=0)


def lstsq(a: Operand, b: Operand, /, rcond: float | None = None) -> LstsqResult:
    """The shortest x that makes a @ x - b least, for b as in solve.

    As in NumPy, the residuals are empty unless the matrices are tall and of full rank. To know that, the call waits
    for the rank of tall ones. A graph always has its residuals.
    """
    x, residuals, rank, values = ops.lstsq(a, b, rcond=math.nan if rcond is None else rcond)
    if not x.is_symbol:
        rows, cols = asarray(a).shape[-2:]
        if rows <= cols or ops.any(rank < cols):
            residuals = ops.reshape(residuals, shape=-1)[:0]
    return LstsqResult(x, residuals, rank, values)


def vector_norm(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """sum(abs(x) ** ord) ** (1 / ord) over the axes. An `ord` of 0 counts, and an infinite one gives an extreme."""
    return ops.vector_norm(x, axes=axis, keepdims=keepdims, ord=ord)


def matrix_norm(x: Operand, /, *, keepdims: bool = False, ord: _Order | None = "fro") -> Array:
    """The norm of each matrix: "fro", "nuc", or of order 1, 2, infinity or the negative of one of those."""
    if ord is not None and ord not in _MATRIX_ORDERS:
        raise ValueError(f"matrix_norm: matrices have no norm of order {ord!r}")
    return ops.matrix_norm(x, keepdims=keepdims, ord=_MATRIX_ORDERS.get(ord, 0))


def norm(x: Operand, /, ord: _Order | None = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """A vector norm over one axis, or a matrix norm over two. By default, the root of the sum of all the squares."""
    if not isinstance(ord, str):
        return ops.norm(x, axes=axis, keepdims=keepdims, ord=math.nan if ord is None else ord)
    axes = range(asarray(x).ndim) if axis is None else axis
    if isinstance(axes, int) or len(axes) != 2:
        raise ValueError(f"norm: the order {ord!r} needs two axes")
    result = matrix_norm(ops.moveaxis(x, source=axes, destination=(-2, -1)), ord=ord)
    return ops.expand_dims(result, axes=axes) if keepdims else result


def cond(x: Operand, /, p: _Order | None = None) -> Array:
    """The condition number in that norm; by default, the largest singular value over the smallest."""
    if p is not None and p not in (2, -2):
        singular = ops.expand_dims(slogdet(x).sign == 0, axes=(-2, -1))
        inverse = inv(ops.where(singular, ops.matrix_power(x, n=0), x))
        return ops.where(singular[..., 0, 0], math.inf, matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p))
    values = svdvals(x)
    ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return ops.where(values[..., 0] == 0, math.inf, ratio)


def diagonal(x: Operand, /, *, offset: int = 0) -> Array:
    """A view of a diagonal, which is above the main one for a positive offset."""
    return ops.diagonal(x, offset=offset)


def trace(x: Operand, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of a diagonal, with the dtypes of sum."""
    return ops.trace(x, offset=offset, dtype=dtype)


def outer(x1: Operand, x2: Operand, /) -> Array:
    """The product of each element of one vector with each of another."""
    return ops.outer(x1, x2)


def cross(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    """Cross products along an axis of extent 3, while the others broadcast."""
    return ops.cross(x1, x2, axis=axis)


if not TYPE_CHECKING:
    __getattr__ = refusal(globals())
