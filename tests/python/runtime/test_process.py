"""Threads, finalizers, forks and exits."""

import gc
import os
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import ndengine as nd
import numpy as np
import pytest


def run(script, **variables):
    """What the script prints in a new interpreter, which must end well and silently."""
    command = [sys.executable, "-W", "ignore", "-c", "import ndengine as nd\n" + textwrap.dedent(script)]
    ended = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=False
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


def test_threads_share_arrays_and_keep_their_errors_apart():
    total = nd.zeros((4, 10000), dtype=nd.int64)

    def work(row):
        for _ in range(200):
            total[row] += row
            with pytest.raises(ValueError, match=rf"\({row + 2},?\)"):
                total + nd.ones(row + 2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert nd.sum(total, axis=1).tolist() == [200 * 10000 * row for row in range(4)]


def test_a_failure_goes_to_its_own_thread_or_to_anyone_once_that_has_ended():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(nd.take, nd.ones(3), [5]).result()
        nd.wait_all()
        assert isinstance(pool.submit(nd.wait_all).exception(), IndexError)
        pool.submit(nd.take, nd.ones(3), [6]).result()
    for _ in range(100):
        thread = threading.Thread(target=nd.ones, args=(2,))
        thread.start()
        thread.join()
    with pytest.raises(IndexError, match="6"):
        nd.wait_all()


@pytest.mark.parametrize(
    "call",
    [nd.wait, nd.Array.tolist, np.from_dlpack, memoryview, str, nd.nonzero, lambda x: nd.wait_all()],
)
def test_the_gil_is_free_during_a_wait(call):
    """With switching off, the other thread runs only if the call itself lets go of the GIL."""
    go, seen, state = threading.Event(), [], ["before"]
    thread = threading.Thread(target=lambda: go.wait() and seen.append(state[0]))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        for _ in range(100):
            x = nd.sum(nd.sin(nd.arange(2.0**22)), keepdims=True)
            state[0] = "during"
            go.set()
            call(x)
            state[0] = "after"
            if seen:
                break
    finally:
        sys.setswitchinterval(interval)
    thread.join()
    assert seen == ["during"]


def test_a_small_operator_lets_another_thread_run():
    """With switching off, as above. Only a lone thread keeps the GIL."""
    go, seen, x = threading.Event(), [], nd.ones(4)
    thread = threading.Thread(target=lambda: go.wait() and seen.append(True))
    interval, deadline = sys.getswitchinterval(), time.monotonic() + 30
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        while not seen and time.monotonic() < deadline:
            x += 1
        assert seen
    finally:
        sys.setswitchinterval(interval)
    thread.join()


def test_a_finalizer_may_call_the_library_from_inside_a_call():
    results = []

    def finalize():
        with pytest.raises(ValueError, match="negative"):
            nd.ones(-1)
        results.append(nd.sum(nd.arange(4)).item())

    class Temporary:
        def __array__(self):
            made = np.ones(2)
            weakref.finalize(made, finalize)
            return made

    assert (nd.ones(2) + Temporary()).tolist() == [2, 2]
    with pytest.raises(ValueError, match="do not broadcast"):
        nd.ones(3) + Temporary()
    assert results == [6, 6]


def test_calls_leak_neither_objects_nor_arrays():
    source = np.arange(6)

    def work():
        x = nd.reshape(nd.asarray(source) + np.int8(1), (2, 3))
        x[[0], 1:] = [7, 8]
        nd.unstack(nd.from_dlpack(np.from_dlpack(x)))
        repr(x), np.asarray(x), x.tolist(), nd.result_type(x, "int8"), nd.finfo(nd.float32), nd.top_k(x, 1)
        for mistake in (
            lambda: x + source,
            lambda: x["a"],
            lambda: nd.asarray([2**70]),
            lambda: x.__dlpack__(stream=5),
        ):
            with pytest.raises((ValueError, IndexError, OverflowError, BufferError)):
                mistake()

    def after(rounds):
        for _ in range(rounds):
            work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], nd.memory_stats().live_bytes, sys.getrefcount(source)

    tracemalloc.start()
    try:
        first, second = after(300), after(1000)
    finally:
        tracemalloc.stop()
    assert second[0] - first[0] < 16 * 1000
    assert second[1:] == first[1:]


def test_numpy_is_not_needed():
    script = """
        import sys
        print(repr(nd.asarray([[1, 2]]) @ nd.ones(2)), nd.asarray(b"a").tolist(), "numpy" in sys.modules)
    """
    assert run(script) == "Array([3.], dtype=float64) [97] False\n"


def test_a_bad_setting_is_named():
    script = """
        try:
            nd.ones(1)
        except ValueError as error:
            print(error)
    """
    assert "NDE_THREADS" in run(script, NDE_THREADS="many")


def test_exit_with_work_queued_and_a_daemon_thread_in_a_call():
    script = """
        import threading
        x = nd.ones((256, 256))
        def forever():
            while True:
                nd.wait(x @ x)
        threading.Thread(target=forever, daemon=True).start()
        products = [x @ x for _ in range(100)]
    """
    assert run(script) == ""


def test_deleters_on_a_plain_thread_and_at_exit():
    script = """
        import ctypes
        import numpy as np
        libc, python = ctypes.CDLL(None), ctypes.pythonapi
        python.PyCapsule_GetPointer.restype = ctypes.c_void_p
        source = bytearray([8, 9])
        capsule = ctypes.py_object(nd.asarray(source).__dlpack__(max_version=(1, 0)))
        tensor = python.PyCapsule_GetPointer(capsule, b"dltensor_versioned")
        python.PyCapsule_SetName(capsule, None)
        thread, deleter = ctypes.c_ulong(), ctypes.c_void_p.from_address(tensor + 16)
        libc.pthread_create(ctypes.byref(thread), None, deleter, ctypes.c_void_p(tensor))
        libc.pthread_join(thread, None)
        source.clear()  # refused while its buffer is held

        kept = np.from_dlpack(nd.asarray([8, 9])), nd.asarray(bytearray(2)).__dlpack__(), nd.from_dlpack(np.ones(2))
        late = ctypes.py_object(nd.asarray(bytearray(2)).__dlpack__(max_version=(1, 0)))
        tensor = python.PyCapsule_GetPointer(late, b"dltensor_versioned")
        python.PyCapsule_SetName(late, None)
        getattr(libc, "__cxa_atexit")(ctypes.c_void_p.from_address(tensor + 16), ctypes.c_void_p(tensor), None)
    """
    assert run(script) == ""


def test_a_forked_child_uses_what_it_inherits():
    script = """
        import multiprocessing, threading
        inherited = nd.ones((256, 256))
        done = threading.Event()
        def keep_busy():
            while not done.is_set():
                nd.wait(inherited @ inherited)
        def double(x):
            return nd.sum(nd.broadcast_to(x, (2**17, 2)) * 2, axis=0)
        def use_inherited():
            nd.wait_all()
            return float(nd.sum(products[-1] + inherited))
        busy = threading.Thread(target=keep_busy)
        busy.start()
        products = [inherited @ inherited for _ in range(20)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.apply(double, [nd.asarray([1, 2])]), pool.apply(use_inherited) == 257 * 256 * 256)
        done.set()
        print(float(products[-1][0, 0]))
    """
    assert run(script) == "[262144 524288] True\n256.0\n"
