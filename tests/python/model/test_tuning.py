"""Gradients through a model's run, beside PyTorch's."""

import json

import ndengine as nd
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import load, make_model, run_onnxruntime, to_numpy

SHAPES = {"k": (4, 2, 3, 3), "gamma": (4,), "beta": (4,), "mean": (4,), "k2": (4, 4, 1, 1), "w": (9, 16), "b": (16,)}
NODES = [
    ("Conv", "x k", "conv"),
    ("BatchNormalization", "conv gamma beta mean variance", "normed"),
    ("Relu", "normed", "first"),
    ("Conv", "first k2", "mixed"),
    ("Add", "mixed first", "joined"),
    ("Clip", "joined low high", "second"),
    ("Reshape", "second rows", "steps"),
    ("MatMul", "steps w", "product"),
    ("Add", "product b", "biased"),
    ("Relu", "biased", "q"),
    ("Transpose", "q", "turned"),
    ("MatMul", "q turned", "scores"),
    ("Mul", "scores factor", "scaled"),
    ("Softmax", "scaled", "shares"),
    ("MatMul", "shares q", "y"),
]


def network():
    generator = np.random.default_rng(0)
    weights = {name: generator.standard_normal(shape, "float32") / 2 for name, shape in SHAPES.items()}
    weights |= {"variance": np.float32([1, 2, 3, 4]), "rows": np.int64([0, 4, 9]), "factor": np.float32([0.25])}
    weights |= {"low": np.float32(-0.5), "high": np.float32(2)}
    nodes = [
        helper.make_node(op, inputs.split(), [output], **({"perm": [0, 2, 1]} if op == "Transpose" else {}))
        for op, inputs, output in NODES
    ]
    x = generator.standard_normal((3, 2, 5, 5), "float32")
    return make_model(nodes, {"x": x}, ["y"], weights), weights, x


def in_torch(torch, p):
    functional = torch.nn.functional
    first = functional.batch_norm(
        functional.conv2d(p["x"], p["k"]), p["mean"], p["variance"], p["gamma"], p["beta"]
    ).relu()
    second = (functional.conv2d(first, p["k2"]) + first).clamp(-0.5, 2)
    q = (second.reshape(3, 4, 9) @ p["w"] + p["b"]).relu()
    return (q @ q.mT * p["factor"]).softmax(-1) @ q


def test_what_is_trainable():
    assert set(load(network()[0]).trainable) == {"k", "gamma", "beta", "k2", "w", "b", "factor"}


@pytest.mark.parametrize("chosen", ["k gamma beta k2 w b factor", "x", "gamma", "b"])
def test_gradients_are_pytorchs(torch, device, chosen):
    source, weights, x = network()
    model, given = load(source, device=device), nd.asarray(x, device=device)
    ours = {name: given if name == "x" else model.parameters[name] for name in chosen.split()}
    theirs = {name: torch.tensor(value, requires_grad=name in ours) for name, value in (weights | {"x": x}).items()}
    for array in ours.values():
        array.attach_grad()
    with nd.autograd.record():
        loss = nd.sum(nd.sin(model.run(x=given)[0]))
    loss.backward()
    in_torch(torch, theirs).sin().sum().backward()
    for name, array in ours.items():
        np.testing.assert_allclose(to_numpy([array.grad])[0], theirs[name].grad, 1e-3, 1e-4, err_msg=name)


def test_runs_and_saves_follow_the_steps(torch, tmp_path):
    source, weights, x = network()
    model = load(source)
    model.run(x=x)
    theirs = {
        name: torch.tensor(value, requires_grad=name in ("k", "w")) for name, value in (weights | {"x": x}).items()
    }
    ours = {name: model.parameters[name] for name in "kw"}
    for parameter in ours.values():
        parameter.attach_grad()
    optimizer, peer = nd.optim.SGD(ours, lr=0.1), torch.optim.SGD([theirs[name] for name in ours], lr=0.1)
    for _ in range(3):
        with nd.autograd.record():
            loss = nd.mean(nd.square(model.run(x=x)[0]))
        loss.backward()
        optimizer.step()
        peer.zero_grad()
        in_torch(torch, theirs).square().mean().backward()
        peer.step()
    want = in_torch(torch, theirs).detach()
    np.testing.assert_allclose(model.run(x=x)[0], want, 1e-4, 1e-4)
    model.save(tmp_path / "tuned.onnx")
    np.testing.assert_allclose(run_onnxruntime(onnx.load(tmp_path / "tuned.onnx"), {"x": x})[0], want, 1e-4, 1e-4)


def test_a_copy_of_a_model_is_not_tracked(tmp_path):
    model = load(network()[0])
    model.parameters["w"].attach_grad()
    with nd.autograd.record():
        copy = model.with_parameters({"b": model.parameters["w"][0] * 2})
        model.save(tmp_path / "model.onnx")
        loss = nd.sum(copy.run(x=network()[2])[0])
    with pytest.raises(nd.autograd.TapeError):
        loss.backward()


def gradient_of(model):
    x = nd.asarray([[2.0, 3.0]], dtype=nd.float32)
    x.attach_grad()
    with nd.autograd.record():
        loss = nd.sum(model.run(data=x)[0])
    loss.backward()
    return x.grad.tolist()


def test_a_stopped_gradient_stays_stopped():
    data = nd.input("data", (1, 2), dtype=nd.float32)
    assert gradient_of(nd.Model(nd.Graph([data * nd.stop_gradient(data)]))) == [[2, 3]]
    nodes = [
        {"op": "null", "name": "data", "inputs": []},
        {"op": "BlockGrad", "name": "stopped", "inputs": [[0, 0, 0]]},
        {"op": "elemwise_mul", "name": "y", "inputs": [[0, 0, 0], [1, 0, 0]]},
    ]
    symbol = json.dumps({"nodes": nodes, "heads": [[2, 0, 0]]}).encode()
    assert gradient_of(nd.Model.load(symbol, params=nd.save_bytes({}, format="params"))) == [[2, 3]]
