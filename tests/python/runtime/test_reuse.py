"""The memory of small arrays is used again, but never while anything could still see it."""

import ndengine as nd
import numpy as np
import pytest

HOLDERS = {
    "a view": lambda x: nd.reshape(x, (1,)),
    "an export": np.asarray,
    "a pending result": lambda x: x + nd.zeros(20000),
    "another handle": nd.asarray,
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_what_holds_an_element_keeps_its_value(hold):
    x = nd.arange(20.0)
    held = [hold(x[i]) for i in range(20)]
    assert [float(nd.max(nd.asarray(one))) for one in held] == list(range(20))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "int32", "float32", "uint64", "float64"])
def test_elements_match_numpy(dtype):
    want = (np.arange(24).reshape(4, 6) % 5).astype(dtype)[::-1, 1::2]
    for x in (nd.asarray(want), nd.asarray(want, copy=True)):
        for i, j in np.ndindex(8, 6):
            got = x[i - 4, j - 3]
            assert (got.shape, str(got.dtype), got.item()) == ((), dtype, want[i - 4, j - 3])
        for key in ((4, 0), (0, -4), (2**63, 0)):
            with pytest.raises(IndexError):
                x[key]


@pytest.mark.parametrize("shape", [(4,), (4, 3), (0, 3), (4, 0), (2, 1, 2, 1, 2, 1, 2)])
def test_rows_and_slices_match_numpy(shape):
    want = np.arange(np.prod(shape)).reshape(shape)[::-1]
    x, bounds = nd.asarray(want), [None, -(2**70), -5, -4, -1, 0, 1, 4, 5, 2**63]
    for key in [*(slice(start, stop) for start in bounds for stop in bounds), *range(-len(want), len(want))]:
        assert (x[key].shape, x[key].size, x[key].tolist()) == (want[key].shape, want[key].size, want[key].tolist())


def test_an_element_follows_pending_work_and_failures():
    x = nd.zeros(1 << 20)
    for turn in range(1, 4):
        x += 1
        assert float(x[-1]) == turn
    with pytest.raises(IndexError, match="take"):
        float(nd.take(x, [1 << 21])[0])


def test_zeros_are_new_each_time():
    for shape, dtype in 3 * [((), nd.float64), (6, nd.int8), ((2, 3), nd.int8), ((3, 2), nd.int8), (6, nd.float32)]:
        x = nd.zeros(shape, dtype=dtype)
        assert (x.dtype, x.tolist()) == (dtype, np.zeros(shape).tolist())
        x[...] = 7


def test_a_gradient_does_not_pass_to_the_next_array():
    for _ in range(3):
        x = nd.zeros(3)
        assert x.grad is None
        x.attach_grad()
        float(nd.ones(3)[0])
        with nd.autograd.record():
            y = x[1] * 2
        y.backward()
        assert x.grad.tolist() == [0, 2, 0]
        del x, y


def test_spare_arrays_do_not_count_as_live():
    x = nd.arange(4)
    nd.wait_all()
    before = nd.memory_stats().live_bytes
    assert int(x[1] + nd.sum(nd.zeros(100))) == 1
    assert nd.memory_stats().live_bytes == before
