"""Single nodes of the layer operators: values worked out by hand, onnxruntime's values, and bad settings."""

import os

import ndengine as nd
import numpy as np
import pytest
from layer_cases import IN_ONNXRUNTIME, ONLY_IN_THE_REFERENCE, Case, Dice, int64s
from onnx.reference import ReferenceEvaluator
from onnx_models import one_node, run_onnxruntime, run_ours

ROUNDS = int(os.environ.get("NDE_LAYER_ROUNDS", "20"))
REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError, MemoryError)


def build(case):
    """The model, and the values for its inputs."""
    inputs = list(case.inputs)
    while inputs[-1] is None:
        inputs.pop()
    return one_node(case.operator, *inputs, n_outputs=case.n_outputs, opset=case.opset, **case.settings)


def run(case, device="cpu"):
    return run_ours(*build(case), device=device)


def describe(case):
    return f"{case._replace(inputs=[x if x is None or x.size < 9 else x.shape for x in case.inputs])}"


def assert_matches(case, got, want):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, err_msg=describe(case), strict=True)


def floats(*items):
    return np.array(items, np.float32)


def line(*items):
    return floats([items])


THREE, DOUBLED = floats(10, 20, 40), floats(2)
CEILING = {"strides": [2], "pads": [1, 1], "ceil_mode": 1}
BY_HAND = [
    (Case("Resize", [THREE, DOUBLED], {"mode": "linear"}, 10), [10, 15, 20, 30, 40, 40]),
    (Case("Resize", [THREE, None, DOUBLED], {"mode": "linear"}, 13), [10, 12.5, 17.5, 25, 35, 40]),
    (Case("Resize", [np.uint8([10, 20, 43]), None, DOUBLED], {"mode": "linear"}), [10, 12, 18, 26, 37, 43]),
    # 3 / 0.6 is 5, although a float32 0.6 is a little more.
    (
        Case(
            "Resize",
            [np.arange(7), None, floats(0.6)],
            {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        ),
        [0, 1, 3, 5],
    ),
    (
        Case("AveragePool", [line(2, 4, 6, 8, 10, 12)], {"kernel_shape": [3], "count_include_pad": 1, **CEILING}),
        [2, 6, 10, 6],
    ),
    (Case("AveragePool", [line(3, 5, 7)], {"kernel_shape": [2], **CEILING}), [3, 6]),
    (Case("AveragePool", [line(3, 5)], {"kernel_shape": [3], "strides": [2], "ceil_mode": 1}), [4]),
    (Case("MaxPool", [line(3, 5)], {"kernel_shape": [3], "strides": [2], "ceil_mode": 1}), [5]),
    (Case("MaxPool", [np.int8([[[-3, -5, -1]]])], {"kernel_shape": [2], "pads": [1, 0]}), [-3, -3, -1]),
    (Case("LpPool", [line(3, -4, -2)], {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}), [5, 2]),
    (
        Case("Conv", [line(1, 2, 3, 4, 5), line(1, 10)], {"dilations": [3], "auto_pad": "SAME_UPPER"}),
        [30, 41, 52, 3, 4],
    ),
    (
        Case("ConvTranspose", [line(1, 2), line(1, 10), floats(5)], {"dilations": [3], "output_padding": [2]}),
        [6, 7, 5, 15, 25, 5, 5],
    ),
    (Case("Pad", [floats(1, 2, 3, 4), int64s([-1, 2])], {"mode": "reflect"}), [2, 3, 4, 3, 2]),
    (Case("Pad", [floats(1, 2), int64s([-3, 3]), np.float32(7)], {}), [7, 7]),
    (Case("Pad", [floats(1, 2), int64s([3, 1])], {"mode": "wrap"}), [2, 1, 2, 1, 2, 1]),
    (
        Case(
            "GroupNormalization",
            [floats([1, 3, 5, 9]), floats(2, 3), floats(0, 10)],
            {"num_groups": 2, "epsilon": 0.0},
            18,
        ),
        [-2, 2, 7, 13],
    ),
    (Case("LRN", [floats([1, 2, 3])], {"size": 2, "alpha": 2.0, "beta": 1.0, "bias": 0.0}), [1 / 5, 2 / 13, 3 / 9]),
]


@pytest.mark.parametrize(("case", "want"), BY_HAND, ids=[case.operator for case, _ in BY_HAND])
def test_values_worked_out_by_hand(device, case, want):
    (got,) = run(case, device)
    assert got.dtype == case.inputs[0].dtype
    np.testing.assert_allclose(got.ravel(), want, rtol=1e-6)


@pytest.mark.parametrize("family", IN_ONNXRUNTIME)
def test_values_are_onnxruntimes(device, family):
    for seed in range(ROUNDS if device == "cpu" else 1):
        case = family(Dice(seed))
        assert_matches(case, run(case, device), run_onnxruntime(*build(case)))


@pytest.mark.parametrize("family", ONLY_IN_THE_REFERENCE)
def test_values_are_the_references(device, family):
    for seed in range(ROUNDS if device == "cpu" else 1):
        case = family(Dice(seed))
        model, feeds = build(case)
        assert_matches(case, run(case, device), ReferenceEvaluator(model).run(None, feeds))


IMAGE = np.ones((1, 2, 4, 4), np.float32)
KERNELS, STEPS, GATES = (
    np.ones((2, 2, 3, 3), np.float32),
    np.ones((2, 1, 1), np.float32),
    np.ones((1, 4, 1), np.float32),
)


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (Case("Conv", [IMAGE, KERNELS], {"strides": [0, 1]}), "stride"),
        (Case("Conv", [IMAGE, KERNELS], {"pads": [1, 1]}), "pads is"),
        (Case("Conv", [IMAGE, KERNELS], {"kernel_shape": [2, 2]}), "kernel_shape"),
        (Case("Conv", [IMAGE, KERNELS], {"auto_pad": "SAME"}), "auto_pad"),
        (Case("ConvTranspose", [IMAGE, KERNELS], {"output_shape": [-1, 4]}), "output_shape"),
        (Case("MaxPool", [IMAGE], {"kernel_shape": [5, 5]}), "larger"),
        (
            Case(
                "AveragePool",
                [line(1, 2, 3)],
                {"kernel_shape": [2], "dilations": [2], "count_include_pad": 1, **CEILING},
            ),
            "dilations",
        ),
        (Case("LpPool", [IMAGE], {"kernel_shape": [2, 2], "p": 0}), "p below"),
        (Case("Gemm", [floats([1]), floats([1]), floats(1, 2)], {}), "broadcast"),
        (Case("Det", [floats([1, 2])], {}), "square"),
        (Case("Resize", [THREE, None, floats(np.nan)], {}), "scale"),
        (Case("Resize", [THREE, None, DOUBLED, int64s([6])], {}), "1 scales and 1 sizes"),
        (Case("Pad", [THREE, int64s([-2, -2])], {}), "crop"),
        (Case("Pad", [IMAGE, int64s([1] * 4), None, int64s([1, -3])], {}), "repeated"),
        (Case("LayerNormalization", [THREE, THREE], {"axis": 1}), "axis 1"),
        (Case("BatchNormalization", [IMAGE, *[floats(1, 1)] * 4], {}, 9, 5), "training_mode"),
        (Case("Attention", [IMAGE[0]] * 3, {}, 23), "q_num_heads"),
        (Case("LSTM", [STEPS, GATES, GATES], {"hidden_size": 2}), "R has shape"),
        (Case("LSTM", [STEPS, GATES, GATES], {"activations": ["Tanh", "Tanh", "Sine"]}), "activation"),
        (Case("RoiAlign", [IMAGE, floats([0, 0, 1e30, 1]), int64s([0])], {}), "samples"),
        (Case("RoiAlign", [IMAGE, floats([0, 0, 1, 1]), int64s([1])], {}), "no image 1"),
    ],
)
def test_what_is_wrong_is_named(case, text):
    with pytest.raises(REFUSALS, match=text):
        run(case)


def spoilt_number(d, value):
    if isinstance(value, float):
        return d.choice(0.0, -1.0, np.nan, np.inf, -np.inf, 1e38, 1e-40)
    return d.choice(0, -1, -2, value + 1, 33, 2**40 + 1, 2**62, 2**63 - 1, -(2**63))


def spoilt_setting(d, value):
    if isinstance(value, str):
        return value
    if not isinstance(value, list):
        return spoilt_number(d, value)
    at = d.integer(0, len(value) - 1)
    one = "" if isinstance(value[at], str) else spoilt_number(d, value[at])
    return d.choice(value[:-1] or value, value + value[:1], value * 20, [*value[:at], one, *value[at + 1 :]])


def spoilt_input(d, x):
    axis, kind = d.integer(0, max(x.ndim - 1, 0)), d.integer(0, 3)
    if kind == 0:
        with np.errstate(all="ignore"):
            return x.astype(d.choice(np.bool_, np.uint8, np.int64, np.float16, np.float64))
    if kind == 1 and x.size and x.dtype in (np.float32, np.int64):
        x = x.copy()
        x.flat[d.integer(0, x.size - 1)] = spoilt_number(d, 1.0 if x.dtype == np.float32 else 1)
        return x
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    shapes = [(), before + after, (*x.shape, 1), (1,) * 32, *((*before, n, *after) for n in (0, 0, 1, 7))]
    return np.resize(x, d.choice(*(shape for shape in shapes if len(shape) <= 32)))


def has_failure():
    try:
        nd.wait_all()
    except REFUSALS:
        return True
    return False


@pytest.mark.parametrize("family", IN_ONNXRUNTIME + ONLY_IN_THE_REFERENCE)
def test_spoilt_nodes_run_or_are_refused(family):
    refused = 0
    for seed in range(2 * ROUNDS):
        d = Dice(seed)
        case = family(d)
        for _ in range(d.integer(1, 2)):
            key = d.choice(*case.settings, *(i for i, x in enumerate(case.inputs) if x is not None))
            if isinstance(key, str):
                case.settings[key] = spoilt_setting(d, case.settings[key])
            else:
                case.inputs[key] = spoilt_input(d, case.inputs[key])
        try:
            run(case)
        except REFUSALS:
            refused += 1
        # A node may leave further failures that nothing has read.
        while has_failure():
            pass
    assert refused > 0
