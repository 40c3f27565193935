"""The stable ABI, and what a Python without a GIL would put at risk."""

import contextlib
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import abi3info
import ndengine as nd
import pytest

IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


@pytest.mark.skipif(IS_FREE_THREADED, reason="a free-threaded Python has no stable ABI")
def test_the_extension_needs_only_the_stable_abi_of_3_11():
    listing = subprocess.check_output(["nm", "--dynamic", "--undefined-only", nd._core.__file__], text=True)
    needed = {name for name in listing.split() if name.startswith(("Py", "_Py"))}
    known = [*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values()]
    stable = {item.symbol.name for item in known if (item.added.major, item.added.minor) <= (3, 11)}
    assert "PyType_FromSpec" in needed
    assert needed - stable == set()


@pytest.mark.skipif(not IS_FREE_THREADED, reason="this Python has a GIL")
def test_importing_leaves_the_gil_off():
    assert not sys._is_gil_enabled()


def in_threads(work, count=4):
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(work, range(count)))


def test_a_symbol_has_one_array_in_every_thread():
    graph = nd.Graph(nd.named("y", nd.input("x", (2,)) * 2) + 1)

    def work(_):
        for _ in range(2000):
            assert graph.find("y") is graph.find("y")

    in_threads(work)


def test_a_list_may_change_while_it_is_read():
    rows = [[1.0] * 50 for _ in range(50)]

    def work(thread):
        for _ in range(300):
            if thread == 0:
                rows.pop()
                rows[25] = "no row"
                rows[25] = [1.0] * 50
                rows.append([1.0] * 50)
                continue
            with contextlib.suppress(IndexError, RuntimeError, TypeError, ValueError):
                assert nd.all(nd.asarray(rows) == 1)

    in_threads(work)


def test_threads_come_and_go_beside_waits():
    total = nd.zeros((), dtype=nd.int64)

    def work(_):
        for _ in range(30):
            in_threads(lambda _: total.__iadd__(1), 2)
            nd.wait_all()

    in_threads(work)
    assert int(total) == 4 * 30 * 2
