"""Element-wise functions and Python's operators, against NumPy."""

import math
import operator

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, FLOATS, INTEGERS, NUMBERS, Pair, assert_close, assert_same, draws, special_values, to_numpy
from hypothesis import given

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BITS = [*INTEGERS, "bool"]


def named(names, arity, dtypes):
    return dict.fromkeys(names.split(), (arity, dtypes))


EXACT = {
    **named("abs ceil floor trunc isfinite isinf isnan logical_not real imag", 1, DTYPES),
    **named("conj negative positive round sign signbit square relu", 1, NUMBERS),
    **named("reciprocal", 1, FLOATS),
    **named("bitwise_invert", 1, BITS),
    **named("add multiply divide maximum minimum logical_and logical_or logical_xor", 2, DTYPES),
    **named("equal not_equal less less_equal greater greater_equal copysign nextafter", 2, DTYPES),
    **named("subtract floor_divide remainder", 2, NUMBERS),
    **named("bitwise_and bitwise_or bitwise_xor", 2, BITS),
    **named("bitwise_left_shift bitwise_right_shift", 2, INTEGERS),
}
ROUNDED = {
    **named("acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 sin sinh sqrt tan", 1, DTYPES),
    **named("tanh erf sigmoid gelu", 1, DTYPES),
    **named("atan2 hypot logaddexp", 2, DTYPES),
    **named("pow", 2, FLOATS),
}
FUNCTIONS = EXACT | ROUNDED


def floor_divide(a, b):
    """With an infinity the standard wants the plain quotient, and NumPy gives something else."""
    quotient = np.floor_divide(a, b)
    return np.where(np.isinf(a) | np.isinf(b), a / b, quotient) if quotient.dtype.kind == "f" else quotient


def scalar_function(function):
    return lambda x: np.reshape([*map(function, x.ravel().tolist())], x.shape)


def gelu(x):
    return np.where(x == -np.inf, 0, x * (scalar_function(math.erfc)(-x / math.sqrt(2)) / 2))


REFERENCES = {
    "floor_divide": floor_divide,
    "relu": lambda x: np.maximum(x, 0),
    "erf": scalar_function(math.erf),
    "sigmoid": lambda x: np.where(x < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x))),
    "gelu": gelu,
}


def check(name, *operands):
    reference = REFERENCES.get(name) or getattr(np, name)
    ours, theirs = [x.nd for x in operands], [x.np for x in operands]
    if name in ROUNDED:
        dtype = (np.sqrt if len(theirs) == 1 else getattr(np, name))(*theirs).dtype
        want = reference(*(x.astype(dtype).astype(np.float64) for x in theirs))
        # In float64 the reference errs too, and gelu's by the rounding of its argument times x squared.
        ulps = (
            4 if dtype != np.float64 else 5 + (np.minimum(theirs[0].astype(float) ** 2, 2000) if name == "gelu" else 0)
        )
        assert_close(getattr(nd, name)(*ours), want, dtype, ulps, scale=name == "logaddexp")
    elif name.startswith("bitwise") and np.result_type(*theirs).kind == "f":
        with pytest.raises(TypeError):
            getattr(nd, name)(*ours)
    else:
        assert_same(getattr(nd, name)(*ours), reference(*theirs))


@pytest.mark.parametrize("name", FUNCTIONS)
@given(draw=draws)
def test_any_layout_and_size(name, draw):
    arity, dtypes = FUNCTIONS[name]
    shape, dtype = draw.shape(), draw.choice(dtypes)
    operands = [draw.pair(shape, dtype)]
    if arity == 2:
        other = draw.pair(draw.broadcasting_to(shape), dtype if draw.chance() else draw.choice(dtypes))
        operands.insert(draw.integer(0, 1), other)
    check(name, *operands)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_of_every_dtype(name):
    arity, dtypes = FUNCTIONS[name]
    columns = [Pair(x, nd.asarray(x, copy=True)) for x in (special_values(dtype)[:, None] for dtype in dtypes)]
    for a in columns:
        if arity == 1:
            check(name, a)
        for b in columns if arity == 2 else []:
            check(name, a, Pair(b.np.T, b.nd.T))


@given(draws)
def test_integer_powers_wrap(draw):
    shape, dtype = draw.shape(), draw.choice(INTEGERS)
    base, exponent = draw.pair(shape, dtype), draw.laid_out(np.asarray(np.abs(draw.values(shape, dtype, False))))
    assert_same(nd.pow(base.nd, exponent.nd), np.pow(base.np, exponent.np))


@given(draws)
def test_where(draw):
    shape = draw.shape()
    condition = draw.pair(shape, "bool")
    a, b = (draw.pair(draw.broadcasting_to(shape), draw.choice(DTYPES)) for _ in range(2))
    assert_same(nd.where(condition.nd, a.nd, b.nd), np.where(condition.np, a.np, b.np))


@given(draws)
def test_clip(draw):
    shape, dtype = draw.shape(), draw.choice(NUMBERS)
    x = draw.pair(shape, dtype)
    low, high = (
        draw.choice([Pair(None, None), Pair(bound, bound), draw.pair(draw.broadcasting_to(shape), dtype)])
        for bound in (1, 5)
    )
    assert_same(nd.clip(x.nd, low.nd, high.nd), np.clip(x.np, low.np, high.np))


@pytest.mark.parametrize("target", DTYPES)
@given(draw=draws)
def test_astype(target, draw):
    x = draw.values(draw.shape(), draw.choice(DTYPES))
    if x.dtype.kind == "f" and target in INTEGERS:
        x = np.asarray(np.clip(np.nan_to_num(x), max(np.iinfo(target).min, -100), 100))
    assert_same(nd.astype(draw.laid_out(x).nd, target), x.astype(target))


@given(draws)
def test_a_fused_chain_rounds_each_step(draw):
    shape, dtype = draw.shape(), draw.choice(NUMBERS)
    values = [draw.pair(shape, dtype, special=False)]
    values += [draw.pair(draw.broadcasting_to(shape), dtype, special=False) for _ in range(2)]
    for _ in range(8):
        step = draw.choice([operator.add, operator.sub, operator.mul])
        a, b = values[-1], draw.choice([*values, Pair(3, 3)])
        values.append(Pair(step(a.np, b.np), step(a.nd, b.nd)))
    for value in reversed(values):
        assert_same(value.nd, value.np)


ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift"


@pytest.mark.parametrize("name", [*ARITHMETIC.split(), "lt", "le", "gt", "ge", "eq", "ne"])
def test_binary_operators(name):
    apply = getattr(operator, f"__{name}__")
    a, b = np.array([7, 2, 3, 1], np.int16), np.array([[2], [3]], np.int8)
    assert_same(apply(nd.asarray(a), nd.asarray(b)), apply(a, b))
    for other in (3, True, np.int32(3), np.uint8(2), [1, 2, 3, 4]):
        assert_same(apply(nd.asarray(a), other), apply(a, other))
        assert_same(apply(other, nd.asarray(a)), apply(other, a))


@pytest.mark.parametrize("name", ARITHMETIC.split())
@given(draw=draws)
def test_in_place_operators(name, draw):
    apply = getattr(operator, f"__i{name}__")
    shape, dtype = draw.shape(), draw.choice(FLOATS if name == "truediv" else INTEGERS)
    x = draw.pair(shape, dtype, special=False)
    other = draw.laid_out(np.asarray(np.abs(draw.values(draw.broadcasting_to(shape), dtype, special=False))))
    view, before = x.nd[...], x.nd + 0
    want = apply(x.np.copy(), other.np)
    assert apply(x.nd, other.nd) is x.nd
    assert_same(view, want)
    assert_same(before, x.np)


def test_unary_operators_and_divmod():
    x = np.array([-7, 0, 9], np.int32)
    for apply in (operator.neg, operator.pos, abs, operator.invert):
        assert_same(apply(nd.asarray(x)), apply(x))
    for got, want in zip(divmod(nd.asarray(x), -4), divmod(x, -4), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_python_numbers_are_weak_and_numpy_scalars_are_not(dtype):
    x = np.ones(2, dtype)
    for number in (True, 3, 2.5, np.float64(2.5), np.float32(2.5), np.int64(3), np.True_):
        assert_same(nd.asarray(x) * number, x * number)
        assert_same(nd.multiply(number, nd.asarray(x)), x * number)
        assert nd.result_type(nd.asarray(x), number).name == np.result_type(x, number).name


def test_integers_beyond_64_bits():
    top = nd.asarray([2**64 - 1])
    assert (top < 2**64).tolist() == nd.greater(top, -(2**70)).tolist() == [True]
    assert (nd.ones(1) * 2**70).tolist() == nd.full(1, 2**70, dtype=nd.float32).tolist() == [2.0**70]
    assert (nd.asarray([2]) / 2**70).tolist() == [2.0**-69]
    assert nd.where([True, False], 2**70, 0.5).tolist() == [2.0**70, 0.5]


def round_to_bfloat16(x):
    bits = x.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


@given(draws)
def test_bfloat16_rounds_each_result(draw):
    shape = draw.shape(min_rank=1)
    a, b = (draw.pair(shape, "float32", special=False) for _ in range(2))
    got = nd.astype(a.nd, nd.bfloat16) * nd.astype(b.nd, nd.bfloat16)
    assert got.dtype is nd.bfloat16
    want = round_to_bfloat16(round_to_bfloat16(a.np) * round_to_bfloat16(b.np))
    np.testing.assert_array_equal(to_numpy(nd.astype(got, nd.float32)), want)
