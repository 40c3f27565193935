"""Dtypes that NumPy or ndengine lacks, against ml_dtypes and NumPy."""

import io
import json
import struct

import ndengine as nd
import numpy as np
import pytest


@pytest.fixture
def ml_dtypes():
    return pytest.importorskip("ml_dtypes", reason="ml_dtypes is not installed")


def assert_equal(got, want):
    got = np.asarray(got.to_device("cpu"))
    np.testing.assert_array_equal(got, want, strict=True)
    assert np.array_equal(np.signbit(got[got == 0]), np.signbit(want[want == 0]))


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("code", "name", "wide"),
    [
        ("F8_E4M3", "float8_e4m3fn", "float16"),
        ("F8_E5M2", "float8_e5m2", "float16"),
        ("F8_E4M3FNUZ", "float8_e4m3fnuz", "float16"),
        ("F8_E5M2FNUZ", "float8_e5m2fnuz", "float16"),
        ("F8_E8M0", "float8_e8m0fnu", "float32"),
    ],
)
def test_every_float8(tmp_path, ml_dtypes, device, code, name, wide):
    bits = np.random.default_rng(1).integers(0, 256, (1201, 1001), dtype=np.uint8)  # several threads' chunks
    header = {
        "scale": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]},
        "w": {"dtype": code, "shape": bits.shape, "data_offsets": [4, 4 + bits.size]},
    }
    text = json.dumps(header).encode()
    (tmp_path / "a").write_bytes(struct.pack("<Q", len(text)) + text + struct.pack("<f", 0.5) + bits.tobytes())
    want = bits.view(getattr(ml_dtypes, name)).astype("float32").astype(wide)
    for mmap in (False, True):
        loaded = nd.load(tmp_path / "a", convert_dtypes=True, mmap=mmap, device=device)
        assert_equal(loaded["w"], want)
        assert (loaded["scale"].dtype, loaded["scale"].item()) == (nd.float32, 0.5)
    with pytest.raises(ValueError, match=f"array 'w': .*'{code}'.* as {wide}, pass convert_dtypes=True"):
        nd.load(tmp_path / "a")["w"]


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_bfloat16_that_numpy_saved(ml_dtypes, save):
    want = np.asfortranarray([[1.5, -2, 3.140625], [2.0**127, np.inf, -0.0]], np.float32)
    contents, name = saved(save, want.astype(ml_dtypes.bfloat16)), None if save is np.save else "arr_0"
    got = nd.load(contents, name, convert_dtypes=True)
    assert got.dtype is nd.bfloat16
    assert_equal(nd.astype(got, nd.float32), want)
    with pytest.raises(ValueError, match=r"'<V2'.* as bfloat16, pass convert_dtypes=True"):
        nd.load(contents, name)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("save", [np.save, np.savez])
def test_long_doubles_are_rounded(device, byte_order, save):
    theirs = (np.arange(-150_000, 150_001, dtype=np.longdouble) / 7).astype(f"{byte_order}g")
    got = nd.load(saved(save, theirs), None if save is np.save else "arr_0", convert_dtypes=True, device=device)
    assert_equal(got, theirs.astype(np.float64))
