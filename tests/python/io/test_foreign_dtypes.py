"""Dtypes that NumPy or ndengine lacks, against ml_dtypes and NumPy."""

import importlib.util
import io
import json
import os
import struct
import subprocess
import sys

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


def test_an_ml_dtypes_array_is_shared(ml_dtypes):
    theirs = np.array([[1.5, -2, 3.140625], [4, 5, 2.0**127]], ml_dtypes.bfloat16)
    ours = nd.asarray(theirs[:, ::-2].T, copy=False)
    assert (ours.dtype, ours.tolist()) == (nd.bfloat16, [[3.140625, 2.0**127], [1.5, 4]])
    ours[1] += 1
    assert theirs[:, 0].tolist() == [2.5, 5]
    theirs.flags.writeable = False
    assert nd.asarray(theirs).read_only


def test_ml_dtypes_wherever_an_array_goes(ml_dtypes):
    theirs = np.array([1.5, -2], ml_dtypes.bfloat16)

    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return theirs

    results = [
        *map(nd.asarray, (theirs.astype(theirs.dtype.newbyteorder()), list(theirs), Wrapper())),
        nd.stack([nd.asarray(theirs[0]), nd.asarray(theirs[1, ...])]),
        nd.ones(2, dtype=theirs.dtype) * theirs,
        nd.asarray([0, -3.5], dtype=ml_dtypes.bfloat16) + theirs[0],
        nd.load(nd.save_bytes({"w": theirs}, "safetensors"), "w"),
    ]
    assert [(x.dtype, x.tolist()) for x in results] == [(nd.bfloat16, [1.5, -2])] * 7
    assert np.asarray(results[0], dtype=theirs.dtype).tobytes() == theirs.tobytes()
    with pytest.raises(TypeError, match="no dtype matches float8_e5m2"):
        nd.asarray(np.ones(2, ml_dtypes.float8_e5m2))


def test_a_jax_array():
    if not importlib.util.find_spec("jax"):
        pytest.skip("JAX is not installed")
    # Apart, since JAX's threads make it warn of every later fork.
    program = """
import jax.numpy as jnp, ndengine as nd
for x in nd.asarray(jnp.array([1.5, -2], jnp.bfloat16)), nd.asarray(jnp.bfloat16(3)):
    print(x.dtype, x.tolist(), x.read_only)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program], text=True, env=os.environ | {"JAX_PLATFORMS": "cpu"}
    )
    assert output == "bfloat16 [1.5, -2.0] True\nbfloat16 3.0 True\n"
