"""The rows of linalg.py. Every library spells them alike, with its own linalg as `la`."""

from typing import Any, NamedTuple

import numpy as np

from peers.inputs import Array, generate_inputs
from peers.rows import Operand, Row

BATCH = 100_000


class Problem(NamedTuple):
    name: str
    call: str
    shape: tuple[int, ...]
    dtype: str = "float64"
    columns: int = 1  # of b

    def row(self) -> Row:
        shapes = [self.shape, (*self.shape[:-1], self.columns), self.shape]
        return Row(
            name=self.name,
            label=f"{self.name} {'x'.join(map(str, self.shape))} {self.dtype}",
            operands=[Operand(dtype="float64", shape=list(shape), low=-1, high=1) for shape in shapes],
            tolerance=1e-3 if self.dtype == "float32" else 1e-7,
            limit_target=0,
            host_only=False,
        )

    def inputs(self) -> dict[str, Array]:
        a, b, imaginary = generate_inputs(self.row()).values()
        if self.dtype == "complex128":
            a = a + 1j * imaginary
        if "cholesky" in self.call:
            a = a @ a.conj().swapaxes(-1, -2) + np.eye(a.shape[-1])
        return {"a": a.astype(self.dtype), "b": b.astype(self.dtype)}


def comparable(results: list[Array]) -> Array:
    """All the results in one line, without the signs and the order that are arbitrary."""
    if all(np.iscomplexobj(x) for x in results) and results[0].shape == results[-1].shape[: results[0].ndim]:
        order = np.argsort(results[0], axis=-1)
        orders: list[Any] = [order, order[..., None, :]]
        results = [np.take_along_axis(x, by, -1) for x, by in zip(results, orders, strict=False)]
    sizes = [np.abs(x) if len(results) > 1 else x for x in results]
    return np.concatenate([x.ravel() / np.abs(x).max() for x in sizes if x.size])


def tiny(name: str, call: str) -> Problem:
    return Problem(f"{name}_tiny", call, (BATCH, 3, 3))


LARGE = [
    Problem("solve", "la.solve(a, b)", (1500, 1500)),
    Problem("solve_many", "la.solve(a, b)", (1000, 1000), columns=1000),
    Problem("solve_single", "la.solve(a, b)", (1000, 1000), "float32"),
    Problem("solve_complex", "la.solve(a, b)", (800, 800), "complex128"),
    Problem("inv", "la.inv(a)", (1000, 1000)),
    Problem("slogdet", "la.slogdet(a)", (1000, 1000)),
    Problem("cholesky", "la.cholesky(a)", (1500, 1500)),
    Problem("qr", "la.qr(a)", (1000, 1000)),
    Problem("qr_tall", "la.qr(a)", (10000, 100)),
    Problem("eigh", "la.eigh(a)", (1000, 1000)),
    Problem("eigvalsh", "la.eigvalsh(a)", (1000, 1000)),
    Problem("eig", "la.eig(a)", (400, 400)),
    Problem("svd", "la.svd(a)", (700, 700)),
    Problem("svd_tall", "la.svd(a, full_matrices=False)", (5000, 200)),
    Problem("svdvals", "la.svdvals(a)", (1000, 1000)),
    Problem("lstsq", "la.lstsq(a, b)[0]", (3000, 400)),
]
TINY = [
    tiny("solve", "la.solve(a, b)"),
    *(tiny(name, f"la.{name}(a)") for name in ("inv", "det", "cholesky", "qr", "eigh", "eig", "svd")),
]
# These have no target.
BETWEEN = [
    Problem("inv_batch", "la.inv(a)", (1000, 32, 32)),
    Problem("eigh_batch", "la.eigh(a)", (10000, 8, 8)),
    Problem("solve_one", "la.solve(a, b)", (3, 3)),
    Problem("svd_one", "la.svd(a)", (20, 20)),
]
BY_NAME = {problem.name: problem for problem in LARGE + TINY + BETWEEN}
