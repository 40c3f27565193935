"""Branches, loops, scans and sequences, against onnxruntime."""

import signal

import ndengine as nd
import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node
from onnx.helper import make_tensor_value_info as value
from onnx_models import assert_matches, load, make_graph, make_model, run_ours

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
X = np.arange(120, dtype=np.float32).reshape(3, 4, 10) / 7
TURN = [value("i", INT64, []), value("go", BOOL, [])]


def branch(operator, *inputs):
    return make_graph([node(operator, inputs, [f"by_{operator}"])], [], [value(f"by_{operator}", FLOAT, None)])


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
def test_nested_branches_see_outer_values(first, second, device):
    inner = node("If", ["second"], ["z"], then_branch=branch("Add", "x", "n"), else_branch=branch("Mul", "n", "w"))
    then = make_graph([inner], [], [value("z", FLOAT, None)])
    nodes = [node("Neg", ["x"], ["n"]), node("If", ["first"], ["y"], then_branch=then, else_branch=branch("Abs", "n"))]
    feeds = {"x": X, "first": np.array(first), "second": np.array([second])}
    assert_matches(make_model(nodes, feeds, ["y"], {"w": X + 1}), feeds, device=device)


def test_a_constant_that_fails_in_a_branch_fails_only_if_that_is_taken():
    feeds = {"x": X, "c": np.array(True)}
    nodes = [node("If", ["c"], ["y"], then_branch=branch("Neg", "x"), else_branch=branch("Gather", "w", "far"))]
    model = load(make_model(nodes, feeds, ["y"], {"w": X, "far": np.array([9])}))
    np.testing.assert_array_equal(model.run(feeds)[0], -X)
    with pytest.raises(IndexError):
        np.asarray(model.run(x=X, c=False)[0])


def loop_model(inputs, feeds):
    body = make_graph(
        [
            node("Add", ["total", "x"], ["next"]),
            node("Less", ["i", "three"], ["again"]),
            node("Identity", ["total"], ["seen"]),
            node("Identity", ["i"], ["turn"]),
        ],
        [*TURN, value("total", FLOAT, X.shape)],
        [
            value("again", BOOL, []),
            value("next", FLOAT, X.shape),
            value("seen", FLOAT, X.shape),
            value("turn", INT64, []),
        ],
    )
    nodes = [node("Loop", [*inputs, "x"], ["y", "history", "turns"], body=body)]
    return make_model(nodes, feeds, ["y", "history", "turns"], {"three": np.array(3)})


@pytest.mark.parametrize(("count", "start"), [(2, True), (9, True), (0, True), (2, False), (None, True), (2, None)])
def test_loop(count, start, device):
    feeds = {"x": X} | {name: np.array(given) for name, given in (("n", count), ("c", start)) if given is not None}
    assert_matches(loop_model([name if name in feeds else "" for name in "nc"], feeds), feeds, device=device)


def endless(*, keeps):
    nodes = [node("Neg", ["v"], ["next"]), node("Identity", ["i"], ["kept"])]
    body = make_graph(nodes, [*TURN, "v"], ["go", "next", "kept"][: 2 + keeps])
    outputs = ["y", "all"][: 1 + keeps]
    return load(make_model([node("Loop", ["", "", "x"], outputs, body=body)], ["x"], outputs))


@pytest.mark.parametrize("size", [1, 100_000])
def test_an_endless_loop_is_interrupted_and_holds_little(size):
    def interrupt(*_):
        raise KeyboardInterrupt

    model, x = endless(keeps=False), nd.ones(size)
    nd.wait_all()
    nd.reset_peak_memory()
    before = nd.memory_stats().live_bytes
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            model.run(x=x)
    finally:
        signal.signal(signal.SIGALRM, previous)
    nd.wait_all()
    assert nd.memory_stats().peak_live_bytes - before < 16 << 20


def test_an_endless_loop_that_keeps_values_fails():
    with pytest.raises(MemoryError, match="has kept over 1048576 values"):
        endless(keeps=True).run(x=nd.ones(1))


def scan_body():
    nodes = [node("Add", ["state", "a"], ["next"]), node("Mul", ["next", "b"], ["out"])]
    inputs, outputs = ([value(name, FLOAT, None) for name in names] for names in (("state", "a", "b"), ("next", "out")))
    return make_graph(nodes, inputs, outputs)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scan_input_directions": [1, 0], "scan_output_directions": [1]},
        {"scan_input_axes": [1, -2], "scan_output_axes": [-1]},
    ],
)
def test_scan(settings, device):
    feeds = {"s": X[:, 0] if "scan_input_axes" in settings else X[0], "p": X, "q": X * X}
    nodes = [node("Scan", [*feeds], ["last", "all"], body=scan_body(), num_scan_inputs=2, **settings)]
    assert_matches(make_model(nodes, feeds, ["last", "all"]), feeds, device=device)


def test_scan_of_operator_set_8(device):
    feeds = {"s": X[:, 0], "p": X, "q": X * X}
    nodes = [node("Scan", ["", *feeds], ["last", "all"], body=scan_body(), num_scan_inputs=2, directions=[0, 1])]
    last, everything = run_ours(make_model(nodes, feeds, ["last", "all"], opset=8), feeds, device=device)
    states = X[:, :1] + X.cumsum(1)
    np.testing.assert_allclose(last, states[:, -1], rtol=1e-6)
    np.testing.assert_allclose(everything, states * (X * X)[:, ::-1], rtol=1e-6)


def test_scanned_inputs_must_have_one_length():
    feeds = {"s": X[0], "p": X, "q": X[:2]}
    model = make_model([node("Scan", [*feeds], ["y"], body=scan_body(), num_scan_inputs=2)], feeds, ["y"])
    with pytest.raises(ValueError, match="lengths of 3 and 2"):
        run_ours(model, feeds)


@pytest.mark.parametrize(
    "bad",
    [
        node("If", ["x"], ["y", "z"], then_branch=branch("Neg", "x"), else_branch=branch("Abs", "x")),
        node("Loop", ["", "", "x"], ["y"], body=branch("Neg", "x")),
        node("Scan", ["x", "x"], ["y"], body=scan_body(), num_scan_inputs=2),
        node("Scan", ["x", "x", "x"], ["y"], body=scan_body(), num_scan_inputs=2, scan_input_axes=[0]),
    ],
)
def test_a_body_must_fit_its_node(bad):
    with pytest.raises(NotImplementedError, match="do not fit"):
        load(make_model([bad], ["x"], ["y"]))


@pytest.mark.parametrize(("sizes", "keepdims"), [(None, 0), (None, 1), (3, 1), ([1, 0, 9], 1)])
@pytest.mark.parametrize("position", [0, -1])
def test_split_to_sequence(sizes, keepdims, position, device):
    weights = {"at": np.array(position)} | ({} if sizes is None else {"sizes": np.array(sizes)})
    nodes = [
        node("SplitToSequence", ["x", *[*weights][1:]], ["list"], axis=-1, keepdims=keepdims),
        node("SequenceAt", ["list", "at"], ["y"]),
        node("SequenceLength", ["list"], ["n"]),
        node("SequenceErase", ["list", "at"], ["rest"]),
        node("SequenceInsert", ["rest", "y", "at"], ["moved"]),
        node("ConcatFromSequence", ["moved"], ["z"], axis=-1),
    ]
    assert_matches(make_model(nodes, {"x": X}, ["y", "n", "z"], weights), {"x": X}, device=device)


def test_a_loop_builds_a_sequence(device):
    nodes = [node("Gather", ["x", "i"], ["row"]), node("SequenceInsert", ["list", "row"], ["longer"])]
    body = make_graph([*nodes, node("Identity", ["go"], ["on"])], [*TURN, "list"], ["on", "longer"])
    nodes = [
        node("SequenceEmpty", [], ["none"]),
        node("Loop", ["n", "", "none"], ["rows"], body=body),
        node("ConcatFromSequence", ["rows"], ["y"], axis=1, new_axis=1),
    ]
    (y,) = run_ours(make_model(nodes, {"x": X}, ["y"], {"n": np.array(3)}), {"x": X}, device=device)
    np.testing.assert_array_equal(y, X.swapaxes(0, 1))


@pytest.mark.parametrize(
    ("last", "error", "text"),
    [
        (node("SequenceAt", ["list", "two"], ["y"]), IndexError, "position 2 is outside a sequence of 2"),
        (node("SequenceInsert", ["list", "two"], ["y"]), TypeError, "must be a tensor of float32"),
        (node("SequenceLength", ["x"], ["y"]), TypeError, "must be a sequence"),
        (node("Neg", ["list"], ["y"]), TypeError, "not a tensor"),
        (node("Identity", ["list"], ["y"]), NotImplementedError, 'output "y" is not a tensor'),
        (node("OptionalGetElement", ["nothing"], ["y"]), IndexError, "has no value"),
    ],
)
def test_misused_sequences(last, error, text):
    nodes = [node("SequenceConstruct", ["x", "x"], ["list"]), node("Optional", [], ["nothing"]), last]
    with pytest.raises(error, match=text):
        run_ours(make_model(nodes, {"x": X}, ["y"], {"two": np.array(2)}), {"x": X})
