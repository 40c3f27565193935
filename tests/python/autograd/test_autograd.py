import gc
import threading
import weakref

import ndengine as nd
import numpy as np
import pytest
from ndengine import autograd


def attached(values, *arguments, device="cpu", dtype=None, **options):
    x = nd.asarray(values, device=device, dtype=dtype, copy=True)
    x.attach_grad(*arguments, **options)
    return x


def test_branches_and_loops(device):
    for start, want in [([1.0, 2.0], 8), ([-3.0, 1.0], -300)]:
        x = attached(start, device=device)
        with autograd.record():
            y = x
            while nd.sum(nd.abs(y)) < 15:
                y = y * 2
            loss = nd.sum(y) if nd.sum(y) > 0 else nd.sum(y) * -75
        loss.backward()
        assert x.grad.tolist() == [want, want]
        assert (x.grad.device, x.grad.dtype) == (device, x.dtype)


def network(xp, layers, w, ids, labels):
    h = w["table"][ids]
    heads = h.reshape(2, 5, 2, 4).swapaxes(1, 2) if xp is not nd else nd.moveaxis(nd.reshape(h, (2, 5, 2, 4)), 1, 2)
    seen = layers["attention"](heads, heads, heads)
    h = h + xp.reshape(xp.moveaxis(seen, 1, 2), (2, 5, 8))
    h = layers["gelu"](h @ w["first"].T + w["bias"])
    image = layers["pool"](layers["relu"](layers["conv"](h[:, None], w["kernel"])), 2)
    return layers["loss"](layers["linear"](xp.reshape(image, (2, -1)), w["last"]), labels)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4), ("float16", 3e-2)])
def test_a_network_beside_pytorch(torch, device, dtype, tolerance):
    if device != "cpu" and dtype != "float32":
        pytest.skip("each dtype needs its own kernels compiled")
    shapes = {"table": (9, 8), "first": (6, 8), "bias": (6,), "kernel": (3, 1, 2, 3), "last": (4, 12)}
    generator = np.random.default_rng(0)
    values = {name: (generator.standard_normal(shape) / 2).astype(dtype) for name, shape in shapes.items()}
    ids, labels = generator.integers(9, size=(2, 5)), np.array([3, 1])
    names = ["attention", "gelu", "pool", "relu", "conv", "loss", "linear"]
    f = torch.nn.functional
    their_layers = [f.scaled_dot_product_attention, f.gelu, f.max_pool2d, f.relu, f.conv2d, f.cross_entropy, f.linear]
    our_layers = [nd.attention, nd.gelu, nd.max_pool, nd.relu, nd.conv, nd.cross_entropy, nd.linear]
    theirs = {name: torch.tensor(value, dtype=torch.float64, requires_grad=True) for name, value in values.items()}
    network(
        torch, dict(zip(names, their_layers, strict=True)), theirs, torch.tensor(ids), torch.tensor(labels)
    ).backward()
    ours = {name: attached(value, device=device) for name, value in values.items()}
    with autograd.record():
        given = [nd.asarray(x, device=device) for x in (ids, labels)]
        loss = network(nd, dict(zip(names, our_layers, strict=True)), ours, *given)
    loss.backward()
    for name, w in ours.items():
        assert w.grad.dtype == w.dtype
        np.testing.assert_allclose(nd.to_dense(w.grad).to_numpy(), theirs[name].grad.numpy(), atol=tolerance)


@pytest.mark.parametrize("name", ["exp", "sqrt", "reciprocal", "tan", "relu", "softmax", "log_softmax", "tanh", "sum"])
def test_sixteen_bit_floats(torch, name):
    x, theirs = attached([0.5, 1.0, 1.25], dtype=nd.bfloat16), torch.tensor([0.5, 1.0, 1.25], requires_grad=True)
    with autograd.record():
        loss = nd.sum(getattr(nd, name)(x) * x)
    loss.backward()
    (getattr(torch, name)(theirs, *[0] * name.endswith("softmax")) * theirs).sum().backward()
    np.testing.assert_allclose(x.grad.to_numpy(), theirs.grad.numpy(), rtol=0.02, atol=0.01)


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("way", ["assign", "in place", "part", "numpy's own", "exported later", "exported before"])
def test_later_writes_change_nothing(size, way):
    theirs = [np.full(size, 2.0), np.full(size, 3.0)]
    x, c = (nd.asarray(values, copy=way != "numpy's own") for values in theirs)
    x.attach_grad()
    if way == "exported before":
        theirs = [np.asarray(x), np.from_dlpack(c)]
    with autograd.record():
        y = nd.exp(x * x * c - 12)
        loss = nd.sum(y)
    for i, a in enumerate([x, c, y]):
        if way == "assign":
            a[...] = 7
        elif way == "in place":
            a[...] *= 5
        elif way == "part":
            a[1] = 9
        else:
            (np.asarray(a) if way == "exported later" or a is y else theirs[i])[:] = 7
    loss.backward()
    assert np.all(np.asarray(x.grad) == 12)


def test_indices_are_as_of_the_call():
    x, picks = attached([1.0, 2.0, 3.0]), np.array([0, 0, 2])
    with autograd.record():
        loss = nd.sum(x[picks])
    picks[:] = 1
    loss.backward()
    assert x.grad.tolist() == [2, 0, 1]


def test_a_write_to_an_attached_array_lasts_one_recording():
    x = attached([1.0, 2.0])
    with autograd.record():
        x *= 3
        loss = nd.sum(x * x)
    loss.backward()
    assert x.grad.tolist() == [18, 36]
    with autograd.record():
        x *= 2
    with autograd.record():
        loss = nd.sum(x * x)
    loss.backward()
    assert x.grad.tolist() == [12, 24]


def test_a_buffer_is_filled_again_in_each_step():
    x, buffer = attached([1.0, 2.0]), nd.zeros(2)
    for _ in range(3):
        with autograd.record():
            for i in range(2):
                buffer[i] = x[i] ** 2
            loss = nd.sum(buffer)
        loss.backward()
        assert x.grad.tolist() == [2, 4]


def test_add_write_and_null():
    x, y = attached([1.0, 2.0], "add"), attached([1.0, 2.0])
    assert y.grad is None
    for _ in range(3):
        with autograd.record():
            loss = nd.sum((x + y) * 2)
        loss.backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([6, 6], [2, 2])
    x.grad[:] = 0
    y.attach_grad("null")
    with autograd.record():
        loss = nd.sum(x * y)
    loss.backward()
    assert (x.grad.tolist(), y.grad, y.is_tracked) == ([1, 2], None, False)
    x.grad = None
    assert x.grad is None


def test_gradients_share_no_memory():
    x, y, weights = attached([1.0, 2.0]), attached([1.0, 2.0]), nd.asarray([5.0, 6.0])
    with autograd.record():
        z = x + y
    z.backward(weights)
    x.grad *= 2
    assert (x.grad.tolist(), y.grad.tolist(), weights.tolist()) == ([10, 12], [5, 6], [5, 6])


def test_pausing_and_detaching():
    x = attached([2.0, 3.0])
    earlier_view, detached = x[::-1], x.detach()
    with autograd.record():
        assert autograd.is_recording() and autograd.is_training()
        with autograd.pause():
            assert not autograd.is_recording() and not autograd.is_training()
            constants = [x * 1, x[:]]
            with autograd.record(train_mode=False):
                resumed = x * 100
        loss = nd.sum(x * constants[0] + x * constants[1] + x * detached + resumed) + 1000 * earlier_view[0]
    assert not autograd.is_recording() and not (x * 2).is_tracked
    loss.backward()
    assert x.grad.tolist() == [106, 1109]


def test_a_branch_that_is_not_taken_gives_zero():
    x = attached([-1.0, 4.0])
    with autograd.record():
        roots = nd.sqrt(x)
        cleared = nd.sqrt(x)
        cleared[0] = 0
        loss = nd.sum(nd.where(x > 0, roots, 0)) + nd.sqrt(x)[1] + nd.sum(cleared)
    loss.backward()
    assert x.grad.tolist() == [0, 0.75]


def test_higher_derivatives(device):
    x = attached([0.5, 2.0], device=device)
    with autograd.record():
        y = nd.sin(x) * x
        for _ in range(3):
            y = autograd.grad(y, x, nd.ones_like(y), create_graph=True)
    at = np.array([0.5, 2.0])
    np.testing.assert_allclose(y.to_numpy(), -3 * np.sin(at) - at * np.cos(at))
    assert x.grad is None
    y.backward([1, 1])
    np.testing.assert_allclose(x.grad.to_numpy(), -4 * np.cos(at) + at * np.sin(at))


def test_gradients_of_results_and_of_several_heads():
    x, unused = attached([1.0, 2.0]), attached([0.0])
    with autograd.record():
        h = x * 3
        heads = [nd.sum(h * h), h]
    grads = autograd.grad(heads, [h, x, unused], [None, [1, 10]], retain_graph=True)
    assert [g.tolist() for g in grads] == [[7, 22], [21, 66], [0]]
    autograd.backward(heads, [2, [0, 0]])
    assert x.grad.tolist() == [36, 72]


def test_embeddings_get_rows(device):
    table, dense = attached(np.ones((6, 2)), "add", device=device), attached(np.ones((6, 2)), device=device, dense=True)
    for step in range(1, 4):
        with autograd.record():
            loss = sum(nd.sum(t[[1, 4]] * 2) + nd.sum(nd.take(t, [1], axis=0)) for t in (table, dense))
        loss.backward()
        assert table.grad.layout == ("row_sparse" if step < 3 else "dense")
        assert nd.to_dense(table.grad)[:, 0].tolist() == [0, 3 * step, 0, 0, 2 * step, 0]
        assert dense.grad[:, 0].tolist() == [0, 3, 0, 0, 2, 0]


def test_rows_are_applied_in_place():
    table = attached(np.ones((3, 2)))
    with autograd.record():
        loss = nd.sum(table[[2, 2]])
    loss.backward()
    table -= 0.25 * table.grad
    assert table[:, 0].tolist() == [1, 1, 0.5]
    table += table.grad
    assert table[:, 0].tolist() == [1, 1, 2.5]


def test_moving_between_devices(device):
    x = attached([1.0, 2.0])
    with autograd.record():
        loss = nd.sum(nd.astype(nd.asarray(x, device=device, copy=True), nd.float32) ** 2)
    loss.backward()
    assert (x.grad.tolist(), x.grad.device, x.grad.dtype) == ([2, 4], "cpu", nd.float64)


def test_graphs_and_sequences_are_recorded():
    x, symbol = attached([[1.0], [2.0], [3.0]]), nd.input("x", (3, 1))
    graph = nd.Graph([nd.sum(symbol * symbol)])
    with autograd.record():
        loss = graph.run({symbol: x})[0] + nd.sum(nd.Sequences(x, [2, 1]).last())
    loss.backward()
    assert nd.to_dense(x.grad).tolist() == [[2], [5], [7]]


class Scaled(autograd.Function):
    """exp(x) * factor, and the integer parts of x."""

    def forward(self, x, factor):
        y = nd.asarray(np.exp(x.to_numpy()) * factor)
        self.save_for_backward(y, "label")
        return y, nd.astype(x, nd.int64)

    def backward(self, dy, _):
        y, label = self.saved_tensors
        assert label == "label"
        return dy * y, None


def test_custom_gradients():
    x, function = attached([0.0, 1.0]), Scaled()
    with autograd.record():
        y, whole = function(x, 2)
        loss = nd.sum(y + function(x, 3)[0])
        y[...] = 0
        slope = autograd.grad(loss, x, create_graph=True)
    slope.backward([1, 2])
    assert whole.tolist() == [0, 1] and not whole.is_tracked
    np.testing.assert_allclose(slope.to_numpy(), [5, 5 * np.e])
    np.testing.assert_allclose(x.grad.to_numpy(), [5, 10 * np.e])


def test_a_tape_lets_go_of_a_function():
    x, function = attached([0.0]), Scaled()
    gone = weakref.ref(function)
    gc.disable()
    try:
        with autograd.record():
            y, _ = function(x, 2)
        del function
        assert gone() is not None
        del y
        assert gone() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("give", "error", "text"),
    [
        (lambda dy: 1 / 0, ZeroDivisionError, "division"),
        (lambda dy: dy[:1], ValueError, "has shape"),
        (lambda dy: (dy, dy), ValueError, "2 gradients for 1"),
    ],
)
def test_a_custom_gradient_that_fails(give, error, text):
    class Wrong(autograd.Function):
        def forward(self, x):
            return x

        def backward(self, dy):
            return give(dy)

    x = attached([1.0, 2.0])
    with autograd.record():
        loss = nd.sum(Wrong()(x))
    with pytest.raises(error, match=text):
        loss.backward()
    with pytest.raises(Exception, match="last backward pass"):
        _ = x.grad
    with autograd.record():
        loss = nd.sum(x)
    loss.backward()
    assert x.grad.tolist() == [1, 1]


def test_mistakes_are_named():
    x = attached([1.0, 2.0])
    with pytest.raises(TypeError, match="only floats"):
        nd.arange(3).attach_grad()
    with pytest.raises(ValueError, match="grad_req"):
        x.attach_grad("sum")
    with pytest.raises(RuntimeError, match="nothing was recorded"):
        nd.sum(x).backward()
    with autograd.record():
        y = x * x
        loss, count, parts = nd.sum(y), nd.argmax(y), nd.sum(nd.to_csr(y[None])[2])
        for leave in (np.asarray, np.from_dlpack):
            with pytest.raises(BufferError, match="cannot be recorded"):
                leave(y)
        with pytest.raises(NotImplementedError, match="cannot be recorded"):
            nd.batch_from_dense(y, (1,))
        assert np.asarray(y.detach()).tolist() == y.to_numpy().tolist() == [1, 4]
    with pytest.raises(ValueError, match="not one element"):
        y.backward()
    with pytest.raises(ValueError, match=r"its gradient \(3\)"):
        y.backward([1, 2, 3])
    with pytest.raises(TypeError, match="only floats"):
        count.backward()
    with pytest.raises(NotImplementedError, match="to_csr has no gradient"):
        parts.backward()
    assert x.grad is None
    loss.backward()
    with pytest.raises(RuntimeError, match="has freed this tape"):
        loss.backward()
    assert x.grad.tolist() == [2, 4]


def test_the_gradient_of_a_failed_loss_fails():
    x = attached([1.0, 2.0])
    with autograd.record():
        loss = nd.sum(x) + nd.sum(nd.take(nd.ones(2), [5]))
    loss.backward()
    with pytest.raises(IndexError):
        x.grad.tolist()


def test_each_thread_has_its_own_modes():
    x, seen = attached([1.0]), []
    with autograd.record():
        thread = threading.Thread(target=lambda: seen.extend([autograd.is_recording(), (x * 2).is_tracked]))
        thread.start()
        thread.join()
    assert seen == [False, False]
