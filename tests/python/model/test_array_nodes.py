"""ONNX's array operators where the standard's own cases do not reach: old operator sets, edge values and bad nodes."""

import contextlib
import os

import ndengine as nd
import numpy as np
import pytest
from onnx import helper
from onnx_models import assert_matches, load, make_model, one_node, run_onnxruntime, run_ours

LOWEST, HIGHEST = -(2**63), 2**63 - 1
INF, NAN = float("inf"), float("nan")
REFUSALS = (ValueError, TypeError, IndexError, OverflowError, MemoryError, NotImplementedError)


def i64(values):
    return np.array(values, np.int64)


def f32(values):
    return np.array(values, np.float32)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def build(operator, opset, inputs, attributes, n_outputs=1, constants=()):
    return one_node(operator, *inputs, opset=opset, n_outputs=n_outputs, constants=constants, **attributes)


def run(*row, device=None):
    return run_ours(*build(*row), device=device)


def check(operator, opset, inputs, attributes, expected, device):
    """With every input as an argument, and with all but the first stored, since constants take other paths."""
    for constants in ((), range(1, len(inputs))):
        got = run(operator, opset, inputs, attributes, len(expected), constants, device=device)
        for ours, theirs in zip(got, expected, strict=True):
            if theirs.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=2e-6, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)


def name_of(row):
    return f"{row[0]}-{row[1]}"


X = normal(2, 3, 4)
WHOLE = (X * 5).astype(np.int32)
TIES = np.sign(X)
PLACES = i64([[[0, 2, -1, 0]] * 2] * 2)
REDUCTIONS = ["Sum", "Prod", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]

# operator, operator set, inputs, attributes, and the number of outputs if it is not one
BESIDE_ONNXRUNTIME = [
    *[
        (name, opset, [X], given)
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for opset in (7, 11, 13)
        for given in ({}, {"axis": 0})
    ],
    *[
        (f"Reduce{name}", opset, [abs(X)], given)
        for name in REDUCTIONS
        for opset, given in ((7, {}), (11, {"axes": [-1, 0], "keepdims": 0}))
    ],
    *[(f"Reduce{name}", 18, [WHOLE, i64([1])], {}) for name in REDUCTIONS[:8]],
    *[
        ("ScatterElements", 18, [X, PLACES, normal(2, 2, 4)], {"axis": 1, "reduction": name})
        for name in ("add", "mul", "max", "min")
    ],
    *[
        ("ScatterND", 18, [X, i64([[1], [0], [1], [-1], [1]]), normal(5, 3, 4)], {"reduction": name})
        for name in ("add", "mul", "max", "min")
    ],
    ("ReduceSum", 13, [X, i64([])], {"noop_with_empty_axes": 1}),
    ("Slice", 9, [X], {"starts": [1, -3], "ends": [HIGHEST, -1], "axes": [0, 2]}),
    ("Slice", 10, [X, i64([-1]), i64([LOWEST]), i64([2]), i64([-2])], {}),
    ("Slice", 13, [X, i64([-100]), i64([-100]), i64([1]), i64([-1])], {}),
    ("Slice", 13, [X, i64([LOWEST, 1]), i64([1, 0]), None, i64([HIGHEST, 1])], {}),
    ("Squeeze", 11, [normal(1, 3, 1)], {"axes": [-1]}),
    ("Squeeze", 7, [normal(1, 3, 1)], {}),
    ("Unsqueeze", 11, [X], {"axes": [4, -5]}),
    ("Unsqueeze", 13, [i64(3), i64([0])], {}),
    ("Split", 7, [X], {"axis": 2}, 2),
    ("Split", 11, [X], {"axis": -1, "split": [1, 0, 3]}, 3),
    ("Split", 13, [normal(40), i64([2] * 20)], {}, 20),
    ("Split", 18, [normal(7)], {"num_outputs": 3}, 3),
    ("Reshape", 7, [X, i64([0, -1, 2])], {}),
    ("Reshape", 13, [normal(1, 1), i64([])], {}),
    ("Flatten", 9, [X], {"axis": 3}),
    ("Expand", 8, [normal(3, 1), i64([2, 1, 0])], {}),
    ("Expand", 8, [X, i64([1])], {}),
    ("Tile", 7, [X, i64([1, 0, 2])], {}),
    ("Concat", 7, [i64([1]), i64([]), i64([2, 3])], {"axis": 0}),
    ("DepthToSpace", 7, [normal(2, 8, 2, 3)], {"blocksize": 2}),
    ("SpaceToDepth", 7, [normal(2, 2, 4, 6)], {"blocksize": 2}),
    ("ReverseSequence", 10, [X, i64([2, 0, 1])], {}),
    ("Trilu", 14, [X, i64(-1)], {"upper": 0}),
    ("Clip", 7, [X], {"min": -0.5}),
    ("Clip", 11, [X, None, f32(0.25)], {}),
    ("Clip", 12, [WHOLE, np.array(-2, np.int32), np.array(3, np.int32)], {}),
    ("TopK", 7, [TIES], {"k": 2, "axis": 1}, 2),
    ("TopK", 10, [TIES, i64([3])], {}, 2),
    ("ArgMax", 7, [TIES], {"axis": 2}),
    ("ArgMin", 12, [TIES], {"axis": -1, "select_last_index": 1, "keepdims": 0}),
    ("Gather", 7, [X, i64(-1)], {"axis": 1}),
    ("Gather", 13, [X, np.array([2], np.int32)], {"axis": -1}),
    ("Gather", 13, [X, i64([[1]])], {}),
    ("GatherElements", 11, [X, i64([[[3], [-4]]])], {"axis": 2}),
    ("GatherND", 12, [X, i64([[[1], [-1]], [[0], [2]]])], {"batch_dims": 1}),
    ("Scatter", 9, [X, i64([[[3], [0]]]), normal(1, 2, 1)], {"axis": 2}),
    ("Compress", 9, [X, np.array([False, True])], {"axis": 2}),
    ("NonZero", 9, [WHOLE], {}),
    ("Unique", 11, [np.sign(normal(40, 5))], {"axis": 0, "sorted": 0}, 4),
    ("Unique", 11, [np.sign(normal(3, 30))], {"axis": -1}, 4),
    ("OneHot", 11, [i64([[0, -1], [5, 2]]), i64([3]), f32([2, 7])], {"axis": 1}),
    ("CumSum", 11, [WHOLE, i64(1)], {"exclusive": 1, "reverse": 1}),
    ("Range", 11, [i64(5), i64(-4), i64(-3)], {}),
    ("ConstantOfShape", 9, [i64([])], {}),
    ("Div", 7, [WHOLE, np.array(-3, np.int32)], {}),
    ("Sub", 7, [f32(1), f32([[2]])], {}),
    ("Mod", 10, [WHOLE, np.array([3, -3, 2, -2], np.int32)], {"fmod": 1}),
    ("Pow", 7, [X, f32(2)], {}),
    ("Pow", 12, [abs(WHOLE), f32(0.5)], {}),
    ("Mean", 8, [X, normal(4), normal(3, 1)], {}),
    ("Where", 9, [X > 0, f32(1), f32(2)], {}),
    ("PRelu", 7, [normal(2, 3, 3), normal(3)], {}),
    ("DFT", 17, [normal(2, 6, 3, 2), i64(8)], {"inverse": 1}),
    ("STFT", 17, [normal(2, 20, 1), i64(3), normal(8)], {}),
    ("NegativeLogLikelihoodLoss", 13, [X, i64([[0, 1, 2, 9]] * 2), f32([1, 2, 3])], {"ignore_index": 9}),
]


@pytest.mark.parametrize("row", BESIDE_ONNXRUNTIME, ids=name_of)
def test_beside_onnxruntime(row, device):
    check(*row[:4], run_onnxruntime(*build(*row)), device)


BYTES = np.array([100, 100, -128], np.int8)

# operator, operator set, inputs, attributes, outputs
BY_HAND = [
    ("Softmax", 11, [f32(np.zeros((1, 2, 2)))], {"axis": 1}, [f32(np.full((1, 2, 2), 0.25))]),
    ("Softmax", 13, [f32(np.zeros((1, 2, 2)))], {"axis": 1}, [f32(np.full((1, 2, 2), 0.5))]),
    ("Div", 14, [i64([HIGHEST, LOWEST, -1, 7]), i64([-2, 3, 2, 7])], {}, [i64([1 - 2**62, -(2**63 // 3), 0, 1])]),
    ("Div", 14, [BYTES, np.array(-3, np.int8)], {}, [np.array([-33, -33, 42], np.int8)]),
    ("Mod", 13, [f32([-1e-30, 5, -5]), f32([1, INF, -3])], {"fmod": 1}, [f32([-1e-30, 5, -2])]),
    ("Pow", 15, [f32([-1]), i64(2**40 + 1)], {}, [f32([-1])]),
    ("Pow", 15, [i64([3, 2]), np.array([39, 0], np.uint64)], {}, [i64([3**39, 1])]),
    ("Pow", 15, [i64([1, -1, 2]), i64(-1)], {}, [i64([1, -1, 0])]),
    ("Equal", 19, [np.array([2**64 - 1, 1], np.uint64), np.array(2**64 - 1, np.uint64)], {}, [np.array([True, False])]),
    ("Mean", 13, [np.float16([60000])] * 3, {}, [np.float16([60000])]),
    ("Clip", 7, [f32([INF, NAN])], {}, [f32([np.finfo(np.float32).max, NAN])]),
    ("ReduceMean", 18, [i64([-(2**60) - 1, -(2**60) - 2])], {}, [i64([-(2**60) - 1])]),
    ("ReduceL2", 18, [np.float16([300, 400])], {}, [np.float16([500])]),
    ("ReduceMax", 20, [BYTES[:0]], {}, [np.array([-128], np.int8)]),
    ("ReduceMin", 20, [np.zeros((2, 0), np.uint64), i64([1])], {"keepdims": 0}, [np.full(2, 2**64 - 1, np.uint64)]),
    ("ScatterElements", 29, [BYTES, i64([0, 0, 2]), BYTES], {"reduction": "mean"}, [BYTES]),
    (
        "ScatterND",
        29,
        [i64([HIGHEST, -1]), i64([[0], [1]]), i64([HIGHEST - 1, -2])],
        {"reduction": "mean"},
        [i64([HIGHEST - 1, -2])],
    ),
    ("OneHot", 9, [i64([-1, 1]), i64(2), f32([0, 1])], {}, [f32([[0, 0], [0, 1]])]),
    ("NonZero", 13, [f32(3)], {}, [np.zeros((0, 1), np.int64)]),
    ("Reshape", 13, [f32(np.zeros((0, 2, 3))), i64([0, -1])], {}, [f32(np.zeros((0, 6)))]),
    ("Squeeze", 13, [f32([[1]]), i64([])], {}, [f32([[1]])]),
    ("Dropout", 7, [f32([2])], {"ratio": 0.5}, [f32([2]), f32([1])]),
    ("Dropout", 10, [f32([2])], {}, [f32([2]), np.array([True])]),
    ("BitCast", 26, [np.full(9000, 1, np.float32)], {"to": 6}, [np.full(9000, 0x3F800000, np.int32)]),
    ("BitCast", 26, [np.uint16([0x7C01]).view(np.float16)], {"to": 4}, [np.uint16([0x7C01])]),
    ("Constant", 12, [], {"value_floats": [1.5, 2.0]}, [f32([1.5, 2])]),
    ("Constant", 12, [], {"value_int": 7}, [i64(7)]),
    ("Multinomial", 7, [f32([[-INF, 0], [0, -INF]])], {"sample_size": 2}, [np.int32([[1, 1], [0, 0]])]),
    ("Bernoulli", 15, [f32([0, 1])], {"dtype": 9}, [np.array([False, True])]),
]


@pytest.mark.parametrize("row", BY_HAND, ids=name_of)
def test_by_hand(row, device):
    check(*row, device)


@pytest.mark.parametrize(("axes", "fuses"), [((-1, -1), True), ((1, 1), False), ((-1, 0), False)])
def test_a_log_softmax_that_is_spelled_out(axes, fuses):
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["top"], axes=axes[:1]),
        helper.make_node("Sub", ["x", "top"], ["shifted"]),
        helper.make_node("Exp", ["shifted"], ["terms"]),
        helper.make_node("ReduceSum", ["terms"], ["sum"], axes=axes[1:]),
        helper.make_node("Log", ["sum"], ["log"]),
        helper.make_node("Sub", ["shifted", "log"], ["y"]),
    ]
    model = make_model(nodes, {"x": X}, ["y"], opset=11)
    assert_matches(model, {"x": X})
    assert ("LogSoftmax" in load(model).describe()) == fuses


def test_random_nodes_follow_their_settings():
    def uniform(**more):
        return run("RandomUniform", 7, [], {"shape": [4000], "low": 2.0, "high": 4.0, **more})[0]

    assert 2 <= uniform().min() < 2.1 and 3.9 < uniform().max() < 4
    assert (uniform() != uniform()).any()
    assert (uniform(seed=1.0) == uniform(seed=1.0)).all()
    assert (uniform(seed=1.0) != uniform(seed=1.5)).any()
    (drawn,) = run("RandomNormalLike", 7, [np.zeros(4000)], {"mean": 5.0, "scale": 2.0, "seed": 1.0})
    assert drawn.dtype == np.float64
    assert (drawn.mean(), drawn.std()) == pytest.approx((5, 2), abs=0.15)


# operator, operator set, inputs, attributes, outputs, a part of the message
BAD = [
    ("Add", 14, [X, WHOLE], {}, 1, "one dtype"),
    ("Concat", 13, [X, X, WHOLE], {"axis": 0}, 1, "one dtype"),
    ("Concat", 13, [X, X], {"axis": LOWEST}, 1, "out of range"),
    ("Where", 16, [X, X, X], {}, 1, "not bool"),
    ("Sqrt", 13, [WHOLE], {}, 1, "not a float"),
    ("Clip", 13, [X, f32([1, 2, 3, 4])], {}, 1, "shape"),
    ("Clip", 13, [X], {"min": 0.0}, 1, "min"),
    ("Mod", 13, [X, X], {"fmod": 2}, 1, "fmod"),
    ("BitShift", 11, [WHOLE, WHOLE], {"direction": "UP"}, 1, "direction"),
    ("Cast", 19, [X], {"to": 17}, 1, "Cast"),
    ("BitCast", 26, [X], {"to": 7}, 1, "width"),
    ("Dropout", 13, [X, f32(1.5), np.array(True)], {}, 1, "not from 0 to 1"),
    ("Reshape", 14, [X, i64([-2, 12])], {}, 1, "cannot become"),
    ("Reshape", 14, [X, i64([2, 3, 4, 0])], {}, 1, "cannot become"),
    ("Expand", 13, [X, i64([-2, 1, 1])], {}, 1, "negative"),
    ("Expand", 13, [X, i64([2**50, 1, 1, 1])], {}, 1, "memory"),
    ("Tile", 13, [X, i64([2])], {}, 1, "shape"),
    ("Slice", 13, [X, i64([0, 0]), i64([1, 1]), i64([1, -2])], {}, 1, "repeated"),
    ("Slice", 13, [X, i64([0]), i64([1]), i64([0]), i64([0])], {}, 1, "step"),
    ("Split", 13, [X], {"axis": 1}, 2, "does not split"),
    ("Split", 13, [X, i64([3, -1])], {}, 2, "does not split"),
    ("Split", 18, [X], {"num_outputs": 3}, 2, "num_outputs"),
    ("DepthToSpace", 13, [X[None]], {"blocksize": 0}, 1, "blocksize"),
    ("Gather", 13, [X, i64(2)], {}, 1, "out of range"),
    ("GatherElements", 13, [X[:1], PLACES], {"axis": 1}, 1, "exceed"),
    ("GatherND", 13, [X, i64([[0, 3]])], {}, 1, "out of range"),
    ("ScatterND", 18, [X, i64([[0, 3]]), normal(1, 4)], {"reduction": "max"}, 1, "out of range"),
    ("ScatterND", 18, [X, i64([[0, 1]]), normal(4)], {}, 1, "rank"),
    ("TensorScatter", 24, [X, X[:, :2], i64([0, 2])], {}, 1, "within the cache"),
    ("ReverseSequence", 10, [X, i64([1, 3, 1])], {}, 1, "length"),
    ("ReduceSum", 13, [X], {"axes": [0]}, 1, "axes"),
    ("ReduceMax", 11, [X], {"axes": [0, -3]}, 1, "repeated"),
    ("PRelu", 16, [normal(4), X], {}, 1, "broadcast"),
    ("SwiGLU", 28, [X, normal(4)], {}, 1, "shape"),
    ("Range", 11, [i64(0), i64(1), i64(0)], {}, 1, "step"),
    ("SoftmaxCrossEntropyLoss", 13, [normal(1, 3), i64([-1])], {}, 1, "negative"),
    ("DFT", 20, [normal(4, 3), i64(5000)], {}, 1, "1 or 2"),
]


@pytest.mark.parametrize("row", BAD, ids=name_of)
def test_a_bad_node_says_why(row):
    for constants in ((), range(1, len(row[2]))):
        with pytest.raises(REFUSALS, match=row[-1]):
            run(*row[:-1], constants)


# None is a size that takes gigabytes and may be granted.
EXTREMES = [0, 1, -1, 2, -2, 3, 32, 33, -33, 2**40, 2**62, HIGHEST, LOWEST]
SHAPES = [(), (0,), (1,), (2,), (33,), (2, 0), (0, 2**40), (2, 2), (1, 2, 1), (0, 0, 0), (1, 4, 2, 2), (1,) * 32]
DTYPES = [np.bool_, np.uint8, np.int32, np.int64, np.uint64, np.float16, np.float32, np.float64]


def spoil(generator, value):
    """Another value in the place of an input or an attribute."""

    def pick(choices):
        return choices[generator.integers(len(choices))]

    if isinstance(value, np.ndarray):
        way = generator.integers(4)
        with np.errstate(all="ignore"):
            if way == 0:
                return value.astype(pick(DTYPES))
            if way == 1:
                return np.ones(pick(SHAPES), value.dtype)
            if way == 2:
                return value[..., :0] if value.ndim else None
            numbers = [pick(EXTREMES + [INF, NAN] * (value.dtype.kind == "f")) for _ in range(value.size)]
            return np.array(numbers).astype(value.dtype).reshape(value.shape)
    if isinstance(value, list) and isinstance(value[0], int):
        return [pick(EXTREMES) for _ in range(pick([1, 2, 3, 40]))]
    if isinstance(value, float):
        return pick([0.0, -1.0, 1e38, INF, NAN])
    return pick(EXTREMES) if isinstance(value, int) else value


def test_spoiled_nodes_give_a_result_or_an_error():
    """Each node above, with one or two of its parts replaced."""
    rows = [(*row[:4], row[4] if len(row) > 4 else 1) for row in BESIDE_ONNXRUNTIME]
    rows += [(*row[:4], len(row[4])) for row in BY_HAND] + [row[:5] for row in BAD]
    generator = np.random.default_rng(0)
    rounds, refused = int(os.environ.get("NDE_TEST_EXAMPLES", "20")) // 2, 0
    for operator, opset, inputs, attributes, n_outputs in rows * rounds:
        parts = {**dict(enumerate(inputs)), **attributes}
        for position in set(generator.integers(len(parts), size=2)):
            key = list(parts)[position]
            parts[key] = spoil(generator, parts[key])
        spoiled = [parts.pop(i) for i in range(len(inputs))]
        try:
            run(operator, opset, spoiled, parts, n_outputs, range(generator.integers(len(inputs) + 1), len(inputs)))
        except REFUSALS:
            refused += 1
        with contextlib.suppress(IndexError, MemoryError):  # from a step that an empty or refused result never read
            nd.wait_all()
    assert 0 < refused < len(rows) * rounds
