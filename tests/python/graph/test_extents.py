"""Open extents as values."""

import math
import pickle

import ndengine as nd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

TABLE = np.arange(60.0).reshape(10, 2, 3)

# Each takes a namespace, a float32 matrix, its two extents and a table, and is run on NumPy's arrays too.
FORMULAS = [
    lambda xp, x, b, t, table: xp.arange(1, t),
    lambda xp, x, b, t, table: xp.arange(t, dtype="float32"),
    lambda xp, x, b, t, table: xp.arange(t - 1, -b, -2),
    lambda xp, x, b, t, table: xp.arange(0, 20, t),
    lambda xp, x, b, t, table: xp.arange(0.5, t, 0.25),
    lambda xp, x, b, t, table: xp.arange(1, x.size),
    lambda xp, x, b, t, table: table[:t],
    lambda xp, x, b, t, table: table[t:],
    lambda xp, x, b, t, table: table[-t : 2**70, 1],
    lambda xp, x, b, t, table: table[::-b, None, ..., : t // 2],
    lambda xp, x, b, t, table: table[t - 1],
    lambda xp, x, b, t, table: table[[b, t], :, :b],
    lambda xp, x, b, t, table: table[b, :, [0, 2]],
    lambda xp, x, b, t, table: table[table[:, :, 0] > 20, :b],
    lambda xp, x, b, t, table: xp.take(table, t, axis=0),
    lambda xp, x, b, t, table: x[:, t // 2 :],
    lambda xp, x, b, t, table: xp.reshape(x, (t, b)),
    lambda xp, x, b, t, table: xp.reshape(x, b * t),
    lambda xp, x, b, t, table: xp.reshape(x, [1, t, -1], copy=True),
    lambda xp, x, b, t, table: xp.reshape(x, math.prod(x.shape)),
    lambda xp, x, b, t, table: xp.reshape(x.T, x.shape),
    lambda xp, x, b, t, table: xp.broadcast_to(x[0], (2, b + 1, t)),
    lambda xp, x, b, t, table: xp.zeros((b, 2 * t + 1)),
    lambda xp, x, b, t, table: xp.tril(xp.ones((t, t), dtype="bool")),
    lambda xp, x, b, t, table: xp.full(10 - t, 7, dtype="int8"),
    lambda xp, x, b, t, table: xp.full((2, 2), t),
    lambda xp, x, b, t, table: xp.eye(t, b + 1, k=1),
    lambda xp, x, b, t, table: xp.repeat(x, b, axis=1),
    lambda xp, x, b, t, table: xp.asarray([b + t, b - t, -b // t, 7 // t, (b * t) % 4, abs(-b), t**2, np.int64(2) * t]),
    lambda xp, x, b, t, table: xp.sum(x, axis=1) / t,
    lambda xp, x, b, t, table: t * x - b,
    lambda xp, x, b, t, table: x * (t**-1 + b / 2),
    lambda xp, x, b, t, table: xp.astype(x, "int32") + t,
    lambda xp, x, b, t, table: xp.where(x < t, x, b),
    lambda xp, x, b, t, table: xp.where(t == 4, x, -x) + (b != t),
    lambda xp, x, b, t, table: xp.where(x[4 - t // 2 :].size == 0, x, -x) + (x[2:].size != 0),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_run_gives_what_the_numbers_would(formula, device):
    x = nd.input("x", (None, None), nd.float32)
    table = nd.asarray(TABLE, device=device, copy=True)
    graph = nd.Graph(formula(nd, x, *x.shape, table))
    for b, t in [(2, 4), (3, 1), (1, 8)]:
        value = np.arange(b * t, dtype=np.float32).reshape(b, t)
        want = formula(np, value, b, t, TABLE)
        assert all(known in (None, extent) for known, extent in zip(graph.nodes[-1].shape, want.shape, strict=True))
        for same in (graph, pickle.loads(pickle.dumps(graph)))[: 1 + (device == "cpu")]:
            (got,) = same.run(x=nd.asarray(value, device=device))
            assert (got.device, got.dtype) == (device, graph.outputs[0].dtype)
            assert_array_equal(np.asarray(got.to_device("cpu")), want, strict=True)


def test_gradients_pass_through(device):
    x = nd.input("x", (None, None))
    b, t = x.shape
    table = nd.parameter("table", nd.asarray([[1.0], [2], [3], [4]], device=device))
    loss = nd.sum(nd.reshape(x, (t, b)) * table[:t] ** 2 + nd.broadcast_to(table[-1], (t, b)))
    first = nd.grad(loss, [x, table])
    graph = nd.Graph([*first, nd.grad(nd.sum(first[1]), table)])
    got = graph.run(x=nd.asarray([[1.0, 2, 3], [4, 5, 6]], device=device))
    assert [g.tolist() for g in got] == [[[1, 1, 4], [4, 9, 9]], [[6], [28], [66], [6]], [[6], [14], [22], [0]]]


def test_a_shape_reads_as_it_was_declared():
    x = nd.input("x", (None, 3, None))
    assert isinstance(x.shape[0], nd.Extent)
    assert x.shape == (None, 3, None) == (x + 1).shape == nd.input("y", x.shape).shape
    assert x.shape != (2, 3, None)
    assert x.shape[1:] == (x * 2).shape[1:]
    assert (repr(x.shape), None in x.shape, 2 in x.shape) == ("(None, 3, None)", True, False)
    assert pickle.loads(pickle.dumps(x.shape)) == (None, 3, None)
    assert x.shape[0] == x.shape[0]
    assert nd.reshape(x, (None, x.shape[2], 3)).shape == (None, None, 3)


X = nd.input("x", (None, None))
B, T = X.shape


@pytest.mark.parametrize(
    "call",
    [
        lambda: range(T),
        lambda: [1, 2][:T],
        lambda: TABLE[:T],
        lambda: math.sqrt(T),
        lambda: max(T, 1),
        lambda: 1 if T else 0,
        lambda: 1 if B == T else 0,
        lambda: 1 if T != 0 else 0,
        lambda: 1 if X.size == 0 else 0,
        lambda: nd.sum(X, axis=T),
        lambda: nd.tile(X, (1, T)),
        lambda: nd.roll(X, T),
        lambda: nd.linspace(0, 1, T),
        lambda: nd.linspace(0, T, 3),
        lambda: nd.random.uniform((B, T), seed=0),
        lambda: nd.top_k(X, T),
        lambda: nd.zeros(T / 2),
        lambda: X[: T / 2],
        lambda: nd.arange(0.5, T, dtype="int8"),
        lambda: nd.ones(3).__setitem__(slice(T), 0),
    ],
)
def test_what_needs_the_value_at_once_is_refused(call):
    with pytest.raises(TypeError):
        call()


@pytest.mark.parametrize(
    ("symbol", "message"),
    [
        (nd.zeros(B - T), "negative extent -2"),
        (nd.reshape(X, (B - T, T)), "negative extent -2"),
        (nd.reshape(X, (T, T)), "cannot become"),
        (nd.broadcast_to(X, (T, B)), "does not broadcast"),
        (X[:: T - 4], "step is 0"),
    ],
)
def test_a_run_checks_the_values(symbol, message):
    with pytest.raises(ValueError, match=message):
        nd.Graph(symbol).run(x=nd.ones((2, 4)))


def test_a_known_divisor_of_zero_is_refused():
    with pytest.raises(ZeroDivisionError):
        T // 0
