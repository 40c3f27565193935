"""The Model class, and the general passes."""

import io
from concurrent.futures import ThreadPoolExecutor

import ndengine as nd
import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node
from onnx.helper import make_tensor_value_info as value
from onnx_models import assert_matches, load, make_model, to_numpy

RANDOM = np.random.default_rng(0)
X, W = (RANDOM.integers(-4, 5, shape).astype(np.float32) for shape in ((5, 30), (20, 30)))
BIAS = np.arange(5, dtype=np.float32)[:, None]
HIDDEN = np.maximum(X @ W.T, 0)


def network():
    nodes = [
        node("Transpose", ["w"], ["turned"]),
        node("MatMul", ["x", "turned"], ["product"], name="layer"),
        node("Relu", ["product"], ["hidden"], name="twin"),
        node("Add", ["hidden", "bias"], ["y"], name="twin"),
    ]
    inputs = [value("x", TensorProto.FLOAT, ["batch", 30]), value("bias", TensorProto.FLOAT, ["batch", None])]
    return make_model(nodes, inputs, [value("y", TensorProto.FLOAT, ["batch", 20])], {"w": W})


@pytest.fixture
def model():
    return load(network())


def test_listing(model):
    assert model.inputs == (("x", nd.float32, ("batch", 30)), ("bias", nd.float32, ("batch", None)))
    assert model.outputs == (("y", nd.float32, ("batch", 20)),)
    assert model.nodes[:2] == (("", "Transpose", ("turned",)), ("layer", "MatMul", ("product",)))
    assert repr(model) == "<Model: 4 nodes, inputs ['x', 'bias'], outputs ['y']>"


def test_sources_and_values(tmp_path, device):
    data = network().SerializeToString()
    (tmp_path / "m").write_bytes(data)
    for source in (data, bytearray(data), io.BytesIO(data), tmp_path / "m", str(tmp_path / "m")):
        outputs = nd.Model.load(source, device=device).run({"x": nd.asarray(X, device=device)}, bias=BIAS.tolist())
        assert outputs[0].device == device
        np.testing.assert_array_equal(to_numpy(outputs), [HIDDEN + BIAS])
    with pytest.raises(TypeError, match="a path, bytes or a binary file"):
        nd.Model.load(3)


@pytest.mark.parametrize(
    ("source", "params", "text"),
    [
        (b"\x93NUMPY\x01\x00", None, "it is a .npy file"),
        (str(network()).encode(), None, "it is text"),
        (network().SerializeToString(), b"weights", "params were given, but it is no MXNet symbol"),
    ],
    ids=["array", "text", "params"],
)
def test_wrong_sources(source, params, text):
    with pytest.raises(ValueError, match=text):
        nd.Model.load(source, params=params)


@pytest.mark.parametrize(
    ("given", "error", "text"),
    [
        (X, TypeError, 'by keyword or in a dict, not as ndarray; they are "x", "bias"'),
        ([X, BIAS], TypeError, "not as list"),
        ({"x": X}, ValueError, r'input "bias" is missing: it is float32 \(batch, \?\)'),
        ({"x": X, "bais": BIAS}, KeyError, 'no input is named "bais"; the model has "x", "bias"'),
        ({"x": X, "bias": BIAS, "w": W}, KeyError, 'no input is named "w"'),
        ({"x": X.astype(float), "bias": BIAS}, TypeError, r'"x" must be float32 \(batch, 30\), not float64 \(5, 30\)'),
        ({"x": X.T, "bias": BIAS}, ValueError, r"must be float32 \(batch, 30\), not float32 \(30, 5\)"),
        ({"x": X[0], "bias": BIAS}, ValueError, r"not float32 \(30\)"),
        ({"x": X, "bias": BIAS[:1]}, ValueError, 'batch is 5 in input "x", but 1 on axis 0 of input "bias"'),
        ({"x": X, "bias": X}, ValueError, 'node "twin": '),
    ],
)
def test_wrong_inputs(model, given, error, text):
    with pytest.raises(error, match=text):
        model.run(given)


def test_inner_tensors_and_nodes(model):
    inner = model.with_outputs(["hidden", "layer", "w"])
    assert [[tensor.name for tensor in listed] for listed in (inner.inputs, inner.outputs)] == [
        ["x"],
        ["hidden", "layer", "w"],
    ]
    for extra in ({}, {"bias": BIAS}):
        for got, want in zip(inner.run(extra, x=X), (HIDDEN, X @ W.T, W), strict=True):
            np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(inner.with_outputs("y").run(x=X, bias=BIAS)[0], HIDDEN + BIAS)
    with pytest.raises(KeyError, match='"nowhere"'):
        model.with_outputs("nowhere")
    with pytest.raises(LookupError, match="several"):
        model.with_outputs("twin")


def test_runs_see_a_parameter_that_is_written(device):
    model = load(network(), device=device)
    inner, before = model.with_outputs("product"), model.describe()
    assert [*model.parameters] == ["w"] and "w" in model.parameters and "(20, 30)" in repr(model.parameters)
    assert model.describe() == before and "Transpose" not in before
    w = model.parameters["w"]
    np.testing.assert_array_equal(to_numpy([w]), [W])
    for factor in (2, 4):
        w *= 2
        outputs = model.run(x=X, bias=BIAS) + inner.run(x=X)
        np.testing.assert_array_equal(to_numpy(outputs), [factor * HIDDEN + BIAS, factor * X @ W.T])


def test_outputs_alias_nothing():
    nodes = [node("Neg", ["x"], ["n"]), node("Flatten", ["n"], ["flat"]), node("Flatten", ["x"], ["view"])]
    nodes.append(node("Constant", [], ["c"], value_floats=[1.0, 2.0]))
    model = load(make_model(nodes, ["x"], ["x", "w", "n", "n", "flat", "view", "c"], {"w": W}))
    x = nd.asarray(X, copy=True)
    for _ in range(2):
        for got, want in zip(model.run(x=x), (X, W, -X, -X, -X, X, [1, 2]), strict=True):
            np.testing.assert_array_equal(got, want)
            got[...] = 99


def test_threads_run_while_parameters_are_taken(model):
    def work(turn):
        if turn == 20:
            assert model.parameters["w"].shape == W.shape
        return np.array_equal(model.run(x=X, bias=BIAS + turn)[0], HIDDEN + BIAS + turn)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(100)))


def operators_in(model):
    return [line.split(" = ")[1].split("(")[0] for line in model.describe().splitlines() if " = " in line]


@pytest.mark.parametrize(
    ("disabled", "left"),
    [
        ((), "Gather Gather Sub"),
        ("fold_constants", "Abs Gather Gather Gather Sub"),
        ("remove_identities", "Identity Gather Gather Sub"),
        ("remove_dropouts", "Dropout Gather Gather Sub"),
        ("merge_repeats", "Gather Gather Gather Sub"),
        ("all", "Identity Dropout Abs Gather Gather Gather Sub"),
    ],
)
def test_each_pass_can_be_switched_off(disabled, left):
    nodes = [
        node("Identity", ["x"], ["same"]),
        node("Dropout", ["same"], ["kept"]),
        node("Abs", ["minus_one"], ["one"]),
        node("Gather", ["kept", "one"], ["a"]),
        node("Gather", ["kept", "also_one"], ["b"]),
        node("Gather", ["kept", "one"], ["column"], axis=1),
        node("Exp", ["x"], ["unused"]),
        node("Sub", ["a", "b"], ["y"]),
    ]
    proto = make_model(nodes, {"x": X}, ["y", "column"], {"minus_one": np.array(-1), "also_one": np.array(1)})
    assert operators_in(load(proto, disabled_passes=disabled)) == left.split()
    assert_matches(proto, {"x": X}, disabled_passes=disabled)
    with pytest.raises(ValueError, match='no pass "polish"'):
        load(proto, disabled_passes=[*nd.Model.passes, "polish"])


@pytest.mark.parametrize("grow", [node("ConstantOfShape", ["shape"], ["big"]), node("Tile", ["w", "shape"], ["big"])])
def test_a_huge_constant_is_left_for_the_run(grow):
    nd.reset_peak_memory()
    model = load(make_model([grow], [], ["big"], {"shape": np.array([1 << 14, 1 << 14]), "w": X[:1, :2]}))
    nd.wait_all()
    assert operators_in(model) == [grow.op_type]
    assert nd.memory_stats().peak_live_bytes - nd.memory_stats().live_bytes < 1 << 20


def test_shape_arithmetic_meets_data(device):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "order"], ["turned"]),
        node("Reshape", ["x", "turned"], ["reshaped"]),
        node("ReduceProd", ["shape"], ["size"]),
        node("Cast", ["size"], ["count"], to=TensorProto.FLOAT),
        node("Div", ["reshaped", "count"], ["y"]),
    ]
    proto = make_model(nodes, {"x": X}, ["y", "turned"], {"order": np.array([1, 0])})
    assert_matches(proto, {"x": X}, device=device)
