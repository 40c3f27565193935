"""Sparse arrays, against SciPy."""

import copy
import pickle
import subprocess
import sys

import ndengine as nd
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal


def dense(x):
    """The elements are put together on the CPU, since each kernel of the emulated GPU takes long to compile."""
    return np.asarray(nd.to_dense(x.to_device("cpu")))


def random_matrix(format="csr", dtype="float32", shape=(7, 5)):
    return sp.random(*shape, density=0.4, format=format, dtype=dtype, random_state=1)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array, sp.csr_matrix, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize(("dtype", "index"), [("float32", "int32"), ("float64", "int64"), ("int16", "int32")])
@pytest.mark.parametrize("shape", [(7, 5), (0, 3)])
def test_exchange_with_scipy(kind, dtype, index, shape):
    theirs = kind((random_matrix(shape=shape) * 100).astype(dtype))
    if theirs.format != "coo":
        theirs.indptr, theirs.indices = theirs.indptr.astype(index), theirs.indices.astype(index)
    want, ours = theirs.toarray(), nd.asarray(theirs)
    theirs.data[:] = 0
    back = nd.to_scipy(ours)
    assert ours.is_sparse
    assert ours.layout == back.format == theirs.format.replace("coo", "csr")
    assert back.has_canonical_format
    for got in (dense(ours), back.toarray(), nd.to_scipy(ours, "csc").toarray(), nd.to_scipy(want).toarray()):
        assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", [nd.float16, nd.bfloat16])
def test_scipy_has_no_16_bit_floats(dtype):
    with pytest.raises(TypeError, match="cast it to float32"):
        nd.to_scipy(nd.one_hot([1], 2, dtype=dtype))


def test_a_scipy_vector():
    assert dense(nd.from_scipy(sp.coo_array([0, 3, 0]))).tolist() == [0, 3, 0]


def test_scipy_and_numpy_are_not_needed():
    code = "import sys, pickle, ndengine as nd; pickle.loads(pickle.dumps(nd.one_hot([1], 2))); print(*sys.modules)"
    assert not {"scipy", "numpy"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_a_product_on_each_device(device):
    theirs, right = random_matrix(), np.arange(15, dtype="float32").reshape(5, 3)
    ours = nd.from_scipy(theirs, device=device, read_only=True)
    assert (ours.device, ours.read_only) == (device, True)
    assert_allclose(dense(ours @ nd.asarray(right, device=device)), theirs @ right, rtol=1e-6)
    with pytest.raises(ValueError, match="read-only"):
        nd.sparse_values(ours)[0] = 1


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_operators(format, dtype):
    theirs = random_matrix(format, dtype)
    x, full = nd.from_scipy(theirs), theirs.toarray()
    left = np.arange(14, dtype=dtype).reshape(2, 7)
    for got, want, stays_sparse in [
        (x.T, full.T, True),
        (x[1:6:2], full[1:6:2], True),
        (x[[4, 0]], full[[4, 0]], True),
        (x * 2, full * 2, True),
        (x * x, full * full, True),
        (x * left[0, :5], full * left[0, :5], True),
        (nd.sparse_reshape(x, (5, 7, 1)), full.reshape(5, 7, 1), True),
        (nd.to_sparse(full), full, True),
        (nd.sum(x, axis=0), full.sum(0), False),
        (nd.asarray(left) @ x, left @ theirs, False),
        (x.T @ left.T, theirs.T @ left.T, False),
    ]:
        assert got.is_sparse == stays_sparse
        assert_allclose(dense(got), want, rtol=1e-5, strict=True)


def test_parts_come_out_in_order_and_repeats_add_up():
    x = nd.from_csr([0, 3, 3], [2, 0, 2], [1, 2, 4], (2, 3), dtype=nd.float32)
    assert nd.sparse_values(x).tolist() == [1, 2, 4]
    assert [part.tolist() for part in nd.to_csr(x)] == [[0, 2, 2], [0, 2], [2, 5]]
    assert [part.tolist() for part in nd.to_csc(x)] == [[0, 1, 1, 2], [0, 0], [2, 5]]
    assert [part.tolist() for part in nd.to_rows(x)] == [[0], [[2, 0, 5]]]
    assert dense(nd.from_csc([0, 0], [], [], (2, 1))).tolist() == [[0], [0]]


def test_accumulate(device):
    table = nd.asarray([[1, 1], [1, 1], [1, 1]], dtype=nd.float32, device=device)
    nd.accumulate(
        table, nd.from_rows([2, 0, 2], nd.asarray([[1, 2], [3, 4], [5, 6]], dtype="float32", device=device), 3)
    )
    assert table.tolist() == [[4, 5], [1, 1], [7, 9]]


def test_one_hot():
    x = nd.one_hot([[2], [nd.SKIP]], 3, dtype=nd.float32)
    assert_array_equal(dense(x), np.float32([[[0, 0, 1]], [[0, 0, 0]]]), strict=True)
    assert nd.one_hot_indices(x).tolist() == [[2], [-1]]
    for index in (3, -2):
        with pytest.raises(IndexError, match=str(index)):
            nd.wait(nd.one_hot([index], 3))


def damaged_matrix():
    matrix = sp.csr_array(np.eye(2))
    matrix.indices[1] = 2
    return matrix


X = nd.one_hot([0], 1)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: nd.from_csr([0, 1, 2], [0, 2], [1, 2], (3, 4)), ValueError, "3 rows need 4 starts"),
        (lambda: nd.from_csr([0, 2, 1], [0], [1], (2, 4)), ValueError, "do not climb"),
        (lambda: nd.from_csc([0, 1], [2], [1], (2, 1)), IndexError, "2 is out of range"),
        (lambda: nd.from_csr([0, 1], [0.0], [1], (1, 1)), TypeError, "not integers"),
        (lambda: nd.from_rows([-1], [[1]], 2), IndexError, "-1 is out of range"),
        (lambda: nd.from_scipy(damaged_matrix()), IndexError, "2 is out of range"),
        (lambda: nd.from_scipy(np.eye(2)), TypeError, "not ndarray"),
        (lambda: nd.asarray(sp.eye(2), copy=False), ValueError, "needs a copy"),
        (lambda: X + 1, NotImplementedError, "sparse"),
        (lambda: nd.exp(X), NotImplementedError, "sparse"),
        (lambda: bool(X), TypeError, "to_dense"),
        (lambda: float(X), TypeError, "to_dense"),
        (X.tolist, TypeError, "to_dense"),
        (lambda: np.asarray(X), TypeError, "to_dense"),
        (lambda: memoryview(X), BufferError, "to_dense"),
        (lambda: np.from_dlpack(X), BufferError, "to_dense"),
        (lambda: hash(X), TypeError, "unhashable"),
        (lambda: nd.save_bytes({"x": X}, "npz"), NotImplementedError, "only .params can"),
    ],
)
def test_errors_come_at_the_call(call, error, text):
    with pytest.raises(error, match=text):
        call()


@pytest.mark.parametrize(
    ("x", "want"),
    [
        (nd.from_csc([0, 0, 1], [0], [5], (1, 2)), [[0, 5]]),
        (nd.from_rows([1], [[[2, 3]]], 2), [[[0, 0]], [[2, 3]]]),
        (nd.one_hot([[1, -1]], 2), [[[0, 1], [0, 0]]]),
        (nd.one_hot(1, 3), [0, 1, 0]),
    ],
)
def test_pickles_and_copies_keep_the_layout(x, want):
    for again in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert (again.layout, again.dtype, dense(again).tolist()) == (x.layout, x.dtype, want)


def test_text():
    x = nd.one_hot([1, -1, 0], 10**12, dtype=nd.float32)
    assert repr(x) == str(x) == "<Array: csr, float32 (3, 1000000000000), 2 stored>"


def test_params_files():
    matrix = random_matrix("csc")
    data = nd.save_bytes({"m": matrix, "r": nd.from_rows([10**9], [[1, 2]], 10**10)}, "params")
    with nd.open_file(data) as file:
        assert file.describe("r") == (nd.int64, (10**10, 2), None, "row_sparse")
        assert [part.tolist() for part in nd.to_rows(file["r"])] == [[10**9], [[1, 2]]]
        assert_array_equal(nd.to_scipy(file["m"]).toarray(), matrix.toarray(), strict=True)
