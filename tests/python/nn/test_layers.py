"""Convolutions, linear layers and attention with seeded random settings, beside PyTorch in float64."""

import pickle

import ndengine as nd
import numpy as np
import pytest


def expect_close(got, want, limit=2e-4):
    got = np.asarray(nd.asarray(nd.astype(got, nd.float64), device="cpu"))
    want = np.asarray(want.detach()) if hasattr(want, "detach") else want
    assert got.shape == want.shape
    assert np.abs(got - want).max(initial=0) <= limit * np.abs(want).max(initial=0)


def seeds(device, count):
    return range(count if device == "cpu" else 4)


def expect_function(torch, device, ours, theirs, arrays, gradients):
    """In float32; with `gradients`, those of a weighted sum too, through a graph whose first extents are open."""
    inputs = [nd.asarray(a.astype(np.float32), device=device, copy=True) for a in arrays]
    tensors = [torch.tensor(a, requires_grad=True) for a in arrays]
    want = theirs(*tensors)
    expect_close(ours(*inputs), want)
    if not gradients:
        return
    weights = np.cos(np.arange(want.numel(), dtype=np.float32)).reshape(want.shape)
    symbols = [nd.input("x", (None, *a.shape[1:]) if i == 0 else a.shape, nd.float32) for i, a in enumerate(arrays)]
    graph = nd.Graph(nd.grad(nd.sum(ours(*symbols) * nd.asarray(weights, device=device)), symbols))
    (want * torch.tensor(weights)).sum().backward()
    for got, tensor in zip(graph.run(zip_symbols(symbols, inputs)), tensors, strict=True):
        expect_close(got, tensor.grad)


def zip_symbols(symbols, values):
    return dict(zip(symbols, values, strict=True))


def random_convolution(rng):
    """A third each are plain, depthwise, and fit for Winograd."""
    kind = rng.integers(3)
    axes = 2 if kind == 2 else rng.integers(1, 4)
    groups = int((rng.choice([1, 1, 2, 3]), rng.integers(3, 21), 1)[kind])
    channels = ((rng.integers(1, 40), rng.integers(1, 20)), (1, 1), rng.integers(16, 80, 2))[kind]
    kernel, stride, dilation = rng.integers(1, 5, axes), rng.integers(1, 4, axes), rng.choice([1, 1, 2, 3], axes)
    if kind == 2:
        kernel, stride, dilation = np.full(2, 3), np.ones(2, int), np.ones(2, int)
    padding = rng.integers(0, 4, (axes, 2))
    extents = np.maximum((kernel - 1) * dilation + 1 - padding.sum(1), 1) + rng.integers(
        0, (400, 66, 9)[axes - 1], axes
    )
    x = rng.standard_normal((rng.integers(1, 4), groups * channels[0], *extents))
    w = rng.standard_normal((groups * channels[1], channels[0], *kernel))
    return x, w, padding.tolist(), {"stride": stride.tolist(), "dilation": dilation.tolist(), "groups": groups}


def test_conv(torch, device):
    for seed in seeds(device, 150):
        rng = np.random.default_rng(seed)
        x, w, padding, settings = random_convolution(rng)
        if device != "cpu" and x.size * w.size > 1e7:
            continue
        conv = getattr(torch.nn.functional, f"conv{x.ndim - 2}d")
        sides = [side for pair in padding[::-1] for side in pair]
        expect_function(
            torch,
            device,
            lambda x, w, b, p=padding, s=settings: nd.conv(x, w, b, padding=p, **s),
            lambda x, w, b, f=conv, p=sides, s=settings: f(torch.nn.functional.pad(x, p), w, b, **s),
            [x, w, rng.standard_normal(len(w))],
            gradients=seed % 3 == 0,
        )


def test_conv_transpose(torch, device):
    for seed in seeds(device, 60):
        rng = np.random.default_rng(seed)
        axes, groups = rng.integers(1, 4), int(rng.integers(1, 4))
        kernel, stride, dilation = rng.integers(1, 6, axes), rng.integers(1, 5, axes), rng.integers(1, 4, axes)
        settings = {"stride": stride, "dilation": dilation, "output_padding": rng.integers(0, stride)}
        settings["padding"] = rng.integers(0, (kernel - 1) * dilation // 2 + 1)
        settings = {name: value.tolist() for name, value in settings.items()} | {"groups": groups}
        x = rng.standard_normal((2, groups * rng.integers(1, 4), *rng.integers(1, 6, axes)))
        w = rng.standard_normal((x.shape[1], rng.integers(1, 4), *kernel))
        theirs = getattr(torch.nn.functional, f"conv_transpose{axes}d")
        expect_function(
            torch,
            device,
            lambda *given, s=settings: nd.conv_transpose(*given, **s),
            lambda *given, f=theirs, s=settings: f(*given, **s),
            [x, w, rng.standard_normal(groups * w.shape[1])],
            gradients=seed % 2 == 0,
        )


def test_an_infinity_reaches_only_its_own_windows():
    x, w = np.ones((1, 16, 12, 12), np.float32), np.ones((16, 16, 3, 3), np.float32)
    x[0, 3, 5, 6] = np.inf
    want = np.full((1, 16, 10, 10), 144.0)
    want[:, :, 3:6, 4:7] = np.inf
    assert np.array_equal(nd.conv(x, w), want)


def test_linear(torch, device):
    for seed in seeds(device, 80):
        rng = np.random.default_rng(seed)
        rows, out, depth = rng.choice([1, 2, 5, 33, 200]), rng.integers(1, 300), rng.integers(1, 600)
        shapes = [(2, rows, depth)[seed % 2 :], (out, depth), (out,)]
        arrays = [rng.standard_normal(shape) for shape in shapes]
        expect_function(torch, device, nd.linear, torch.nn.functional.linear, arrays, gradients=seed % 5 == 0)


def rounded_to_blocks(x, bits):
    top = np.float32(2 ** (bits - 1) - 1)
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % 32)]).reshape(len(x), -1, 32)
    sizes = np.abs(blocks).max(-1, keepdims=True)
    return (np.rint(blocks / sizes * top).astype(float) * sizes / top).reshape(len(x), -1)[:, : x.shape[1]]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("bits", [False, None, 8, 4])
def test_weights_in_every_format(dtype, bits):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        rows, out, depth = rng.choice([1, 3, 4, 40]), rng.integers(1, 400), rng.integers(1, 700)
        x, bias = (rng.standard_normal(shape).astype(np.float32) for shape in [(rows, depth), out])
        w = nd.astype(rng.standard_normal((out, depth)), dtype)
        packed = w if bits is False else nd.pack(w, bits=bits)
        held = np.asarray(nd.astype(packed.unpack() if bits else w, nd.float64))
        seen = rounded_to_blocks(x, 2 * bits) if bits else x
        expect_close(nd.linear(x, packed, bias), seen @ held.T + bias, 2e-5)


@pytest.mark.parametrize("bits", [8, 4])
def test_blocks_at_the_ends_of_their_range(bits):
    """The largest sums, more rows than are rounded at once, and rows that are zero, tiny, huge or not finite."""
    w = np.ones((3, 4096), np.float32)
    w[1], w[2, ::32] = -1, -1
    packed = nd.pack(w, bits=bits)
    x = np.resize(np.float32([1, -1, 0, 1e-30, -1e30]), 63)[:, None] * np.ones(4096, np.float32)
    want = x.astype(float) @ np.asarray(packed.unpack(), float).T
    for row, value in [(5, np.inf), (6, -np.inf), (62, np.nan)]:
        x[row, 77], want[row] = value, np.nan
    np.testing.assert_allclose(np.asarray(nd.linear(x, packed)), want, rtol=1e-5)


@pytest.mark.parametrize("bits", [None, 8, 4])
def test_rows_of_packed_weights(device, bits):
    w = nd.astype(np.random.default_rng(0).standard_normal((37, 70)), nd.bfloat16)
    packed = nd.pack(nd.asarray(w, device=device), bits=bits)
    whole = np.float32(packed.unpack().tolist())
    for rows in [np.int8([[36, 0, 16], [-1, -37, 15]]), np.uint64(17), np.int32([])]:
        got = packed.unpack(nd.asarray(rows, device=device))
        assert (got.dtype, got.shape, got.tolist()) == (nd.float32, whole[rows].shape, whole[rows].tolist())
    for row in [37, -38]:
        with pytest.raises(IndexError, match=str(row)):
            packed.unpack(nd.asarray([row], device=device)).tolist()
    with pytest.raises(TypeError, match="not integers"):
        packed.unpack(nd.asarray([1.0], device=device))


@pytest.mark.parametrize(("bits", "limit"), [(None, 1e-6), (8, 0.015), (4, 0.13)])
def test_the_error_of_packing(device, bits, limit):
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(shape).astype(np.float32) for shape in [(8, 200), (70, 200)])
    packed = nd.pack(nd.asarray(w, device=device), bits=bits)
    got = np.asarray(nd.asarray(nd.linear(nd.asarray(x, device=device), packed), device="cpu"))
    assert np.linalg.norm(got - x @ w.T) < limit * np.linalg.norm(x @ w.T)
    assert packed.unpack().tolist() == nd.pack(w, bits=bits).unpack().tolist()


def test_packed_weights_are_a_value_that_a_graph_can_save():
    w = np.array([[8, -4, 2], [0, 0, 0], [1, np.inf, 3]], np.float32)
    packed = nd.pack(w, bits=4)
    w[:] = 7
    x = nd.input("x", (None, 3), nd.float32)
    y = nd.linear(x, pickle.loads(pickle.dumps(packed)))
    graph = pickle.loads(pickle.dumps(nd.Graph([y, *nd.grad(nd.sum(nd.linear(x, nd.pack(w[:2]))), [x])])))
    got, slope = graph.run(x=np.array([[1, 2, 127]], np.float32))
    np.testing.assert_array_equal(got, [[254, 0, np.nan]])
    assert slope.tolist() == [[14, 14, 14]]


def attend(torch, q, k, v, mask, causal, scale):
    group = q.shape[-3] // k.shape[-3]
    scores = q @ k.repeat_interleave(group, -3).mT * (scale or q.shape[-1] ** -0.5)
    seen = torch.ones(scores.shape, dtype=torch.bool)
    if causal:
        seen = seen.tril(k.shape[-2] - q.shape[-2])
    if mask is not None and mask.dtype == bool:
        seen = seen & torch.tensor(mask)
    elif mask is not None:
        scores = scores + torch.tensor(mask)
    weights = torch.where(seen, scores, -1e300).softmax(-1) * seen
    return weights @ v.repeat_interleave(group, -3)


def test_attention(torch, device):
    for seed in seeds(device, 150):
        rng = np.random.default_rng(seed)
        batch = tuple(rng.integers(1, 3, rng.integers(0, 3)))
        heads, group, depth, value_depth = (int(rng.integers(1, most)) for most in (3, 3, 70, 70))
        queries, keys = (int(rng.integers(1, rng.choice([4, 30, 300 if device == "cpu" else 40]))) for _ in range(2))
        shapes = [(heads * group, queries, depth), (heads, keys, depth), (heads, keys, value_depth)]
        noise = rng.standard_normal([extent if rng.random() < 0.6 else 1 for extent in (*batch, *shapes[0][:2], keys)])
        mask = [None, noise > -0.5, noise.astype(np.float32)][seed % 3]
        causal, scale = bool(rng.integers(2)), [None, 0.3][rng.integers(2)]
        ours = {"mask": None if mask is None else nd.asarray(mask, device=device), "causal": causal, "scale": scale}
        expect_function(
            torch,
            device,
            lambda *given, s=ours: nd.attention(*given, **s),
            lambda *given, s=(mask, causal, scale): attend(torch, *given, *s),
            [rng.standard_normal((*batch, *shape)) for shape in shapes],
            gradients=seed % 4 == 0 and keys > 4,
        )


@pytest.mark.parametrize(("dtype", "backward"), [(nd.float32, False), (nd.float64, False), (nd.float32, True)])
def test_attention_takes_memory_linear_in_the_steps(dtype, backward):
    symbol = nd.input("x", (1, None, 8), dtype)
    y = nd.attention(symbol, symbol, symbol)
    graph = nd.Graph(nd.grad(nd.sum(y), [symbol]) if backward else [y])

    def peak(steps):
        x = nd.ones((1, steps, 8), dtype=dtype)
        nd.wait_all()
        nd.reset_peak_memory()
        before = nd.memory_stats().live_bytes
        assert abs(float(nd.mean(graph.run(x=x)[0])) - 1) < 1e-4
        return nd.memory_stats().peak_live_bytes - before

    assert peak(4000) < 8 * peak(1000)
