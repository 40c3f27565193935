"""Files, exchanged in both directions with NumPy and the safetensors package."""

import errno
import io
import json
import os
import resource
import signal
import struct
import zipfile

import ndengine as nd
import numpy as np
import pytest
import safetensors
import safetensors.numpy

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float16", "float32", "float64"]
SHAPES = [(), (0,), (5,), (2, 3), (3, 0, 2), (2, 1, 3, 2)]
NAMED_FORMATS = ["npz", "safetensors", "params"]


def random_bits(dtype, shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    bits = np.random.default_rng(size).integers(0, 2 if dtype == "bool" else 256, size, dtype=np.uint8)
    return bits.view(dtype).reshape(shape)


SAMPLES = {f"{dtype}{shape}": random_bits(dtype, shape) for dtype in DTYPES for shape in SHAPES}


def ours(arrays):
    return {name: nd.asarray(a, copy=True) for name, a in arrays.items()}


def assert_same(got, want):
    got = np.asarray(got)
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


def assert_all_same(got, want):
    assert sorted(got) == sorted(want)
    for name, array in want.items():
        assert_same(got[name], array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("layout", "CF")
def test_loads_what_numpy_saves(tmp_path, version, byte_order, layout):
    for want in SAMPLES.values():
        with (tmp_path / "a").open("wb") as file:
            np.lib.format.write_array(file, want.astype(want.dtype.newbyteorder(byte_order), order=layout), version)
        assert_same(nd.load(tmp_path / "a"), want)
        assert_same(nd.load(tmp_path / "a", mmap=True), want)


def test_numpy_loads_our_npy():
    for want in SAMPLES.values():
        assert_same(np.load(io.BytesIO(nd.save_bytes(nd.asarray(want, copy=True), "npy"))), want)


@pytest.mark.parametrize("compress", [False, True])
def test_npz_in_both_directions(tmp_path, compress):
    arrays = SAMPLES | {"fortran": np.asfortranarray(SAMPLES["int16(2, 3)"]), "large": random_bits("int32", 1 << 20)}
    (np.savez_compressed if compress else np.savez)(tmp_path / "theirs.npz", **arrays)
    loaded = nd.load(tmp_path / "theirs.npz")
    assert list(loaded) == list(arrays)
    assert_all_same(loaded, arrays)

    nd.save(tmp_path / "ours.NPZ", loaded, compress=compress)
    with np.load(tmp_path / "ours.NPZ") as theirs:
        assert list(theirs) == list(arrays)
        assert_all_same(theirs, arrays)
        methods = {member.compress_type for member in theirs.zip.infolist()}
    assert methods == {zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED}


def test_more_members_than_a_plain_zip_can_count():
    count = 66000
    saved = nd.save_bytes(dict.fromkeys(map(str, range(count)), nd.asarray(7)), "npz")
    with np.load(io.BytesIO(saved)) as theirs:
        assert (len(theirs), theirs["65999"]) == (count, 7)


@pytest.mark.parametrize("mmap", [False, True])
def test_safetensors_in_both_directions(tmp_path, mmap):
    metadata = {"format": "np", "日本": '"\\\n\0'}
    safetensors.numpy.save_file(SAMPLES, tmp_path / "theirs", metadata)
    with nd.open_file(tmp_path / "theirs", mmap=mmap) as file:
        assert (file.format, file.metadata) == ("safetensors", metadata)
        assert_all_same(file, SAMPLES)

    nd.save(tmp_path / "ours.safetensors", ours(SAMPLES), metadata=metadata)
    assert_all_same(safetensors.numpy.load_file(tmp_path / "ours.safetensors"), SAMPLES)
    with safetensors.safe_open(tmp_path / "ours.safetensors", "np") as theirs:
        assert theirs.metadata() == metadata


def test_bfloat16_in_both_directions(tmp_path, torch):
    from safetensors.torch import load_file, save_file

    values = [1.5, -2.0, 3.140625]
    save_file({"w": torch.tensor(values, dtype=torch.bfloat16)}, tmp_path / "theirs")
    w = nd.load(tmp_path / "theirs", "w")
    assert (w.dtype, w.tolist()) == (nd.bfloat16, values)

    nd.save(tmp_path / "ours.safetensors", {"odd": nd.asarray([1], dtype=nd.uint8), "w": w})
    theirs = load_file(tmp_path / "ours.safetensors")["w"]
    assert (theirs.dtype, theirs.tolist()) == (torch.bfloat16, values)


def test_any_unicode_name():
    codes = [*range(0x100), *range(0x100, 0xD800, 61), *range(0xE000, 0x110000, 4099), 0xFFFF, 0x10FFFF]
    names = ["", *map(chr, codes), "".join(map(chr, codes))]
    arrays = {name: np.array([i]) for i, name in enumerate(names)}
    assert_all_same(nd.load(safetensors.numpy.save(arrays)), arrays)
    assert_all_same(safetensors.numpy.load(nd.save_bytes(arrays, "safetensors")), arrays)
    assert list(nd.load(nd.save_bytes(arrays, "params"))) == list(arrays)


@pytest.mark.parametrize("name", ["é", "日本\U0001f600", "a/b", "a/", "../up", "a.npy", "", "\x1b[2J", "é\n", "\\"])
def test_odd_names_in_npz(name):
    theirs = io.BytesIO()
    np.savez(theirs, **{name: 1})
    assert list(nd.load(theirs.getvalue())) == [name]
    assert list(np.load(io.BytesIO(nd.save_bytes({name: 1}, "npz")))) == [name]


@pytest.mark.parametrize("format", NAMED_FORMATS)
def test_order_and_unnamed_arrays(format):
    assert list(nd.load(nd.save_bytes(ours(SAMPLES), format))) == list(SAMPLES)
    assert nd.load(nd.save_bytes({}, format)) == {}
    a, b = nd.asarray([1, 2]), nd.asarray([3.5])
    assert {k: v.tolist() for k, v in nd.load(nd.save_bytes([a, b], format)).items()} == {"0": [1, 2], "1": [3.5]}
    assert nd.load(nd.save_bytes(a, format))["0"].tolist() == [1, 2]


def test_a_params_name_may_be_any_bytes():
    record = struct.pack("<2I4i", 1, 1, 1, 0, 4, -5)
    saved = struct.pack("<3Q", 0x112, 0, 1) + record + struct.pack("<2Q", 1, 5) + b"arg:\xff"
    loaded = nd.load(saved)
    assert loaded["arg:\udcff"].tolist() == [-5]
    assert nd.save_bytes(loaded, "params").endswith(b"arg:\xff")


def test_views_of_every_size_are_saved_row_major():
    theirs = np.arange(3 * 700 * 900, dtype=np.int32).reshape(3, 700, 900)
    x = nd.asarray(theirs, copy=True)
    views = {
        "turned": (nd.permute_dims(x, (2, 0, 1)), theirs.transpose(2, 0, 1)),
        "stepped": (x[::-1, :, 1::2], theirs[::-1, :, 1::2]),
        "broadcast": (nd.broadcast_to(x[0, 0], (1000, 900)), np.broadcast_to(theirs[0, 0], (1000, 900))),
        "pending": (x * 2 + 1, theirs * 2 + 1),
        "shared": (theirs[:, ::-1], theirs[:, ::-1]),
    }
    saved = nd.save_bytes({name: view for name, (view, _) in views.items()}, "safetensors")
    assert_all_same(safetensors.numpy.load(saved), {name: want for name, (_, want) in views.items()})


def test_kinds_of_source_and_target(tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.bin")
    nd.save(str(path), [1, 2], format="npy")
    with (tmp_path / "second").open("wb", buffering=0) as file:
        nd.save(file, np.array([1, 2]), format="NPY")
    contents = path.read_bytes()
    assert (tmp_path / "second").read_bytes() == contents
    for source in (path, str(path), contents, bytearray(contents), memoryview(contents), io.BytesIO(contents)):
        assert nd.load(source, device="cpu").tolist() == [1, 2]


class Trickle(io.RawIOBase):
    """Like a pipe: it cannot seek, and gives a few bytes at a time."""

    def __init__(self, contents):
        self.rest = io.BytesIO(contents)

    def readinto(self, buffer):
        return self.rest.readinto(memoryview(buffer)[:5])


@pytest.mark.parametrize("reopen", [open, lambda path, _: Trickle(path.read_bytes())])
def test_arrays_saved_one_after_another(tmp_path, reopen):
    with (tmp_path / "all").open("wb") as file:
        for number, array in enumerate(SAMPLES.values()):
            np.lib.format.write_array(file, array, (1 + number % 3, 0))
        file.write(b"note")
        nd.save(file, [1, 2], format="npy")
    with reopen(tmp_path / "all", "rb") as file:
        for want in SAMPLES.values():
            assert_same(nd.load(file), want)
        assert file.read(4) == b"note"
        assert nd.load(file).tolist() == [1, 2]
        with pytest.raises(EOFError):
            nd.load(file)


@pytest.mark.parametrize("dtype", ["U13", "S3", "V1", "c32", ">c32", "M8[D]", "m8[10ms]"])
def test_a_stream_goes_on_after_an_array_that_cannot_be_loaded(dtype):
    file = io.BytesIO()
    np.save(file, np.zeros((2, 3), dtype))
    np.save(file, np.array([7, 8]))
    file.seek(0)
    with pytest.raises(ValueError, match="unsupported dtype"):
        nd.load(file)
    assert nd.load(file).tolist() == [7, 8]


def test_an_array_that_cannot_be_loaded_prints_as_such():
    file = io.BytesIO()
    np.savez(file, labels=["a"])
    assert repr(nd.load(file.getvalue())).startswith("{'labels': <cannot be loaded: ")


def test_a_file_object_that_ends_too_soon():
    whole = nd.save_bytes([1, 2], "npy")
    for size in range(len(whole)):
        with pytest.raises(ValueError, match="too short" if size else "no bytes left"):
            nd.load(io.BytesIO(whole[:size]))
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (1 << 50,)})
    with pytest.raises(ValueError, match="it has 3 of the 9007199254740992 bytes"):
        nd.load(Trickle(claim.getvalue() + b"abc"))
    with pytest.raises(ValueError, match="unsupported dtype '<U2'"):
        nd.load(io.BytesIO(whole.replace(b"<i8", b"<U2")))


def test_listing_loads_nothing(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((2, 3), np.float32), labels=["a"], objects=np.array([{}]))
    nd.reset_peak_memory()
    with nd.open_file(tmp_path / "a.npz") as file:
        assert list(file) == ["x", "labels", "objects"]
        assert "x" in file
        assert file.describe("x") == (nd.float32, (2, 3), None, "dense")
        assert file.describe("labels") == (None, None, "unsupported dtype '<U1'", None)
        assert nd.memory_stats().peak_live_bytes == nd.memory_stats().live_bytes
        assert file["x"].shape == (2, 3)
        assert file.get("y") is None
    with pytest.raises(ValueError, match="closed"):
        file["x"]
    with pytest.raises(ValueError, match=r"a\.npz: array 'objects': it holds pickled objects"):
        nd.load(tmp_path / "a.npz", "objects")
    with pytest.raises(KeyError, match="named 'y'"):
        nd.load(tmp_path / "a.npz", "y")


def test_saving_over_a_mapped_file(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.arange(100_000))
    mapped = nd.load(path, mmap=True)
    assert mapped.read_only
    nd.save(path, mapped[:10] + 1)
    assert np.load(path).tolist() == list(range(1, 11))
    assert_same(mapped, np.arange(100_000))


def test_bad_files(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(FileNotFoundError, match=r"model\.safetensors"):
        nd.load(path)
    with pytest.raises(IsADirectoryError):
        nd.load(tmp_path)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ValueError, match=r"model\.safetensors: .*Git LFS pointer"):
        nd.load(path)
    with pytest.raises(ValueError, match="null byte"):
        nd.load(f"{path}\0.npy")
    with pytest.raises(ValueError, match="over the limit of 1000 "):
        nd.load(nd.save_bytes(nd.zeros(1000), "npz", compress=True), max_decompressed_bytes=1000)
    header = json.dumps({"a": {"dtype": "C32", "shape": [1], "data_offsets": [0, 8]}}).encode()
    with pytest.raises(ValueError, match="unsupported dtype 'C32'"):
        nd.load(struct.pack("<Q", len(header)) + header + bytes(8))


@pytest.mark.parametrize(
    ("name", "arrays", "options", "error", "cause"),
    [
        ("a.txt", 1, {}, ValueError, "the extension must be"),
        ("a.npy", 1, {"format": "csv"}, ValueError, "not 'csv'"),
        ("a.npy", {"a": 1}, {}, ValueError, "no names"),
        ("a.npz", {1: 1}, {}, TypeError, "must be strings"),
        ("a.npz", {"a": "text"}, {}, TypeError, "str"),
        ("a.npz", {"a": 1}, {"metadata": {"k": "v"}}, ValueError, "has no metadata"),
        ("a.safetensors", {"a": 1}, {"metadata": {"k": 1}}, TypeError, "must be strings"),
        ("missing/a.npy", 1, {}, FileNotFoundError, "missing/a.npy"),
    ],
)
def test_bad_saves(tmp_path, name, arrays, options, error, cause):
    with pytest.raises(error, match=cause):
        nd.save(tmp_path / name, arrays, **options)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def old_file(tmp_path):
    """One that the test must leave as it is, and alone in its folder."""
    path = tmp_path / "old.npz"
    path.write_bytes(b"old")
    yield path
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_failed_array_keeps_the_old_file(old_file):
    with pytest.raises(IndexError, match="array 'bad': take"):
        nd.save(old_file, {"good": nd.ones(3), "bad": nd.take(nd.ones(3), [5])})


def test_running_out_of_room_keeps_the_old_file(old_file):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match=r"old\.npz") as caught:
            nd.save(old_file, nd.ones(10_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG


def test_an_interrupt_keeps_the_old_file(old_file):
    endless = nd.broadcast_to(nd.zeros(1), (1 << 30,))
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            nd.save(old_file, endless, compress=True)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
