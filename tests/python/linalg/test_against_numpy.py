"""nd.linalg beside NumPy's: values, dtypes, errors, and tiny matrices that are hard for our own kernels."""

import doctest
import itertools
import math
import pickle
import subprocess
import sys
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest
from ndengine import linalg


def read(x):
    return np.asarray(x.to_device("cpu"))


def normal(shape, dtype="float64", seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def assert_same(got, want):
    for ours, theirs in zip(listed(got), map(np.asarray, listed(want)), strict=True):
        assert (ours.shape, ours.dtype.name) == (theirs.shape, theirs.dtype.name)
        share = 2e-3 if theirs.dtype in (np.float32, np.complex64) else 1e-9
        np.testing.assert_allclose(read(ours), theirs, rtol=0, atol=share * np.abs(theirs).max(initial=0))


# Each takes the namespace, square matrices and a batch of rectangles with as many rows.
CALLS = [
    lambda xp, a, b: xp.linalg.solve(a, b),
    lambda xp, a, b: xp.linalg.solve(a[0], b),
    lambda xp, a, b: xp.linalg.solve(a, b[0, :, 0]),
    lambda xp, a, b: (xp.linalg.inv(a), xp.linalg.det(a), *xp.linalg.slogdet(a), xp.linalg.matrix_power(a, -3)),
    lambda xp, a, b: xp.linalg.cholesky(a @ xp.conj(a).mT, upper=True),
    lambda xp, a, b: (*xp.linalg.qr(b), *xp.linalg.qr(b.mT, "complete"), xp.linalg.qr(b, mode="r")),
    lambda xp, a, b: (xp.linalg.eigvalsh(a), xp.linalg.eigh(a, "U").eigenvalues, xp.linalg.svd(b, compute_uv=False)),
    lambda xp, a, b: (xp.linalg.pinv(b), xp.linalg.pinv(b, rtol=0.6), xp.linalg.matrix_rank(b, 1.0)),
    lambda xp, a, b: (xp.linalg.cond(b), xp.linalg.cond(a, 1), xp.linalg.trace(b, offset=-1)),
]


@pytest.mark.parametrize(("dtype", "side"), [("float64", 3), ("float32", 4), ("float64", 10), ("complex128", 5)])
def test_values_and_dtypes(device, dtype, side):
    a, b = normal((2, side, side), dtype) + 3 * np.eye(side, dtype=dtype), normal((2, side, side - 1), dtype, 1)
    for call in CALLS:
        assert_same(call(nd, nd.asarray(a, device=device), nd.asarray(b, device=device)), call(np, a, b))


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize(("m", "n"), [(7, 3), (3, 7), (4, 4), (0, 2), (2, 0), (60, 40)])
def test_lstsq(m, n, dtype):
    whole = normal((m, n), dtype)
    for a, b in itertools.product([whole, whole[:, :1] * whole[:1]] if m * n else [whole], [(m,), (m, 2)]):
        x, residuals, rank, values = np.linalg.lstsq(a, normal(b, dtype, 1), 1e-4)
        assert_same(linalg.lstsq(a, normal(b, dtype, 1), 1e-4), (x, residuals, np.int64(rank), values))


def test_a_right_side_with_a_nan_spoils_only_its_own_solution():
    x = read(linalg.lstsq([[2.0, 0], [0, 4], [0, 0]], [[2.0, math.inf], [8, 1], [0, 1]]).solution)
    np.testing.assert_array_equal(x, [[1, math.nan], [2, math.nan]])


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16"])
def test_norms(dtype):
    x = (normal((3, 4, 2), dtype if "int" not in dtype else "float64") * 9 + 40).astype(dtype)
    orders = [1, -1, 2, -2, math.inf, -math.inf]
    for keepdims in (False, True):
        assert_same(linalg.norm(x, keepdims=keepdims), np.linalg.norm(x, keepdims=keepdims))
        for order, axis in [
            *((o, 1) for o in [*orders, 0, 0.5, None]),
            *((o, (2, 0)) for o in [*orders, "fro", "nuc"]),
        ]:
            assert_same(linalg.norm(x, order, axis, keepdims), np.linalg.norm(x, order, axis, keepdims))
    assert_same(linalg.norm(x[0], "nuc"), np.linalg.norm(x[0], "nuc"))
    for wrong in ({"ord": "nuc"}, {"ord": 3, "axis": (0, 1)}, {"ord": "max", "axis": (0, 1)}, {"ord": 1}):
        with pytest.raises(ValueError, match="norm: "):
            linalg.norm(x, **wrong)


def hard_matrices(m, n):
    """With zeros, repeats, lost rank, cycles, Jordan blocks, and extreme or mixed scales."""
    generator = np.random.default_rng(m * 10 + n)
    plain = generator.normal(size=(60, m, n))
    few = generator.integers(-1, 2, size=(400, m, n)) * (generator.random((400, m, n)) < generator.random((400, 1, 1)))
    special = [np.zeros((m, n)), np.ones((m, n)), np.eye(m, n), np.eye(m, n, 1), np.roll(np.eye(m, n), 1, 0)]
    graded = plain * 10.0 ** generator.integers(-12, 12, size=(60, m, 1))
    parts = [plain, few, special, plain[:, :, :1] * plain[:, :1], plain * 1e300, plain * 1e-300, graded]
    return np.concatenate([*parts, few[:60] + 1e-17 * plain, np.triu(plain) * np.roll(np.eye(m, n) + 1e-150, 1, 0)])


def assert_gives_back(product, a):
    scale = np.abs(a).max(axis=(1, 2), keepdims=True)
    assert np.all(np.abs(product - a) <= 1e-14 * max(10, a.shape[-1]) * scale)


def eigenvector_errors(a, w, v):
    return np.abs(a @ v - v * w[:, None]).max(axis=(1, 2)) / (np.abs(a).max(axis=(1, 2)) + 1e-320)


def assert_orthonormal(q):
    assert np.abs(q.mT @ q - np.eye(q.shape[-1])).max() < 1e-13


@pytest.mark.parametrize(("m", "n"), [(1, 1), (2, 2), (3, 3), (4, 4), (8, 8), (5, 2), (3, 7)])
def test_hard_tiny_matrices(device, m, n):
    a, k = hard_matrices(m, n), min(m, n)
    x = nd.asarray(a, device=device)
    q, r = map(read, linalg.qr(x))
    assert_orthonormal(q)
    assert_gives_back(q @ r, a)
    u, s, vh = map(read, linalg.svd(x))
    assert_orthonormal(u)
    assert_orthonormal(vh)
    assert_gives_back(u[..., :k] * s[:, None] @ vh[:, :k], a)
    assert_gives_back(s[:, None], np.linalg.svdvals(a)[:, None])
    if m != n:
        return
    w, v = map(read, linalg.eigh(x))
    assert_orthonormal(v)
    assert_gives_back(v * w[:, None] @ v.mT, np.tril(a) + np.tril(a, -1).mT)
    w, v = map(read, linalg.eig(x))
    assert np.abs(np.linalg.norm(v, axis=1) - 1).max() < 1e-13
    # Balancing saves the eigenvalues of a badly scaled matrix at its vectors' cost, in LAPACK too.
    ours, theirs = eigenvector_errors(a, w, v), eigenvector_errors(a, *np.linalg.eig(a))
    assert np.sum(ours > 1e-13) <= np.sum(theirs > 1e-13)
    assert ours.max() <= max(theirs.max(), 1e-13)
    assert np.array_equal(np.sort(w), np.sort(w.conj()))


@pytest.mark.parametrize("side", [128, 129, 203])
def test_large_symmetric_matrices(side):
    plain = normal((side, side))
    banded = np.triu(plain, -1) * (np.arange(side) % 5 > 0)
    a = np.stack([plain, plain * 1e300, plain * 1e-300, np.ones_like(plain), np.eye(side), 0 * plain, banded])
    whole = np.tril(a) + np.tril(a, -1).mT
    w, v = map(read, linalg.eigh(np.where(np.tri(side, dtype=bool), a, np.nan)))
    assert_orthonormal(v)
    assert_gives_back(v * w[:, None] @ v.mT, whole)
    assert_gives_back(read(linalg.eigvalsh(a))[:, None], np.linalg.eigvalsh(a)[:, None])
    assert_same(linalg.eigh(plain), np.linalg.eigh(plain))


def test_a_badly_scaled_matrix_keeps_its_eigenvalues():
    a, scales = normal((20, 3, 3)), np.array([1e-9, 1, 1e9])
    got = read(linalg.eigvals(a * scales / scales[:, None]))
    np.testing.assert_allclose(np.sort(got), np.sort(np.linalg.eigvals(a)), atol=1e-11)


@pytest.mark.parametrize("side", [4, 12])
def test_a_determinant_survives_its_partial_products(device, side):
    x = nd.asarray(np.diag([1e300] * (side // 2) + [1e-300] * (side // 2)), device=device)
    assert float(linalg.det(x)) == pytest.approx(1, rel=1e-11)
    assert float(linalg.slogdet(x * 1e-5).logabsdet) == pytest.approx(side * math.log(1e-5), rel=1e-12)


def test_a_singular_matrix_raises_when_it_is_read():
    result = linalg.inv(nd.stack([nd.eye(3), nd.eye(3), nd.ones((3, 3))])) + 1
    with pytest.raises(linalg.LinAlgError, match=r"inv: a matrix is singular \(at position 2") as raised:
        result.tolist()
    assert isinstance(raised.value, ValueError)
    assert type(pickle.loads(pickle.dumps(raised.value))) is linalg.LinAlgError


def test_a_graph_has_one_node_for_a_decomposition_and_survives_a_file(tmp_path):
    x = nd.input("x", (None, None), nd.float64)
    u, s, vh = linalg.svd(x, full_matrices=False)
    nd.Graph([u * s @ vh, linalg.norm(x), linalg.lstsq(x, x).solution]).save(tmp_path / "graph")
    graph, a = nd.Graph.load(tmp_path / "graph"), normal((5, 3))
    assert_same(tuple(graph.run(x=nd.asarray(a))), (a, np.linalg.norm(a), np.eye(3)))
    assert graph.to_dot().count("svd") == 1


def test_importing_loads_no_lapack():
    program = "import ndengine; assert 'blas' not in open('/proc/self/maps').read()"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_examples_in_the_documentation():
    page = Path(__file__).parents[3] / "docs" / "linalg.md"
    for result in (doctest.testmod(linalg), doctest.testfile(str(page), False, optionflags=doctest.ELLIPSIS)):
        assert result.attempted > 0
        assert result.failed == 0
