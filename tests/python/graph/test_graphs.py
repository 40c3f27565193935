"""Symbols, graphs, gradients and graph files."""

import copy
import io
import json
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import ndengine as nd
import numpy as np
import pytest
import safetensors
from ndengine import Graph, Sequences
from numpy.testing import assert_allclose, assert_array_equal


def reloaded(graph, **options):
    file = io.BytesIO()
    graph.save(file)
    return Graph.load(file.getvalue(), **options)


def listing(graph):
    return [node[:5] for node in graph.nodes]


def test_names_find_the_very_symbols():
    a, b = nd.input("i", (None, 2), nd.float32), nd.input("i", 2, nd.float32)
    c = nd.named("c", a + b)
    graph = Graph(c)
    assert listing(graph) == [
        ("input", "i", (None, 2), nd.float32, None),
        ("input", "i", (2,), nd.float32, None),
        ("operator", "", (None, 2), nd.float32, "add"),
        ("operator", "c", (None, 2), nd.float32, "alias"),
    ]
    assert [id(found) for found in graph.find_all("i")] == [id(a), id(b)]
    assert graph.find("c") is graph.outputs[0] is c is copy.deepcopy(c)
    assert graph.find_all("d") == ()
    assert graph.run({graph.inputs[0]: [[1, 2]], b: [10, 20]})[0].tolist() == [[11, 22]]
    with pytest.raises(LookupError, match='2 nodes are named "i"'):
        graph.find("i")
    with pytest.raises(KeyError, match="no node"):
        graph.find("d")


def test_a_symbol_outlives_its_object():
    graph = Graph(nd.input("x\0\udcff", ()) + 1)
    gone = weakref.ref(graph.find("x\0\udcff"))
    assert gone() is None
    assert graph.inputs[0].name == "x\0\udcff"


def test_text():
    x = nd.input('a"b', (None, 3), nd.float32, sparse=True)
    y = nd.sum(x, axis=1)
    assert repr(x) == "<Symbol 'a\"b': input, sparse float32 (None, 3)>"
    assert str(y) == "<Symbol: sum, float32 (None,)>"
    assert repr(Graph(y)) == "<Graph: 2 nodes, inputs ['a\"b'], outputs ['']>"
    assert repr(Sequences.input("s", 2)) == "<Sequences: any number of float64 (2,), symbol 's'>"
    assert 'label="a\\"b' in Graph(y).to_dot()
    assert (x.device, x.size, x.layout, x.is_symbol, nd.ones(1).name) == (None, None, None, True, None)


def add_in_place(x):
    y = x + 0
    y += x
    return y


CALLS = [
    add_in_place,
    lambda x: nd.alias(x).T @ x.mT.mT,
    lambda x: x * [1, 2, 3] + np.float32(2) * x - np.ones(3)[0],
    lambda x: (x[0], x[-1, 1], x[:, None, ::-2], x[[1, 0]], x[..., [0]]),
    lambda x: (nd.reshape(x, (None, 3, 1)), nd.reshape(x, -1), nd.reshape(x, x.shape, copy=True)),
    lambda x: (nd.zeros_like(x), nd.ones_like(x, device="cpu"), nd.full_like(x, 2, dtype="int8"), nd.empty_like(x)),
    lambda x: (nd.asarray(x, dtype="float32"), nd.astype(x, "int8", device="cpu"), nd.copy(x), x.to_device("cpu")),
    lambda x: (nd.asarray([x, x]), nd.stack([x, x], axis=1), nd.concat([x, x]), nd.concat([x, x], axis=None)),
    lambda x: (*nd.unstack(x, axis=1), *nd.broadcast_arrays(x, x[0]), *nd.meshgrid(x[:, 0], x[0])),
    lambda x: (nd.squeeze(nd.expand_dims(x, axis=0), axis=0), nd.flip(x), nd.moveaxis(x, 0, 1), nd.tril(x), nd.triu(x)),
    lambda x: (nd.tile(x, (2, 1)), nd.repeat(x, 2, axis=0), nd.repeat(x, 2), nd.roll(x, 1, axis=0), nd.roll(x, 2)),
    lambda x: nd.broadcast_to(x[0], (2, 3)),
    lambda x: (nd.take(x, [2, 0], axis=1), nd.take(x[:, 0], [1]), nd.take_along_axis(x, nd.argsort(x))),
    lambda x: (nd.sort(x, axis=0, descending=True), *nd.top_k(x, 2), nd.searchsorted([0.0], x), nd.isin(x, x[0])),
    lambda x: tuple(
        reduce(x, axis=axis)
        for reduce in (nd.sum, nd.prod, nd.mean, nd.std, nd.max, nd.min, nd.argmax, nd.logsumexp, nd.count_nonzero)
        for axis in (None, 0, 1, (0, 1))
    ),
    lambda x: (nd.var(x, axis=0, correction=0.1, keepdims=True), nd.any(x > 0), nd.all(x > 0, axis=0)),
    lambda x: (nd.cumulative_sum(x, axis=0, include_initial=True), nd.cumulative_prod(x, axis=1), nd.diff(x, axis=0)),
    lambda x: nd.diff(x, n=2, prepend=x, append=x),
    lambda x: (nd.clip(x, max=0.1), nd.where(x > 0, x, -0.0), *divmod(x, 0.3), nd.vecdot(x, x), nd.tensordot(x, x)),
    lambda x: (nd.softmax(x, axis=0), nd.log_softmax(x), nd.layer_norm(x, epsilon=0.1), nd.gelu(x)),
    lambda x: (nd.to_dense(nd.to_sparse(x) * 2), nd.one_hot(nd.argmax(x, axis=1), 3) @ x.T[:, :1]),
    lambda x: nd.to_dense(nd.from_rows([1, 1], x[:2], 2)),
]


@pytest.mark.parametrize("call", CALLS)
def test_a_graph_with_an_open_extent_and_its_file_give_what_the_calls_do(call):
    x = nd.input("x", (None, 3))
    graph = Graph(call(x))
    again = reloaded(graph)
    assert listing(again) == listing(graph)
    for rows in (2, 5):
        value = nd.random.normal((rows, 3), seed=rows)
        want = call(value)
        for got in (graph.run({x: value}), again.run(x=value)):
            for a, b in zip(got, want if isinstance(want, tuple) else [want], strict=True):
                assert_array_equal(np.asarray(a), np.asarray(b), strict=True)


def test_a_run_reads_parameters_as_they_are(device):
    x, w = nd.input("x", (None, 2), nd.float32), nd.asarray([1, 2], dtype=nd.float32, device=device)
    graph = Graph(x * nd.parameter("w", w))
    (before,) = graph.run(x=[[1, 10]])
    nd.value(graph.parameters[0])[...] = nd.asarray([3, 4], dtype=nd.float32, device=device)
    assert (before.tolist(), w.tolist()) == ([[1, 20]], [3, 4])
    for same in (graph, reloaded(graph, device=device), pickle.loads(pickle.dumps(graph))):
        (after,) = same.run({"x": [[1, 10]]})
        assert (after.device, after.tolist()) == (device, [[3, 40]])


def test_threads_share_a_graph():
    x = nd.input("x", (None,), nd.int64)
    graph = Graph(nd.sum(x * x))
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda n: int(graph.run(x=nd.arange(n))[0]), range(200)))
    assert sums == [sum(i * i for i in range(n)) for n in range(200)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gradients_are_pytorchs(torch, dtype):
    generator = np.random.default_rng(0)
    values = [generator.normal(size=shape).astype(dtype) for shape in [(9, 4), (4, 6), (6,), (6, 3)]]
    words, labels = np.array([[1, 8], [1, 1], [0, 5]]), np.array([[2], [0], [1]])

    table, w1, b1, w2 = parameters = [nd.parameter("", value) for value in values]
    hidden = nd.mean(nd.take(table, nd.input("words", (None, 2), nd.int64), axis=0), axis=1) @ w1 + b1
    scores = nd.log_softmax(nd.gelu(nd.layer_norm(hidden)) @ w2)
    loss = -nd.mean(nd.take_along_axis(scores, nd.input("labels", (None, 1), nd.int64)))
    loss += nd.sum(b1 * nd.stop_gradient(b1))
    ours = reloaded(Graph([loss, *nd.grad(loss, parameters)])).run(words=words, labels=labels)

    table, w1, b1, w2 = tensors = [torch.tensor(value, requires_grad=True) for value in values]
    functions = torch.nn.functional
    hidden = functions.gelu(functions.layer_norm(table[torch.tensor(words)].mean(1) @ w1 + b1, (6,)))
    loss = functions.cross_entropy(hidden @ w2, torch.tensor(labels[:, 0])) + (b1 * b1.detach()).sum()
    assert ours[1].layout == "row_sparse"
    for got, want in zip(ours, [loss.detach(), *torch.autograd.grad(loss, tensors)], strict=True):
        assert_allclose(np.asarray(nd.to_dense(got)), want.numpy(), atol=100 * np.finfo(dtype).eps, strict=True)


def test_an_embedding_of_sequences_trains(device):
    text = Sequences.input("text", 4, nd.float32, sparse=True)
    table = nd.parameter("table", nd.asarray([[1], [2], [3], [4]], dtype=nd.float32, device=device))
    sums = text.with_steps(text.steps @ table).sum()
    graph = Graph([sums, nd.grad(nd.sum(sums), table)])
    batch = graph.sequences_for("text", [[0, 3, 3], [], [1]], device=device)
    got, gradient = graph.run({text: batch})
    nd.accumulate(nd.value(graph.find("table")), gradient)
    assert (got.tolist(), gradient.layout) == ([[9], [0], [2]], "row_sparse")
    assert nd.value(table).tolist() == [[2], [3], [3], [6]]
    assert reloaded(graph, device=device).run(text=batch)[0].tolist() == [[14], [0], [3]]


def test_start_flags_reach_a_graph():
    steps = Sequences.input("s", ())
    shifted, state = steps.shift(-1, nd.input("carried", (None,)))
    graph = reloaded(Graph([shifted.steps, state, *steps.pad()]))
    got = graph.run(s=graph.sequences_for("s", [[1, 2], [3]], starts=[True, False]), carried=[7, 8])
    assert [x.tolist() for x in got] == [[-1, 1, 8], [2, 3], [[1, 2], [3, 0]], [[2, 1], [1, 0]]]


def test_the_file_is_json_in_safetensors(tmp_path):
    path = tmp_path / "model.graph"
    y = nd.sum(nd.input("x", (None, 2)) * nd.parameter("w", [3.0, 4.0]) + 0.5, axis=1)
    Graph(y).save(path, metadata={"epoch": "1"})
    with safetensors.safe_open(path, "numpy") as file:
        metadata, w = file.metadata(), file.get_tensor("w")
    matrix = {"dtype": "float64", "shape": [None, 2]}
    vector = {"dtype": "float64", "shape": [None]}
    attributes = {"axes": [1], "keepdims": False, "dtype": None}
    assert (w.tolist(), metadata["epoch"]) == ([3, 4], "1")
    assert json.loads(metadata["ndengine.graph"]) == {
        "version": 2,
        "nodes": [
            {"kind": "input", "name": "x", **matrix},
            {"kind": "parameter", "name": "w", "value": {"tensor": "w"}, "dtype": "float64", "shape": [2]},
            {"kind": "operator", "op": "multiply", "inputs": [0, 1], **matrix},
            {"kind": "operator", "op": "add", "inputs": [2, {"float64": "0x3fe0000000000000"}], **matrix},
            {"kind": "operator", "op": "sum", "inputs": [3], "attributes": attributes, **vector},
        ],
        "outputs": [4],
    }
    assert nd.value(Graph.load(path, mmap=True).find("w")).read_only


X = nd.input("x", (None, 2), nd.float32)
GRAPH = Graph(X + 1)
ONES = nd.ones((1, 2), dtype=nd.float32)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (GRAPH.run, ValueError, '"x" is missing'),
        (lambda: GRAPH.run({X: ONES}, x=ONES), ValueError, '"x" is given twice'),
        (lambda: GRAPH.run(x=np.ones((1, 2))), TypeError, '"x" is float32, but its value is float64'),
        (lambda: GRAPH.run(x=[1, 2]), ValueError, '"x" has shape'),
        (lambda: GRAPH.run(y=ONES), KeyError, 'no input is named "y"'),
        (lambda: GRAPH.run(x=None), TypeError, 'input "x".*NoneType'),
        (lambda: GRAPH.run(x=[[1, 2], [3]]), ValueError, 'input "x".*ragged'),
        (lambda: Graph(nd.input("i", (), nd.int8)).run(i=300), OverflowError, 'input "i".*300'),
        (lambda: GRAPH.run({0: ONES}), TypeError, "not int"),
        (lambda: GRAPH.run({X + 1: ONES}), ValueError, "not an input"),
        (lambda: GRAPH.run({Sequences.input("x", 2): ONES}), TypeError, "must be a Sequences"),
        (lambda: GRAPH.sequences_for("x", [[1, 2, 3]]), ValueError, "3.*2"),
        (lambda: Graph(ONES), ValueError, "not a symbol"),
        (lambda: Graph([1]), TypeError, "not int"),
        (lambda: Graph.load(nd.save_bytes(ONES, "safetensors")), ValueError, "no graph"),
        (lambda: GRAPH.save("/no/such/folder/x"), FileNotFoundError, "folder"),
        (lambda: X @ X.T @ nd.ones((3, 3)) + X, ValueError, "do not broadcast"),
        (lambda: nd.grad(X, X), ValueError, "one element"),
        (lambda: nd.value(X), ValueError, "no value"),
        (lambda: X.__setitem__(0, 1), NotImplementedError, "in place"),
        (lambda: bool(X), TypeError, "symbol has no elements"),
        (lambda: float(nd.sum(X)), TypeError, "symbol has no elements"),
        (X.tolist, TypeError, "symbol has no elements"),
        (lambda: np.asarray(X), TypeError, "symbol has no elements"),
        (lambda: np.asarray(X[0]), TypeError, "symbol has no elements"),
        (lambda: np.from_dlpack(X), BufferError, "symbols"),
        (lambda: len(X), TypeError, "open"),
        (lambda: pickle.dumps(X), TypeError, "Graph"),
        (lambda: nd.save_bytes(X, "npy"), ValueError, "symbol"),
    ],
)
def test_errors(call, error, text):
    with pytest.raises(error, match=text):
        call()
