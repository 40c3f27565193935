"""Compares a function with its twin in PyTorch's float64: eagerly, and in a graph with its first two gradients."""

import ndengine as nd
import numpy as np


def read(x):
    return np.asarray(nd.astype(x, nd.float64).to_device("cpu"))


def normal(generator, *shape):
    return generator.normal(size=shape).astype(np.float32)


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def assert_near(got, want, what, floor=0.0):
    want = want.numpy(force=True)
    assert (got.shape, got.dtype) == (want.shape, nd.float32), what
    bound = 2e-4 * np.abs(want).max(initial=floor)
    np.testing.assert_allclose(read(got), want, rtol=0, atol=bound, equal_nan=False, err_msg=what)


def their_gradients(torch, loss, tensors):
    if not loss.requires_grad:
        return [torch.zeros_like(tensor) for tensor in tensors]
    return torch.autograd.grad(loss, tensors, create_graph=True, materialize_grads=True)


def compare(torch, ours, theirs, values, *, device="cpu", orders=2, open_shape=lambda i, shape: (None,) * len(shape)):
    """`values` are NumPy arrays, and the float32 ones get gradients. A GPU is spared the second."""
    varied = [i for i, value in enumerate(values) if value.dtype == np.float32]
    arrays = [nd.asarray(value, device=device) for value in values]
    tensors = [
        torch.tensor(v.astype(np.float64) if i in varied else v, requires_grad=i in varied)
        for i, v in enumerate(values)
    ]
    wanted = listed(theirs(*tensors))
    for got, want in zip(listed(ours(*arrays)), wanted, strict=True):
        assert_near(got, want, "eager")

    symbols = [nd.input(f"x{i}", open_shape(i, array.shape), array.dtype) for i, array in enumerate(arrays)]
    results = listed(ours(*symbols))
    generator = np.random.default_rng(0)
    for order in range(1 + (orders if device == "cpu" else min(orders, 1))):
        if order > 0:
            weights = [normal(generator, *want.shape) for want in wanted]
            loss = sum(nd.sum(y * nd.asarray(w, device=device)) for y, w in zip(results, weights, strict=True))
            results = nd.grad(loss, [symbols[i] for i in varied])
            loss = sum((y * torch.tensor(w)).sum() for y, w in zip(wanted, weights, strict=True))
            wanted = their_gradients(torch, loss, [tensors[i] for i in varied])
        graph = nd.Graph([*results, *symbols])
        for i, (got, want) in enumerate(zip(graph.run(dict(zip(symbols, arrays, strict=True))), wanted, strict=False)):
            # A gradient may cancel to nothing from terms of about 1.
            assert_near(got, want, f"order {order}, result {i}", floor=0.1 * (order > 0))
