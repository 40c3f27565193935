"""RMS, batch and group norms and rotary embedding beside PyTorch, on seeded random settings."""

import ndengine as nd
import numpy as np
import pytest
from torch_twins import compare, normal, read


def generators(device, count):
    return [np.random.default_rng(seed) for seed in range(count if device == "cpu" else 1)]


def extents(generator, least, most):
    return generator.integers(1, 6, generator.integers(least, most + 1)).tolist()


def test_rms_norm(torch, device):
    for g in generators(device, 30):
        n, epsilon = int(g.choice([3, 23, 24, 37, 576, 1500])), float(g.choice([0, 1e-5, 0.5]))
        compare(
            torch,
            lambda x, w, e=epsilon: nd.rms_norm(x, w, epsilon=e),
            lambda x, w, e=epsilon: torch.nn.functional.rms_norm(x, w.shape, w, e),
            [normal(g, *extents(g, 0, 3), n) + 1, normal(g, n)],
            device=device,
        )


@pytest.mark.parametrize("n", [5, 37])
def test_rms_norm_at_the_ends_of_float32(device, n):
    row = np.linspace(1, 2, n)
    x = np.stack([row * 1e38, row * 1e-38, row * 1e-42, np.where(row == row[-2], np.inf, row)]).astype(np.float32)
    wide = x.astype(np.float64)
    with np.errstate(invalid="ignore"):
        want = wide / np.sqrt(np.mean(wide * wide, axis=-1, keepdims=True))
    np.testing.assert_allclose(read(nd.rms_norm(nd.asarray(x, device=device), epsilon=0)), want, rtol=4e-7)


def test_rms_norm_has_pytorchs_default_epsilon(torch):
    for x in (torch.tensor([1e-4, 3e-4]), torch.tensor([1e-8, 3e-8], dtype=torch.float64)):
        np.testing.assert_allclose(read(nd.rms_norm(x.numpy())), torch.nn.functional.rms_norm(x, (2,)), rtol=1e-6)


def test_batch_norm(torch, device):
    def by_definition(x, *settings):
        mean, variance, weight, bias = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in settings)
        y = (x - mean) / torch.sqrt(variance + 0.01) * weight + bias
        torch.testing.assert_close(y, torch.nn.functional.batch_norm(x, *(v.detach() for v in settings), eps=0.01))
        return y

    for g in generators(device, 15):
        shape = extents(g, 2, 5)
        mean, spread, weight, bias = normal(g, 4, shape[1])
        values = [normal(g, *shape), mean, spread**2, weight, bias]
        compare(
            torch,
            lambda *v: nd.batch_norm(*v, epsilon=0.01),
            by_definition,
            values,
            device=device,
            orders=2 * (device == "cpu"),
        )


def test_group_norm(torch, device):
    for g in generators(device, 20):
        groups, each = g.integers(1, 5, 2).tolist()
        shape = [int(g.integers(2, 4)), groups * each, *extents(g, 0, 3)]
        compare(
            torch,
            lambda x, w, b, n=groups: nd.group_norm(x, n, w, b, epsilon=0.01),
            lambda x, w, b, n=groups: torch.nn.functional.group_norm(x, n, w, b, 0.01),
            [normal(g, *shape) + 2, *normal(g, 2, shape[1])],
            device=device,
            orders=2 * (device == "cpu"),
        )


def by_complex_product(torch, x, cos, sin, interleaved):
    n = cos.shape[-1]
    a, b = (x[..., 0 : 2 * n : 2], x[..., 1 : 2 * n : 2]) if interleaved else (x[..., :n], x[..., n : 2 * n])
    turned = torch.complex(a, b) * torch.complex(cos, sin)
    pairs = torch.stack([turned.real, turned.imag], dim=-1 if interleaved else -2).flatten(-2)
    return torch.cat([pairs, x[..., 2 * n :]], dim=-1)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_with_heads_and_steps_transposed(torch, device, interleaved):
    for g in generators(device, 15):
        batch, steps, heads = extents(g, 3, 3)
        pairs, rest = int(g.choice([1, 3, 8, 13, 32])), int(g.choice([0, 0, 1, 6]))
        leading = [(), (1,), (batch, 1), (heads,)][g.integers(4)]
        compare(
            torch,
            lambda x, c, s: nd.rotary_embedding(nd.moveaxis(x, 1, 2), c, s, interleaved=interleaved),
            lambda x, c, s: by_complex_product(torch, x.transpose(1, 2), c, s, interleaved),
            [normal(g, batch, steps, heads, 2 * pairs + rest), *normal(g, 2, *leading, steps, pairs)],
            device=device,
            orders=2 * (device == "cpu"),
        )


@pytest.mark.parametrize("dtype", [nd.float16, nd.bfloat16])
def test_halves_are_computed_in_float32(dtype):
    g = np.random.default_rng(0)
    x, w, angles = (nd.astype(nd.asarray(normal(g, *shape)), dtype) for shape in [(2, 6, 6), (6,), (6, 3)])
    for function in (
        lambda x: nd.rms_norm(x, w),
        lambda x: nd.batch_norm(x, w, abs(w), w, w),
        lambda x: nd.group_norm(x, 2, w, w),
        lambda x: nd.rotary_embedding(x, angles, -angles),
    ):
        assert function(x).dtype == dtype
        assert read(function(x)).tolist() == read(nd.astype(function(nd.astype(x, nd.float32)), dtype)).tolist()
        symbol = nd.input("x", x.shape, dtype)
        assert nd.Graph([nd.grad(nd.sum(function(symbol)), symbol)]).run(x=x)[0].dtype == dtype
