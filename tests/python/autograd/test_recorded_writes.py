"""Random programs of views and writes. NumPy runs each on complex numbers, whose imaginary part is the derivative."""

import random

import ndengine as nd
import numpy as np
import pytest
from ndengine import autograd

PROGRAMS = 60
TINY = 1e-30


def some_view(xp, draw, x):
    for _ in range(draw.randint(0, 2)):
        kind = draw.choice(["slice", "slice", "turn", "row", "new"])
        if kind == "slice":
            starts = [draw.randrange(extent) if draw.random() < 0.5 else None for extent in x.shape]
            x = x[(*(slice(start, None, draw.choice([1, 1, 2, -1])) for start in starts), ...)]
        elif kind == "turn":
            x = x.T
        elif kind == "row" and x.ndim > 0:
            x = x[draw.randrange(x.shape[0]), ...]
        elif kind == "new":
            x = x[None]
    return x


def shaped(xp, draw, x, shape, constant):
    """Some of x's elements, in that shape or one that broadcasts to it."""
    if x.shape == shape and draw.random() < 0.8:
        return x
    shape = tuple(extent if draw.random() < 0.8 else 1 for extent in shape)
    picks = np.array([draw.randrange(x.size) for _ in range(int(np.prod(shape)))]).reshape(shape)
    return xp.reshape(xp.take(xp.reshape(x, (-1,)), constant(picks.ravel()), axis=0), shape)


def run_program(xp, seed, leaves, constant):
    draw = random.Random(seed)
    unwritten = constant(np.ones((3, 4), complex if xp is np else float))
    arrays = [*leaves, leaves[0] * 0.5, unwritten, unwritten[1:], xp.reshape(leaves[1] + 1, (2, 6))]
    for _ in range(14):
        x, other = some_view(xp, draw, draw.choice(arrays)), some_view(xp, draw, draw.choice(arrays))
        y = shaped(xp, draw, other, x.shape, constant)
        kind = draw.choice(
            ["view", "formula", "spread", "assign", "constant", "add", "scale", "rows", "mask", "add_at"]
        )
        rows = constant(np.array([draw.randrange(x.shape[0]) for _ in range(x.shape[0])])) if x.ndim else None
        if kind == "view":
            arrays.append(x)
        elif kind == "formula":
            arrays.append(xp.asarray(xp.sin(x) * y))
        elif kind == "spread":
            arrays.append(xp.asarray(xp.sin(xp.broadcast_to(x, (2, *x.shape)))))
        elif kind == "assign":
            x[...] = y.copy() if xp is np else y
        elif kind == "constant":
            x[...] = 0.25
        elif kind == "add":
            x += xp.cos(y)
        elif kind == "scale":
            x *= xp.sin(y)
        elif kind == "rows" and x.ndim:
            x[rows] = xp.sin(y)
        elif kind == "mask" and x.ndim:
            x[constant(np.arange(x.size).reshape(x.shape) % 3 == 0)] = xp.sum(y) / y.size
        elif kind == "add_at" and x.ndim:
            (np.add.at if xp is np else nd.add_at)(x, rows, xp.sin(y))
    weights = [constant(np.cos(np.arange(x.size) + i).reshape(x.shape)) for i, x in enumerate(arrays)]
    return sum(xp.sum(xp.sin(x) * weight) for x, weight in zip(arrays, weights, strict=True))


def slope(seed, points, directions):
    leaves = [point + TINY * 1j * direction for point, direction in zip(points, directions, strict=True)]
    return run_program(np, seed, leaves, np.array).imag / TINY


def attached(seed, points, device):
    """One is row-major, and the other has gaps, or is transposed or reversed."""
    if device != "cpu" and seed % 15 != 1:
        pytest.skip("each program needs its own kernels compiled")
    leaves = [nd.asarray(points[0], device=device, copy=True), nd.zeros((8, 8), device=device)]
    leaves[1] = [leaves[1][:3, :4], leaves[1][1::2, 5:].T, leaves[1][2::-1, ::-2], nd.zeros((4, 3), device=device).T][
        seed % 4
    ]
    leaves[1][...] = nd.asarray(points[1], device=device)
    for leaf in leaves:
        leaf.attach_grad(dense=seed % 2 == 0)
    return leaves


def along(grads, directions):
    return sum(np.sum(nd.to_dense(g).to_numpy() * direction) for g, direction in zip(grads, directions, strict=True))


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_first_derivatives(seed, device):
    points, *tries = np.random.default_rng(seed).standard_normal((3, 2, 3, 4))
    leaves = attached(seed, points, device)
    with autograd.record():
        loss = run_program(nd, seed, leaves, lambda x: nd.asarray(x, device=device, copy=True))
    loss.backward()
    for directions in tries:
        grads = [nd.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves]
        assert along(grads, directions) == pytest.approx(slope(seed, points, directions), rel=1e-9, abs=1e-10)


@pytest.mark.parametrize("seed", range(PROGRAMS, PROGRAMS * 3 // 2))
def test_second_derivatives(seed, device):
    points, first, second = np.random.default_rng(seed).standard_normal((3, 2, 3, 4))
    leaves = attached(seed, points, device)
    with autograd.record():
        variables = [leaf * 1 for leaf in leaves]
        loss = run_program(nd, seed, variables, lambda x: nd.asarray(x, device=device, copy=True))
        grads = autograd.grad(loss, leaves, create_graph=True)
        rate = sum(nd.sum(g * nd.asarray(way, device=device)) for g, way in zip(grads, first, strict=True))
    step = 1e-6
    want = (slope(seed, points + step * second, first) - slope(seed, points - step * second, first)) / (2 * step)
    got = along(autograd.grad(rate, leaves), second) if rate.is_tracked else 0
    assert got == pytest.approx(want, rel=1e-5, abs=1e-6)
