"""MXNet's models. tests/io/mxnet has the damaged symbols."""

import json
import shutil
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest

EXPORTS = Path(__file__).parent / "mxnet_exports"
SHARED = Path(__file__).parents[4] / "shared/data/mxnet"


def shared(name):
    if not SHARED.is_dir():
        pytest.skip("../shared/data/mxnet is not there")
    return SHARED / name


def variable(name, **attributes):
    return {"op": "null", "name": name, "attrs": attributes, "inputs": []}


def node(op, *inputs, name="y", **attributes):
    return {"op": op, "name": name, "attrs": attributes, "inputs": [[i, 0, 0] for i in inputs]}


def symbol(*nodes):
    return json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0, 0]]}).encode()


def save(path, **arrays):
    nd.save(path, {name: nd.asarray(np.asarray(value, "float32")) for name, value in arrays.items()})
    return path


def result(model, **inputs):
    return np.asarray(model.run(inputs)[0])


SCALE = symbol(variable("data"), variable("w"), node("FullyConnected", 0, 1, num_hidden="1", no_bias="True"))


@pytest.mark.parametrize("disabled", [(), "all"])
@pytest.mark.parametrize("group", ["arithmetic", "reductions", "shapes", "images", "layers", "recurrent", "cells"])
def test_each_operator_gives_what_mxnet_gave(group, disabled, device):
    with np.load(EXPORTS / f"{group}.npz") as file:
        stored = dict(file)
    model = nd.Model.load(
        stored["symbol"].tobytes(), params=stored["params"].tobytes(), device=device, disabled_passes=disabled
    )
    inputs = {name.removeprefix("input:"): value for name, value in stored.items() if name.startswith("input:")}
    assert {tensor.name for tensor in model.inputs} == set(inputs)
    values = stored["values"]
    listed = json.loads(stored["outputs"].tobytes())
    for got, tensor, (name, dtype, shape) in zip(model.run(inputs), model.outputs, listed, strict=True):
        assert (tensor.name, str(got.dtype), got.shape) == (name, dtype, tuple(shape))
        want, values = np.split(values, [got.size])
        np.testing.assert_allclose(np.asarray(got.to_device("cpu")).ravel(), want, 1e-5, 2e-6, err_msg=name)
    assert values.size == 0


def test_a_real_regression_with_old_keys_needs_no_label():
    model = nd.Model.load(shared("linreg-symbol.json"))
    assert model.inputs == (("data", nd.float32, None),)
    np.testing.assert_allclose(result(model, data=[[1, 2]]), [[4.99999]], rtol=1e-6)
    np.testing.assert_allclose(result(model, data=[[1, 2]], lin_reg_label=[0]), [[4.99999]], rtol=1e-6)


def test_a_real_classifier_and_its_inner_layers():
    model, weights = nd.Model.load(shared("mnist-symbol.json")), nd.load(shared("mnist-0000.params"))
    images = np.random.default_rng(0).random((3, 1, 28, 28), "float32")
    layers = [images.reshape(3, -1).astype("float64")]
    for i in range(3):
        w, b = (np.asarray(weights[f"arg:fullyconnected{i}_{part}"]) for part in ("weight", "bias"))
        layers.append(np.maximum(layers[-1], 0) @ w.T + b)
    odds = np.exp(layers[3])
    np.testing.assert_allclose(result(model, data=images), odds / odds.sum(1, keepdims=True), atol=1e-5)
    for name in ("fullyconnected1", "fullyconnected1_output"):
        np.testing.assert_allclose(result(model.with_outputs(name), data=images), layers[2], atol=1e-4)
    assert set(model.parameters) == {name.removeprefix("arg:") for name in weights}
    with pytest.raises(TypeError, match='"data" must be float32'):
        model.run(data=images.astype("float64"))


def test_a_file_from_before_statistics_were_nodes(tmp_path):
    nodes = [{"op": "null", "param": {}, "name": name, "inputs": []} for name in ("data", "bn_gamma", "bn_beta")]
    nodes.append(
        {
            "op": "BatchNorm",
            "param": {"eps": "1", "momentum": "0.9"},
            "attr": {"colour": "red"},
            "name": "bn",
            "inputs": [[0, 0], [1, 0], [2, 0]],
            "backward_source_id": -1,
        }
    )
    stored = {"arg:bn_gamma": [7, 7], "arg:bn_beta": [1, 2], "aux:bn_moving_mean": [1, 0], "aux:bn_moving_var": [3, 15]}
    model = nd.Model.load(symbol(*nodes), params=save(tmp_path / "old.params", **stored))
    np.testing.assert_allclose(result(model, data=[[5, 8]]), [[3, 4]])  # gamma is fixed at 1


@pytest.mark.parametrize("name", ["net-0000.params", "net-0012.params", "net-10000.params", "net.params"])
def test_the_one_file_of_weights_beside_it_is_found(tmp_path, monkeypatch, name):
    (tmp_path / "net-symbol.json").write_bytes(SCALE)
    save(tmp_path / name, w=[[3]])
    for other in ("net2-0000.params", "net-50.params", "net-v2-0000.params"):
        save(tmp_path / other, w=[[9]])
    assert result(nd.Model.load(tmp_path / "net-symbol.json"), data=[[2]]) == 6
    monkeypatch.chdir(tmp_path)
    assert result(nd.Model.load("net-symbol.json"), data=[[2]]) == 6


def test_of_several_epochs_one_must_be_named(tmp_path):
    path = tmp_path / "net-symbol.json"
    path.write_bytes(SCALE)
    with pytest.raises(LookupError, match=r"'w', but no net-0000\.params"):
        nd.Model.load(path)
    with pytest.raises(LookupError, match="no params are given"):
        nd.Model.load(SCALE)
    first, last = (save(tmp_path / f"net-000{epoch}.params", w=[[epoch]]) for epoch in (1, 7))
    with pytest.raises(LookupError, match=r"2 files .* net-0001\.params to net-0007\.params"):
        nd.Model.load(path)
    assert result(nd.Model.load(path, params=last), data=[[2]]) == 14
    assert result(nd.Model.load(path, params=first.read_bytes()), data=[[2]]) == 2


def test_weights_that_are_wrong_or_damaged(tmp_path):
    path = shutil.copy(shared("mnist-symbol.json"), tmp_path)
    with pytest.raises(ValueError, match=r"'fullyconnected0_weight' is not among the 2 arrays of linreg-0000\.params"):
        nd.Model.load(path, params=shared("linreg-0000.params"))
    with pytest.raises(FileNotFoundError, match=r"absent\.params"):
        nd.Model.load(path, params=tmp_path / "absent.params")
    (tmp_path / "mnist-0000.params").write_bytes(shared("mnist-0000.params").read_bytes()[:5000])
    with pytest.raises(ValueError, match=r"mnist-0000\.params"):
        nd.Model.load(path)


def test_a_gluon_parameter_is_never_taken_for_an_input():
    with pytest.raises(LookupError, match="'shift'"):
        nd.Model.load(symbol(variable("data"), variable("shift", __lr_mult__="1.0"), node("broadcast_add", 0, 1)))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint8"])
def test_indices_may_have_any_dtype_and_an_embedding_be_sparse(tmp_path, dtype):
    table = nd.from_rows(nd.asarray([2]), nd.asarray([[5, 6]], dtype=nd.float32), 3)
    nd.save(tmp_path / "e.params", {"arg:w": table})
    words = symbol(variable("data"), variable("w"), node("Embedding", 0, 1, input_dim="3", output_dim="2"))
    model = nd.Model.load(words, params=tmp_path / "e.params")
    assert result(model, data=np.array([2, 0], dtype)).tolist() == [[5, 6], [0, 0]]


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_an_input_has_the_dtype_of_the_weights_that_it_meets(tmp_path, dtype):
    nd.save(tmp_path / "c.params", {"w": nd.asarray(np.ones((1, 3, 1, 1), dtype))})
    convolution = node("Convolution", 0, 1, kernel="(1L, 1L)", num_filter="1", no_bias="1")
    nodes = variable("data"), variable("w"), convolution, node("_mul_scalar", 2, scalar=".5")
    model = nd.Model.load(symbol(*nodes), params=tmp_path / "c.params")
    assert model.inputs == (("data", getattr(nd, dtype), (None, 3, None, None)),)
    got = result(model, data=np.ones((1, 3, 1, 1), dtype))
    assert (got.dtype, got.item()) == (dtype, 1.5)
    with pytest.raises(ValueError, match=r"must be .*\(\?, 3, \?, \?\)"):
        model.run(data=np.ones((1, 5, 5, 3), dtype))


def test_variables_of_one_name_are_one_and_without_weights_any_dtype_serves():
    model = nd.Model.load(
        symbol(variable("a"), variable("a"), node("_mul", 0, 1), node("_greater_scalar", 2, scalar="4"))
    )
    for dtype in ("int32", "float64"):
        got = result(model, a=np.array([2, 3], dtype))
        assert (got.dtype, got.tolist()) == (dtype, [0, 1])


def test_all_that_is_unsupported_is_listed_at_once():
    nodes = [
        variable("data"),
        {**node("_foreach", 0), "subgraphs": [json.loads(SCALE)]},
        node("ROIPooling", 1),
        node("ROIPooling", 2),
        node("Pooling", 3, kernel="(2, 2)", layout="NHWC", cudnn_off="True", __profiler_scope__="a"),
        node("sum", 4, axis="1", initial="3"),
    ]
    with pytest.raises(NotImplementedError) as error:
        nd.Model.load(symbol(*nodes))
    causes = "operator _foreach; operator ROIPooling (2 times); Pooling: layout=NHWC; sum: attribute initial"
    assert str(error.value).endswith(causes)
