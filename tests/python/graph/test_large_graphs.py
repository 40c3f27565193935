"""Time and memory grow with a graph's size, not with its square."""

import gc
import time

import ndengine as nd
import numpy as np
import pytest

ROWS = {
    "unstack": nd.unstack,
    "index": list,
    "slice": lambda x: [x[i : i + 1] for i in range(len(x))],
    "take": lambda x: [nd.take(x, [i], axis=0) for i in range(len(x))],
    "take_along_axis": lambda x: [nd.take_along_axis(x, [[i]], axis=0) for i in range(len(x))],
    "a fresh view each": lambda x: [x.T[:, i] for i in range(len(x))],
    "of a result": lambda x: nd.unstack(nd.abs(x)),
}


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("way", ROWS)
def test_the_gradient_through_every_row_takes_a_few_arrays(way, order):
    value = np.arange(1.0, 60001).reshape(300, 200)
    x = nd.input("x", value.shape)
    result = nd.stack([nd.sum(row * row) * i for i, row in enumerate(ROWS[way](x))])
    for _ in range(order):
        result = nd.grad(nd.sum(result), x)
    graph, given = nd.Graph(result), nd.asarray(value, copy=True)
    nd.wait_all()
    nd.reset_peak_memory()
    before = nd.memory_stats().live_bytes
    (got,) = graph.run(x=given)
    np.testing.assert_array_equal(got, 2 * np.arange(300)[:, None] * value ** (2 - order))
    assert nd.memory_stats().peak_live_bytes - before < 16 * value.nbytes


def parameters(count):
    ws = [nd.parameter(f"w{i}", nd.full(2, float(i))) for i in range(count)]
    return nd.sum(nd.stack(ws) ** 2), ws, {}


def names(count):
    xs = [nd.input(f"x{i}", ()) for i in range(count)]
    return sum(x * x for x in xs), xs, {f"x{i}": i for i in range(count)}


def open_parts(count):
    xs = [nd.input(f"x{i}", (None,)) for i in range(count)]
    return nd.sum(nd.concat(xs) ** 2), xs, {x: nd.full(1 + i % 2, float(i)) for i, x in enumerate(xs)}


def lookups(count):
    table = nd.parameter("table", nd.reshape(nd.arange(count, dtype=nd.float64), (count, 1)))
    return sum(nd.sum(nd.take(table, [i], axis=0) ** 2) for i in range(count)), [table], {}


def seconds_for(build, count):
    loss, variables, values = build(count)
    gc.disable()
    try:
        start = time.process_time()
        got = nd.Graph(nd.grad(loss, variables)).run(values)
        nd.wait_all()
        seconds = time.process_time() - start
    finally:
        gc.enable()
    assert np.ravel(nd.to_dense(got[-1]))[-1] == 2 * (count - 1)
    return seconds


@pytest.mark.parametrize("build", [parameters, names, open_parts, lookups])
def test_ten_times_the_size_takes_far_less_than_a_hundred_times_as_long(build):
    assert any(seconds_for(build, 20000) < 30 * seconds_for(build, 2000) for _ in range(3))


def test_a_view_that_was_asked_about_keeps_its_own_gradient():
    x = nd.input("x", (1, 1))
    a, b, c = x.T, x.T, x.T
    got = nd.Graph(nd.grad(nd.sum(a + 2 * b + 4 * c), [b, x])).run(x=[[0]])
    assert [g.item() for g in got] == [2, 7]
