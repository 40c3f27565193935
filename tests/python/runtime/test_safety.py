"""No crash, lost write or runaway memory in ordinary use."""

import operator
import os
import signal
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor

import ndengine as nd
import numpy as np
import pytest


def run(script, **variables):
    command = [sys.executable, "-c", "import ndengine as nd, numpy as np\n" + textwrap.dedent(script)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize("theirs", [np.asarray, np.from_dlpack])
@pytest.mark.parametrize("ours", [nd.asarray, nd.from_dlpack])
@pytest.mark.parametrize("first", [np.zeros(4), np.zeros((4, 6), bool)[::-2, 1:].T, np.zeros(0)], ids=str)
def test_round_trips_pile_nothing_up(first, ours, theirs):
    a = first.view()
    earlier = []
    for _ in range(5000):
        a = theirs(ours(a))
        earlier.append(weakref.ref(a))
    assert sum(one() is not None for one in earlier) <= 2
    assert a.size == 0 or (a.ctypes.data, a.strides) == (first.ctypes.data, first.strides)


def test_a_failed_write_to_shared_memory_raises_and_the_next_lands():
    theirs = np.zeros(4)
    x = nd.asarray(theirs)
    with pytest.raises(IndexError):
        x[nd.asarray([9])] = 1
    with pytest.raises(IndexError):
        x += nd.take(nd.ones(2), [0, 1, 2, 3])
    x += 100
    assert theirs.tolist() == [100] * 4


@pytest.mark.parametrize("size", [4, 20000])
@pytest.mark.parametrize("update", [operator.iadd, nd.accumulate])
def test_threads_lose_no_update(update, size):
    x, ones = nd.zeros(size), nd.ones(size)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [update(x, ones) is None for _ in range(2000)], range(4)))
    assert nd.all(x == 8000)


def test_masks_do_not_keep_their_inputs_alive():
    nd.wait_all()
    nd.reset_peak_memory()
    before = nd.memory_stats().live_bytes
    source = np.ones(2**20)
    masks = [nd.asarray(source, copy=True) > 0.5 for _ in range(60)]
    assert nd.memory_stats().peak_live_bytes - before < (60 + 32 + 4 * 8) * 2**20
    assert all(nd.all(mask) for mask in masks)


TRAINING = """
    x = nd.random.normal((2048, 256), seed=0, dtype=nd.float32)
    w = nd.random.normal((256, 256), seed=1, dtype=nd.float32) * 0.01
    losses = []
    for step in range(30):
        batch = nd.take(x, nd.random.permutation(2048, seed=step), axis=0)
        hidden = nd.tanh(batch @ w)
        losses.append(nd.mean(hidden * hidden))
        w -= 1e-4 * (batch.T @ (hidden * (1 - hidden * hidden)))
    print(round(sum(map(float, losses)), 2), nd.memory_stats().peak_live_bytes)
"""


def test_a_loop_that_fits_when_synchronous_fits():
    total, peak = run(TRAINING, NDE_ENGINE="sync").stdout.split()
    limit = str(int(peak) + 2**19)
    assert run(TRAINING, NDE_ENGINE="sync", NDE_MAX_MEMORY=limit).stderr == ""
    for threads in "1", "2", "8":
        ended = run(TRAINING, NDE_ENGINE="async", NDE_MAX_MEMORY=limit, NDE_THREADS=threads)
        assert (ended.stderr, ended.stdout.split()[:1]) == ("", [total])


@pytest.mark.parametrize(
    "script",
    [
        "nd.take(nd.ones(3), [7])",
        "x = nd.ones(10**6); x[nd.arange(10**6) + 7] = 2",
        "import threading; threading.Thread(target=lambda: nd.take(nd.ones(3), [7])).start()",
    ],
)
def test_a_failure_that_nothing_read_is_named_at_exit(script):
    ended = run(script)
    assert ended.returncode == 0
    assert ended.stderr.count("RuntimeWarning: ndengine: nothing read this failure: IndexError") == 1


def test_a_failure_that_was_read_and_a_result_that_was_not_are_left_alone_at_exit():
    script = """
        import contextlib
        with contextlib.suppress(IndexError):
            nd.take(nd.ones(3), [7]).tolist()
        never_stored = nd.ones(2**27)
        import atexit
        atexit._run_exitfuncs()
        assert nd.memory_stats().peak_live_bytes < 2**20
    """
    assert run(script).stderr == ""


@pytest.mark.parametrize("wait", ["nd.wait(y)", "nd.wait_all()", "y.tolist()", "np.asarray(y)", "str(y)", "y + lent"])
def test_ctrl_c_ends_a_wait_before_the_work(wait):
    """The peak shows whether the last of many seconds of work has begun."""
    script = f"""
        import os, signal
        y = x = nd.eye(600, dtype=nd.int64)
        lent = np.zeros((600, 600), np.int32)
        nd.wait(x)
        nd.reset_peak_memory()
        for _ in range(100):
            y = y @ x
        last = nd.zeros(2**26, dtype=nd.int8) + y[0, 0]
        nd.start(last)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            {wait}
        except KeyboardInterrupt:
            print(nd.memory_stats().peak_live_bytes < 2**26, flush=True)
        os._exit(0)
    """
    assert run(script, NDE_ENGINE="async").stdout == "True\n"


def test_a_handler_that_returns_may_use_the_array_and_the_wait_goes_on():
    y = x = nd.eye(512, dtype=nd.int32)
    for _ in range(20):
        y = y @ x
    before = signal.signal(signal.SIGALRM, lambda *_: operator.iadd(y, 0).tolist())
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        assert np.trace(np.asarray(y)) == 512
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
