"""Sorting, searching, sets and random numbers."""

import math

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, NUMBERS, assert_same, draws, to_numpy
from hypothesis import given


def stable_order(x, axis, descending):
    if not descending:
        return np.argsort(x, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


@given(draws)
def test_sort_argsort_and_top_k(draw):
    x = draw.pair(draw.shape(min_rank=1), draw.choice(DTYPES))
    axis, descending = draw.axis(x.np.ndim), draw.chance()
    order = stable_order(x.np, axis, descending)
    assert_same(nd.argsort(x.nd, axis=axis, descending=descending), order)
    assert_same(nd.sort(x.nd, axis=axis, descending=descending), np.take_along_axis(x.np, order, axis))
    k = min(draw.choice([0, 1, 5, 1000]), x.np.shape[axis])
    top, first = nd.top_k(x.nd, k, axis=axis, largest=descending), np.take(order, np.arange(k), axis)
    assert_same(top.indices, first)
    assert_same(top.values, np.take_along_axis(x.np, first, axis))


@given(draws)
def test_searchsorted(draw):
    dtype, side = draw.choice(NUMBERS), draw.choice(["left", "right"])
    table, x = draw.pair((draw.choice([0, 1, 20, 9000]),), dtype), draw.pair(draw.shape(), dtype)
    order = np.argsort(table.np)
    want = np.searchsorted(table.np[order], x.np, side)
    assert_same(nd.searchsorted(draw.laid_out(table.np[order]).nd, x.nd, side=side), want)
    assert_same(nd.searchsorted(table.nd, x.nd, side=side, sorter=nd.asarray(order)), want)


@given(draws)
def test_isin(draw):
    x, invert = draw.pair(draw.shape(), draw.choice(DTYPES)), draw.chance()
    others = np.append(x.np.ravel()[::3], draw.values((3,), x.np.dtype.name))
    assert_same(nd.isin(x.nd, draw.laid_out(others).nd, invert=invert), np.isin(x.np, others, invert=invert))


@given(draws)
def test_nonzero(draw):
    x = draw.pair(draw.shape(min_rank=1), draw.choice(DTYPES))
    assert_same(nd.argwhere(x.nd), np.argwhere(x.np))
    for got, want in zip(nd.nonzero(x.nd), np.nonzero(x.np), strict=True):
        assert_same(got, want)


@given(draws)
def test_unique(draw):
    x = draw.pair(draw.shape(), draw.choice(DTYPES))
    want = np.unique_all(x.np)
    assert_same(nd.unique_values(x.nd), want.values)
    for result in (nd.unique_all(x.nd), nd.unique_counts(x.nd), nd.unique_inverse(x.nd)):
        for field, got in result._asdict().items():
            assert_same(got, getattr(want, field))


def distance_from(samples, distribution):
    """Kolmogorov's statistic, which exceeds 2 once in 1,500 draws."""
    positions = np.arange(1, samples.size + 1) / samples.size
    return np.abs(distribution(np.sort(samples.astype(np.float64))) - positions).max() * math.sqrt(samples.size)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_follow_their_distributions(dtype):
    uniform = to_numpy(nd.random.uniform(70000, seed=1, low=-1, high=3, dtype=dtype))
    normal = to_numpy(nd.random.normal(70000, seed=2, mean=5, stddev=2, dtype=dtype))
    assert uniform.dtype == normal.dtype == dtype
    assert -1 <= uniform.min() < uniform.max() < 3
    assert distance_from(uniform, lambda x: (x + 1) / 4) < 2
    assert distance_from(normal, np.vectorize(lambda x: math.erfc((5 - x) / 2 / math.sqrt(2)) / 2)) < 2


def test_integers_are_even_and_a_permutation_is_whole():
    counts = np.bincount(to_numpy(nd.random.integers(70000, seed=3, low=-3, high=4, dtype=nd.int8)) + 3)
    assert counts.size == 7
    assert np.abs(counts - 10000).max() < 400
    shuffled = to_numpy(nd.random.permutation(20000, seed=2**64 - 1))
    assert np.array_equal(np.sort(shuffled), np.arange(20000))
    assert abs(np.corrcoef(shuffled, np.arange(20000))[0, 1]) < 0.03


def test_an_element_follows_from_the_seed_and_its_position():
    many = nd.random.normal((300, 300), seed=7)
    assert_same(nd.random.normal(5, seed=7), to_numpy(many)[0, :5])
    assert not nd.any(nd.random.normal(5, seed=8) == many[0, :5])
