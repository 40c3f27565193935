"""Sharing memory with NumPy and PyTorch, through DLPack and the buffer protocol."""

import ctypes
import gc
import hashlib
import io
import weakref

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, assert_same, draws
from hypothesis import given

IMPORTS, EXPORTS = [nd.from_dlpack, nd.asarray], [np.from_dlpack, np.asarray]

VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-2, ::-1],
    "offset": lambda x: x[1:, 2:],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 6)),
    "rank 0": lambda x: x[1, 2, ...],
}


def address(x):
    return x.__array_interface__["data"][0]


def live_bytes():
    gc.collect()
    nd.wait_all()
    return nd.memory_stats().live_bytes


class Unversioned:
    """A producer from before DLPack 1.0."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


class Holding:
    """A producer that hands out the capsule it was given."""

    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **options):
        return self.capsule

    def __dlpack_device__(self):
        return (1, 0)


def flags_of(capsule):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(tensor + 24).value


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("enter", IMPORTS)
@pytest.mark.parametrize("leave", EXPORTS)
def test_a_numpy_round_trip_keeps_the_address(view, enter, leave):
    for dtype in DTYPES:
        source = VIEWS[view](np.arange(24).reshape(4, 6).astype(dtype))
        x = enter(source)
        back = leave(x)
        assert_same(nd.copy(x), source)
        assert (address(back), back.strides, back.dtype.type) == (address(source), source.strides, source.dtype.type)
        assert back.flags.writeable == source.flags.writeable == (not x.read_only)


@pytest.mark.parametrize("enter", IMPORTS)
@pytest.mark.parametrize("leave", EXPORTS)
def test_empty_and_unaligned_arrays(enter, leave):
    assert leave(enter(np.zeros((3, 0, 2), np.int16))).shape == leave(nd.zeros((3, 0, 2))).shape == (3, 0, 2)
    source = np.frombuffer(bytearray(8 * 20000 + 1), np.float64, offset=1)
    source[:] = np.arange(20000)
    x = enter(source)
    x *= 2
    assert address(leave(x)) == address(source)
    assert float(nd.sum(x)) == source.sum() == 19999 * 20000


@given(draws)
def test_each_side_sees_the_others_writes_without_waiting(draw):
    x = draw.pair(draw.shape(), "int64", special=False)
    shared = draw.choice(EXPORTS)(x.nd)
    before = x.nd * 2
    shared += 1
    after = x.nd * 2
    x.nd[...] += 10
    np.testing.assert_array_equal(shared, x.np + 11)
    assert_same(before, x.np * 2)
    assert_same(after, (x.np + 1) * 2)


@pytest.mark.parametrize("enter", IMPORTS)
def test_two_imports_may_overlap(enter):
    source = np.arange(100000)
    enter(source[1:])[...] = enter(source[:-1])
    assert source.tolist() == [0, *range(99999)]


@pytest.mark.parametrize("enter", [*IMPORTS, lambda x: nd.from_dlpack(Unversioned(x))])
def test_an_import_keeps_its_source_for_as_long_as_a_view_lives(enter):
    source = np.array([3, 1, 4])
    reference, view = weakref.ref(source), enter(source)[1:]
    del source
    gc.collect()
    assert reference() is not None
    assert view.tolist() == [1, 4]
    del view
    assert reference() is None


@pytest.mark.parametrize("leave", [*EXPORTS, lambda x: np.from_dlpack(Unversioned(x))])
def test_an_export_outlives_its_array(leave):
    start = live_bytes()
    exported = leave(nd.asarray([3, 1, 4]))
    for _ in range(20):
        nd.wait(nd.full(3, -1))
    assert exported.tolist() == [3, 1, 4]
    assert live_bytes() > start
    del exported
    assert live_bytes() == start


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_a_capsule_is_freed_if_unused_and_can_be_used_once(max_version):
    start = live_bytes()
    nd.ones(100).__dlpack__(max_version=max_version)
    assert live_bytes() == start
    producer = Holding(nd.asarray([8, 9]).__dlpack__(max_version=max_version))
    assert nd.from_dlpack(producer).tolist() == [8, 9]
    with pytest.raises(BufferError, match="used_dltensor"):
        nd.from_dlpack(producer)
    assert live_bytes() == start


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_a_refused_tensor_is_named_and_released(torch):
    source = torch.empty(2, dtype=torch.complex32)
    reference = weakref.ref(source)
    with pytest.raises(BufferError, match=r"(?i)complex"):
        nd.from_dlpack(source)
    del source
    assert reference() is None


def test_read_only_memory_stays_so():
    source = np.array([4, 5])
    source.flags.writeable = False
    x = nd.from_dlpack(source)
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()
    with pytest.raises(TypeError):
        io.BytesIO(b"a").readinto(x)
    assert flags_of(x.__dlpack__(max_version=(1, 0))) == 1
    assert np.from_dlpack(Holding(x.__dlpack__(copy=True))).tolist() == x.tolist() == [4, 5]


def test_the_options_of_an_export():
    x = nd.asarray([1, 2])
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    assert flags_of(x.__dlpack__(max_version=(2, 0), dl_device=(1, 0), copy=False, stream=-1)) == 0
    assert flags_of(x.__dlpack__(max_version=(1, 0), copy=True)) == 2
    assert address(np.from_dlpack(x, copy=True)) != address(np.from_dlpack(x))
    for options in ({"stream": 1}, {"dl_device": (8, 0)}, {"dl_device": (2, 99)}, {"dl_device": (2, 0), "copy": False}):
        with pytest.raises(BufferError):
            x.__dlpack__(**options)


@pytest.mark.parametrize("make", [np.zeros, nd.zeros])
def test_the_options_of_an_import(make):
    source = make(2)
    arrays = [nd.from_dlpack(source, device="cpu", copy=copy) for copy in (None, False, True)]
    source[0] = 5
    assert [float(x[0]) for x in arrays] == [5, 5, 0]
    with pytest.raises(BufferError, match="copy is False"):
        nd.from_dlpack(source, device="cuda", copy=False)


def test_the_buffer_protocol():
    x = nd.asarray([[1, 2], [3, 4]], dtype=nd.uint8)
    assert (bytes(x), memoryview(x.T).tolist()) == (b"\1\2\3\4", [[1, 3], [2, 4]])
    assert hashlib.sha256(x).digest() == hashlib.sha256(b"\1\2\3\4").digest()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(x.T)
    source = bytearray(2)
    imported = nd.asarray(source)
    with pytest.raises(BufferError):
        source.clear()
    del imported
    source.clear()


def test_numpy_has_no_bfloat16():
    x = nd.full(2, 1.5, dtype=nd.bfloat16)
    with pytest.raises(TypeError, match="bfloat16"):
        np.asarray(x)
    assert np.asarray(x, np.float32).tolist() == [1.5, 1.5]


def test_the_array_on_the_left_decides_the_result():
    theirs, ours = np.ones(2), nd.ones(2)
    assert [type(x) for x in (ours + theirs, theirs + ours, np.exp(ours))] == [nd.Array, np.ndarray, np.ndarray]
    alias = theirs
    alias += ours
    assert theirs.tolist() == [2, 2]


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
@pytest.mark.parametrize("enter", IMPORTS)
def test_a_torch_round_trip_keeps_the_address(torch, enter, dtype):
    whole = torch.arange(24).reshape(4, 6).to(getattr(torch, dtype))
    for source in (whole, whole.T, whole[1::2, 2:], whole[1, 2], whole[0].expand(3, 6)):
        x = enter(source)
        assert (x.dtype.name, x.tolist()) == (dtype, source.tolist())
        back = torch.from_dlpack(x)
        assert (back.data_ptr(), back.stride(), back.dtype) == (source.data_ptr(), source.stride(), source.dtype)
    assert torch.from_dlpack(enter(whole[:0])).shape == (0, 6)


def test_torch_sees_pending_work_and_keeps_the_memory(torch):
    start = live_bytes()
    x = nd.ones(2**20, dtype=nd.float32) * 3
    tensor = torch.from_dlpack(x)
    tensor[0] = 7
    x += 1
    del x
    nd.wait(nd.zeros(2**20, dtype=nd.float32))
    assert (tensor[0].item(), tensor.sum().item()) == (8, 4 * 2**20 + 4)
    del tensor
    assert live_bytes() == start


def test_an_import_keeps_a_torch_storage_alive(torch):
    memory = np.array([3.0, 1.0, 4.0])
    reference, x = weakref.ref(memory), nd.from_dlpack(torch.from_numpy(memory))
    del memory
    gc.collect()
    assert reference() is not None
    assert x.tolist() == [3, 1, 4]
    del x
    assert reference() is None
