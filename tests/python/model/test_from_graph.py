"""Models made from graphs, beside the graphs' own replay."""

import io

import ndengine as nd
import numpy as np
import pytest
from ndengine import Graph, Model


class Builder:
    """Each step takes an image of (batch, channels, height, width), and gives another."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.dtype = self.pick("float32", "float32", "float32", "float64")
        self.count = 0

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def weights(self, *shape, low=-1):
        dtype = self.pick(*[self.dtype] * 12, "float16", "float64")
        array = nd.asarray(self.random.uniform(low, 1, shape).astype(dtype))
        self.count += 1
        return self.pick(array, nd.parameter(f"w{self.count}", array))

    def padding(self):
        return self.pick(1, (1, 1), ((1, 0), (1, 1)), ((0, 1), (1, 0)))

    def conv(self, x):
        groups, out = self.pick((1, 3), (x.shape[1], x.shape[1]))
        w, bias = self.weights(out, x.shape[1] // groups, 2, self.pick(1, 2)), self.pick(None, self.weights(out))
        return nd.conv(x, w, bias, stride=self.pick(1, (2, 1)), padding=self.padding(), groups=groups)

    def pool(self, x):
        given = {"padding": self.padding(), "ceil_mode": self.pick(False, True), **self.pick({}, {"stride": (1, 2)})}
        return self.pick(nd.max_pool(x, 2, **given), nd.avg_pool(x, 2, count_include_pad=self.pick(0, 1) > 0, **given))

    def norm(self, x):
        channels, width = self.pick(x.shape[1:2], x.shape[1:2], ()), self.pick(x.shape[3], 1)
        statistics = self.weights(*channels), self.weights(*channels, low=0.2)
        scaled = nd.batch_norm(x, *statistics, *self.pick((), (self.weights(*channels), self.weights(*channels))))
        return self.pick(scaled, scaled, nd.layer_norm(x, self.weights(width), self.weights(width), epsilon=0.1))

    def product(self, x):
        w = self.weights(4, x.shape[3])
        return self.pick(nd.linear(x, w), nd.linear(x, w, self.weights(4)), x @ w.mT + self.weights(4))

    def activation(self, x):
        plain = self.pick(nd.relu, nd.sigmoid, nd.tanh, nd.gelu, nd.gelu_tanh, nd.silu, nd.mish, nd.hard_swish, nd.erf)
        tuned = (
            nd.leaky_relu(x, 0.3),
            nd.elu(x, 0.7),
            nd.hard_sigmoid(x, beta=0.3),
            nd.softmax(x, axis=self.pick(1, -1)),
        )
        return self.pick(plain(x), plain(x), nd.clip(x, *self.pick((0, 6), (-0.1, None), (0.5, 0.2))), *tuned)

    def arithmetic(self, x):
        other = self.pick(2, 0.1, True, nd.sigmoid(x), self.weights(x.shape[1], 1, 1, low=0.5), self.weights(low=0.5))
        return self.pick(x + other, other - x, x * other, x / other, nd.sqrt(x * x + 1))

    def layout(self, x):
        folded = nd.reshape(x, (x.shape[0], x.shape[2], x.shape[3], x.shape[1]))
        joined = nd.concat([x, nd.relu(x)], axis=self.pick(1, -1))
        return self.pick(x.mT, nd.permute_dims(x, (0, -1, 1, 2)), folded, joined, nd.stop_gradient(x))

    def replayed(self, x):
        largest = nd.top_k(x, 1)[0]
        return self.pick(x - largest, nd.cumulative_sum(x, axis=2), x[:, :, ::-1] / x.shape[0], nd.where(x > 9, 0, x))

    def graph(self):
        steps = self.conv, self.pool, self.norm, self.product, self.activation, self.arithmetic, self.layout
        values = [nd.input("x", (None, 2, 5, 4), self.dtype)]
        for _ in range(8):
            values.append(self.pick(*steps, self.conv, self.replayed)(values[-1]))
        return Graph([values[-1], self.pick(*values), nd.named("inner", self.pick(*values))])


def assert_like_replay(graph, **inputs):
    for got, want in zip(Model(graph).run(inputs), graph.run(inputs), strict=True):
        assert (got.dtype, got.shape, got.is_sparse) == (want.dtype, want.shape, want.is_sparse)
        values, wanted = (np.asarray(nd.to_dense(x) if x.is_sparse else x) for x in (got, want))
        np.testing.assert_allclose(values, wanted, 0, 1e-4 * np.abs(wanted).max(initial=1))


@pytest.mark.parametrize("seed", range(60))
def test_a_random_network_gives_what_its_replay_does(seed):
    builder = Builder(seed)
    assert_like_replay(builder.graph(), x=builder.random.normal(size=(1 + seed % 3, 2, 5, 4)).astype(builder.dtype))


def test_what_the_passes_know_has_their_names_unless_it_promotes():
    x = nd.input("x", (None, 1, 4), nd.float32)
    w = nd.ones((1, 1, 2), dtype=nd.float32)
    for y, operators in [
        (nd.relu(nd.conv(x, w) * 2), ["Conv", "Mul", "Relu"]),
        (nd.conv(x, nd.astype(w, nd.float64)), ["conv"]),
        (nd.astype(x, nd.int32) / 2, ["astype", "divide"]),
    ]:
        assert [node.operator for node in Model(Graph(y)).nodes] == operators
        assert_like_replay(Graph(y), x=np.arange(-3, 5, dtype="float32").reshape(2, 1, 4))


def test_integers_several_results_and_outputs_that_are_leaves():
    x, w = nd.input("x", (None,), nd.uint8), nd.parameter("w", nd.asarray([1.5]))
    graph = Graph([x + 200, *nd.unique_counts(x), nd.top_k(x, 2)[1], x, w, w])
    assert_like_replay(graph, x=np.array([100, 3, 100], "uint8"))
    assert [tensor.name for tensor in Model(graph).outputs] == [*(f"output{i}" for i in range(4)), "x", "w", "w"]


def test_sparse_inputs_weights_and_gradients():
    rows = nd.input("rows", (None, 3), nd.float64, sparse=True)
    table = nd.parameter("table", nd.reshape(nd.arange(6.0), (3, 2)))
    mixed = rows @ table @ nd.parameter("mix", nd.to_sparse(nd.asarray([[0.0, 2], [1, 0]])))
    graph = Graph([mixed, nd.grad(nd.sum(mixed * mixed), table), rows * 2])
    assert_like_replay(graph, rows=nd.one_hot(nd.asarray([2, 0]), 3))


def test_packed_weights_and_recurrent_layers():
    random = np.random.default_rng(0)
    x = nd.input("x", (None, 2, 32), nd.float32)
    w, u = (nd.asarray(random.normal(size=shape).astype("float32")) for shape in ((6, 32), (6, 2)))
    graph = Graph([nd.linear(x, nd.pack(w, bits=8)), *nd.gru(x, w, u)])
    assert_like_replay(graph, x=random.normal(size=(3, 2, 32)).astype("float32"))


def test_names_are_kept_and_the_weights_are_the_models_own():
    w, shift = nd.asarray([2.0, 3.0]), nd.asarray([1.0, 1.0])
    x = nd.input("x", (2,), nd.float64)
    graph = Graph(nd.named("y", nd.named("scaled", x * nd.parameter("w", w)) + shift + x * nd.parameter("w", w)))
    model = Model(graph)
    w += 10
    shift += 10
    assert model.run(x=[1, 1])[0].tolist() == [5, 7]
    assert model.with_outputs("scaled").run(x=[1, 1])[0].tolist() == [2, 3]
    model.parameters["w"][0] = 0
    assert model.run(x=[1, 1])[0].tolist() == [1, 7]
    assert graph.run(x=[1, 1])[0].tolist() == [35, 37]


def test_an_array_that_is_used_many_times_is_copied_once():
    x = y = nd.input("x", (1, 256), nd.float64)
    w = nd.random.normal((256, 256), seed=0)
    for _ in range(20):
        y = nd.vecdot(y, w.T)[None]
    graph = Graph(y)
    nd.wait_all()
    before = nd.memory_stats().live_bytes
    model = Model(graph)
    assert model.inputs == ((x.name, nd.float64, (1, 256)),)
    nd.wait_all()
    assert nd.memory_stats().live_bytes - before < 2 * 256 * 256 * 8


def test_a_saved_graph_loads_as_a_model(tmp_path):
    Graph(nd.input("x", (1,), nd.float64) * nd.parameter("w", nd.asarray([3.0]))).save(path := tmp_path / "g")
    for source in (path, path.read_bytes(), io.BytesIO(path.read_bytes())):
        assert Model.load(source).run(x=[2])[0].tolist() == [6]
    nd.save(tmp_path / "w.safetensors", {"w": nd.ones(1)})
    with pytest.raises(ValueError, match="no ONNX or MXNet model"):
        Model.load(tmp_path / "w.safetensors")
