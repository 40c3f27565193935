"""LSTM and GRU beside PyTorch's modules, on seeded random settings."""

import pickle

import ndengine as nd
import numpy as np
import pytest
from torch_twins import compare, normal

GATES = {"lstm": 4, "gru": 3}
THEIR_NAMES = {
    "input_weights": "weight_ih_l0",
    "hidden_weights": "weight_hh_l0",
    "input_bias": "bias_ih_l0",
    "hidden_bias": "bias_hh_l0",
}


def one_sequence(torch, kind, x, given, backward):
    """`given` are the weights of one direction and the states of one sequence."""
    size = given["hidden_weights"].shape[1]
    module = getattr(torch.nn, kind.upper())(x.shape[1], size, dtype=torch.float64)
    weights = {theirs: given.get(ours, x.new_zeros(GATES[kind] * size)) for ours, theirs in THEIR_NAMES.items()}
    first = tuple(given.get(name, x.new_zeros(size))[None] for name in ("hidden", "cell"))
    y, last = torch.func.functional_call(
        module, weights, (x.flip(0) if backward else x, first if kind == "lstm" else first[0])
    )
    return [y.flip(0) if backward else y, *(state[0] for state in (last if kind == "lstm" else [last]))]


def one_direction(torch, kind, x, given, lengths, backward):
    rows = []
    for i, length in enumerate(lengths):
        own = {name: value if name in THEIR_NAMES else value[i] for name, value in given.items()}
        y, *last = one_sequence(torch, kind, x[:length, i], own, backward)
        rows.append([torch.nn.functional.pad(y, (0, 0, 0, len(x) - length)), *last])
    return [torch.stack(parts, dim=int(k == 0)) for k, parts in enumerate(zip(*rows, strict=True))]


def check(torch, kind, seed, device, open_steps):
    g = np.random.default_rng(seed)
    steps, batch, features, size = g.integers(1, 5, 4).tolist()
    direction, gates = ["forward", "reverse", "bidirectional"][seed % 3], GATES[kind] * size
    optional = {"input_bias": [gates], "hidden_bias": [gates], "hidden": [batch, size]}
    optional |= {"cell": [batch, size]} if kind == "lstm" else {}
    shapes = {"input_weights": [gates, features], "hidden_weights": [gates, size]}
    shapes |= {name: shape for name, shape in optional.items() if g.random() < 0.6}
    lengths = g.integers(1, steps + 1, batch).tolist() if seed % 2 else [steps] * batch
    settings = {} if direction == "forward" else {direction: True}
    settings |= {"lengths": nd.asarray(lengths, device=device)} if seed % 2 else {}

    def ours(x, *rest):
        return getattr(nd, kind)(x, **dict(zip(shapes, rest, strict=True)), **settings)

    def theirs(x, *rest):
        given = dict(zip(shapes, rest, strict=True))
        if direction != "bidirectional":
            return one_direction(torch, kind, x, given, lengths, direction == "reverse")
        both = [one_direction(torch, kind, x, {name: v[d] for name, v in given.items()}, lengths, d) for d in (0, 1)]
        outputs, *states = zip(*both, strict=True)
        return [torch.cat(outputs, dim=-1), *map(torch.stack, states)]

    def open_shape(i, shape):
        return (None if open_steps else steps, None, features) if i == 0 else shape

    values = [normal(g, steps, batch, features)]
    values += [normal(g, *[2] * (direction == "bidirectional"), *shape) for shape in shapes.values()]
    compare(torch, ours, theirs, values, device=device, orders=1 if open_steps else 2, open_shape=open_shape)


@pytest.mark.parametrize("kind", GATES)
def test_with_fixed_steps(torch, kind):
    for seed in range(12):
        check(torch, kind, seed, "cpu", open_steps=False)


@pytest.mark.parametrize("kind", GATES)
def test_with_open_steps(torch, kind, device):
    for seed in range(12, 24) if device == "cpu" else [5]:
        check(torch, kind, seed, device, open_steps=True)


@pytest.mark.parametrize("steps", [3, None])
def test_padding_does_not_reach_the_gradient(steps):
    g = np.random.default_rng(0)
    x, weights = normal(g, 3, 2, 2), [nd.parameter("", w) for w in normal(g, 2, 8, 2)]
    outputs, _, cell = nd.lstm(nd.input("x", (steps, 2, 2), nd.float32), *weights, lengths=[3, 1])
    graph = pickle.loads(pickle.dumps(nd.Graph(nd.grad(nd.sum(outputs) + nd.sum(cell), weights))))
    clean = [gradient.tolist() for gradient in graph.run(x=x)]
    x[1:, 1] = np.nan
    assert [gradient.tolist() for gradient in graph.run(x=x)] == clean


@pytest.mark.parametrize("name", ["hidden", "cell", "lengths"])
def test_one_sequence_does_not_stand_for_an_open_batch(name):
    weights = nd.ones((4, 1), dtype=nd.float32)
    given = nd.asarray([2]) if name == "lengths" else nd.ones((1, 1), dtype=nd.float32)
    graph = nd.Graph(nd.lstm(nd.input("x", (2, None, 1), nd.float32), weights, weights, **{name: given})[0])
    assert graph.run(x=np.ones((2, 1, 1), np.float32))[0].shape == (2, 1, 1)
    with pytest.raises(ValueError, match="3"):
        graph.run(x=np.ones((2, 3, 1), np.float32))


@pytest.mark.parametrize(("kind", "order"), [("lstm", [0, 3, 1, 2]), ("gru", [1, 0, 2])])
def test_gates_in_onnxs_order_have_the_same_gradients(kind, order):
    g = np.random.default_rng(1)
    values, weights = normal(g, 3, 2, 2), normal(g, 2, len(order), 2, 2)
    results = []
    for onnx_gates in (False, True):
        x = nd.input("x", (None, 2, 2), nd.float32)
        both = [nd.asarray(w[order if onnx_gates else slice(None)].reshape(-1, 2)) for w in weights]
        y = nd.invoke(kind, x, *both, onnx_gates=onnx_gates)[0]
        results.append([np.asarray(a) for a in nd.Graph([y, nd.grad(nd.sum(y * y), x)]).run(x=values)])
    np.testing.assert_allclose(*results, atol=1e-6)
