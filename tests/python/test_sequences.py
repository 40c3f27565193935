"""Values from the host, and batches of sequences, against NumPy."""

import pickle

import ndengine as nd
import numpy as np
import pytest
import scipy.sparse as sp
from ndengine import Sequences
from numpy.testing import assert_allclose, assert_array_equal


def lists(arrays):
    return [x.tolist() for x in arrays]


def dense(x):
    return nd.to_dense(x.to_device("cpu")).tolist()


@pytest.mark.parametrize("read_only", [False, True])
def test_each_constructor_honours_the_device_and_the_flag(device, read_only):
    where = {"device": device, "read_only": read_only, "dtype": nd.float32}
    for x, want in [
        (nd.batch_from_dense(np.arange(9, dtype="f4"), (2, 1), start=3, count=4, **where), [[[3], [4]], [[5], [6]]]),
        (nd.batch_from_one_hot(np.int32([1, -1]), (2, 2), **where), [[[0, 1], [0, 0]]]),
        (Sequences.from_dense([[1, 2], []], 2, **where).steps, [[1, 2]]),
        (Sequences.from_one_hot([[], [2, 0]], 3, **where).steps, [[0, 0, 1], [1, 0, 0]]),
        (Sequences.from_csc([([0, 1], [3], [7])], (2, 2), **where).steps, [[[0, 0], [0, 7]]]),
    ]:
        assert (x.device, x.read_only, x.dtype, dense(x)) == (device, read_only, nd.float32, want)


def test_copying_out(device):
    parts = [np.float32([[1, 2], [3, 4]]), np.zeros((0, 2), "f4"), np.float32([[5, 6]])]
    batch = Sequences.from_dense(parts, 2, starts=[True, False, True], device=device)
    assert (len(batch), batch.lengths.tolist(), batch.starts.tolist()) == (3, [2, 0, 1], [True, False, True])
    for got, want in zip(batch.to_dense(), parts, strict=True):
        assert_array_equal(np.asarray(got), want, strict=True)
    assert lists(batch) == lists(pickle.loads(pickle.dumps(batch))) == lists(parts)
    assert lists(batch.to_device("cpu")) == lists(parts)
    words = [[4, -1], [], [0]]
    assert lists(Sequences.from_one_hot(words, 5, device=device).to_one_hot()) == words


def test_csc_is_scipys():
    matrices = [sp.random(6, steps, density=0.5, format="csc", random_state=steps) for steps in (3, 0, 2)]
    batch = Sequences.from_csc(matrices, (2, 3))
    assert repr(batch) == "<Sequences: 3 of float64 (2, 3), sparse, 5 steps>"
    for matrix, parts, steps in zip(matrices, batch.to_csc(), batch.to_dense(), strict=True):
        assert lists(parts) == lists([matrix.indptr, matrix.indices, matrix.data])
        assert_array_equal(np.asarray(steps), matrix.toarray().T.reshape(-1, 2, 3))


def test_a_sparse_matrix_as_sequences():
    batch = Sequences(nd.from_csr([0, 2, 3, 4], [0, 2, 1, 2], [2, 5, 7, 1], (3, 3)), [2, 1])
    assert [dense(x) for x in batch] == [[[2, 0, 5], [0, 7, 0]], [[0, 0, 1]]]
    assert batch.with_steps(batch.steps @ [[1], [10], [100]]).sum().tolist() == [[572], [100]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_reductions(dtype):
    generator = np.random.default_rng(0)
    parts = [generator.normal(size=(length, 2, 3)).astype(dtype) for length in (4, 1, 7)]
    batch = Sequences.from_dense(parts, (2, 3))
    for name, reference in [
        ("sum", lambda x: x.sum(0)),
        ("mean", lambda x: x.mean(0)),
        ("max", lambda x: x.max(0)),
        ("first", lambda x: x[0]),
        ("last", lambda x: x[-1]),
    ]:
        want = np.stack([reference(part) for part in parts])
        assert_allclose(np.asarray(getattr(batch, name)()), want, atol=1e-6, strict=True)


def test_padding():
    values, mask = Sequences([1, 2, 3], [2, 0, 1], [True, True, False]).pad()
    assert (values.tolist(), mask.tolist()) == ([[1, 2], [0, 0], [3, 0]], [[2, 1], [0, 0], [1, 0]])
    again = Sequences.unpad(values, [2, 0, 1], False)
    assert (lists(again), again.starts.tolist()) == ([[1, 2], [], [3]], [False] * 3)


def test_shifting_carries_state_where_a_sequence_goes_on():
    first, state = Sequences([1.0, 2, 3], [2, 1]).shift(-1)
    second, _ = Sequences([4.0, 5, 6], nd.asarray([1, 2]), [False, True]).shift([-1, -2], state)
    assert (lists(first), state.tolist(), lists(second)) == ([[-1, 1], [-1]], [2, 3], [[2], [-2, 5]])
    assert lists(first.shift_back(9)) == [[1, 9], [9]]


def test_a_sum_on_each_device(device):
    assert Sequences(nd.asarray([1.0, 2, 3], device=device), [2, 0, 1]).sum().tolist() == [3, 0, 3]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: Sequences.from_dense([[1, 2, 3, 4, 5]], 3), ValueError, "5.*3"),
        (lambda: Sequences.from_dense([np.ones(2)], 2, dtype="float32"), TypeError, "float64"),
        (lambda: Sequences.from_dense([[1.5]], 1, dtype="int32"), TypeError, "float64"),
        (lambda: Sequences.from_dense([[1], [2]], 1, starts=[True]), ValueError, "1 start flags for 2"),
        (lambda: Sequences.from_one_hot([[0], [3]], 3), IndexError, "3"),
        (lambda: Sequences.from_csc([([0, 2], [0], [1])], 3), ValueError, "starts"),
        (lambda: Sequences.from_csc([sp.eye(2)], 3), ValueError, "3 elements, but a matrix 2 rows"),
        (lambda: Sequences([1, 2], [1, 2]), ValueError, "add up to 3"),
        (lambda: Sequences([1, 2], [2.0]), TypeError, "not integers"),
        (lambda: Sequences([1.0], [1, 0]).mean().tolist(), ValueError, "empty"),
        (lambda: Sequences([1.0], [1]).shift("a"), TypeError, "not str"),
        (lambda: Sequences([[2.0]], [1]).to_one_hot(), ValueError, "one_hot"),
        (lambda: Sequences.input("s", 2).to_dense(), TypeError, "symbol"),
        (lambda: nd.batch_from_dense([1, 2, 3], 1, start=2, count=2), ValueError, "2 elements from 2"),
        (lambda: nd.batch_from_dense([1, 2, 3], 2), ValueError, "3.*2"),
    ],
)
def test_errors(call, error, text):
    with pytest.raises(error, match=text):
        call()
