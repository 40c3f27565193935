"""Each fusion is found, and gives what onnxruntime does without optimising; so does whatever only looks like one."""

import ndengine as nd
import numpy as np
import onnx
import pytest
from onnx_models import assert_matches, load, make_model, run_ours


def noise(*shape):
    return np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape).astype(np.float32)


def build(text, feeds, weights=None, opset=18):
    """Nodes in ONNX's text form, with the output y. A weight may be a Python float."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    weights = {name: np.float32(w) if isinstance(w, float) else w for name, w in (weights or {}).items()}
    return make_model(nodes, feeds, ["y"], weights, opset=opset)


def operators(model):
    """Those of the optimised model."""
    return [line.split(" = ")[1].split("(")[0] for line in load(model).describe().splitlines() if " = " in line]


def check(device, text, feeds, weights, want, opset=18):
    model = build(text, feeds, weights, opset)
    assert operators(model) == want.split()
    assert_matches(model, feeds, rtol=1e-4, atol=2e-5, device=device)


NUMBERS = {"half": 0.5, "one": 1.0, "two": 2.0, "three": 3.0, "zero": 0.0, "six": 6.0, "root": 2**0.5, "tiny": 1e-5}
ERF = "a = Div(x, root) b = Erf(a) gate = Add(b, one) "
TANH = "a = Pow(x, three) b = Mul(a, cubic) c = Add(x, b) d = Mul(c, slope) e = Tanh(d) gate = Add(one, e) "


@pytest.mark.parametrize(
    ("text", "want"),
    [
        (ERF + "p = Mul(x, gate) y = Mul(p, half)", "Gelu"),
        (ERF + "p = Mul(half, gate) y = Mul(x, p)", "Gelu"),
        (TANH + "p = Mul(x, half) y = Mul(p, gate)", "Gelu"),
        (ERF + "p = Mul(x, gate) y = Mul(p, two)", "Div Erf Add Mul Mul"),
        (ERF + "p = Mul(a, gate) y = Mul(p, half)", "Div Erf Add Mul Mul"),
        (ERF.replace("root", "nearly") + "p = Mul(x, gate) y = Mul(p, half)", "Div Erf Add Mul Mul"),
        ("g = HardSigmoid<alpha = 0.16666667>(x) y = Mul(x, g)", "HardSwish"),
        ("g = HardSigmoid(x) y = Mul(x, g)", "HardSigmoid Mul"),
        ("g = Sigmoid(x) y = Mul(g, x)", "Swish"),
        ("n = Neg(x) g = Sigmoid(n) y = Mul(g, x)", "Neg Sigmoid Mul"),
    ],
)
def test_activations(text, want):
    weights = NUMBERS | {"cubic": 0.044715, "slope": (2 / np.pi) ** 0.5, "nearly": 1.414}
    check(None, text, {"x": 3 * noise(5, 7)}, weights, want)


@pytest.mark.parametrize("layer", ["Linear", "QuantizedMatMul"])
@pytest.mark.parametrize("rows", [1, 7, 200])
@pytest.mark.parametrize("gate", [ERF, TANH])
def test_gelu_after_a_product(device, layer, rows, gate):
    weights = NUMBERS | {"cubic": 0.044715, "slope": (2 / np.pi) ** 0.5, "step": 0.002}
    if layer == "Linear":
        product, x, weights["w"] = "x = MatMul(u, w) ", noise(rows, 24), noise(24, 41)
    else:
        product = "i = MatMulInteger(u, w) f = Cast<to = 1>(i) scale = Mul(step, half) x = Mul(f, scale) "
        x, weights["w"] = abs(30 * noise(rows, 24)).astype(np.uint8), (15 * noise(24, 41)).astype(np.int8)
    check(device, product + gate + "p = Mul(x, half) y = Mul(p, gate)", {"u": x}, weights, layer)


@pytest.mark.parametrize("axis", [-1, 2, 1])
def test_norms(device, axis):
    mean = f"ReduceMean<axes = [{axis}]>"
    root = f"v = {mean}(p) e = Add(v, tiny) r = Sqrt(e) "
    feeds, weights = {"x": noise(2, 6, 6) + 3}, NUMBERS | {"w": noise(6), "b": noise(6, 1)}
    centred = f"m = {mean}(x) c = Sub(x, m) p = Pow(c, two) " + root
    check(device, centred + "n = Div(c, r) s = Mul(n, w) y = Add(s, b)", feeds, weights, "Normalize", 13)
    rms = "p = Mul(x, x) " + root + "i = Div(one, r) n = Mul(x, i) y = Mul(w, n)"
    check(device, rms, feeds, weights, "Normalize", 13)
    check(device, centred + "y = Div(x, r)", feeds, weights, "ReduceMean Sub Pow ReduceMean Add Sqrt Div", 13)


SCORES = "a = Mul(q, half) b = MatMul(a, k) c = Div(b, three) "
MASKED = SCORES + "d = Add(mask, c) p = Softmax(d) "
CLEARED = MASKED + "n = IsNaN(p) r = Where(n, zero, p) y = MatMul(r, v)"
RESHAPED = SCORES + "d = Reshape(c, split) e = Add(d, mask) f = Reshape(e, joined) p = Softmax(f) y = MatMul(p, v)"


@pytest.mark.parametrize(
    ("text", "shapes", "opset"),
    [
        (MASKED + "y = MatMul(p, v)", [(2, 3, 9, 8), (2, 3, 8, 5), (2, 3, 5, 4), (2, 1, 9, 5)], 18),
        (CLEARED, [(2, 3, 9, 8), (2, 3, 8, 5), (2, 3, 5, 4), (9, 5)], 18),
        (CLEARED, [(3, 1, 8), (3, 8, 5), (3, 5, 4), (3, 1, 5)], 18),
        (RESHAPED, [(6, 9, 8), (6, 8, 5), (6, 5, 4), (2, 1, 9, 5)], 18),
        # These do not suit the kernel: k broadcasts, the mask is the larger, and the softmax spans three axes.
        (CLEARED, [(2, 3, 9, 8), (8, 5), (1, 3, 5, 4), (9, 5)], 18),
        (MASKED + "y = MatMul(p, v)", [(3, 9, 8), (3, 8, 5), (3, 5, 4), (2, 1, 9, 5)], 18),
        (MASKED + "y = MatMul(p, v)", [(2, 3, 9, 8), (2, 3, 8, 5), (2, 3, 5, 4), (9, 5)], 11),
    ],
)
def test_attention(device, text, shapes, opset):
    feeds = {name: noise(*shape) for name, shape in zip(["q", "k", "v", "mask"], shapes, strict=True)}
    feeds["mask"].reshape(-1, 5)[1] = -np.inf  # a query that sees nothing
    weights = NUMBERS | {"split": np.array([2, 3, 9, -1]), "joined": np.array([6, 9, 5])}
    check(device, text, feeds, weights, "FusedAttention", opset)


CONV = "c = Conv<pads = [1, 1, 1, 1]>(x, w) "


@pytest.mark.parametrize(
    ("text", "want"),
    [
        (CONV + "n = BatchNormalization(c, a, b, b, variance) s = Add(x, n) y = Relu(s)", "FusedConv"),
        (CONV + "m = Mul(each, c) d = Sub(m, each) e = Div(d, three) y = Clip(e, zero, six)", "FusedConv"),
        (CONV + "y = HardSwish(c)", "FusedConv"),
        (CONV + "g = Sigmoid(c) y = Mul(c, g)", "FusedConv"),
        (CONV + "g = Sigmoid(c) m = Mul(c, g) y = Add(m, x)", "FusedConv Add"),
        (CONV + "g = Sigmoid(c) m = Mul(c, g) y = Relu(m)", "FusedConv Relu"),
        (CONV + "s = Add(c, x) g = Sigmoid(s) y = Mul(s, g)", "FusedConv Swish"),
        (CONV + "y = Add(c, larger)", "FusedConv"),
        (CONV + "r = Relu(c) y = Add(r, x)", "FusedConv Add"),
        (CONV + "r = Relu(c) y = Add(r, c)", "Conv Relu Add"),
        (CONV + "y = Mul(c, a)", "Conv Mul"),
        (CONV + "y = Sub(each, c)", "Conv Sub"),
        (CONV + "y = Div(c, zero)", "Conv Div"),
        (CONV + "y = Clip(c, six, one)", "Conv Clip"),
    ],
)
def test_convolutions(device, text, want):
    weights = {"w": noise(4, 4, 3, 3), "a": noise(4), "b": noise(4) - 1, "variance": noise(4) ** 2 + 1}
    weights |= NUMBERS | {"each": noise(4, 1, 1), "larger": noise(3, 1, 1, 1, 4)}
    check(device, text, {"x": noise(2, 4, 5, 4)}, weights, want)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("p = MatMul(x, w) q = Add(b, p) r = Add(q, x) y = Relu(r)", "Linear"),
        ("p = Gemm<transB = 1>(x, w, b) y = MatMul(p, w)", "Linear Linear"),
        ("y = Gemm(x, w, x)", "Linear"),
        ("p = Gemm(x, w, b) g = Sigmoid(p) y = Mul(p, g)", "Linear"),
        ("y = Gemm<alpha = 2.0>(x, w, b)", "Gemm"),
        ("y = Gemm<transA = 1>(x, w, b)", "Gemm"),
    ],
)
def test_products(device, text, want):
    check(device, text, {"x": noise(20, 20) / 4}, {"w": noise(20, 20)[::-1] / 4, "b": noise(20)}, want)


@pytest.mark.parametrize("stored", [np.float32, np.float16])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_packed_parameter_comes_back_whole_and_can_be_written(dtype, stored):
    w = noise(24, 9).astype(stored).astype(dtype)
    w[0] = 1  # so that the first row does not decide
    feeds = {"x": np.eye(24, dtype=dtype)}
    source = build("y = MatMul(x, w)", feeds, {"w": w})
    np.testing.assert_array_equal(run_ours(source, feeds)[0], w, strict=True)
    model = load(source)
    np.testing.assert_array_equal(np.asarray(model.parameters["w"]), w, strict=True)
    model.parameters["w"][...] = 2
    assert bool(nd.all(model.run(feeds)[0] == 2))


@pytest.mark.parametrize("queries", [1, 9])
def test_cleared_weights_do_not_hide_a_nan_among_the_values(device, queries):
    feeds = {"q": noise(3, queries, 40), "k": noise(3, 40, 5), "v": noise(3, 5, 4), "mask": noise(3, queries, 5)}
    feeds["k"][0, 1, 2] = feeds["mask"][1] = -np.inf
    feeds["k"][0, 2, 2] = feeds["v"][0, 2, 1] = np.nan
    feeds["v"][1, 4, 3] = np.inf
    check(device, CLEARED, feeds, NUMBERS, "FusedAttention")


@pytest.mark.parametrize(
    ("outside", "inside", "want"),
    [
        ("p = MatMul(x, w)", "next = Add(p, state)", "Linear Loop Add"),
        ("s = MatMul(x, x) p = Softmax(s)", "next = MatMul(p, state)", "MatMul Softmax Loop MatMul"),
    ],
)
def test_no_work_is_moved_into_a_loop(outside, inside, want):
    body = f"body (int64 i, bool go, float[20, 20] state) => (bool go, float[20, 20] next) {{ {inside} }}"
    text = f'{outside} y = Loop<body = {body}>(trips, "", x)'
    check(None, text, {"x": noise(20, 20) / 4}, {"w": noise(20, 20), "trips": np.int64(3)}, want)
