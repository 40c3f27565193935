"""Quantised models: small networks from onnxruntime's quantiser, single nodes, and the edges of the passes."""

import copy
import re
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_matches, load, make_model, one_node, run_onnxruntime, run_ours, to_numpy
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

node = helper.make_node
f32, i8, u8 = np.float32, np.int8, np.uint8
PASSES = ["fuse_quantization", "prepare_quantized_weights"]


def types_in(model):
    return Counter(re.findall(r" = ([\w.]+)\(", model.describe()))


def levels(rng, dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


# ---- Networks ----


def network(nodes, input_shape, output_shape, shapes):
    rng = np.random.default_rng(17)
    weights = {name: rng.normal(0, 0.3, shape).astype(f32) for name, shape in shapes.items()}
    feeds = {"x": rng.normal(size=input_shape).astype(f32)}
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, output_shape)
    for position, one in enumerate(nodes):
        one.name = f"node{position}"
    return make_model(nodes, feeds, [output], weights, opset=17), feeds


def residual_network():
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["c1"], pads=[1, 1, 1, 1]),
        node("Relu", ["c1"], ["r1"]),
        node("MaxPool", ["r1"], ["p"], kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        node("Conv", ["p", "w2", "b2"], ["c2"], group=20, auto_pad="SAME_UPPER"),
        node("Conv", ["c2", "w3"], ["c3"], group=2),
        node("Add", ["c3", "p"], ["sum"]),
        node("Relu", ["sum"], ["r2"]),
        node("GlobalAveragePool", ["r2"], ["mean"]),
        node("Flatten", ["mean"], ["flat"]),
        node("Gemm", ["flat", "w4", "b4"], ["y"], transB=1),
    ]
    shapes = {"w1": (20, 3, 3, 3), "w2": (20, 1, 3, 3), "w3": (20, 10, 1, 1), "w4": (30, 20)}
    return network(nodes, (2, 3, 12, 11), (2, 30), shapes | {"b1": 20, "b2": 20, "b4": 30})


def gated_network():
    nodes = [
        node("Conv", ["x", "w"], ["c"]),
        node("Sigmoid", ["c"], ["gate"]),
        node("Mul", ["c", "gate"], ["gated"]),
        node("LeakyRelu", ["c"], ["leaky"], alpha=0.2),
        node("Concat", ["gated", "leaky"], ["both"], axis=1),
        node("AveragePool", ["both"], ["pooled"], kernel_shape=[3, 3], strides=[2, 2]),  # a mean of four often ties
        node("Softmax", ["pooled"], ["y"], axis=1),
    ]
    return network(nodes, (2, 3, 9, 9), (2, 10, 3, 3), {"w": (5, 3, 2, 2)})


def attention_network():
    nodes = [
        node("MatMul", ["x", "w1"], ["m1"]),
        node("Add", ["b1", "m1"], ["q"]),
        node("MatMul", ["x", "w2"], ["k"]),
        node("Transpose", ["k"], ["turned"], perm=[0, 2, 1]),
        node("MatMul", ["q", "turned"], ["y"]),
    ]
    return network(nodes, (3, 7, 37), (3, 7, 7), {"w1": (37, 21), "w2": (37, 21), "b1": 21})


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = iter([feeds])

    def get_next(self):
        return next(self.left, None)


def quantize(tmp_path, build, form, **options):
    """onnxruntime's own integer kernels saturate, so where they give the answers, signed weights have 7 bits."""
    model, feeds = build()
    path = tmp_path / "model.onnx"
    options["reduce_range"] = form != "qdq" and options.get("weight_type") != QuantType.QUInt8
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, **options)
    else:
        chosen = QuantFormat.QDQ if form == "qdq" else QuantFormat.QOperator
        quantization.quantize_static(model, path, Samples(feeds), chosen, **options)
    return onnx.load(path), feeds


def check_network(model, feeds, device):
    """A tie may round the other way, which moves a few results by a level or two. Gives the types of the nodes."""
    (want,) = run_onnxruntime(model, feeds)
    level = np.ptp(want) / 255
    for disabled in (PASSES, []):
        loaded = load(model, device=device, disabled_passes=disabled)
        error = abs(to_numpy(loaded.run(feeds))[0] - want) / level
        assert error.max() < 2.5
        assert (error > 0.1).mean() < 0.05
    return types_in(loaded)


UNSIGNED = {"activation_type": QuantType.QUInt8}
STATIC_SETTINGS = {
    "signed": {},
    "per-channel": UNSIGNED | {"per_channel": True},
    "unsigned-weights": UNSIGNED | {"weight_type": QuantType.QUInt8},
    "symmetric": {"extra_options": {"ActivationSymmetric": True}},
}


@pytest.mark.parametrize("settings", STATIC_SETTINGS)
@pytest.mark.parametrize("form", ["operator", "qdq"])
@pytest.mark.parametrize(
    ("build", "convs", "matmuls"), [(residual_network, 3, 1), (gated_network, 1, 0), (attention_network, 0, 3)]
)
def test_static_networks(tmp_path, build, convs, matmuls, form, settings, device):
    types = check_network(*quantize(tmp_path, build, form, **STATIC_SETTINGS[settings]), device)
    if device == "cpu":
        assert (types["QuantizedConv"], types["QuantizedMatMul"]) == (convs, matmuls)


def test_the_quantiser_writes_each_layer_that_is_tested(tmp_path):
    written = set()
    for build in (residual_network, gated_network):
        written |= {one.op_type for one in quantize(tmp_path, build, "operator", **UNSIGNED)[0].graph.node}
    names = ["Add", "Mul", "GlobalAveragePool", "AveragePool", "Concat", "Sigmoid", "LeakyRelu", "Softmax"]
    assert written >= {"QGemm", *(f"QLinear{name}" for name in names)}


def test_a_residual_block_stays_in_levels(tmp_path):
    types = types_in(load(quantize(tmp_path, residual_network, "qdq")[0]))
    # Only the input, the mean and the output are floats.
    assert (types["QuantizeLinear"], types["DequantizeLinear"], types["QuantizedAdd"]) == (2, 2, 1)


@pytest.mark.parametrize("options", [{}, {"per_channel": True}, {"weight_type": QuantType.QUInt8}])
def test_dynamic_matmuls(tmp_path, options, device):
    types = check_network(*quantize(tmp_path, attention_network, "dynamic", **options), device)
    assert (types["DynamicQuantizeLinear"], types["QuantizedMatMul"]) == (1, 2)
    assert not types.keys() & {"Cast", "Mul", "Add"}


def test_dynamic_convolutions(tmp_path, device):
    types = check_network(*quantize(tmp_path, residual_network, "dynamic", weight_type=QuantType.QUInt8), device)
    assert (types["QuantizedConv"], types["QuantizedMatMul"], types["Add"]) == (3, 1, 1)
    assert not types.keys() & {"Cast", "Mul"}


@pytest.mark.parametrize("form", ["operator", "qdq"])
def test_packed_weights_are_still_parameters(tmp_path, form):
    model, feeds = quantize(tmp_path, residual_network, form, **STATIC_SETTINGS["unsigned-weights"])
    loaded = load(model)
    assert loaded.describe().count("packed_shape") == 4
    (before,) = to_numpy(loaded.run(feeds))
    weights = [one for one in model.graph.initializer if len(one.dims) > 1]
    assert len(weights) == 4
    for one in weights:
        np.testing.assert_array_equal(np.asarray(loaded.parameters[one.name]), numpy_helper.to_array(one), strict=True)
    np.testing.assert_allclose(to_numpy(loaded.run(feeds))[0], before, atol=np.ptp(before) / 100)


# ---- Single nodes ----


@pytest.mark.parametrize("constants", [(), (1, 3)])
@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 40), (40, 19), (), ()],
        [(5, 40), (40, 19), (5,), (19,)],
        [(2, 3, 5, 9), (2, 3, 9, 4), (2, 3, 5, 1), (2, 3, 1, 4)],
        [(2, 1, 5, 9), (3, 9, 4), (1,), (1,)],
        [(9,), (3, 9, 4), (), ()],
        [(5, 9), (9,), (), ()],
        [(0, 9), (9, 4), (), ()],
    ],
)
def test_matmul_integer_is_exact(shapes, constants, device):
    rng = np.random.default_rng(1)
    a, b, a_zero, b_zero = (levels(rng, dtype, *shape) for dtype, shape in zip([u8, i8] * 2, shapes, strict=True))
    rows = a_zero.reshape(-1, 1) if a_zero.ndim == 1 else a_zero
    want = (a.astype(np.int32) - rows) @ (b.astype(np.int32) - b_zero)
    (got,) = run_ours(*one_node("MatMulInteger", a, b, a_zero, b_zero, constants=constants), device=device)
    np.testing.assert_array_equal(got, want, strict=True)


def test_qlinear_matmul_by_rows(device):
    rng = np.random.default_rng(2)
    a, a_zero, y_zero, b = levels(rng, u8, 3, 8), levels(rng, u8, 3), levels(rng, i8, 3), levels(rng, i8, 8, 3)
    a_scale, b_scale, y_scale = f32([1, 2, 4]), f32([0.5, 1, 0.25]), f32([512, 256, 1024])
    real = (a - a_zero[:, None].astype(float)) * a_scale[:, None] @ (b * b_scale)
    want = np.clip(np.round(real / y_scale[:, None]) + y_zero[:, None], -128, 127).astype(i8)
    model = one_node("QLinearMatMul", a, a_scale, a_zero, b, b_scale, i8([0, 0, 0]), y_scale, y_zero)
    np.testing.assert_array_equal(run_ours(*model, device=device)[0], want, strict=True)


def microsoft_node(name, *values, **settings):
    model, feeds = one_node(name, *values, **settings)
    model.graph.node[0].domain = "com.microsoft"
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, feeds


@pytest.mark.parametrize("bias_shape", [(4,), (4, 1), (4, 4)])
@pytest.mark.parametrize("settings", [{}, {"transA": 1, "alpha": 0.5}, {"transB": 1}])
@pytest.mark.parametrize("result", [(), (f32(64), u8(100))])
def test_qgemm(bias_shape, settings, result):
    rng = np.random.default_rng(3)
    a, b, bias = levels(rng, u8, 4, 4), levels(rng, u8, 4, 4), levels(rng, np.int16, *bias_shape).astype(np.int32)
    values = [a, f32(0.5), u8(7), b, f32([1, 2, 0.5, 1]), levels(rng, u8, 4), bias, *result]
    assert_matches(*microsoft_node("QGemm", *values, constants=range(1, 9), **settings))


def test_qlinear_where_and_absent_zero_points():
    rng = np.random.default_rng(4)
    a, b = levels(rng, i8, 3, 5), levels(rng, i8, 5)
    assert_matches(*microsoft_node("QLinearWhere", a > 0, a, f32(1), i8(3), b, f32(3), i8(-9), f32(1), i8(1)))
    (got,) = run_ours(*microsoft_node("QLinearAdd", a, f32(1), None, b, f32(2), None, f32(3)))
    np.testing.assert_array_equal(got, np.round((a + 2.0 * b) / 3).astype(i8), strict=True)


def test_four_bit_weights_in_blocks_are_folded(device):
    rng = np.random.default_rng(5)
    w, scales, x = rng.integers(-8, 8, (10, 3)), rng.random((3, 3), f32), rng.random((2, 10), f32)
    nodes = [node("DequantizeLinear", ["w", "scales"], ["d"], axis=0, block_size=4), node("MatMul", ["x", "d"], ["y"])]
    model = make_model(nodes, {"x": x}, ["y"], {"scales": scales})
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, w.shape, w.flatten().tolist()))
    loaded = load(model, device=device)
    np.testing.assert_allclose(to_numpy(loaded.run(x=x))[0], x @ (w * scales.repeat(4, 0)[:10]), atol=1e-5)
    assert "DequantizeLinear" not in types_in(loaded)


@pytest.mark.parametrize("dtype", [TensorProto.INT4, TensorProto.FLOAT8E4M3FN])
def test_narrow_results_are_refused(dtype):
    by_zero = make_model([node("QuantizeLinear", ["x", "s", "z"], ["y"])], {"x": f32([1])}, ["y"], {"s": f32(1)})
    by_zero.graph.initializer.append(helper.make_tensor("z", dtype, (), [0]))
    for model in (by_zero, one_node("QuantizeLinear", f32([1]), f32(1), output_dtype=dtype)[0]):
        with pytest.raises(NotImplementedError, match="not supported"):
            load(model)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (("DequantizeLinear", u8([[1, 2]]), f32([1, 2, 3])), "the scale or the zero point has shape"),
        (("DequantizeLinear", u8([1]), f32(1), i8(0)), "zero point is int8"),
        (("DequantizeLinear", f32([1]), f32(1)), "not integers"),
        (("MatMulInteger", u8([[1, 2]]), i8([[1], [2]]), u8([1, 2])), "broadcast"),
        (("MatMulInteger", u8([[1, 2]]), i8([[1]])), "cannot be multiplied"),
        (("ConvInteger", u8([[[1, 2]]]), i8([[[1]]]), None, i8([1, 2])), "w_zero has shape"),
    ],
)
def test_wrong_operands_are_named(arguments, text):
    with pytest.raises((TypeError, ValueError), match=text):
        run_ours(*one_node(*arguments, constants=(1, 2, 3)))


# ---- What the passes must, and must not, rewrite ----


def rewritten(nodes, x, weights, outputs=("y",)):
    """Checks the answers beside ONNX's reference. Scales are powers of two, so nothing is rounded."""
    model = make_model(nodes, {"x": x}, list(outputs), weights)
    loaded = load(model)
    for got, want in zip(to_numpy(loaded.run(x=x)), ReferenceEvaluator(model).run(None, {"x": x}), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    return types_in(loaded)


@pytest.mark.parametrize(("axis", "is_lowered"), [(1, True), (-1, True), (0, False)])
def test_only_scales_for_columns_leave_the_sum(axis, is_lowered):
    rng = np.random.default_rng(6)
    nodes = [
        node("DequantizeLinear", ["x", "s", "z"], ["a"]),
        node("DequantizeLinear", ["w", "scales"], ["b"], axis=axis),
        node("MatMul", ["a", "b"], ["y"]),
    ]
    weights = {"s": f32(0.5), "z": u8(3), "w": levels(rng, i8, 3, 3), "scales": f32([1, 2, 4])}
    assert ("QuantizedMatMul" in rewritten(nodes, levels(rng, u8, 3, 3), weights)) == is_lowered


@pytest.mark.parametrize("outputs", [["y"], ["y", "sums", "scaled"]])
@pytest.mark.parametrize("shape", [(), (3,), (3, 1), (1, 1, 3)])
def test_only_factors_and_biases_for_columns_are_absorbed(shape, outputs):
    rng = np.random.default_rng(7)
    nodes = [
        node("MatMulInteger", ["x", "w"], ["sums"]),
        node("Cast", ["sums"], ["floats"], to=TensorProto.FLOAT),
        node("Mul", ["c", "floats"], ["scaled"]),
        node("Add", ["scaled", "c"], ["y"]),
    ]
    weights = {"w": levels(rng, i8, 3, 3), "c": f32([1, 2, 4][: np.prod(shape, dtype=int)]).reshape(shape)}
    types = rewritten(nodes, levels(rng, u8, 3, 3), weights, outputs)
    assert (types == {"QuantizedMatMul": 1}) == (len(shape) < 2 and len(outputs) == 1)


@pytest.mark.parametrize(
    ("first", "second", "zero", "is_dropped"),
    [(2, 2, u8(9), True), (2, 4, u8(9), False), (2, 2, u8(8), False), (2, 2, i8(9), False), (-2, -2, u8(9), False)],
)
def test_pooling_skips_floats_only_between_equal_scales(first, second, zero, is_dropped):
    nodes = [
        node("DequantizeLinear", ["x", "s1", "z1"], ["floats"]),
        node("MaxPool", ["floats"], ["pooled"], kernel_shape=[2, 2]),
        node("QuantizeLinear", ["pooled", "s2", "z2"], ["y"]),
    ]
    x = levels(np.random.default_rng(8), u8, 1, 2, 4, 4)
    types = rewritten(nodes, x, {"s1": f32(first), "z1": u8(9), "s2": f32(second), "z2": zero})
    assert (types == {"MaxPool": 1}) == is_dropped


def test_an_embedding_is_dequantised_after_its_rows_are_taken():
    nodes = [node("DequantizeLinear", ["w", "s", "z"], ["table"]), node("Gather", ["table", "x"], ["y"])]
    weights = {"w": levels(np.random.default_rng(9), i8, 9, 4), "s": f32(0.5), "z": i8(3)}
    assert list(rewritten(nodes, np.array([[8, 0]]), weights)) == ["Gather", "DequantizeLinear"]


@pytest.mark.parametrize("form", ["operator", "qdq", "dynamic"])
def test_a_spoiled_model_is_refused_or_gives_the_unoptimised_answer(tmp_path, form):
    rng = np.random.default_rng(10)
    models = [quantize(tmp_path, build, form) for build in (residual_network, gated_network, attention_network)]
    outcomes = Counter()
    for turn in range(90):
        model, feeds = copy.deepcopy(models[turn % len(models)])
        if turn % 2:
            weight = model.graph.initializer[rng.integers(len(model.graph.initializer))]
            old = numpy_helper.to_array(weight)
            shape = old.shape if rng.random() < 0.3 else rng.choice([0, 1, 1, 3, old.size], rng.integers(3))
            dtype = old.dtype if rng.random() < 0.6 else [u8, i8, f32, np.int32, bool][rng.integers(5)]
            weight.CopyFrom(numpy_helper.from_array(np.resize(old, shape).astype(dtype), weight.name))
        else:
            names = model.graph.node[rng.integers(len(model.graph.node))].input
            names[rng.integers(len(names))] = rng.choice(["", *names])
        try:
            (got,) = run_ours(model, feeds)
            (want,) = run_ours(model, feeds, disabled_passes=PASSES)
        except (TypeError, ValueError, NotImplementedError):
            outcomes["refused"] += 1
            continue
        outcomes["ran"] += 1
        np.testing.assert_allclose(got, want, atol=np.ptp(want) / 50 if want.size else 0, strict=True)
    assert min(outcomes["ran"], outcomes["refused"]) > 5
