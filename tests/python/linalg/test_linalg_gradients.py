"""The first two gradients beside PyTorch's, in float64. Results whose signs are arbitrary are squared."""

import ndengine as nd
import numpy as np
import pytest

SQUARE, LARGE, TALL, WIDE = (2, 3, 3), (10, 10), (2, 5, 3), (3, 11)


def svd(xp, a, full):
    u, s, vh = xp.linalg.svd(a, full_matrices=full)
    return u[..., :3] ** 2, s, vh[..., :3, :] ** 2, u[..., :3] @ vh[..., :3, :]


def complement(xp, a, basis):
    """The projection on what a's three columns do not span."""
    if xp is not nd:
        return xp.eye(a.shape[-2], dtype=a.dtype) - a @ xp.linalg.pinv(a)
    return basis(a)[..., 3:] @ basis(a)[..., 3:].mT


def lstsq(xp, a, b):
    return xp.linalg.lstsq(a, b).solution if xp is nd else xp.linalg.pinv(a) @ b


CASES = {
    "solve": (lambda xp, a, b: xp.linalg.solve(a, b), [SQUARE, (3, 2)], [LARGE, (2, 10, 1)], [SQUARE, (3,)]),
    "inv": (lambda xp, a: xp.linalg.inv(a), [SQUARE], [LARGE]),
    "det": (lambda xp, a: xp.linalg.det(a), [SQUARE], [LARGE]),
    "slogdet": (lambda xp, a: xp.linalg.slogdet(a).logabsdet, [SQUARE], [LARGE]),
    "cholesky": (lambda xp, a: [xp.linalg.cholesky(a @ a.mT, upper=u) for u in (False, True)], [SQUARE], [LARGE]),
    "qr": (lambda xp, a: xp.linalg.qr(a), [SQUARE], [TALL], [WIDE]),
    "r": (lambda xp, a: xp.linalg.qr(a, mode="r") if xp is nd else xp.linalg.qr(a).R, [TALL], [WIDE]),
    "eigh": (lambda xp, a: [y**2 for y in xp.linalg.eigh(a + a.mT)], [SQUARE], [LARGE]),
    "eigvalsh": (lambda xp, a: xp.linalg.eigvalsh(a + a.mT), [SQUARE]),
    "svd": (lambda xp, a: svd(xp, a, False), [SQUARE], [TALL], [WIDE]),
    "full svd": (lambda xp, a: svd(xp, a, True), [TALL], [WIDE]),
    "span of full svd": (lambda xp, a: complement(xp, a, lambda x: nd.linalg.svd(x.mT).Vh.mT), [TALL]),
    "span of complete qr": (lambda xp, a: complement(xp, a, lambda x: nd.linalg.qr(x, "complete").Q), [TALL]),
    "complete r": (lambda xp, a: xp.linalg.qr(a, "complete" if xp is nd else "reduced").R[..., :3, :], [TALL], [WIDE]),
    "svdvals": (lambda xp, a: xp.linalg.svdvals(a), [TALL]),
    "pinv": (lambda xp, a: xp.linalg.pinv(a), [TALL], [WIDE]),
    "pinv of rank 2": (lambda xp, a, b: xp.linalg.pinv(a @ b, rtol=1e-8), [(5, 2), (2, 4)]),
    "lstsq": (lstsq, [TALL, (5, 2)], [WIDE, (3,)]),
    "power": (lambda xp, a: xp.linalg.matrix_power(a, -3), [SQUARE]),
    "vector norms": (lambda xp, a: [xp.linalg.norm(a, o, -1) for o in (1, 2, 3, -1, np.inf)], [TALL]),
    "matrix norms": (lambda xp, a: [xp.linalg.matrix_norm(a, ord=o) for o in ("fro", "nuc", 1, -2)], [TALL]),
}


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_gradients(torch, name, is_open):
    call, *cases = CASES[name]
    generator = np.random.default_rng(0)
    for shapes in cases:
        values = [generator.normal(size=shape) for shape in shapes]
        tensors = [torch.tensor(value, requires_grad=True) for value in values]
        symbols = [
            nd.input(f"x{i}", (None,) * v.ndim if is_open else v.shape, nd.float64) for i, v in enumerate(values)
        ]
        ours, theirs = listed(call(nd, *symbols)), listed(call(torch, *tensors))
        for _ in range(2):
            weights = [generator.normal(size=y.shape) for y in theirs]
            ours = nd.grad(sum(nd.sum(y * nd.asarray(w)) for y, w in zip(ours, weights, strict=True)), symbols)
            loss = sum((y * torch.tensor(w)).sum() for y, w in zip(theirs, weights, strict=True))
            theirs = torch.autograd.grad(loss, tensors, create_graph=True)
            results = nd.Graph(ours).run({x: nd.asarray(v) for x, v in zip(symbols, values, strict=True)})
            for got, want in zip(results, (y.numpy(force=True) for y in theirs), strict=True):
                np.testing.assert_allclose(got, want, rtol=0, atol=1e-8 * np.abs(want).max())


def gradient(function, value, device="cpu"):
    x = nd.input("x", value.shape, nd.float64)
    graph = nd.Graph([nd.grad(nd.sum(function(x)), x)])
    return np.asarray(graph.run(x=nd.asarray(value, device=device))[0].to_device("cpu"))


def minors(a):
    return np.array(
        [
            [(-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 0), j, 1)) for j in range(len(a))]
            for i in range(len(a))
        ]
    )


@pytest.mark.parametrize("side", [3, 9])
@pytest.mark.parametrize("lost", [0, 1, 2, 9])
def test_the_determinant_of_a_singular_matrix(device, side, lost):
    a = np.random.default_rng(1).normal(size=(side, side))
    a[:, :lost] = 0
    np.testing.assert_allclose(gradient(nd.linalg.det, a, device), minors(a), atol=1e-10)


def test_a_singular_matrix_spoils_only_its_own_gradient():
    a = np.array([[[0.0]], [[4.0]]])
    np.testing.assert_array_equal(gradient(lambda x: nd.linalg.slogdet(x).logabsdet, a).ravel(), [np.nan, 0.25])
    np.testing.assert_array_equal(gradient(lambda x: nd.linalg.qr(x).R, a).ravel(), [np.nan, 1])


def test_repeated_values_and_zero_vectors():
    np.testing.assert_allclose(gradient(lambda x: nd.linalg.eigh(x).eigenvalues, np.eye(3)), np.eye(3))
    np.testing.assert_allclose(gradient(lambda x: nd.linalg.svd(x).S, np.eye(3)), np.eye(3))
    np.testing.assert_array_equal(gradient(nd.linalg.vector_norm, np.zeros(3)), 0)


def test_what_has_no_gradient_says_so():
    with pytest.raises((TypeError, NotImplementedError), match="complex"):
        gradient(lambda x: nd.real(nd.linalg.eigvals(x)), np.eye(3))
