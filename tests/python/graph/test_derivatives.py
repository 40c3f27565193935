"""First and second derivatives against mpmath, where finite differences at mild values would show nothing."""

import itertools
import math
import random

import mpmath as mp
import ndengine as nd
import numpy as np
import pytest

INF, NAN = math.inf, math.nan
DTYPES = [nd.float64, nd.float32, nd.float16, nd.bfloat16]


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workprec(200):
        yield


def read(x):
    return np.asarray(nd.astype(nd.to_dense(x), nd.float64).to_device("cpu"))


def run(outputs, x, value):
    return [read(result) for result in nd.Graph(outputs).run({x: value})]


def gradient(function, value, dtype=nd.float64, device="cpu"):
    value = nd.asarray(value, dtype=dtype, device=device)
    x = nd.input("x", value.shape, dtype)
    return run(nd.grad(nd.sum(function(x)), x), x, value)[0]


def derivatives(function, points, dtype=nd.float64, device="cpu"):
    """For a function of each row: the points as rounded, and at each its gradient and its Hessian."""
    value = nd.asarray(points, dtype=dtype, device=device)
    x = nd.input("x", (None, value.shape[1]), dtype)
    first = nd.grad(nd.sum(function(x)), x)
    first, *rows = run([first, *(nd.grad(nd.sum(first[:, i]), x) for i in range(value.shape[1]))], x, value)
    return read(value), first, np.stack(rows, axis=1)


def is_close(got, want, dtype, scale=0, ulps=8):
    """`scale` is the size of what may cancel. Beyond the dtype's range, infinity and 0 are right."""
    info = nd.finfo(dtype)
    if math.isinf(got):
        return want * math.copysign(1, got) > info.max * (1 - ulps * info.eps)
    ulps = ulps if info.bits > 16 else 2
    return mp.isfinite(want) and abs(got - want) <= ulps * info.eps * max(abs(want), scale) + 4 * info.smallest_normal


def sizes(dtype, seed, count=24):
    """From the least normal number to the greatest, with many of the sizes at which functions level off."""
    info, draw = nd.finfo(dtype), random.Random(seed)
    span = math.log(info.smallest_normal), math.log(info.max)
    drawn = [math.exp(draw.uniform(*bounds)) for bounds in (span, (-4, 4)) for _ in range(count)]
    return [info.smallest_normal, 1 - info.eps, 1.0, 1 + info.eps, 2.0, 20.0, 40.0, 80.0, 300.0, info.max, *drawn]


def density(x):
    return mp.npdf(x) if abs(x) < 100 else mp.mpf(0)


def root(x):
    return mp.sqrt(x)


# The domain, and the two derivatives as in any table of them.
ALL, POSITIVE, UNIT = (-INF, INF), (0, INF), (-1, 1)
UNARY = {
    "square": (ALL, lambda x: 2 * x, lambda x: 2),
    "sqrt": (POSITIVE, lambda x: 1 / (2 * root(x)), lambda x: -1 / (4 * x * root(x))),
    "reciprocal": (ALL, lambda x: -1 / x**2, lambda x: 2 / x**3),
    "exp": (ALL, mp.exp, mp.exp),
    "expm1": (ALL, mp.exp, mp.exp),
    "log": (POSITIVE, lambda x: 1 / x, lambda x: -1 / x**2),
    "log2": (POSITIVE, lambda x: 1 / (x * mp.ln2), lambda x: -1 / (x**2 * mp.ln2)),
    "log10": (POSITIVE, lambda x: 1 / (x * mp.ln10), lambda x: -1 / (x**2 * mp.ln10)),
    "log1p": ((-1, INF), lambda x: 1 / (1 + x), lambda x: -1 / (1 + x) ** 2),
    "sin": (ALL, mp.cos, lambda x: -mp.sin(x)),
    "cos": (ALL, lambda x: -mp.sin(x), lambda x: -mp.cos(x)),
    "tan": (ALL, lambda x: mp.sec(x) ** 2, lambda x: 2 * mp.tan(x) * mp.sec(x) ** 2),
    "asin": (UNIT, lambda x: 1 / root(1 - x * x), lambda x: x / root(1 - x * x) ** 3),
    "acos": (UNIT, lambda x: -1 / root(1 - x * x), lambda x: -x / root(1 - x * x) ** 3),
    "atan": (ALL, lambda x: 1 / (1 + x * x), lambda x: -2 * x / (1 + x * x) ** 2),
    "sinh": (ALL, mp.cosh, mp.sinh),
    "cosh": (ALL, mp.sinh, mp.cosh),
    "tanh": (ALL, lambda x: mp.sech(x) ** 2, lambda x: -2 * mp.tanh(x) * mp.sech(x) ** 2),
    "asinh": (ALL, lambda x: 1 / root(1 + x * x), lambda x: -x / root(1 + x * x) ** 3),
    "acosh": ((1, INF), lambda x: 1 / root(x * x - 1), lambda x: -x / root(x * x - 1) ** 3),
    "atanh": (UNIT, lambda x: 1 / (1 - x * x), lambda x: 2 * x / (1 - x * x) ** 2),
    "sigmoid": (ALL, lambda x: mp.sech(x / 2) ** 2 / 4, lambda x: -mp.tanh(x / 2) * mp.sech(x / 2) ** 2 / 4),
    "erf": (ALL, lambda x: root(8) * density(x * root(2)), lambda x: -2 * x * root(8) * density(x * root(2))),
    "gelu": (ALL, lambda x: mp.ncdf(max(min(x, 100), -100)) + x * density(x), lambda x: (2 - x * x) * density(x)),
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_number(name, dtype):
    (low, high), *wanted = UNARY[name]
    points = [[sign * size] for size in sizes(dtype, name) for sign in (1, -1)] + [[0.0]] * (name != "reciprocal")
    points = [point for point in read(nd.asarray(points, dtype=dtype)).tolist() if low < point[0] < high]
    for (x,), first, second in zip(*derivatives(getattr(nd, name), points, dtype), strict=True):
        # The rounding of x * x is magnified in exp(-x * x), and gelu's derivatives have roots.
        ulps = 16 + 2 * min(abs(x), 40) ** 2 * (name in ("erf", "gelu"))
        scale = density(mp.mpf(x)) * (name == "gelu")
        for got, want in zip((first.item(), second.item()), wanted, strict=True):
            assert is_close(got, want(mp.mpf(x)), dtype, scale, ulps), (x, got, float(want(mp.mpf(x))))


# The point, and the limits of the two derivatives there.
LIMITS = {
    "sqrt": [(0.0, INF, -INF), (-0.0, INF, -INF), (INF, 0, 0)],
    "reciprocal": [(0.0, -INF, INF), (-0.0, -INF, -INF), (INF, 0, 0)],
    "exp": [(INF, INF, INF), (-INF, 0, 0)],
    "expm1": [(INF, INF, INF), (-INF, 0, 0)],
    **{name: [(0.0, INF, -INF), (-0.0, INF, -INF), (INF, 0, 0)] for name in ("log", "log2", "log10")},
    "log1p": [(-1, INF, -INF), (INF, 0, 0)],
    "asin": [(1, INF, INF), (-1, INF, -INF)],
    "acos": [(1, -INF, -INF), (-1, -INF, INF)],
    "atanh": [(1, INF, INF), (-1, INF, -INF)],
    "acosh": [(1, INF, -INF), (INF, 0, 0)],
    **{name: [(INF, 0, 0), (-INF, 0, 0), (NAN, NAN, NAN)] for name in ("atan", "asinh", "tanh", "sigmoid", "erf")},
    "sinh": [(INF, INF, INF), (-INF, INF, -INF)],
    "cosh": [(INF, INF, INF), (-INF, -INF, INF)],
    "gelu": [(INF, 1, 0), (-INF, 0, 0), (NAN, NAN, NAN)],
    "abs": [(0.0, 0, 0), (-INF, -1, 0), (NAN, NAN, 0)],
    "relu": [(0.0, 0, 0), (INF, 1, 0), (-INF, 0, 0), (NAN, 1, 0)],
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", LIMITS)
def test_the_ends_of_a_domain(name, dtype):
    points, *want = zip(*LIMITS[name], strict=True)
    _, first, second = derivatives(getattr(nd, name), [[float(x)] for x in points], dtype)
    np.testing.assert_array_equal([first.ravel(), second.ravel()], want)


def by_differences(function, point):
    """With thousands of digits, a step can be far below any gap that matters and still not cancel."""
    with mp.workprec(6000):
        point = [mp.mpf(x) for x in point]
        step = min([abs(x) for x in point if x] + [1]) * mp.mpf(2) ** -100

        def at(*moves):
            return function([x + step * sum(sign for i, sign in moves if i == k) for k, x in enumerate(point)])

        axes, signs = range(len(point)), (1, -1)
        first = [(at((i, 1)) - at((i, -1))) / (2 * step) for i in axes]
        second = {
            (i, j): sum(a * b * at((i, a), (j, b)) for a in signs for b in signs) / (4 * step**2)
            for i, j in itertools.combinations_with_replacement(axes, 2)
        }
    return first, [[second[min(i, j), max(i, j)] for j in axes] for i in axes]


def of_two(function):
    return lambda x: function(x[:, 0], x[:, 1])


def log_of_sum(xs):
    return max(xs) + mp.log(sum(mp.exp(x - max(xs)) for x in xs))


def variance(xs):
    return sum((x - sum(xs) / len(xs)) ** 2 for x in xs) / len(xs)


def wide(draw, reach):
    return draw.choice((1, -1)) * math.exp(draw.uniform(-reach, reach))


def spread_out(count, share):
    """Sizes from a share of the dtype's range, so that products of several stay in it."""
    return lambda draw, reach: [wide(draw, reach * share) for _ in range(count)]


def with_zeros(draw, reach):
    return [draw.choice((0.0, wide(draw, reach / 5), wide(draw, reach / 5))) for _ in range(5)]


def scores(draw, reach):
    """Close together, far from 0, with ties and with one far ahead."""
    middle = draw.choice((0, 1e3, -1e9, 1e15))
    return [middle + draw.choice((0, 0, 1, -3, -20, 40)) for _ in range(3)]


def clustered(draw, reach):
    middle, gap = wide(draw, reach * 0.9), draw.choice((1, 1e-6))
    return [middle * (1 + gap * k) for k in (0, 1, 3)]


def powers(draw, reach):
    return [abs(wide(draw, reach / 8)), draw.choice((0.0, 1.0, 2.0, -1.0, 0.5, 2.5, -3.0))]


# The function of each row, the same on mpmath's numbers, how to draw a row, and whether the entries may cancel.
SEVERAL = {
    "multiply": (of_two(nd.multiply), math.prod, spread_out(2, 1), False),
    "divide": (of_two(nd.divide), lambda v: v[0] / v[1], spread_out(2, 0.45), False),
    "hypot": (of_two(nd.hypot), lambda v: mp.hypot(*v), spread_out(2, 0.45), False),
    "atan2": (of_two(nd.atan2), lambda v: mp.atan2(*v), spread_out(2, 0.3), False),
    "pow": (of_two(nd.pow), lambda v: v[0] ** v[1], powers, False),
    "logaddexp": (of_two(nd.logaddexp), log_of_sum, lambda *given: scores(*given)[:2], False),
    "logsumexp": (lambda x: nd.logsumexp(x, axis=1), log_of_sum, scores, False),
    "softmax": (lambda x: nd.softmax(x)[:, 0], lambda v: mp.exp(v[0] - log_of_sum(v)), scores, True),
    "log_softmax": (lambda x: nd.log_softmax(x)[:, 0], lambda v: v[0] - log_of_sum(v), scores, False),
    "prod": (lambda x: nd.prod(x, axis=1), math.prod, spread_out(3, 0.9), False),
    "prod with zeros": (lambda x: nd.prod(x, axis=1), math.prod, with_zeros, False),
    "cumulative_prod": (lambda x: nd.cumulative_prod(x, axis=1)[:, -2], lambda v: math.prod(v[:-1]), with_zeros, False),
    "var": (lambda x: nd.var(x, axis=1), variance, clustered, True),
    "std": (lambda x: nd.std(x, axis=1), lambda v: root(variance(v)), clustered, True),
    "layer_norm": (
        lambda x: nd.layer_norm(x, epsilon=0)[:, 0],
        lambda v: (v[0] - sum(v) / 3) / root(variance(v)),
        lambda draw, reach: clustered(draw, reach / 4),
        True,
    ),
}


@pytest.mark.parametrize("dtype", DTYPES[:2], ids=str)
@pytest.mark.parametrize("name", SEVERAL)
def test_a_function_of_several_numbers(name, dtype):
    function, exact, draw_row, may_cancel = SEVERAL[name]
    draw, reach = random.Random(name), math.log(nd.finfo(dtype).max)
    for point, *results in zip(*derivatives(function, [draw_row(draw, reach) for _ in range(8)], dtype), strict=True):
        for order, (got, nested) in enumerate(zip(results, by_differences(exact, point), strict=True)):
            want = np.ravel(nested)
            scale = max(map(abs, want)) if may_cancel else 0
            if name == "softmax":  # at a tie, the second derivatives are all 0
                scale = max(scale, np.abs(results[0]).max()) if order else 0
            assert all(is_close(a, b, dtype, scale, 100) for a, b in zip(got.flat, want, strict=True)), (
                point.tolist(),
                got.tolist(),
                [float(x) for x in want],
            )


def total(function):
    return lambda x: function(x, axis=1)


LN2 = math.log(2)
HALF = math.sqrt(0.5)

# The function of each row, the dtype, the point, its gradient, and its Hessian if it has one.
EXACT = [
    (total(nd.logsumexp), "float32", [-1e9] * 4, [0.25] * 4, np.eye(4) / 4 - 1 / 16),
    (total(nd.logsumexp), "bfloat16", [300] * 4, [0.25] * 4, np.eye(4) / 4 - 1 / 16),
    (total(nd.logsumexp), "float64", [INF, 0], [1, 0], 0),
    (total(nd.logsumexp), "float64", [INF, INF, 1e308], [0.5, 0.5, 0], None),
    (total(nd.logsumexp), "float64", [-INF, -INF], [0.5, 0.5], None),
    (total(nd.logsumexp), "float64", [-INF, 3], [0, 1], 0),
    (total(nd.logsumexp), "float64", [NAN, 3], [NAN, NAN], None),
    (of_two(nd.logaddexp), "float32", [-1e9, -1e9], [0.5, 0.5], [[0.25, -0.25], [-0.25, 0.25]]),
    (of_two(nd.logaddexp), "float64", [-INF, -INF], [0.5, 0.5], None),
    (of_two(nd.logaddexp), "float64", [INF, 0], [1, 0], 0),
    (total(nd.prod), "float64", [2, 0, 3], [0, 6, 0], [[0, 3, 0], [3, 0, 2], [0, 2, 0]]),
    (total(nd.prod), "float64", [INF, 2, 3], [6, INF, INF], [[0, 3, 2], [3, 0, INF], [2, INF, 0]]),
    (total(nd.prod), "float32", [1e-30, 2e-30], [2e-30, 1e-30], [[0, 1], [1, 0]]),
    (total(nd.prod), "float32", [1e30, 2e30], [2e30, 1e30], [[0, 1], [1, 0]]),
    (total(nd.prod), "float64", [1e200, 1e200, 1e-200, 1e-200], [1e-200, 1e-200, 1e200, 1e200], None),
    (total(nd.prod), "float64", [1e200, 1e200, 0, 5], [0, 0, INF, 0], None),
    (total(nd.prod), "float64", [5e-324, 2.0**1000], [2.0**1000, 5e-324], None),
    (total(nd.cumulative_prod), "float64", [2, 0, 3], [1, 8, 0], [[0, 4, 0], [4, 0, 2], [0, 2, 0]]),
    (total(nd.cumulative_prod), "float32", [1e-30, 2e-30], [1, 1e-30], [[0, 1], [1, 0]]),
    (of_two(nd.pow), "float64", [0, 2], [0, 0], [[2, 0], [0, 0]]),
    (of_two(nd.pow), "float64", [2, 0], [0, LN2], [[0, 0.5], [0.5, LN2**2]]),
    (of_two(nd.pow), "float64", [0, 1], [1, 0], [[0, -INF], [-INF, 0]]),
    (of_two(nd.pow), "float64", [0, 0], [0, 0], None),
    (of_two(nd.pow), "float64", [INF, -1], [0, 0], 0),
    (of_two(nd.pow), "float64", [0.5, INF], [0, 0], 0),
    (lambda x: 0.0**x, "float64", [2], [0], 0),
    (lambda x: x**1, "float64", [0], [1], 0),
    (of_two(nd.hypot), "float64", [-INF, 1], [-1, 0], 0),
    (of_two(nd.hypot), "float64", [1.5e308, 1.5e308], [HALF, HALF], None),
    (of_two(nd.hypot), "float64", [5e-324, 5e-324], [HALF, HALF], None),
    (of_two(nd.hypot), "float64", [0, 0], [0, 0], 0),
    (of_two(nd.atan2), "float64", [INF, 1], [0, 0], 0),
    (total(nd.std), "float64", [3, 3], [0, 0], 0),
    (total(nd.max), "float64", [1, NAN, 3], [0, 1, 0], 0),
    (total(nd.min), "float16", [NAN, 1, NAN], [0.5, 0, 0.5], 0),
    (total(nd.max), "float64", [INF, INF, 3], [0.5, 0.5, 0], 0),
    (of_two(nd.maximum), "float64", [1, NAN], [0, 1], 0),
    (of_two(nd.minimum), "float64", [NAN, 1], [1, 0], 0),
    (lambda x: nd.clip(x, 0, 1), "float64", [NAN, 2], [1, 0], 0),
    (lambda x: nd.clip(x[:, 0], x[:, 1], 1), "float64", [0.5, NAN], [0, 1], 0),
    (lambda x: nd.Sequences(x[0], [2, 1]).max(), "float64", [NAN, 1, 2], [1, 0, 1], 0),
]


@pytest.mark.parametrize(("function", "dtype", "point", "first", "second"), EXACT)
def test_zeros_ties_and_infinities(function, dtype, point, first, second, device):
    if "Sequences" in function.__code__.co_names and device != "cpu":
        pytest.skip("its lengths are on the CPU")
    _, *results = derivatives(function, [point], dtype, device)
    for (got,), want in zip(results, (first, second), strict=True):
        if want is not None:
            np.testing.assert_allclose(got, np.broadcast_to(want, got.shape), rtol=8 * nd.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_logsumexp_keeps_what_is_small(dtype, device):
    rows = [[0, -7, -INF], [0, -20, -INF], [-80, 0, -80], [0, 0, -30], [INF, 0, INF], [-INF] * 3, [0, NAN, INF]]
    got = read(nd.logsumexp(nd.asarray(rows, dtype=dtype, device=device), axis=1))
    for value, row in zip(got[:4], rows, strict=False):
        assert is_close(value, mp.log(sum(map(mp.exp, row))), dtype)
    np.testing.assert_array_equal(got[4:], [INF, -INF, NAN])


def test_log_softmax_down_a_column_keeps_what_is_small():
    got = read(nd.log_softmax(nd.asarray([[0, 3], [-20, 3]], dtype=nd.float32), axis=0))
    np.testing.assert_allclose(got, [[-math.log1p(math.exp(-20)), -LN2], [-20, -LN2]], rtol=1e-6)


@pytest.mark.parametrize("length", [0, 1, 2, 3, 4, 7, 8, 13])
def test_running_products_of_any_length(length):
    row = [random.Random(i).choice((0, 1, 2, -2, 3, -1, 2)) for i in range(length)]
    without = [[math.prod(row[:i] + row[i + 1 : end + 1]) for end in range(i, length)] for i in range(length)]
    got = gradient(lambda x: nd.cumulative_prod(x, axis=0, include_initial=True), np.reshape(row, (length, 1)))
    assert got.ravel().tolist() == [sum(terms) for terms in without]


def test_a_product_of_many_numbers_over_several_axes():
    x = np.resize([3.0, 0.375, 0.875, 1.015625], (50, 2, 100))
    products = [mp.fprod(x[:, j].flat) for j in range(2)]
    want = [[float(products[j] / value) for value in x[0, j]] for j in range(2)]
    np.testing.assert_allclose(gradient(lambda x: nd.prod(x, axis=(2, 0)), x)[0], want, rtol=1e-11)


def valid_rows(x):
    return nd.all(nd.isfinite(x), axis=1, keepdims=True)


def unit_rows(x):
    norms = nd.sqrt(nd.sum(x * x, axis=1, keepdims=True))
    return nd.where(norms > 0, x / norms, 0)[:, 0]


ROOTS = [-1, 0, 4]
PADDED = [[1, 2], [NAN, INF]]
LEFT_OUT = [
    (lambda x: nd.where(x > 0, nd.sqrt(x), 0), ROOTS, [0, 0, 0.25]),
    (lambda x: nd.where(x <= 0, x, nd.sqrt(x)), ROOTS, [1, 1, 0.25]),
    (lambda x: nd.where(x > 0, x * nd.log(x), 0), [-1, 0, 1], [0, 0, 1]),
    (lambda x: nd.where(x != 0, nd.where(x > 0, nd.sqrt(x), 1 / x), 0), ROOTS, [-1, 0, 0.25]),
    (lambda x: nd.where(x > 0, root := nd.sqrt(x), 0) + nd.where(x > 1, root, 0), [-1, 1, 4], [0, 0.5, 0.5]),
    (lambda x: nd.where(x[::-1, None] > 0, nd.flip(nd.reshape(nd.sqrt(x), (3, 1))), 0), ROOTS, [0, 0, 0.25]),
    (lambda x: nd.where(nd.stack([x, x]) > 0, nd.sqrt(x), 0), ROOTS, [0, 0, 0.5]),
    (lambda x: nd.where(nd.tile(x, 2) > 0, nd.concat([nd.sqrt(x), -nd.log(x)]), 0), [-1, 0, 1], [0, 0, -0.5]),
    (lambda x: nd.where(x > 0, nd.astype(nd.sqrt(x), nd.float32), 0), ROOTS, [0, 0, 0.25]),
    (lambda x: nd.sqrt(x)[2], ROOTS, [0, 0, 0.25]),
    (lambda x: nd.sqrt(x)[x > 0], ROOTS, [0, 0, 0.25]),
    (lambda x: nd.maximum(nd.sqrt(x), 1), [0, 4], [0, 0.25]),
    (lambda x: nd.max(nd.sqrt(x)), [0, 4], [0, 0.25]),
    (lambda x: nd.relu(nd.log(x)), [0, 4], [0, 0.25]),
    (lambda x: nd.clip(nd.log(x), -100), [0, 4], [0, 0.25]),
    (lambda x: nd.triu(nd.sqrt(x), k=1), [[0, 4], [4, 0]], [[0, 0.25], [0, 0]]),
    (unit_rows, [[0, 0], [0, 2]], [[0, 0], [0.5, 0]]),
    (lambda x: nd.where(valid_rows(x), nd.softmax(x), 0)[:, 0], [[0, 0], [-INF, -INF]], [[0.25, -0.25], [0, 0]]),
    (lambda x: nd.where(valid_rows(x), nd.var(x, axis=1, keepdims=True), 0), PADDED, [[-0.5, 0.5], [0, 0]]),
    (lambda x: nd.where(valid_rows(x), nd.cumulative_prod(x, axis=1), 0), PADDED, [[3, 1], [0, 0]]),
    (lambda x: nd.cumulative_prod(x)[1], [2, 3, NAN], [3, 2, 0]),
    (lambda x: nd.where(valid_rows(x)[:, 0], x @ x[0], 0), PADDED, [[2, 4], [0, 0]]),
    (lambda x: nd.where(valid_rows(x).T, x[:1] @ x.T, 0), PADDED, [[2, 4], [0, 0]]),
    (lambda x: nd.where(valid_rows(x), x[None] @ x[:1].T, 0), PADDED, [[2, 4], [0, 0]]),
    (lambda x: nd.where(valid_rows(x)[:, 0], nd.vecdot(x, x[0]), 0), PADDED, [[2, 4], [0, 0]]),
    (lambda x: nd.where(valid_rows(x), nd.tensordot(x, x[:1], axes=(1, 1)), 0), PADDED, [[2, 4], [0, 0]]),
    # These do reach the loss.
    (lambda x: nd.sqrt(x) ** 2, [0, 4], [NAN, 1]),
    (lambda x: nd.sqrt(x) * 0, [-1, 4], [NAN, 0]),
    (lambda x: nd.where(x >= 0, nd.sqrt(x) ** 2, 0), ROOTS, [0, NAN, 1]),
    (lambda x: nd.where(x > 0, root := nd.sqrt(x), 0) + root, ROOTS, [NAN, INF, 0.5]),
    (lambda x: nd.where(x > 0, nd.sum(nd.sqrt(x)), 0), ROOTS, [NAN, INF, 0.25]),
]


@pytest.mark.parametrize(("function", "point", "want"), LEFT_OUT)
def test_what_is_left_out_gives_nothing(function, point, want, device):
    np.testing.assert_array_equal(gradient(function, point, device=device), want)
    value = nd.asarray(point, dtype=nd.float64, device=device)
    x = nd.input("x", (None,) * value.ndim)
    np.testing.assert_array_equal(run(nd.grad(nd.sum(function(x)), x), x, value)[0], want)


def test_what_is_left_out_has_no_second_derivative_either():
    _, _, second = derivatives(lambda x: nd.where(x > 0, nd.sqrt(x), 0), [ROOTS])
    np.testing.assert_array_equal(second[0], np.diag([0, 0, -1 / 32]))


USES = [
    lambda x: x,
    lambda x: x[0],
    lambda x: nd.take(x, [0], axis=0),
    lambda x: nd.take(x, [0], axis=1),
    lambda x: x @ nd.ones(1, dtype=x.dtype),
]


@pytest.mark.parametrize("dtype", [nd.bfloat16, nd.float16, nd.float32], ids=str)
@pytest.mark.parametrize("uses", [[use] for use in USES] + [USES])
def test_many_uses_add_up_before_they_are_rounded(uses, dtype):
    """Each later use adds half a unit in the last place of the first."""
    w, first = nd.parameter("w", nd.ones((1, 1), dtype=dtype)), 2 / nd.finfo(dtype).eps
    terms = [nd.astype(nd.sum(uses[i % len(uses)](w)), nd.float64) for i in range(201)]
    for loss in (sum(terms[1:], terms[0] * first), sum(terms[1:]) + terms[0] * first):
        assert read(nd.Graph(nd.grad(loss, w)).run()[0]).item() == first + 200
