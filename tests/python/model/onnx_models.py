"""Small ONNX models for tests, and onnxruntime's answers for them."""

import ndengine as nd
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 21
IR_VERSION = 10


def declare(name, value):
    """An input with an array's dtype and shape."""
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def make_graph(nodes, inputs, outputs, weights=None):
    """`inputs` is a dict of arrays, or a list. In the lists, a name stands for a value of undeclared type."""
    if isinstance(inputs, dict):
        inputs = [declare(name, np.asarray(value)) for name, value in inputs.items()]
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(one) if isinstance(one, str) else one for one in listed]
        for listed in (inputs, outputs)
    )
    stored = [numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()]
    return helper.make_graph(nodes, "test", inputs, outputs, stored)


def make_model(nodes, inputs, outputs, weights=None, *, opset=OPSET, domains=(), functions=()):
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    graph = make_graph(nodes, inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, functions=functions)


def one_node(operator, *values, n_outputs=1, constants=(), opset=OPSET, **attributes):
    """A model and its inputs. A value of None is left out, and those at the positions `constants` are stored."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(values)]
    given = {i: np.asarray(value) for i, value in enumerate(values) if value is not None}
    feeds = {names[i]: value for i, value in given.items() if i not in constants}
    weights = {names[i]: value for i, value in given.items() if i in constants}
    outputs = [f"y{i}" for i in range(n_outputs)]
    node = helper.make_node(operator, names, outputs, **attributes)
    return make_model([node], feeds, outputs, weights, opset=opset), feeds


def load(model, **options):
    return nd.Model.load(model.SerializeToString(), **options)


def to_numpy(outputs):
    return [np.asarray(nd.asarray(output, device="cpu")) for output in outputs]


def run_ours(model, feeds, **options):
    return to_numpy(load(model, **options).run(feeds))


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {name: np.asarray(value) for name, value in feeds.items()})


def assert_matches(model, feeds, *, rtol=1e-5, atol=1e-6, **options):
    """That we give onnxruntime's dtypes, shapes and values. The options are those of Model.load."""
    for got, want in zip(run_ours(model, feeds, **options), run_onnxruntime(model, feeds), strict=True):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


def assert_node_matches(operator, *values, rtol=1e-5, atol=1e-6, device=None, **settings):
    """The same for one node; the other arguments are those of one_node."""
    assert_matches(*one_node(operator, *values, **settings), rtol=rtol, atol=atol, device=device)
