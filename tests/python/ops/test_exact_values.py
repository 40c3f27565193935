"""Results that must not pass through a narrower number on their way."""

import random

import ndengine as nd
import numpy as np
import pytest


def read(x):
    return np.asarray(x.to_device("cpu"))


def test_scatter_add_counts_beyond_the_digits_of_float32():
    x = nd.zeros(1, dtype=nd.float32)
    nd.scatter_add(x, nd.zeros(2**25, dtype=nd.int8), 1.0)
    assert x.item() == 2**25


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int8", "uint32"])
def test_linspace_of_integers_is_exact(dtype, device):
    draw, info = random.Random(dtype), nd.iinfo(dtype)
    bounds = [(info.min, info.max), (info.max, info.min), (info.max, info.max), (0, info.max // 2 + 3)]
    for start, stop in bounds + [[draw.randint(info.min, info.max) for _ in range(2)] for _ in range(8)]:
        for num, endpoint in [(0, True), (1, True), (3, True), (draw.randint(2, 300), draw.random() < 0.5)]:
            got = nd.linspace(start, stop, num, endpoint=endpoint, dtype=dtype, device=device)
            assert got.tolist() == [start + i * (stop - start) // max(num - endpoint, 1) for i in range(num)]


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("uint64", 0, 2**64),
        ("uint64", 2**63, 2**64),
        ("uint64", 2**64 - 4, 2**64),
        ("uint64", 2**63 - 2, 2**63 + 2),
        ("int64", -(2**63), 2**63),
        ("int64", 2**63 - 4, 2**63),
    ],
)
def test_random_integers_reach_the_ends_of_their_dtype(dtype, low, high, device):
    drawn = nd.random.integers(4000, seed=1, low=low, high=high, dtype=dtype, device=device).tolist()
    for quarters in ([(x - low) * 4 // (high - low) for x in drawn], [(x - low) % 4 for x in drawn]):
        assert all(850 < quarters.count(k) < 1150 for k in range(4))
        assert set(quarters) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("dtype", "low", "high", "error"),
    [
        ("uint64", 0, 2**64 + 1, TypeError),
        ("uint64", -1, 2**64, TypeError),
        ("int64", 0, 2**63 + 1, TypeError),
        ("float64", 0, 2**64, TypeError),
        ("uint64", 2**63, 2**63, ValueError),
    ],
)
def test_random_integers_beyond_their_dtype_are_refused(dtype, low, high, error):
    with pytest.raises(error, match="random_integers"):
        nd.random.integers(seed=1, low=low, high=high, dtype=dtype)


def added_to_zeros(x):
    total = nd.zeros(x.shape, device=x.device)
    nd.accumulate(total, x)
    return total


# Each is given a sparse array, and then the dense one that NumPy makes of the same entries.
WIDENING = [
    nd.sum,
    lambda x: nd.sum(x, axis=0),
    lambda x: nd.sum(x, axis=1, dtype="float32"),
    lambda x: nd.astype(x, "int32"),
    lambda x: nd.astype(x, "float32"),
    lambda x: x * 0.5,
    lambda x: x * nd.asarray([1, 2], device=x.device),
    lambda x: x @ nd.ones(2, device=x.device),
    lambda x: nd.ones((1, 2), dtype="int32", device=x.device) @ x,
    lambda x: nd.Sequences(x, [2]).sum(),
    lambda x: nd.Sequences(x, [2]).mean(),
    added_to_zeros,
]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "bool"])
@pytest.mark.parametrize("call", WIDENING)
def test_repeated_sparse_entries_add_up_in_their_own_dtype(call, dtype, device):
    values, want = np.array([100, 1, 100, 100, 5]).astype(dtype), np.zeros((2, 2), dtype)
    np.add.at(want, ([0, 0, 0, 0, 1], [1, 0, 1, 1, 0]), values)
    by_rows = np.eye(2, dtype=dtype)[[1, 0, 1, 1, 0]] * values[:, None]
    for x in (nd.from_csr([0, 4, 5], [1, 0, 1, 1, 0], values, (2, 2)), nd.from_rows([0, 0, 0, 0, 1], by_rows, 2)):
        got = nd.to_dense(call(x.to_device(device)))
        np.testing.assert_array_equal(read(got), call(nd.asarray(want)), strict=True)
