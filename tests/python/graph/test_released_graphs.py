"""Graphs and pickles that each release saved. Run as a program, this saves those of the version that it imports."""

import pickle
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest
from numpy.testing import assert_allclose

SAVED = Path(__file__).parents[2] / "compatibility" / "saved"
X = np.array([[3.0, -1.0, 2.0, 0.5], [-2.0, 4.0, 1.0, 7.0]])
W = np.arange(12.0).reshape(4, 3) / 4 - 1


def outputs_of(x, w):
    """Operators with each kind of attribute, a formula with two results, and gradients."""
    top = nd.top_k(x, 2, axis=1)
    return [
        *top,
        *nd.grad(nd.sum(top.values * 3.0), [x]),
        *nd.grad(nd.sum(nd.square(x @ w)), [w]),
        nd.sort(x, axis=0, descending=True),
        nd.var(x, axis=1, correction=1, keepdims=True),
        nd.roll(x, (1, 2), axis=(0, 1)),
        nd.tensordot(x, w, axes=1),
        nd.layer_norm(x, epsilon=0.5),
        nd.cumulative_sum(x, axis=1, include_initial=True),
        nd.concat([nd.triu(x, k=1), x[:, ::-2]], axis=1),
        nd.astype(nd.moveaxis(nd.tile(x, (1, 2)), 0, 1), nd.int8),
    ]


EXPECTED = [
    [[3, 2], [7, 4]],
    [[0, 2], [3, 1]],
    [[3, 0, 3, 0], [0, 3, 0, 3]],
    2 * X.T @ X @ W,
    -np.sort(-X, axis=0),
    X.var(axis=1, ddof=1, keepdims=True),
    np.roll(X, (1, 2), axis=(0, 1)),
    X @ W,
    (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 0.5),
    np.pad(X.cumsum(1), ((0, 0), (1, 0))),
    np.hstack([np.triu(X, 1), X[:, ::-2]]),
    np.tile(X, (1, 2)).T.astype(np.int8),
]


def new_graph():
    return nd.Graph(outputs_of(nd.input("x", (None, 4), nd.float64), nd.parameter("w", nd.asarray(W, copy=True))))


def expect_results(graph):
    for got, want in zip(graph.run(x=X), EXPECTED, strict=True):
        assert_allclose(np.asarray(got), want, rtol=1e-12)


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_release_s_graph_and_pickles_load_whole(release):
    expect_results(nd.Graph.load(SAVED / release / "graph.safetensors"))
    graph, array = pickle.loads((SAVED / release / "graph_and_array.pickle").read_bytes())
    expect_results(graph)
    assert (array.dtype, array.tolist()) == (nd.float64, X.tolist())


def test_top_k_is_one_call_that_survives_saving():
    graph = pickle.loads(pickle.dumps(new_graph()))
    expect_results(graph)
    operators = [node.operator for node in graph.nodes]
    assert (operators.count("top_k"), operators.count("argsort")) == (1, 0)


if __name__ == "__main__":
    new_graph().save(SAVED / nd.__version__ / "graph.safetensors")
    (SAVED / nd.__version__ / "graph_and_array.pickle").write_bytes(pickle.dumps((new_graph(), nd.asarray(X))))
