"""Activations beside PyTorch, and in their tails beside mpmath."""

import math

import mpmath as mp
import ndengine as nd
import numpy as np
import pytest
from torch_twins import compare, normal, read

INF = math.inf


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log1p(mp.exp(x))


SELU = 1.6732632423543772, 1.0507009873554805
# Ours, PyTorch's from its functional module, the definition, and the value and slope at -inf and at inf.
CASES = {
    "silu": (nd.silu, lambda f, x: f.silu(x), lambda x: x * sigmoid(x), (0, 0, INF, 1)),
    "gelu_tanh": (
        nd.gelu_tanh,
        lambda f, x: f.gelu(x, approximate="tanh"),
        lambda x: x * sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)),
        (0, 0, INF, 1),
    ),
    "mish": (nd.mish, lambda f, x: f.mish(x), lambda x: x * mp.tanh(softplus(x)), (0, 0, INF, 1)),
    "leaky_relu": (
        lambda x: nd.leaky_relu(x, 0.25),
        lambda f, x: f.leaky_relu(x, 0.25),
        lambda x: max(x, x / 4),
        (-INF, 0.25, INF, 1),
    ),
    "elu": (
        lambda x: nd.elu(x, 1.5),
        lambda f, x: f.elu(x, 1.5),
        lambda x: x if x > 0 else 1.5 * mp.expm1(x),
        (-1.5, 0, INF, 1),
    ),
    "selu": (
        nd.selu,
        lambda f, x: f.selu(x),
        lambda x: SELU[1] * (x if x > 0 else SELU[0] * mp.expm1(x)),
        (-SELU[0] * SELU[1], 0, INF, SELU[1]),
    ),
    "celu": (
        lambda x: nd.celu(x, 2),
        lambda f, x: f.celu(x, 2),
        lambda x: x if x > 0 else 2 * mp.expm1(x / 2),
        (-2, 0, INF, 1),
    ),
    "softplus": (nd.softplus, lambda f, x: f.softplus(x), softplus, (0, 0, INF, 1)),
    "falling softplus": (
        lambda x: nd.softplus(x, -0.5),
        lambda f, x: f.softplus(x, -0.5),
        lambda x: -2 * softplus(-x / 2),
        (-INF, 1, 0, 0),
    ),
    "softsign": (nd.softsign, lambda f, x: f.softsign(x), lambda x: x / (1 + abs(x)), (-1, 0, 1, 0)),
    "hard_sigmoid": (
        nd.hard_sigmoid,
        lambda f, x: f.relu6(x + 3) / 6,
        lambda x: min(max(x / 6 + 0.5, 0), 1),
        (0, 0, 1, 0),
    ),
    "hard_swish": (
        nd.hard_swish,
        lambda f, x: f.hardswish(x),
        lambda x: x * min(max(x / 6 + 0.5, 0), 1),
        (0, 0, INF, 1),
    ),
}


def with_derivatives(function, points, dtype):
    x = nd.input("x", (None,), dtype)
    first = nd.grad(nd.sum(function(x)), x)
    graph = nd.Graph([function(x), first, nd.grad(nd.sum(first), x)])
    return [read(result) for result in graph.run(x=nd.asarray(points, dtype=dtype))]


@pytest.mark.parametrize("name", CASES)
def test_is_pytorchs(torch, device, name):
    ours, theirs, *_ = CASES[name]
    x = 3 * normal(np.random.default_rng(1), 7, 33)
    compare(torch, ours, lambda x: theirs(torch.nn.functional, x), [x], device=device, orders=2 * (device == "cpu"))


@pytest.mark.parametrize("name", CASES)
def test_tails_keep_their_digits(name):
    ours, _, exact, _ = CASES[name]
    points = [sign * size for size in (2.0**-60, 2.0**-10, 0.5, 5, 9, 17, 40, 70) for sign in (1, -1)]
    with mp.workprec(400):
        wanted = [[float(mp.diff(exact, mp.mpf(x), order)) for x in points] for order in range(3)]
    for dtype in (nd.float32, nd.float64):
        info = nd.finfo(dtype)
        # The cubic's rounding is magnified by its size, which is at most that of the logarithm of the result.
        ulps = 16 if name != "gelu_tanh" else -2 * math.log(info.smallest_normal)
        for got, want in zip(with_derivatives(ours, points, dtype), wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol=ulps * info.eps, atol=max(100 * info.smallest_normal, 1e-100))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", [nd.float32, nd.float64])
def test_limits(name, dtype):
    ours, _, _, (left, left_slope, right, right_slope) = CASES[name]
    far = nd.finfo(dtype).max / 2
    values, first, second = with_derivatives(ours, [-INF, INF, math.nan, -far, far], dtype)
    np.testing.assert_allclose(values[:3], [left, right, math.nan], rtol=2e-7)
    np.testing.assert_allclose(first[[0, 1, 3, 4]], [left_slope, right_slope] * 2, rtol=2e-7)
    assert np.isfinite(values[3:]).all()
    assert not second[[0, 1, 3, 4]].any()


@pytest.mark.parametrize("name", CASES)
def test_halves_are_rounded_once(name):
    ours = CASES[name][0]
    for dtype in (nd.float16, nd.bfloat16):
        x = nd.astype(nd.linspace(-12, 12, 301), dtype)
        assert read(ours(x)).tolist() == read(nd.astype(ours(nd.astype(x, nd.float32)), dtype)).tolist()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", [nd.float16, nd.float64])
def test_fits_after_a_chain_of_any_length(name, dtype):
    ours = CASES[name][0]
    start = nd.astype(nd.linspace(-2, 2, 8192), dtype)
    nd.wait_all()
    for length in range(60):
        large, small = start, start[::512]
        for _ in range(length):
            large, small = -large, -small
        assert read(ours(large))[::512].tolist() == read(ours(small)).tolist()


@pytest.mark.parametrize(("shape", "slopes"), [((2, 3, 4, 3), 3), ((5, 4), 4), ((2, 3, 2), 1), ((6,), 1)])
def test_prelu_is_pytorchs(torch, shape, slopes):
    generator = np.random.default_rng(2)
    compare(torch, nd.prelu, torch.nn.functional.prelu, [normal(generator, *shape), normal(generator, slopes)])


def test_a_batch_norm_and_its_activation_are_one_pass():
    x, ones = nd.random.normal((2, 8, 32, 32), seed=1, dtype=nd.float32), nd.ones(8, dtype=nd.float32)
    nd.wait_all()
    with nd.Profile() as profile:
        read(nd.silu(nd.batch_norm(x, ones, ones, ones, ones)))
    assert "subtract+multiply+add+silu" in profile.summary
