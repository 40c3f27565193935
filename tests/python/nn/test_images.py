"""Pooling, padding and resizing with seeded random settings, beside PyTorch and NumPy in float64."""

import math
import pickle

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, Draw, assert_same


def seeded(device, count=60):
    """A GPU compiles a kernel for each new layout, so it gets few."""
    return map(Draw, range(count if device == "cpu" else 1))


def assert_near(got, want, case, tolerance=1e-5):
    got, want = np.array(got.to_device("cpu")), np.asarray(want)
    assert got.shape == want.shape, case
    assert np.abs(got - want).max() <= tolerance * max(np.abs(want).max(), 1), case


def pooling(draw, torch, name):
    n = draw.integer(1, 3)
    theirs = getattr(torch.nn.functional, f"{name}{n}d")
    if name.startswith("adaptive"):
        size = [draw.integer(1, 6) for _ in range(n)]
        return [draw.integer(1, 12) for _ in range(n)], lambda x: getattr(nd, name)(x, size), lambda x: theirs(x, size)
    kernel = [draw.integer(1, 4) for _ in range(n)]
    settings = {
        "stride": [draw.integer(1, 3) for _ in range(n)] if draw.chance(0.8) else None,
        "padding": [draw.integer(0, k // 2) for k in kernel],
        "ceil_mode": draw.chance(),
    }
    settings |= {"dilation": draw.integer(1, 2)} if name == "max_pool" else {"count_include_pad": draw.chance()}
    extents = [k * settings.get("dilation", 1) + draw.integer(0, 24 // n) for k in kernel]
    return extents, lambda x: getattr(nd, name)(x, kernel, **settings), lambda x: theirs(x, kernel, **settings)


def resizing(draw, torch, mode):
    antialias = mode in ("linear", "cubic") and draw.chance(0.4)
    n = 2 if antialias or mode == "cubic" else draw.integer(1, 3)
    settings = {"antialias": antialias, "align_corners": draw.chance()} if mode in ("linear", "cubic") else {}
    extents = [draw.integer(3, 12) for _ in range(n)]
    size = [draw.integer(2, 16) for _ in range(n)] if draw.chance() else None
    # PyTorch's own paths disagree where a scale other than 1 or 2 leaves the extent as it is, or doubles it.
    scale = None if size else [draw.choice([0.7, 0.8, 1, 1.5, 2, 3.3]) for _ in range(n)]
    name = {"linear": ["linear", "bilinear", "trilinear"][n - 1], "cubic": "bicubic"}.get(mode, mode)
    return (
        extents,
        lambda x: nd.resize(x, size, scale=scale, mode=mode, **settings),
        lambda x: torch.nn.functional.interpolate(x, size, scale, name, **settings),
    )


def padding(draw, torch, mode):
    n = draw.integer(1, 3)
    widths = [(draw.integer(0, 2), draw.integer(0, 2)) for _ in range(n)]
    name = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return (
        [draw.integer(3, 6) for _ in range(n)],
        lambda x: nd.pad(x, [(0, 0), (0, 0), *widths], mode),
        lambda x: torch.nn.functional.pad(x, [side for pair in widths[::-1] for side in pair], name),
    )


CASES = (
    [(pooling, name) for name in ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool")]
    + [(resizing, mode) for mode in ("nearest", "nearest-exact", "linear", "cubic")]
    + [(padding, mode) for mode in ("constant", "edge", "reflect", "wrap")]
)


@pytest.mark.parametrize(("family", "name"), CASES)
def test_values_are_pytorchs(torch, device, family, name):
    for draw in seeded(device):
        extents, ours, theirs = family(draw, torch, name)
        dtype = draw.choice(["float32", "float32", "float64", "float16"])
        x = draw.pair((draw.integer(1, 2), draw.integer(1, 3), *extents), dtype, special=False)
        got = ours(x.nd.to_device(device))
        assert (got.dtype.name, got.device) == (dtype, device)
        assert_near(got, theirs(torch.tensor(x.np).double()), draw, 1e-3 if dtype == "float16" else 1e-5)


@pytest.mark.parametrize(("family", "name"), CASES)
def test_two_gradients_with_open_extents_are_pytorchs(torch, family, name):
    for draw in seeded("cpu", 8):
        extents, ours, theirs = family(draw, torch, name)
        dtype = draw.choice(["float32", "float64"])
        values = draw.generator.integers(-3, 3, (2, 2, *extents)).astype(dtype) / 2  # with ties
        x = nd.input("x", [None] * values.ndim, dtype)
        y = ours(x)
        first = nd.grad(nd.sum(nd.sin(y)), x)
        graph = pickle.loads(pickle.dumps(nd.Graph([y, first, nd.grad(nd.sum(first * first), x)])))

        leaf = torch.tensor(values).double().requires_grad_()
        want = [theirs(leaf)]
        want += torch.autograd.grad(want[0].sin().sum(), leaf, create_graph=True)
        want += torch.autograd.grad(want[1].square().sum(), leaf)
        for got, expected in zip(graph.run(x=values), want, strict=True):
            assert_near(got, expected.detach(), draw, 2e-5)


def test_uneven_padding_is_padding_first(torch, device):
    x = Draw(1).values((1, 2, 7, 9), "float32", special=False)
    functional, ours = torch.nn.functional, nd.asarray(x, device=device)
    padded = [functional.pad(torch.tensor(x).double(), (0, 1, 2, 0), value=value) for value in (-math.inf, 0)]
    assert_near(nd.max_pool(ours, 3, stride=2, padding=[(2, 0), (0, 1)]), functional.max_pool2d(padded[0], 3, 2), "max")
    assert_near(nd.avg_pool(ours, 3, stride=2, padding=[2, 0, 0, 1]), functional.avg_pool2d(padded[1], 3, 2), "avg")


def test_large_planes_and_integers_are_pooled(torch):
    x = Draw(2).values((1, 2, 70, 300), "int16")
    wide = torch.tensor(x).double()
    assert_same(nd.max_pool(x, 3, padding=1), torch.nn.functional.max_pool2d(wide, 3, padding=1).short())
    assert_near(nd.adaptive_avg_pool(x.astype("float32"), 1), wide.mean((2, 3), keepdim=True), "global")
    assert_near(nd.adaptive_avg_pool(x.astype("float32"), (None, 1)), wide.mean(3, keepdim=True), "rows")


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad_is_numpys(mode):
    for draw in seeded("cpu"):
        x = draw.pair([draw.integer(3, 5) for _ in range(draw.integer(1, 3))], draw.choice(DTYPES))
        widths = np.array([[draw.choice([-1, 0, 1, 2, 13]) for _ in range(2)] for _ in x.np.shape])
        kept = x.np[tuple(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in zip(x.np.shape, widths, strict=True))]
        value = {"constant_values": 1} if mode == "constant" else {}
        assert_same(nd.pad(x.nd, widths, mode, **value), np.pad(kept, np.maximum(widths, 0), mode, **value))


@pytest.mark.parametrize("widths", [2, (1,), (1, 2), ((1, 2),), ((1,), (2,)), ((0, 1), (2, 3))])
def test_widths_are_spelled_as_numpys(widths):
    x = np.arange(6).reshape(2, 3)
    assert_same(nd.pad(x, widths), np.pad(x, widths))


def test_onnx_settings():
    """Halfway between two elements, a cubic's weights are a / 8 and 1 / 2 - a / 8."""
    x = nd.asarray([10.0, 20.0, 40.0])
    cubic = {"mode": "cubic", "coordinates": "align_corners", "cubic_coefficient": -1}
    assert nd.resize(x, [5], **cubic).tolist() == [10, 12.5, 20, 31.25, 40]
    assert_near(nd.resize(x, [5], exclude_outside=True, **cubic), [10, 110 / 9, 20, 290 / 9, 40], "excluded")
    # A triangle of radius 2 at 0.5 has the weights 1, 3, 3 and 1.
    smooth = {"scale": [0.5], "mode": "linear", "coordinates": "half_pixel", "antialias": True}
    assert nd.resize(x, exclude_outside=False, **smooth).tolist() == [140 / 8]
    assert_near(nd.resize(x, exclude_outside=True, **smooth), [130 / 7], "antialiased")
    assert nd.resize(x, scale=[2], rounding="round_prefer_ceil").tolist() == [10, 20, 20, 40, 40, 40]
    assert nd.resize(x, scale=[0.5], mode="linear", coordinates="half_pixel_symmetric").tolist() == [20]
    assert nd.resize(nd.arange(40), scale=1.1, axes=0)[33] == 30


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: nd.max_pool(x, 2, stride=0), "max_pool: the stride is 0"),
        (lambda x: nd.avg_pool(x, 5), "avg_pool: a window of 5"),
        (lambda x: nd.avg_pool(x, 2, padding=[(1, 1)] * 3), "avg_pool: the padding"),
        (lambda x: nd.pad(x, 1, "mean"), "pad: the mode 'mean'"),
        (lambda x: nd.pad(x, (1, 2, 3)), "pad: the width"),
        (lambda x: nd.pad(x, [(1, 2)] * 2), "pad: there are 2 pairs"),
        (nd.resize, "resize: give either"),
        (lambda x: nd.resize(x, 2, mode="area"), "resize: the mode 'area'"),
        (lambda x: nd.resize(x, 2, align_corners=True, coordinates="asymmetric"), "resize: give either"),
        (lambda x: nd.resize(x[0, 0], 2), "resize: an array of rank 2"),
    ],
)
def test_bad_settings_are_named(call, text):
    with pytest.raises(ValueError, match=text):
        call(nd.zeros((1, 1, 4, 4)))
