"""Reductions, running totals, products and normalisations, against NumPy in float64."""

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, FLOATS, NUMBERS, assert_close, assert_same, draws
from hypothesis import given

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def reduction(draw, dtypes=DTYPES, min_extent=0, special=True):
    x = draw.pair(draw.shape(min_extent=min_extent), draw.choice(dtypes), special)
    return x, {"axis": draw.axes(x.np.ndim), "keepdims": draw.chance()}


def float_dtype(x):
    return x.dtype if x.dtype.kind == "f" else np.dtype(np.float64)


def ulps_of_sum(dtype, count):
    """Narrow floats add up in float64 and round once; float64 itself, here and in NumPy, rounds at each step."""
    return 4 + count if np.dtype(dtype) == np.float64 else 1


@pytest.mark.parametrize("name", ["min", "max", "any", "all", "count_nonzero"])
@given(draw=draws)
def test_exact_reductions(name, draw):
    x, options = reduction(draw, min_extent=name in ("min", "max"))
    assert_same(getattr(nd, name)(x.nd, **options), getattr(np, name)(x.np, **options))


@pytest.mark.parametrize("name", ["argmin", "argmax"])
@given(draw=draws)
def test_positions_of_extremes(name, draw):
    x, options = reduction(draw, min_extent=1)
    if isinstance(options["axis"], tuple):
        options["axis"] = None
    assert_same(getattr(nd, name)(x.nd, **options), getattr(np, name)(x.np, **options))


@pytest.mark.parametrize("name", ["sum", "prod"])
@given(draw=draws)
def test_integer_totals_wrap(name, draw):
    x, options = reduction(draw, [dtype for dtype in DTYPES if dtype not in FLOATS])
    options["dtype"] = draw.choice([None, None, "int16", "uint32"])
    assert_same(getattr(nd, name)(x.nd, **options), getattr(np, name)(x.np, **options))


@pytest.mark.parametrize("name", ["sum", "mean"])
@given(draw=draws)
def test_float_sums(name, draw):
    x, options = reduction(draw, FLOATS if name == "sum" else DTYPES, special=False)
    reference, wide, dtype = getattr(np, name), x.np.astype(np.float64), float_dtype(x.np)
    scale = reference(np.abs(wide), **options) * (1 if dtype == np.float64 else 1e-6)
    got = getattr(nd, name)(x.nd, **options)
    assert_close(got, reference(wide, **options), dtype, ulps_of_sum(dtype, wide.size), scale)


def near_one(draw, shape):
    return draw.laid_out(np.asarray(draw.generator.uniform(0.99, 1.01, shape)).astype(draw.choice(FLOATS)))


@given(draws)
def test_float_products(draw):
    x = near_one(draw, draw.shape())
    axis = draw.axes(x.np.ndim)
    want = np.prod(x.np.astype(np.float64), axis=axis)
    assert_close(nd.prod(x.nd, axis=axis), want, x.np.dtype, ulps_of_sum(x.np.dtype, x.np.size))


@pytest.mark.parametrize("name", ["var", "std"])
@given(draw=draws)
def test_spread(name, draw):
    x, options = reduction(draw, special=False)
    options["correction"] = draw.choice([0, 1])
    dtype, want = float_dtype(x.np), getattr(np, name)(x.np.astype(np.float64), **options)
    assert_close(getattr(nd, name)(x.nd, **options), want, dtype, 1 + ulps_of_sum(dtype, x.np.size))


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
@given(draw=draws)
def test_running_totals(name, draw):
    shape = draw.shape(min_rank=1)
    x = near_one(draw, shape) if draw.chance() else draw.pair(shape, draw.choice(DTYPES[len(FLOATS) :]))
    options = {"axis": None if len(shape) == 1 else draw.axis(len(shape)), "include_initial": draw.chance()}
    if x.np.dtype.kind == "f":
        want = getattr(np, name)(x.np.astype(np.float64), **options)
        assert_close(getattr(nd, name)(x.nd, **options), want, x.np.dtype, ulps_of_sum(x.np.dtype, x.np.size))
    else:
        options["dtype"] = draw.choice([None, "int32"])
        assert_same(getattr(nd, name)(x.nd, **options), getattr(np, name)(x.np, **options))


@given(draws)
def test_diff(draw):
    shape, dtype = draw.shape(min_rank=1), draw.choice(DTYPES)
    x, axis, n = draw.pair(shape, dtype), draw.integer(0, len(shape) - 1), draw.integer(1, 3)
    end_shape = (*shape[:axis], 2, *shape[axis + 1 :])
    ends = {name: draw.pair(end_shape, dtype) for name in ("prepend", "append") if draw.chance()}
    got = nd.diff(x.nd, axis=axis, n=n, **{name: end.nd for name, end in ends.items()})
    assert_same(got, np.diff(x.np, axis=axis, n=n, **{name: end.np for name, end in ends.items()}))


def check_product(name, a, b, **options):
    got, reference = getattr(nd, name)(a.nd, b.nd, **options), getattr(np, name)
    dtype = np.result_type(a.np, b.np)
    if dtype.kind != "f":
        assert_same(got, reference(a.np, b.np, **options))
        return
    wide = a.np.astype(np.float64), b.np.astype(np.float64)
    ulps = 2 if dtype == np.float16 else 32
    assert_close(got, reference(*wide, **options), dtype, ulps, reference(*map(np.abs, wide), **options))


def factors(draw, *shapes):
    dtype = draw.choice(NUMBERS)
    return [draw.pair(shape, dtype if draw.chance(0.8) else draw.choice(NUMBERS), False) for shape in shapes]


@given(draws)
def test_matmul(draw):
    m, k, n = (draw.choice([0, 1, 3, 17, 47, 49, 130, 130]) for _ in range(3))
    left, right = draw.choice([(m, k), (m, k), (k,), (2, 1, m, k)]), draw.choice([(k, n), (k, n), (k,), (3, k, n)])
    a, b = factors(draw, left, right)
    check_product("matmul", a, b)
    assert_same(a.nd @ b.nd, nd.matmul(a.nd, b.nd))


@given(draws)
def test_tensordot(draw):
    m, j, k, n = (draw.choice([1, 2, 5, 33]) for _ in range(4))
    check_product("tensordot", *factors(draw, (m, j, k), (j, k, n)), axes=2)
    check_product("tensordot", *factors(draw, (j, m, k), (k, n, j)), axes=([0, -1], [2, 0]))
    check_product("tensordot", *factors(draw, (m, j), (n,)), axes=0)


@given(draws)
def test_vecdot(draw):
    shape = draw.shape(min_rank=1)
    axis = draw.integer(-len(shape), -1)
    check_product("vecdot", *factors(draw, shape, shape[axis:]), axis=axis)


def logsumexp(x, **options):
    top = np.max(x, axis=options["axis"], keepdims=True)
    return np.log(np.sum(np.exp(x - top), **options)) + np.max(x, **options)


@given(draws)
def test_softmax_and_its_logarithm(draw):
    x = draw.pair(draw.shape(min_rank=1, min_extent=1), draw.choice(FLOATS), special=False)
    axis, wide = draw.axis(x.np.ndim), x.np.astype(np.float64)
    logarithm = wide - logsumexp(wide, axis=axis, keepdims=True)
    # Taking off the largest element rounds, by an error that grows with the distance from it.
    ulps = 8 + 2 * np.abs(wide).max() + (x.np.dtype == np.float64) * wide.shape[axis]
    assert_close(nd.softmax(x.nd, axis=axis), np.exp(logarithm), x.np.dtype, ulps)
    assert_close(nd.log_softmax(x.nd, axis=axis), logarithm, x.np.dtype, ulps, scale=1)


@given(draws)
def test_logsumexp(draw):
    x, options = reduction(draw, FLOATS, min_extent=1, special=False)
    want = logsumexp(x.np.astype(np.float64), **options)
    assert_close(nd.logsumexp(x.nd, **options), want, x.np.dtype, 8 + ulps_of_sum(x.np.dtype, x.np.size), scale=1)


@given(draws)
def test_layer_norm(draw):
    shape, dtype = draw.shape(min_rank=1, min_extent=1), draw.choice(FLOATS)
    x, weight, bias = (draw.pair(extents, dtype, special=False) for extents in (shape, shape[-1:], shape[-1:]))
    wide = x.np.astype(np.float64)
    spread = np.sqrt(wide.var(-1, keepdims=True) + 0.25)
    normal = (wide - wide.mean(-1, keepdims=True)) / spread
    scale, ulps = np.abs(wide).max(-1, keepdims=True) / spread, 4 + ulps_of_sum(dtype, shape[-1])
    assert_close(nd.layer_norm(x.nd, epsilon=0.25), normal, dtype, ulps, scale)
    got = nd.layer_norm(x.nd, weight.nd, bias.nd, epsilon=0.25)
    assert_close(got, normal * weight.np + bias.np, dtype, ulps, scale * np.abs(weight.np) + np.abs(bias.np))
