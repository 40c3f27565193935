"""Faster ways to a result, against the plain way or NumPy."""

import ndengine as nd
import numpy as np
import pytest


def any_floats(rng, count):
    return rng.integers(0, 2**32, count, np.uint32).view(np.float32)


@np.errstate(all="ignore")
def test_division_by_one_value_is_rounded_exactly():
    rng = np.random.default_rng(1)
    scales = np.float32(2) ** rng.integers(-70, 70, (2, 2000, 1)).astype(np.float32)
    x, y = (1 + rng.random((2000, 400), np.float32)) * scales[0], (-1 - rng.random((2000, 1), np.float32)) * scales[1]
    x[::3, 200:] = any_floats(rng, (667, 200))
    x[1::7, 70], x[2::7, 3], y[:4, 0] = -0.0, np.inf, [0, np.inf, np.nextafter(np.float32(2), 0), 1e-44]
    got, want = np.asarray(nd.asarray(x) / nd.asarray(y)), x / y
    assert np.array_equal(got, want, equal_nan=True)
    assert np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@np.errstate(all="ignore")
def test_log_of_every_kind_of_float():
    x = np.concatenate([any_floats(np.random.default_rng(2), 100_000), np.linspace(0, 4, 100_001, dtype=np.float32)])
    x[:5] = [-0.0, np.inf, -np.inf, 1e-45, np.finfo(np.float32).max]
    got, want = np.asarray(nd.log(nd.asarray(x))), np.log(x.astype(np.float64))
    np.testing.assert_allclose(got, want, rtol=4 * 2.0**-24, atol=0)
    assert np.array_equal(np.asarray(nd.log(nd.asarray(x[1:50]))), got[1:50], equal_nan=True)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "min", "argmax", "argmin", "any", "count_nonzero"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float16", "float32", "float64"])
def test_a_short_line_reduces_to_the_bits_of_a_strided_one(name, dtype):
    rng = np.random.default_rng(3)
    for count in (15, 16, 17, 100, 1000, 1024):
        values = np.abs(rng.normal(1, 2, count)).astype(dtype)
        strided = nd.asarray(np.repeat(values, 2), copy=True)[::2]
        got, want = (np.asarray(getattr(nd, name)(x)) for x in (nd.asarray(values, copy=True), strided))
        assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())


def test_small_shared_operands_are_read_at_the_call_and_the_rest_fuses():
    points, centres = np.arange(3000.0).reshape(1000, 3), np.arange(600.0).reshape(200, 3)
    want = ((points[:, None] - centres) ** 2).sum(-1)
    nd.wait_all()
    nd.reset_peak_memory()
    before = nd.memory_stats().live_bytes
    differences = nd.asarray(points)[:, None] - nd.asarray(centres)
    points[...] = centres[...] = -1
    assert np.array_equal(nd.sum(differences * differences, axis=-1), want)
    assert nd.memory_stats().peak_live_bytes - before < 2 * want.nbytes
