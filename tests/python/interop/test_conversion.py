"""Into arrays and out of them: asarray, numbers, lists, pickles and text."""

import array
import copy
import ctypes
import enum
import math
import operator
import pickle
import weakref

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, assert_same, draws, special_values
from hypothesis import given


class Level(enum.IntEnum):
    HIGH = 3


@pytest.mark.parametrize(
    "value",
    [
        True,
        -3,
        2.5,
        2**63,
        Level.HIGH,
        [],
        [[], []],
        [True, False],
        [True, 2],
        [[1, 2.5], (3, 4)],
        range(3),
        np.float32(1.5),
        np.float64(1.5),
        [np.int8(1), np.int16(2)],
        [np.float32(1), 2.0],
        [[1, 2], np.array([3, 4], np.uint8)],
        [nd.asarray(1), nd.asarray(2.5)],
        array.array("h", [1, -2]),
        bytearray(b"ab"),
        (ctypes.c_float * 2 * 3)((1, 2), (3, 4), (5, 6)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_default_dtypes_are_numpys(value):
    assert_same(nd.asarray(value), np.asarray(value))


@pytest.mark.parametrize("dtype", DTYPES)
def test_lists_round_trip_exactly(dtype):
    values = special_values(dtype)
    x = nd.asarray(values.tolist(), dtype=dtype)
    assert_same(x, values)
    assert repr(x.tolist()) == repr([element.item() for element in x]) == repr(values.tolist())
    assert_same(nd.asarray([0, 1.75, True], dtype=dtype), np.asarray([0, 1.75, True], dtype))


def test_bfloat16_from_and_to_lists():
    assert nd.asarray([1.0, 1.005, 257, -math.inf], dtype=nd.bfloat16).tolist() == [1.0, 1.0078125, 256.0, -math.inf]


@given(draws)
def test_tolist_and_pickle(draw):
    x = draw.pair(draw.shape(), draw.choice(DTYPES), special=False)
    assert x.nd.tolist() == x.np.tolist()
    assert_same(pickle.loads(pickle.dumps(x.nd, draw.integer(0, pickle.HIGHEST_PROTOCOL))), x.np)


def test_everything_else_pickles():
    for thing in (nd.bfloat16, nd.bool, nd.add, nd.sum, nd.Array):
        assert pickle.loads(pickle.dumps(thing)) is thing
    assert repr(pickle.loads(pickle.dumps(nd.Device("cuda")))) == "Device('cuda:0')"
    assert pickle.loads(pickle.dumps(nd.full(2, 1.5, dtype=nd.bfloat16))).tolist() == [1.5, 1.5]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, nd.copy, lambda x: nd.asarray(x, copy=True)])
def test_copies_are_writable_and_apart(duplicate):
    x = nd.broadcast_to(nd.asarray([1, 2]), (2, 2))
    y = duplicate(x)
    y[0, 0] = 9
    assert (x.tolist(), y.tolist()) == ([[1, 2], [1, 2]], [[9, 2], [1, 2]])


def test_asarray_copies_only_when_it_must():
    x = nd.ones(2)
    assert nd.asarray(x) is nd.asarray(x, dtype=float, device="cpu", copy=False) is x
    assert nd.astype(x, nd.float64, copy=False) is x.to_device("cpu") is x
    assert nd.astype(x, nd.float64) is not x
    source = np.zeros(2, np.int32)
    arrays = [nd.asarray(source, copy=copy) for copy in (None, False, True)] + [nd.asarray(source, dtype=nd.int64)]
    source[0] = 5
    assert [int(x[0]) for x in arrays] == [5, 5, 0, 0]


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ([1], {}),
        (1.5, {}),
        (nd.ones(2), {"dtype": nd.float32}),
        (np.ones(2), {"dtype": nd.float32}),
        (np.array([258, -2], ">i2"), {}),
        (np.array([(1, 1.5), (2, -2)], "u1, f4")["f1"], {}),
    ],
)
def test_what_needs_a_copy(value, options):
    with pytest.raises(ValueError, match="copy is False"):
        nd.asarray(value, copy=False, **options)
    assert nd.asarray(value, **options).tolist() == np.asarray(value).tolist()


def test_an_object_with_only_an_array_method():
    class Column:
        def __array__(self):
            return np.array([1, 2], np.uint16)

    assert_same(nd.asarray(Column()), np.array([1, 2], np.uint16))


def test_python_numbers():
    assert int(nd.asarray(2**64 - 1)) == 2**64 - 1
    assert (int(nd.asarray(-2.9)), float(nd.asarray(True)), complex(nd.asarray(2))) == (-2, 1.0, 2 + 0j)
    assert (round(nd.asarray(2.5)), round(nd.asarray(2.345, dtype=nd.float32), 1)) == (2, 2.3)
    assert type(int(nd.asarray(True))) is int
    assert [bool(nd.asarray(value)) for value in (0, -0.0, math.nan, [[3]])] == [False, False, True, True]
    assert operator.index(nd.asarray(2, dtype=nd.uint8)) == 2


def test_an_array_is_a_sequence_of_its_rows():
    x = nd.asarray([[1, 2], [3, 4], [5, 6]])
    assert len(x) == 3
    assert [row.tolist() for row in reversed(x)] == [[5, 6], [3, 4], [1, 2]]
    assert (4 in x, 7 in x, None in x) == (True, False, False)


def test_properties_and_weak_references():
    x = nd.zeros((2, 3), dtype=np.float32).T
    assert (x.shape, x.ndim, x.size, x.element_strides, x.read_only) == ((3, 2), 2, 6, (1, 3), False)
    assert (x.dtype, x.dtype.itemsize, x.device, x.device.type, x.device.id) == (nd.float32, 4, "cpu", "cpu", 0)
    reference = weakref.ref(x)
    assert reference() is x
    del x
    assert reference() is None


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (nd.asarray(2.5), "Array(2.5, dtype=float64)"),
        (nd.asarray([True, False]), "Array([ True, False], dtype=bool)"),
        (nd.asarray([[1, -20], [3, 4]], dtype=nd.int8), "Array([[  1, -20],\n       [  3,   4]], dtype=int8)"),
        (nd.ones((2, 1, 1), dtype=nd.bfloat16), "Array([[[1.]],\n\n       [[1.]]], dtype=bfloat16)"),
        (nd.zeros((0, 3)), "Array([], shape=(0, 3), dtype=float64)"),
        (nd.arange(2000), "Array([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=int64)"),
    ],
)
def test_repr(x, text):
    assert repr(x) == text


def test_str_and_format():
    x = np.linspace(0, 1, 900).reshape(30, 30)
    assert str(nd.asarray(x)) == f"{nd.asarray(x)}" == str(x)
    assert f"{nd.asarray(2.345):6.1f}|{nd.asarray(255):x}" == "   2.3|ff"
