"""Dropout, batch norm in training, seeds that are arrays, and the gradients' kernels, beside PyTorch in float64."""

import ndengine as nd
import numpy as np
import pytest
from torch_twins import assert_near, compare, normal, read


@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 9), (3, 2, 4, 5)])
def test_batch_norm_in_training(torch, device, shape):
    if device != "cpu" and len(shape) != 3:
        return
    g = np.random.default_rng(0)
    values = [2 * normal(g, *shape) + 1, normal(g, shape[1]), normal(g, shape[1])]
    compare(
        torch,
        lambda x, w, b: nd.batch_norm(x, None, None, w, b, training=True),
        lambda x, w, b: torch.nn.functional.batch_norm(x, None, None, w, b, training=True),
        values,
        device=device,
    )
    ours = [nd.zeros(shape[1], dtype=nd.float32, device=device), nd.ones(shape[1], dtype=nd.float32, device=device)]
    theirs = [torch.zeros(shape[1]).double(), torch.ones(shape[1]).double()]
    for momentum in (0.1, 0.3):
        x = normal(g, *shape) + 3
        y = nd.batch_norm(nd.asarray(x, device=device), *ours, training=True, momentum=momentum)
        want = torch.nn.functional.batch_norm(torch.tensor(x).double(), *theirs, training=True, momentum=momentum)
        for got, wanted in zip([y, *ours], [want, *theirs], strict=True):
            assert_near(got, wanted, momentum)


def test_running_statistics_are_our_own_arrays():
    x, running = nd.ones((3, 2)), np.ones(2)
    with pytest.raises(TypeError, match="both ndengine arrays"):
        nd.batch_norm(x, running, running, training=True)
    with pytest.raises(TypeError, match="are needed"):
        nd.batch_norm(x, None, None)


@pytest.mark.parametrize(
    ("image", "kernel", "settings"),
    [
        ((4, 32, 14, 14), (48, 32, 3, 3), {"padding": 1}),
        ((2, 160, 7, 7), (144, 160, 3, 3), {"padding": 1}),
        ((3, 3, 30, 30), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
        ((3, 20, 12, 12), (24, 20, 3, 3), {"stride": 2, "padding": 1}),
        ((2, 20, 9, 9), (20, 1, 3, 3), {"groups": 20, "padding": 1}),
    ],
)
def test_convolutions_of_real_widths(torch, image, kernel, settings):
    g = np.random.default_rng(1)
    compare(
        torch,
        lambda x, w: nd.conv(x, w, **settings),
        lambda x, w: torch.nn.functional.conv2d(x, w, **settings),
        [np.abs(normal(g, *image)), normal(g, *kernel)],
        orders=1,
        open_shape=lambda i, shape: shape,
    )


def test_dropout(device):
    x = nd.ones((40, 50), dtype=nd.float32, device=device)
    assert nd.dropout(x, 0.3, training=False) is x
    assert not np.array_equal(read(nd.dropout(x)), read(nd.dropout(x)))
    seeded = read(nd.dropout(x, 0.2, seed=2**64 - 1))
    assert set(seeded.flat) == {0, 1.25}
    assert abs(seeded.mean() - 1) < 0.045
    assert np.array_equal(seeded, read(nd.dropout(x.to_device("cpu"), 0.2, seed=nd.asarray(-1))))
    with pytest.raises(ValueError, match="not from 0 to 1"):
        nd.dropout(x, 1.5, training=False)


def test_a_saved_graph_and_its_model_draw_anew(tmp_path):
    ones = nd.parameter("ones", nd.ones(128))
    nd.Graph([nd.dropout(ones), nd.dropout(ones)]).save(tmp_path / "graph.safetensors")
    graph = nd.Graph.load(tmp_path / "graph.safetensors")
    for runner in (graph, nd.Model(graph)):
        assert len({read(y).tobytes() for _ in range(2) for y in runner.run({})}) == 4


def test_a_symbol_seeds_each_random_operator():
    def draws(seed):
        return [
            nd.random.uniform(9, seed=seed, low=-1),
            nd.random.normal(9, seed=seed, dtype=nd.float32),
            nd.random.integers(9, seed=seed, high=2**64, dtype=nd.uint64),
            nd.random.permutation(9, seed=seed),
            nd.random.categorical(nd.zeros((9, 50)), seed=seed),
        ]

    graph = nd.Graph(draws(nd.input("seed", (), nd.int64) + 1))
    for seed in (0, 5):
        for got, want in zip(graph.run(seed=nd.asarray(seed)), draws(seed + 1), strict=True):
            assert got.tolist() == want.tolist()
    assert int(nd.random.new_seed()) != int(nd.random.new_seed())


def test_onnx_dropout_in_training(tmp_path):
    helper = pytest.importorskip("onnx.helper", reason="onnx is not installed")
    names = {"x": 1, "ratio": 1, "training": 9, "y": 1, "mask": 9, "seeded": 1}
    values = [helper.make_tensor_value_info(name, kind, None) for name, kind in names.items()]
    inputs = list(names)[:3]
    nodes = [
        helper.make_node("Dropout", inputs, ["y", "mask"]),
        helper.make_node("Dropout", inputs, ["seeded"], seed=3),
    ]
    graph = helper.make_graph(nodes, "g", values[:3], values[3:])
    path = tmp_path / "model.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString())
    model, x = nd.Model.load(path), np.arange(400, dtype=np.float32)
    runs = [[read(y) for y in model.run(x=x, ratio=np.float32(0.75), training=np.True_)] for _ in range(2)]
    for y, mask, _ in runs:
        assert np.array_equal(y, 4 * x * mask)
        assert 50 < mask.sum() < 150
    assert not np.array_equal(runs[0][1], runs[1][1])
    assert np.array_equal(runs[0][2], runs[1][2])


def test_a_recorded_step_beside_pytorch(torch, device):
    g = np.random.default_rng(2)
    values = [normal(g, 4, 3, 8, 8), normal(g, 5, 3, 3, 3), normal(g, 5), normal(g, 5)]
    labels, functional = np.array([1, 0, -100, 7]), torch.nn.functional
    ours = [nd.asarray(v, device=device) for v in values]
    theirs = [torch.tensor(v.astype(np.float64), requires_grad=True) for v in values]
    running = [nd.ones(5, dtype=nd.float32, device=device) for _ in range(2)]
    for array in ours:
        array.attach_grad()
    with nd.autograd.record():
        y = nd.batch_norm(nd.conv(*ours[:2], padding=1), *running, *ours[2:], training=True)
        y = nd.reshape(nd.max_pool(nd.gelu(y), 2), (4, -1))
        dropped = nd.dropout(y, 0.5)
        loss = nd.cross_entropy(dropped, nd.asarray(labels, device=device))
    loss.backward()
    y = functional.batch_norm(functional.conv2d(*theirs[:2], padding=1), None, None, *theirs[2:], training=True)
    y = functional.max_pool2d(functional.gelu(y), 2).flatten(1) * torch.tensor(2.0 * (read(dropped) != 0))
    functional.cross_entropy(y, torch.tensor(labels)).backward()
    for i, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        assert_near(got.grad, want.grad, i)
    assert not any(statistic.is_tracked for statistic in running)


def test_an_ignored_row_gets_zeros_on_a_tape():
    logits = nd.asarray([[0.0, 0.0], [np.nan, np.inf]])
    logits.attach_grad()
    with nd.autograd.record():
        loss = nd.cross_entropy(logits, [0, -100])
    loss.backward()
    np.testing.assert_allclose(read(logits.grad), [[-0.5, 0.5], [0, 0]], rtol=1e-15)
