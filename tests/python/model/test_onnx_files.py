"""What an ONNX file may hold, and how a bad one is refused."""

import os

import ml_dtypes
import ndengine as nd
import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx.helper import make_node as node
from onnx_models import assert_matches, load, make_graph, make_model, run_ours, to_numpy

X = np.arange(6, dtype=np.float32).reshape(2, 3)
DTYPES = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]


def with_weight(tensor, nodes=None):
    model = make_model(nodes or [node("Identity", ["w"], ["y"])], [], ["y"], {"scale": np.float32(0.5)})
    (model.graph.sparse_initializer if isinstance(tensor, onnx.SparseTensorProto) else model.graph.initializer).append(
        tensor
    )
    return model


def extremes(dtype):
    if dtype == "bool":
        return np.array([[True, False, True]])
    info = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    return np.array([[info.min, 3, info.max]], dtype)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_encodings(dtype, raw):
    for want in (extremes(dtype), extremes(dtype)[0, 1], extremes(dtype)[:0]):
        data = want.tobytes() if raw else want.ravel()
        tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(want.dtype), want.shape, data, raw)
        np.testing.assert_array_equal(run_ours(with_weight(tensor), {})[0], want, strict=True)


def test_bfloat16_bits_among_the_int32s():
    tensor = helper.make_tensor("w", TensorProto.BFLOAT16, [2], np.array([1.5, -3], ml_dtypes.bfloat16))
    (y,) = load(with_weight(tensor)).run()
    assert (y.dtype, y.tolist()) == (nd.bfloat16, [1.5, -3])


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("name", "items"),
    [("int4", [-8, 7, -1, 0, 3]), ("uint4", [15, 0, 8]), ("int2", [-2, 1, -1, 0, 1]), ("uint2", [3, 0, 2, 1, 3])],
)
def test_narrow_integers_are_dequantised_and_nothing_else(name, items, raw):
    array = np.array(items, getattr(ml_dtypes, name))
    number = getattr(TensorProto, name.upper())
    tensor = onnx.numpy_helper.from_array(array, "w") if raw else helper.make_tensor("w", number, array.shape, array)
    (y,) = run_ours(with_weight(tensor, [node("DequantizeLinear", ["w", "scale"], ["y"])]), {})
    assert y.tolist() == [item / 2 for item in items]
    with pytest.raises(NotImplementedError, match=f"QuantizeLinear: integers of {name[-1]} bits"):
        load(with_weight(tensor, [node("QuantizeLinear", ["scale", "scale", "w"], ["y"])]))


def sparse(indices, shape=(2, 3)):
    values = helper.make_tensor("w", TensorProto.FLOAT, [2], [5, 7])
    return with_weight(helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(np.array(indices)), shape))


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(indices):
    assert run_ours(sparse(indices), {})[0].tolist() == [[0, 5, 0], [0, 0, 7]]


@pytest.mark.parametrize("indices", [[1, 6], [-1, 0], [[0, 3], [1, 2]], [1], [[0], [1]]])
def test_bad_sparse_weights(indices):
    with pytest.raises(ValueError, match=r'weight "w": .*sparse tensor'):
        load(sparse(indices))


def test_a_huge_sparse_weight_is_refused():
    with pytest.raises(NotImplementedError, match="expand to more than the limit"):
        load(sparse([0, 1], (1 << 20, 1 << 20)))


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "do not fit"),
        ({"dims": [1], "float_data": [1, 2]}, "do not fit"),
        ({"dims": [1 << 40], "float_data": [1]}, "do not fit"),
        ({"dims": [-1]}, "negative"),
        ({"dims": [1 << 40, 1 << 40]}, "overflows"),
    ],
)
def test_bad_weights(fields, text):
    with pytest.raises(ValueError, match=f'weight "w": .*{text}'):
        load(with_weight(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)))


@pytest.fixture
def external(tmp_path):
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    for path in (folder / "inner/w.bin", tmp_path / "outside.bin"):
        path.write_bytes(b"abc" + X.tobytes())
    (folder / "escape.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "link.bin").symlink_to("inner/w.bin")

    def save(location, **entries):
        tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=X.shape, data_location=TensorProto.EXTERNAL)
        for key, text in ({"location": location, "offset": 3} | entries).items():
            tensor.external_data.add(key=key, value=str(text))
        (folder / "m.onnx").write_bytes(with_weight(tensor).SerializeToString())
        return folder / "m.onnx"

    return save


@pytest.mark.parametrize("location", ["inner/w.bin", "link.bin"])
def test_external_weights_are_found_from_any_folder(external, location, tmp_path, monkeypatch):
    path = external(location, length=24)
    monkeypatch.chdir(tmp_path)
    in_memory = nd.Model.load(path.read_bytes(), weights_folder="model")
    for model in (nd.Model.load(path), nd.Model.load("model/m.onnx"), in_memory):
        np.testing.assert_array_equal(model.run()[0], X)
    with pytest.raises(ValueError, match="weights_folder"):
        nd.Model.load(path.read_bytes())


@pytest.mark.parametrize(
    ("location", "entries", "error", "text"),
    [
        ("../outside.bin", {}, ValueError, "outside the model's folder"),
        ("{}/outside.bin", {}, ValueError, "outside the model's folder"),
        ("escape.bin", {}, ValueError, "a link to a file outside"),
        ("missing.bin", {}, FileNotFoundError, "cannot open"),
        ("inner", {}, OSError, "a directory"),
        ("link.bin", {"offset": 4}, ValueError, "too few"),
        ("link.bin", {"offset": 2**63 - 1}, ValueError, "too few"),
        ("link.bin", {"offset": -1}, ValueError, "its offset is"),
        ("link.bin", {"length": 20}, ValueError, "the shape needs 24"),
    ],
)
def test_bad_external_weights(external, location, entries, error, text, tmp_path):
    with pytest.raises(error, match=f'external file ".*{os.path.basename(location)}": .*{text}'):
        nd.Model.load(external(location.format(tmp_path), **entries))


def test_a_weight_that_is_an_input_too_may_be_overridden():
    nodes = [node("Neg", ["w"], ["n"]), node("Add", ["x", "n"], ["y"])]
    model = load(make_model(nodes, {"x": X, "w": X}, ["y"], {"w": X + 1}))
    assert [tensor.name for tensor in model.inputs] == ["x"]
    for given, want in (({}, -1), ({"w": X - 5}, 5), ({}, -1)):
        np.testing.assert_array_equal(model.run(given, x=X)[0], np.full_like(X, want))


def function(name, nodes, inputs=("a",), **settings):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, inputs, ["b"], nodes, opsets, **settings)


def call(name, inputs, output, **settings):
    return node(name, inputs, [output], domain="own", **settings)


def referring(target, name, to):
    target.attribute.add(name=name, ref_attr_name=to, type=AttributeProto.FLOAT)
    return target


def with_functions(nodes, functions, outputs=("y",)):
    return make_model(nodes, {"x": X}, outputs, domains=["own"], functions=functions)


def test_functions_with_attributes_defaults_and_overloads():
    leak = [referring(node("LeakyRelu", ["a"], ["b"]), "alpha", "slope")]
    functions = [
        function("Leak", leak, attribute_protos=[helper.make_attribute("slope", 0.25)]),
        function("Leak", [node("Abs", ["a"], ["b"])], overload="other"),
        function("Outer", [referring(call("Leak", ["a"], "b"), "slope", "s")], attributes=["s"]),
        function("Clipped", [node("Clip", ["a", "low", "high"], ["b"])], ("a", "low", "high")),
    ]
    nodes = [
        node("Neg", ["x"], ["a"]),
        node("Constant", [], ["top"], value_float=-2.0),
        call("Leak", ["a"], "default"),
        call("Leak", ["a"], "other", overload="other"),
        call("Outer", ["a"], "passed_on", s=2.0),
        call("Outer", ["a"], "not_passed"),
        call("Clipped", ["a", "", "top"], "clipped"),
    ]
    got = run_ours(with_functions(nodes, functions, [one.output[0] for one in nodes[2:]]), {"x": X})
    np.testing.assert_array_equal(got, [-X / 4, X, -2 * X, -X / 4, np.minimum(-X, -2)])


def test_a_function_may_not_call_itself():
    functions = [function("F", [call("G", ["a"], "b")]), function("G", [call("F", ["a"], "b")])]
    with pytest.raises(ValueError, match='function "F" calls itself'):
        load(with_functions([call("F", ["x"], "y")], functions))


def test_functions_may_not_grow_or_nest_without_bound():
    def chain(count, body):
        functions = [function(f"F{i}", body(f"F{i + 1}")) for i in range(count)]
        return with_functions(
            [call("F0", ["x"], "y")], [*functions, function(f"F{count}", [node("Neg", ["a"], ["b"])])]
        )

    with pytest.raises(NotImplementedError, match=r"over 500000 nodes|more than the limit"):
        load(chain(40, lambda inner: [call(inner, ["a"], "t"), call(inner, ["t"], "b")]))
    with pytest.raises(NotImplementedError, match="nest over 64 deep"):
        load(chain(64, lambda inner: [call(inner, ["a"], "b")]))
    np.testing.assert_array_equal(run_ours(chain(63, lambda inner: [call(inner, ["a"], "b")]), {"x": X})[0], -X)


def test_nodes_are_sorted_even_by_what_their_branches_use():
    branch = make_graph([node("Exp", ["m"], ["e"]), node("Abs", ["late"], ["m"])], [], ["e"])
    nodes = [node("If", ["c"], ["y"], then_branch=branch, else_branch=branch), node("Neg", ["x"], ["late"])]
    (y,) = run_ours(make_model(nodes, ["x", "c"], ["y"]), {"x": X, "c": True})
    np.testing.assert_allclose(y, np.exp(X), rtol=1e-6)


def test_a_long_chain_needs_no_deep_stack():
    count = 20_000
    nodes = [node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in reversed(range(count))]
    model = load(make_model(nodes, ["t0"], [f"t{count}"]))
    np.testing.assert_array_equal(to_numpy(model.run(t0=X) + model.with_outputs("t1").run(t0=X)), [X, -X])


@pytest.mark.parametrize(
    ("nodes", "text"),
    [
        ([node("Neg", ["z"], ["y"]), node("Abs", ["y"], ["z"])], 'cycle, through "[yz]"'),
        ([node("Neg", ["y"], ["y"])], 'cycle, through "y"'),
        ([node("Neg", ["ghost"], ["y"])], '"ghost" is used, but'),
        ([node("Neg", ["x"], ["z"])], '"y" is used, but'),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], '"y" is defined twice'),
        ([node("Add", ["x"], ["y"], name="sum")], 'Add node "sum": input 1 is missing'),
        ([node("Concat", ["x", "", "x"], ["y"], axis=0)], "input 1 is missing"),
        ([node("Concat", ["x"], ["y"])], "attribute axis is missing"),
        ([node("Concat", ["x"], ["y"], axis="last")], "axis must be an integer, not a string"),
        ([referring(node("Elu", ["x"], ["y"]), "alpha", "a")], "outside any function"),
    ],
)
def test_malformed_graphs(nodes, text):
    with pytest.raises(ValueError, match=text):
        load(make_model(nodes, ["x"], ["y"]))


def test_everything_unsupported_is_listed_at_once():
    nodes = [
        node("Teleport", ["x"], ["a"]),
        node("Teleport", ["a"], ["b"]),
        node("Neg", ["b"], ["c"], domain="own"),
        node("Relu", ["c"], ["d"], colour=1),
        node("Gelu", ["d"], ["y"], approximate="roughly"),
    ]
    model = make_model(nodes, [helper.make_tensor_value_info("x", TensorProto.STRING, [])], ["y"], domains=["own"])
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.FLOAT8E5M2, [1], [1.0]))
    with pytest.raises(NotImplementedError) as caught:
        load(model)
    assert set(str(caught.value).split("not supported: ")[1].split("; ")) == {
        "operator Teleport (2 times)",
        "operator own.Neg",
        "Relu: attribute colour",
        'Gelu: approximate "roughly"',
        "dtype string",
        "dtype float8e5m2",
    }


def test_what_does_not_fit_the_message_is_counted():
    nodes = [node(f"Unheard{i:03}", ["x"], [f"y{i}"]) for i in range(200)]
    with pytest.raises(NotImplementedError, match=r"and \d+ more$") as caught:
        load(make_model(nodes, ["x"], ["y0"]))
    assert str(caught.value).count("Unheard") + int(str(caught.value).split()[-2]) == 200


@pytest.mark.parametrize("opset", [6, 30])
def test_other_operator_sets(opset):
    with pytest.raises(NotImplementedError, match=f"operator set {opset} "):
        load(make_model([node("Neg", ["x"], ["y"])], ["x"], ["y"], opset=opset))


def test_a_domain_that_is_not_used_does_no_harm():
    assert_matches(make_model([node("Neg", ["x"], ["y"])], {"x": X}, ["y"], domains=["unused"]), {"x": X})


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"PK\x03\x04", "zip"),
        (b"\x08\x07", "no graph"),
        (b"\x08\x07\x3a\x7f", "damaged or cut short"),
    ],
)
def test_other_files(contents, text, tmp_path):
    (tmp_path / "m.onnx").write_bytes(contents)
    with pytest.raises(ValueError, match=f"m.onnx: .*{text}"):
        nd.Model.load(tmp_path / "m.onnx")
