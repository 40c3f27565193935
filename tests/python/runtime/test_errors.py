"""Each mistake raises Python's usual exception, with a message that names the cause."""

import inspect
import operator

import ndengine as nd
import numpy as np
import pytest


def nested_in_itself():
    items = []
    items.append(items)
    return items


X = nd.asarray([[1, 2, 3], [4, 5, 6]], dtype=nd.int8)

MISTAKES = [
    (lambda: X + nd.ones(4), ValueError, r"add: shapes \(2, 3\) and \(4,?\) do not broadcast"),
    (lambda: X + 128, OverflowError, "add: 128 does not fit int8"),
    (lambda: X + 2**64, OverflowError, "does not fit"),
    (lambda: X + "1", TypeError, "unsupported operand"),
    (lambda: X + None, TypeError, "unsupported operand"),
    (lambda: X & 1.5, TypeError, "bitwise_and"),
    (lambda: X**-1, ValueError, "pow"),
    (lambda: pow(X, 2, 5), TypeError, "unsupported operand"),
    (lambda: nd.add(X), TypeError, "takes 2 arguments"),
    (lambda: nd.exp(None), TypeError, "not NoneType"),
    (lambda: operator.iadd(nd.copy(X), 0.5), TypeError, "same_kind"),
    (lambda: operator.iadd(nd.ones(3), X), ValueError, r"shape \(3,\) to \(2, 3\)"),
    (lambda: operator.imatmul(nd.ones((2, 3)), nd.ones((3, 1))), ValueError, "cannot change shape"),
    (lambda: operator.iadd(nd.broadcast_to(X, (2, 2, 3)), 1), ValueError, "read-only"),
    (lambda: nd.sum(X, axis=2), nd.AxisError, "sum: axis 2 is out of range"),
    (lambda: nd.expand_dims(X, axis=5), IndexError, "axis 5"),
    (lambda: nd.sum(X, axis=(1, -1)), ValueError, "repeated"),
    (lambda: nd.sum(X, axis=0.5), TypeError, "float"),
    (lambda: nd.sort(X, axis=2**70), OverflowError, "does not fit int64"),
    (lambda: nd.max(nd.zeros(0)), ValueError, "max"),
    (lambda: nd.take(X, [0]), ValueError, "needs an axis"),
    (lambda: X[2], IndexError, "2"),
    (lambda: X[2**70], IndexError, "index"),
    (lambda: X[0, 0, 0], IndexError, "getitem"),
    (lambda: X[(None,) * 100], IndexError, "too many"),
    (lambda: X[0.5], IndexError, "not float"),
    (lambda: X["a"], IndexError, "not str"),
    (lambda: X[nd.ones(1)], IndexError, "not float64"),
    (lambda: X[::0], ValueError, "step"),
    (lambda: X[0.5:], TypeError, "must be integers"),
    (lambda: operator.delitem(X, 0), TypeError, "deleted"),
    (lambda: nd.scatter_add([1, 2], [0], [1]), TypeError, "expected an ndengine array"),
    (nd.zeros, TypeError, r"zeros\(\) is missing its argument 'shape'"),
    (lambda: nd.ones(2, int, "cpu"), TypeError, r"ones\(\) takes at most 2 .*3 given"),
    (lambda: nd.empty(2, shape=2), TypeError, "multiple values for argument 'shape'"),
    (lambda: nd.zeros(2, type=nd.int8), TypeError, "unexpected keyword argument 'type'"),
    (lambda: nd.asarray(obj=1), TypeError, "unexpected keyword argument 'obj'"),
    (lambda: nd.arange(stop=3), TypeError, "missing its argument 'start'"),
    (lambda: nd.arange(300, dtype=nd.int8), OverflowError, "arange: 299 does not fit int8"),
    (lambda: X[0, 0][:], IndexError, "getitem: the index takes 1 axes"),
    (lambda: nd.zeros(-1), ValueError, "negative extent"),
    (lambda: nd.zeros(None), TypeError, "NoneType"),
    (lambda: nd.zeros((1,) * 33), ValueError, "highest rank"),
    (lambda: nd.zeros((1,) * 1000), ValueError, "too many"),
    (lambda: nd.zeros(2**58), MemoryError, "zeros"),
    (lambda: nd.zeros(1, dtype="complex32"), TypeError, "complex32"),
    (lambda: nd.zeros(1, device="tpu"), ValueError, "'tpu' is not a device"),
    (lambda: nd.zeros(1, device="cuda:99"), RuntimeError, "(?i)cuda"),
    (lambda: nd.arange(0, 2, 0.5, dtype=nd.int32), TypeError, "float dtype"),
    (lambda: nd.arange(2**63, 2**63 + 1), OverflowError, "does not fit int64"),
    (lambda: nd.asarray([[1, 2], [3]]), ValueError, "ragged"),
    (lambda: nd.asarray([1, [2]]), ValueError, "ragged"),
    (lambda: nd.asarray(nested_in_itself()), ValueError, "nested deeper"),
    (lambda: nd.asarray([-1, 2**63]), OverflowError, "-1 does not fit uint64"),
    (lambda: nd.asarray(2**64), OverflowError, "does not fit"),
    (lambda: nd.asarray([-129], dtype=nd.int8), OverflowError, "-129 does not fit int8"),
    (lambda: nd.asarray([float("nan")], dtype=nd.int8), ValueError, "NaN"),
    (lambda: nd.asarray("12"), TypeError, "str"),
    (lambda: nd.asarray([1, None]), TypeError, "NoneType"),
    (lambda: nd.asarray(np.ones(2, np.clongdouble)), TypeError, "Zg"),
    (lambda: nd.asarray(np.array([None])), TypeError, "format"),
    (lambda: nd.asarray(np.zeros(2, "M8[s]")), TypeError, "datetime64"),
    (lambda: nd.asarray(np.datetime64(1, "s")), TypeError, "datetime64"),
    (lambda: nd.finfo(nd.int8), TypeError, "int8"),
    (lambda: nd.isdtype(nd.int8, "whole"), ValueError, "not a kind"),
    (lambda: nd.random.normal(2, seed=-1), ValueError, "seed"),
    (lambda: nd.invoke("frobnicate"), KeyError, "frobnicate"),
    (lambda: nd.invoke("sum", X, axle=0), TypeError, "axle"),
    (lambda: bool(X), ValueError, "one element"),
    (lambda: float(X), TypeError, "rank 0"),
    (lambda: operator.index(nd.asarray(1.0)), TypeError, "integer"),
    (lambda: len(X[0, 0]), TypeError, "rank 0"),
    (lambda: iter(X[0, 0]), TypeError, "rank 0"),
    (lambda: hash(X), TypeError, "unhashable"),
    (lambda: f"{X:d}", TypeError, "rank 0"),
    (nd.Array, TypeError, "cannot create"),
    (lambda: X.__array_namespace__(api_version="1999.12"), ValueError, "1999.12"),
]


@pytest.mark.parametrize(("mistake", "exception", "message"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_mistake(mistake, exception, message):
    with pytest.raises(exception, match=message):
        mistake()
    assert (X + 1).tolist() == [[2, 3, 4], [5, 6, 7]]
    assert nd.zeros(1).device == "cpu"


def takes_an_axis(thing):
    return inspect.isroutine(thing) and "axis" in inspect.signature(thing).parameters


@pytest.mark.parametrize("name", [name for name, thing in vars(nd).items() if takes_an_axis(thing)])
def test_an_axis_out_of_range_is_an_axis_error(name):
    function = getattr(nd, name)
    parameters = inspect.signature(function).parameters.values()
    count = sum(parameter.default is parameter.empty for parameter in parameters)
    others = {"top_k": [X, 1], "roll": [X, 1], "concat": [[X, X]], "stack": [[X, X]]}
    if name == "apply_along_axis":
        function, count = lambda axis: nd.apply_along_axis(nd.sum, axis, X), 0
    for axis in (7, -7):
        with pytest.raises(nd.AxisError, match=f"axis {axis} "):
            function(*others.get(name, [X] * count), axis=axis)


@pytest.mark.parametrize("read", [nd.wait, float, str, np.asarray, memoryview, np.from_dlpack, nd.Array.tolist])
def test_an_error_in_the_data_comes_at_each_read(read):
    total = nd.sum(nd.take(nd.asarray([1, 2, 3]), [3]) * 2)
    for _ in range(2):
        with pytest.raises(IndexError, match=r"take: .*3"):
            read(total)
    mean = nd.sum(nd.Sequences.from_dense([[], [1.0]], (1,)).mean())
    with pytest.raises(ValueError, match="empty"):
        read(mean)


def test_wait_all_reports_what_nobody_read_once():
    nd.take(nd.asarray([1, 2, 3]), [5])
    with pytest.raises(IndexError, match=r"take: .*5"):
        nd.wait_all()
    nd.wait_all()


def test_a_failed_write_keeps_the_old_contents():
    x = nd.asarray([1, 2, 3])
    x[[0, 7]] = 9
    with pytest.raises(IndexError, match="7"):
        nd.wait(x)
    nd.clear_failure(x)
    assert x.tolist() == [1, 2, 3]
