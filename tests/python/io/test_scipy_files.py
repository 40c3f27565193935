"""The files of scipy.sparse.save_npz, against SciPy's own reading of them."""

import io
import pickle
import struct
import subprocess
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest
import scipy.sparse as sp

RANDOM = np.random.default_rng(5)
DENSE = RANDOM.integers(1, 100, (12, 20)) * (RANDOM.random((12, 20)) < 0.2)


def saved(matrix, **options):
    file = io.BytesIO()
    sp.save_npz(file, matrix, **options)
    return file.getvalue()


def assert_as_scipy(contents, device="cpu"):
    ours, theirs = nd.load(contents, device=device), sp.load_npz(io.BytesIO(contents))
    assert (ours.layout, ours.device) == ("csc" if theirs.format == "csc" else "csr", device)
    np.testing.assert_array_equal(np.asarray(nd.to_dense(ours).to_device("cpu")), theirs.toarray(), strict=True)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
def test_every_format(device, format, kind):
    make = getattr(sp, f"{format}_{kind}")
    for dtype in ("bool", "int8", "uint64", "float32", "float64"):
        for dense in (DENSE, DENSE.T, DENSE[:1], 0 * DENSE):
            assert_as_scipy(saved(make(dense.astype(dtype)), compressed=dtype != "int8"), device)
    assert_as_scipy(saved(make((0, 3))), device)


@pytest.mark.parametrize(
    "matrix",
    [
        sp.bsr_array(DENSE, blocksize=(3, 4)),
        sp.coo_array(([1.5, 2, np.nan, 4], ([2, 0, 1, 2], [1, 3, 0, 1])), shape=(3, 4)),
        sp.dia_array((np.arange(1, 16).reshape(5, 3), [0, -3, 2, 9, -9]), shape=(4, 5)),
        sp.dia_array((np.arange(1, 15).reshape(2, 7), [1, -1]), shape=(4, 2)),
        sp.csr_array(DENSE[0]),
        sp.coo_array(DENSE[0]),
        sp.coo_array(DENSE.reshape(3, 4, 2, 10)),
    ],
    ids=repr,
)
def test_blocks_repeats_padding_and_ranks(device, matrix):
    assert_as_scipy(saved(matrix), device)


def test_the_parts_are_still_members():
    matrix = sp.csr_array(DENSE)
    assert nd.load(saved(matrix), "indptr").tolist() == matrix.indptr.tolist()
    assert sorted(nd.open_file(saved(matrix))) == ["_is_array", "data", "format", "indices", "indptr", "shape"]


@pytest.mark.parametrize("format", [b"csr", "csr", np.array("csr", ">U3")])
def test_an_archive_with_more_in_it_stays_a_dict(format):
    parts = {"format": format, "shape": (1, 2), "data": [7], "indices": [1], "indptr": [0, 1]}
    bare, labelled = io.BytesIO(), io.BytesIO()
    np.savez(bare, **parts)
    np.savez(labelled, **parts, labels=[3])
    assert nd.to_dense(nd.load(bare.getvalue())).tolist() == [[0, 7]]
    assert nd.load(labelled.getvalue())["labels"].tolist() == [3]


def test_dtypes_that_ndengine_lacks():
    with pytest.raises(ValueError, match="not defined for complex128"):
        nd.load(saved(sp.csr_array(DENSE * 1j)))
    contents = saved(sp.csr_array(DENSE.astype(np.longdouble)))
    assert nd.to_dense(nd.load(contents, convert_dtypes=True)).tolist() == DENSE.tolist()


def empty_params(rows, cols):
    record = struct.pack("<Iiiqi2q3iiiqiiq", 0xF993FAC9, 2, 1, 0, 2, rows, cols, 1, 0, 1, 6, 1, 0, 6, 1, 0)
    return struct.pack("<3Q", 0x112, 0, 1) + record + struct.pack("<Q", 0)


def test_rows_without_entries_take_no_memory():
    rows = 1 << 32
    nd.reset_peak_memory()
    before = nd.memory_stats().live_bytes
    x = nd.load(saved(sp.coo_array(([2.0, 3.0], ([rows - 1, 5], [0, 2])), shape=(rows, 3))))
    zeros = nd.load(empty_params(rows, 3), "0")
    assert x.shape == zeros.shape == (rows, 3)
    assert (nd.sum(x, axis=0).tolist(), nd.sum(zeros, axis=0).tolist()) == ([2, 0, 3], [0, 0, 0])
    assert nd.save_bytes(zeros, "params") == empty_params(rows, 3)
    assert nd.sum(pickle.loads(pickle.dumps(x)), axis=0).tolist() == [2, 0, 3]
    assert nd.memory_stats().peak_live_bytes - before < 1 << 20


def test_the_nde_command(tmp_path):
    program = Path(__file__).parents[3] / "build" / "nde"
    if not program.exists():
        pytest.skip("build/nde is not built")

    def run(*arguments):
        return subprocess.check_output([program, *arguments], cwd=tmp_path, text=True)

    sp.save_npz(tmp_path / "a.npz", sp.csc_array([[0, 2], [3, 0], [0, 4]]))
    assert "SciPy sparse array" in run("list", "a.npz")
    assert run("show", "a.npz").startswith("0  int64  (3, 2)  csc\nrow starts:\n[0 1 2 3]\ncolumns:\n[1 0 1]\n")
    run("convert", "a.npz", "a.params")
    assert nd.to_dense(nd.load(tmp_path / "a.params", "0")).tolist() == [[0, 2], [3, 0], [0, 4]]
    sp.save_npz(tmp_path / "tall.npz", sp.coo_array(([7], ([5], [2])), shape=(1 << 40, 3)))
    assert "row-major positions:\n[17]\nstored values:\n[7]\n" in run("show", "tall.npz")


def test_such_a_matrix_takes_every_operator():
    rows = 1 << 21
    theirs = sp.coo_array(([2.0, 3.0, 4.0], ([rows - 1, 5, 5], [0, 2, 2])), shape=(rows, 3))
    for x, want in (
        (nd.load(saved(theirs)), theirs.tocsr()),
        (nd.load(empty_params(rows, 3), "0"), 0 * theirs.tocsr()),
    ):
        assert np.array_equal(x @ nd.arange(3.0), want @ np.arange(3.0))
        assert np.array_equal(x.T @ nd.ones(rows), want.T @ np.ones(rows))
        assert np.array_equal(nd.to_dense(x[4:7] * 2), 2 * want[4:7].toarray())
        assert (nd.to_scipy(nd.load(nd.save_bytes(x, "params"), "0")) != want).nnz == 0
