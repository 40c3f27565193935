"""NumPy's names on a tape and in a graph. Expected gradients are NumPy's central differences."""

import ndengine as nd
import numpy as np
import pytest

POINT = np.random.default_rng(1).normal(size=(3, 4))

# `zeros` is 0 at the point, as a new weight often is.
DIFFERENTIABLE = [
    "np.linspace(x[0, 0], x[1, 1], 5)",
    "np.linspace(x[0], 2, 3, endpoint=False)",
    "np.logspace(x[0, 0], 1, 5, base=abs(x[1, 1]))",
    "np.geomspace(abs(x[0, 0]), abs(x[1, 1]), 5)",
    "np.interp([-1, 0, 0.5, 1, 1.5, 2, 3], [0, 1, 2], zeros[:, 0])",
    "np.geomspace(abs(x[0, 0]), 2, 3, endpoint=False)",
    "np.interp(x[0], np.sort(x[1]), x[2])",
    "np.fmod(zeros, 2) + np.fmod(x, 0.37) + np.fmod(5, x)",
    "np.modf(zeros)[0] + np.modf(3 * x)[0]",
    "np.median(x, 0) + np.percentile(x, 30)",
    "np.nanstd(np.where(x > 0.8, np.nan, x), 1)",
    "np.corrcoef(x)",
    "x.T.flat[[1, 1, 7]]",
    "np.array([[x[0, 0], 1.0], [2, x[1, 1]]])",
    "np.insert(x, 1, x[0], 0)",
    "np.diag(x[0], 1)",
    "np.convolve(x[0], x[:, 0])",
    "np.polyfit(x[0], x[1], 2)",
]


def evaluate(expression, module, x):
    return eval(expression, {"np": module, "x": x, "zeros": x - POINT})


def attached(values):
    x = nd.array(values)
    x.attach_grad(dense=True)
    return x


@pytest.mark.parametrize("expression", DIFFERENTIABLE)
def test_gradient(expression):
    value = evaluate(expression, np, POINT)
    weights = np.cos(np.arange(value.size) + 1).reshape(value.shape)
    expected = [
        np.sum((evaluate(expression, np, POINT + step) - evaluate(expression, np, POINT - step)) * weights) / 2e-6
        for step in 1e-6 * np.eye(12).reshape(12, 3, 4)
    ]
    x = attached(POINT)
    with nd.autograd.record():
        y = evaluate(expression, nd, x)
    y.backward(weights)
    np.testing.assert_allclose(y, value, rtol=1e-10)
    np.testing.assert_allclose(x.grad.ravel(), expected, rtol=1e-4, atol=1e-6)


def test_no_spread_has_a_gradient_of_zero():
    x = attached([1.0, 1.0, np.nan])
    with nd.autograd.record():
        spread = nd.nanstd(x)
    spread.backward()
    assert x.grad.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "call", ["nd.random.normal(3, mean=w, seed=1)", "nd.leaky_relu(-nd.ones(2), w)", "nd.arange(w, 3)"]
)
def test_a_setting_does_not_silently_lose_its_gradient(call):
    w = attached(0.5)
    expected = eval(call, {"nd": nd, "w": 0.5}).tolist()
    assert eval(call, {"nd": nd, "w": w}).tolist() == expected
    with nd.autograd.record():
        assert eval(call, {"nd": nd, "w": w.detach()}).tolist() == expected
        with pytest.raises(TypeError, match="is a setting, which has no gradient"):
            eval(call, {"nd": nd, "w": w})


def test_a_numpy_array_on_the_left_says_what_to_write():
    w = attached([1.0, 2.0])
    with nd.autograd.record(), pytest.raises(BufferError, match=r"ndengine\.asarray"):
        np.eye(2) @ w


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("wanted", [None, "int64"])
def test_linspace_between_arrays(dtype, wanted):
    start, stop = np.array([[-100], [7]], dtype), np.array([100, 0, -9], dtype)
    values, expected = nd.linspace(start, nd.array(stop), 5, dtype=wanted), np.linspace(start, stop, 5, dtype=wanted)
    np.testing.assert_array_equal(values.to_numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "expression",
    ["np.diag(x[:, 0], 1)", "np.diagflat(x, -2)", "np.ascontiguousarray(x.T)", "np.cov(x)", "np.linspace(0, x, 3)"],
)
def test_in_a_graph_with_an_open_extent(expression):
    graph = nd.Graph([evaluate(expression, nd, nd.input("x", (None, 4), nd.float64))])
    np.testing.assert_allclose(graph.run(x=POINT)[0], evaluate(expression, np, POINT), rtol=1e-12)
