"""Saved models, as onnx's checker and onnxruntime see them."""

import json
import resource
from pathlib import Path

import ndengine as nd
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import declare, load, make_graph, make_model, run_onnxruntime, to_numpy

EXPORTS = Path(__file__).parent / "mxnet_exports"
X = np.linspace(-1, 1, 40, dtype="float32").reshape(2, 20)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def saved(model, path, **options):
    model.save(path, **options)
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def assert_runs_alike(model, path, feeds, tolerance=1e-5):
    for got, want in zip(run_onnxruntime(saved(model, path), feeds), to_numpy(model.run(feeds)), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got.astype("float64"), want.astype("float64"), tolerance, tolerance)


def floats(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def weights(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, "float32")


def rich_model():
    """It has a packed weight, a branch with a weight of its own, a function, a large Constant, and notes."""
    branches = {
        name: make_graph([helper.make_node(op, ["h", name], [op])], [], [floats(op, "n", 16)], {name: weights(2, 16)})
        for name, op in (("then_branch", "Add"), ("else_branch", "Sub"))
    }
    constant = helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(weights(3, 16, 16)))
    body = [constant, helper.make_node("MatMul", ["a", "c"], ["b"])]
    function = helper.make_function("own", "Turn", ["a"], ["b"], body, [helper.make_opsetid("", 21)])
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["h"], name="first", doc_string="a note"),
        helper.make_node("If", ["flag"], ["chosen"], **branches),
        helper.make_node("Turn", ["chosen"], ["once"], domain="own"),
        helper.make_node("Turn", ["once"], ["y"], domain="own"),
    ]
    inputs = [floats("x", "n", 20), declare("flag", np.array(True))]
    model = make_model(
        nodes, inputs, [floats("y", "n", 16)], {"w": weights(1, 20, 16)}, domains=["own"], functions=[function]
    )
    helper.set_model_props(model, {"author": "someone"})
    model.graph.initializer[0].doc_string = "the weights"
    model.graph.value_info.append(floats("h", "n", 16))
    return model


FEEDS = {"x": X, "flag": np.array(True)}


def test_an_unchanged_model_is_saved_byte_for_byte(path, device):
    unknown_field = b"\xfa\x07\x02hi"
    contents = rich_model().SerializeToString() + unknown_field
    model = nd.Model.load(contents, device=device)
    optimised = model.describe()
    model.save(path)
    assert path.read_bytes() == contents
    assert model.describe() == optimised


def test_saving_over_the_source_with_new_values(path, device):
    onnx.save(
        rich_model(),
        path,
        save_as_external_data=True,
        location="model.onnx.data",
        size_threshold=0,
        convert_attribute=True,
    )
    model = nd.Model.load(path, device=device)
    for external in (True, True, False):
        model.parameters["w"][...] *= 0.5
        model.parameters["then_branch"][...] += 1
        model.save(path, external_weights=external)
        assert sorted(file.name for file in path.parent.iterdir()) == ["model.onnx", "model.onnx.data"]
        assert (path.stat().st_size < 1500) == external
        np.testing.assert_allclose(run_onnxruntime(onnx.load(path), FEEDS), to_numpy(model.run(FEEDS)), 1e-4, 1e-4)
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load(path).graph.initializer[0]), weights(1, 20, 16) / 8)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("cause", ["full", "failed"])
def test_a_failed_save_leaves_the_old_model(path, external, cause):
    model = load(rich_model())
    model.save(path, external_weights=external)
    before = {file.name: file.read_bytes() for file in path.parent.iterdir()}
    model.parameters["w"][...] = 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        if cause == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1100, limits[1]))
        else:
            model.parameters["then_branch"][nd.asarray([99])] = 0
        with pytest.raises(OSError if cause == "full" else IndexError, match="model_save"):
            model.save(path, external_weights=external)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == before


def test_listed_narrow_and_sparse_weights(path):
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "scale"], ["wide"]),
        helper.make_node("Sum", ["wide", "listed", "sparse"], ["y"]),
    ]
    source = make_model(nodes, [], [floats("y", 3)], {"scale": np.float32(2)})
    source.graph.initializer.append(helper.make_tensor("q", TensorProto.INT4, [3], [-8, 7, -1]))
    source.graph.initializer.append(helper.make_tensor("listed", TensorProto.FLOAT, [3], [100, 200, 300]))
    parts = numpy_helper.from_array(np.float32([0.5]), "sparse"), numpy_helper.from_array(np.int64([1]))
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3]))
    model = load(source)
    model.parameters["sparse"][2] = 0.25
    model.parameters["q"][0] = -3
    assert run_onnxruntime(saved(model, path), {})[0].tolist() == [94, 214.5, 298.25]
    model.parameters["q"][0] = 8
    with pytest.raises(TypeError, match='"q" is stored in 4 bits'):
        model.save(path)


def two_layers():
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["h"], name="first"),
        helper.make_node("Add", ["h", "extra"], ["sum"]),
        helper.make_node("MatMul", ["sum", "head"], ["y"]),
    ]
    inputs = [floats("x", "n", 20), floats("extra", 16), floats("head", 16, 9)]
    model = make_model(nodes, inputs, [floats("y", "n", 9)], {"w": weights(1, 20, 16), "head": weights(2, 16, 9)})
    return onnx.shape_inference.infer_shapes(model)


def test_other_outputs_drop_what_they_do_not_need(path):
    model = load(two_layers()).with_outputs(["first", "h"])
    graph = saved(model, path).graph
    assert [[item.name for item in items] for items in (graph.input, graph.initializer, graph.output)] == [
        ["x"],
        ["w"],
        ["first", "h"],
    ]
    assert_runs_alike(model, path, {"x": X})
    assert_runs_alike(load(rich_model()).with_outputs("once"), path, FEEDS, 1e-4)


def test_a_new_head(path, device):
    first = load(two_layers(), device=device)
    first.parameters["w"][0] = 1
    second = first.with_parameters({"head": weights(3, 16, 2)})
    first.parameters["w"][...] = 0
    del first
    assert second.outputs == (("y", nd.float32, ("n", None)),)
    w = weights(1, 20, 16)
    w[0] = 1
    feeds = {"x": X, "extra": np.zeros(16, "float32")}
    np.testing.assert_allclose(to_numpy(second.run(feeds))[0], X @ w @ weights(3, 16, 2), 1e-4, 1e-4)
    assert_runs_alike(second, path, feeds, 1e-4)
    with pytest.raises(TypeError, match='"head" must be float32, not float64'):
        second.with_parameters({"head": np.zeros((16, 2))})
    with pytest.raises(KeyError, match="tail"):
        second.with_parameters({"tail": X})


@pytest.mark.parametrize("group", ["arithmetic", "reductions", "shapes", "images", "layers", "recurrent", "cells"])
def test_mxnets_operators_give_what_mxnet_gave(group, path):
    with np.load(EXPORTS / f"{group}.npz") as file:
        stored = dict(file)
    model = nd.Model.load(stored["symbol"].tobytes(), params=stored["params"].tobytes())
    inputs = {name.removeprefix("input:"): value for name, value in stored.items() if name.startswith("input:")}
    model.run(inputs)
    values, exported = stored["values"], saved(model, path)
    listed = json.loads(stored["outputs"].tobytes())
    for got, declared, (name, dtype, shape) in zip(
        run_onnxruntime(exported, inputs), exported.graph.output, listed, strict=True
    ):
        assert (declared.name, got.dtype, got.shape) == (name, dtype, tuple(shape))
        want, values = np.split(values, [got.size])
        np.testing.assert_allclose(got.ravel(), want, 1e-5, 2e-6, err_msg=name)


def test_an_mxnet_input_has_the_rank_that_its_layers_need(path):
    def node(op, *inputs, **attributes):
        return {"op": op, "name": op, "attrs": attributes, "inputs": [[i, 0, 0] for i in inputs]}

    def model_of(*nodes):
        nodes = [{"op": "null", "name": "data", "inputs": []}, *nodes]
        return nd.Model.load(
            json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0, 0]]}).encode(),
            params=nd.save_bytes({}, format="params"),
        )

    assert_runs_alike(model_of(node("relu", 0), node("Pooling", 1, kernel="(2,)")), path, {"data": X[None]})
    assert_runs_alike(model_of(node("softmax", 0)), path, {"data": X})
    turned = model_of(node("SwapAxis", 0, dim1="2"))
    with pytest.raises(NotImplementedError, match="run the model first"):
        turned.save(path)
    turned.run(data=X[None])
    assert_runs_alike(turned, path, {"data": X[None]})


def outputs_of_graph(x, i):
    """x is float32 (batch, 4, 6), and i is int32 (batch, 4) from 0 to 5."""
    w, batch = nd.parameter("w", nd.asarray(weights(0, 6, 6))), x.shape[0]
    heads, half = nd.reshape(x, (-1, 4, 3, 2)), nd.astype(x, nd.float16)
    unary = (
        "abs exp sin cos tanh floor ceil round trunc sign negative square expm1 silu gelu relu softplus softsign selu"
    )
    yield from (getattr(nd, name)(x) for name in f"{unary} celu isnan isfinite log_softmax flip ones_like tril".split())
    yield from (function(abs(x) + 1) for function in (nd.log, nd.log1p, nd.log2, nd.log10, nd.reciprocal))
    for reduce in (nd.sum, nd.mean, nd.max, nd.prod, nd.argmax, nd.var, nd.std, nd.logsumexp):
        yield from (reduce(x), reduce(x, axis=1, keepdims=True))
    yield from (nd.any(i > 4, axis=1), nd.all(i != 2, axis=0), nd.count_nonzero(i), nd.cumulative_sum(i, axis=1))
    yield from (i + 1, i / 2, i // -2, i % -4, x % 0.3, x // 0.3, x**2, i & 3, ~(i < 2.5) | (i == 4), x * i[..., None])
    yield from (nd.where(x > 0, x, 0), nd.clip(i, 1, 3), nd.maximum(x, 0.5), nd.hypot(x, 2), nd.relu(half) + half)
    yield from (x[:, 1], x[..., ::-2, None, 1:], x[:, :, i[0]], nd.take(w, i, axis=0), x[: batch - 1])
    yield from (nd.take_along_axis(x, i[..., None], axis=2), nd.stack([x, x], axis=-1), nd.concat([i, i], axis=1))
    yield from (nd.moveaxis(x, 0, -1), nd.squeeze(x[:, :1], axis=1), nd.expand_dims(i, axis=0), nd.tile(i, (2, 1, 2)))
    yield from (nd.repeat(x, 2, axis=1), nd.pad(x, ((0, 0), (1, 2), (0, 1))), *nd.top_k(x, 2))
    yield from (nd.arange(batch), nd.reshape(x, (batch * 2, 12)), nd.broadcast_to(w, (batch, 6, 6)))
    yield from (nd.linear(x, w, w[0]), nd.einsum("abc,cd->da", x, w), nd.rms_norm(x, w[0], epsilon=1e-3))
    yield from (nd.layer_norm(x, 1, 0), nd.layer_norm(x, w[0], w[1]), nd.group_norm(x, 2, w[0, :4], 0))
    yield from (nd.adaptive_avg_pool(x, 4), nd.max_pool(x, 2), nd.prelu(x, w[0, :4]))
    yield nd.conv_transpose(x, nd.reshape(w, (4, 3, 3)), stride=2, padding=1)
    yield nd.attention(heads, heads[:, :2, :2], heads[:, 2:, :2], causal=True)
    yield nd.attention(heads, heads, heads, mask=heads[..., :1] > 0, scale=0.3)
    yield from (x, w, half, half)


def test_a_graphs_operators(path):
    x, i = nd.input("x", (None, 4, 6), dtype=nd.float32), nd.input("i", (None, 4), dtype=nd.int32)
    model = nd.Model(nd.Graph(list(outputs_of_graph(x, i))))
    assert_runs_alike(
        model, path, {"x": weights(5, 3, 4, 6), "i": np.arange(12, dtype="int32").reshape(3, 4) * 5 % 6}, 2e-5
    )


def test_what_onnx_lacks_is_listed(path):
    x = nd.input("x", (3,), dtype=nd.float32)
    model = nd.Model(nd.Graph([nd.nextafter(x, 1), nd.sort(nd.nextafter(x, 0)), x[x > 0]]))
    with pytest.raises(NotImplementedError, match=r"nextafter \(2 times\).*sort.*getitem, with these attributes"):
        model.save(path)
    assert not path.exists()
