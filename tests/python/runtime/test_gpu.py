"""Devices and streams. `make test-python` provides the emulated GPU, if the CUDA toolkit is installed."""

import ctypes
import os
import pickle

import ndengine as nd
import numpy as np
import pytest

GPU = "cuda:0"

pytestmark = pytest.mark.skipif(GPU not in nd.__array_namespace_info__().devices(), reason="there is no GPU")


class Producer:
    """Records what a consumer asks for."""

    def __init__(self, source):
        self.source = source
        self.streams = []

    def __dlpack__(self, *, stream, **options):
        self.streams.append(stream)
        return self.source.__dlpack__(stream=stream, **options)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


def tensor_in(capsule):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")


def read_on_stream(capsule, count, stream):
    """As another framework would, through the driver alone."""
    driver, context = ctypes.CDLL(os.environ.get("NDE_CUDA_DRIVER", "libcuda.so.1")), ctypes.c_void_p()
    tensor = tensor_in(capsule)
    data = ctypes.c_uint64.from_address(tensor).value + ctypes.c_uint64.from_address(tensor + 40).value
    out, stream = np.zeros(count, np.float32), ctypes.c_void_p(stream)
    statuses = [
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0),
        driver.cuCtxPushCurrent_v2(context),
        driver.cuMemcpyDtoHAsync_v2(
            ctypes.c_void_p(out.ctypes.data), ctypes.c_uint64(data), ctypes.c_size_t(out.nbytes), stream
        ),
        driver.cuStreamSynchronize(stream),
        driver.cuCtxPopCurrent_v2(ctypes.byref(context)),
        driver.cuDevicePrimaryCtxRelease_v2(0),
    ]
    assert not any(statuses)
    return out


def test_arrays_go_where_they_are_told_and_stay_there():
    x = nd.asarray([1, 2, 3], device="cuda")
    made = [x, nd.arange(3, device=GPU), nd.zeros_like(x), nd.asarray(np.ones(2), device=GPU), x[[0]]]
    made += [x * np.int64(2) + [1, 1, 1], nd.asarray([x, [4, 5, 6]]), pickle.loads(pickle.dumps(x))]
    assert {y.device for y in made} == {GPU}
    assert [y.tolist() for y in made[-3:]] == [[3, 5, 7], [[1, 2, 3], [4, 5, 6]], [1, 2, 3]]
    assert nd.zeros(1).device == nd.zeros_like(x, device="cpu").device == x.to_device("cpu").device == "cpu"
    assert repr(x) == "Array([1, 2, 3], dtype=int64, device='cuda:0')"


def test_nothing_moves_unasked():
    x = nd.asarray([1, 2, 3], device=GPU)
    for other in (nd.ones(3), np.ones(3)):
        with pytest.raises(RuntimeError, match="cuda:0 and cpu"):
            x + other
    with pytest.raises(TypeError, match="to_device"):
        np.asarray(x)
    with pytest.raises(ValueError, match="copy is False"):
        nd.asarray(x, device="cpu", copy=False)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2, 3]


def test_a_producer_is_given_a_stream_that_is_not_0():
    producer = Producer(nd.asarray([1, 2, 3], device=GPU))
    x = nd.from_dlpack(producer)
    producer.source[0] = 9
    assert (x.device, x.tolist()) == (GPU, [9, 2, 3])
    assert nd.from_dlpack(producer, device="cpu").device == "cpu"
    assert min(producer.streams) > 0


@pytest.mark.parametrize("stream", [None, 1, 2])
def test_a_consumer_on_its_stream_sees_pending_work(stream):
    x = nd.ones(2**16, dtype=nd.float32, device=GPU) * (3 + (stream or 0))
    assert set(read_on_stream(x.__dlpack__(stream=stream), x.size, stream or 1)) == {3 + (stream or 0)}


def test_stream_0_is_refused_and_minus_1_leaves_the_wait_to_the_caller():
    x = nd.ones(2**16, dtype=nd.float32, device=GPU) * 7
    with pytest.raises(BufferError, match="stream"):
        x.__dlpack__(stream=0)
    capsule = x.__dlpack__(stream=-1)
    nd.wait(x)
    assert set(read_on_stream(capsule, x.size, 1)) == {7}


class Relabelled:
    """A producer whose memory is of another of DLPack's kinds."""

    def __init__(self, source, kind):
        self.source = source
        self.kind = kind

    def __dlpack__(self, **options):
        capsule = self.source.__dlpack__(stream=options.get("stream"))
        ctypes.c_int32.from_address(tensor_in(capsule) + 8).value = self.kind
        return capsule

    def __dlpack_device__(self):
        return self.kind, 0


@pytest.mark.parametrize(("kind", "device"), [(3, "cpu"), (13, GPU)], ids=["pinned", "managed"])
@pytest.mark.parametrize("copy", [None, False, True])
def test_pinned_and_managed_tensors_import_and_a_copy_stays_on_its_device(kind, device, copy):
    source = nd.asarray([1, 2, 3], device=device)
    for asked in (None, device):
        x = nd.from_dlpack(Relabelled(source, kind), device=asked, copy=copy)
        source[0] += 1
        assert (x.device, int(x[0])) == (device, int(source[0]) - bool(copy))


@pytest.fixture
def torch(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_pytorch_may_write_as_soon_as_a_call_returns(torch, on_side_stream):
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else torch.cuda.default_stream()):
        for _ in range(20):
            t = torch.full((2**24,), 3.0, device=GPU)
            y = nd.from_dlpack(t) * 2
            t.zero_()
            assert float(nd.min(y)) == 6


def test_pytorch_and_an_array_see_each_others_writes(torch):
    x = nd.zeros(2**24, dtype=nd.float32, device=GPU)
    t = torch.from_dlpack(x)
    for _ in range(20):
        t += 1
        x *= 2
    assert t.min().item() == float(nd.max(x)) == 2**21 - 2


def test_a_copy_of_a_pinned_pytorch_tensor_is_on_the_cpu(torch):
    x = nd.from_dlpack(torch.arange(3).pin_memory(), copy=True)
    assert (x.device, x.tolist()) == ("cpu", [0, 1, 2])


def test_a_managed_cupy_array_is_shared():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        c = cupy.arange(4, dtype=cupy.int32)
    x = nd.from_dlpack(c)
    x *= 3
    assert (c.__dlpack_device__()[0], x.device, c.tolist()) == (13, GPU, [0, 3, 6, 9])
