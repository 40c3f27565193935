"""Reading and writing by position, against NumPy."""

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, INTEGERS, Pair, assert_same, draws
from hypothesis import given, settings

MORE = settings(max_examples=5 * settings.default.max_examples)
# NumPy adds float16 up in float16, where we take float32.
ADDED = [*INTEGERS, "float32", "float64"]


def basic_item(draw, extent):
    if extent > 0 and draw.chance(0.3):
        return draw.integer(-extent, extent - 1)
    start, stop = (draw.choice([None, None, draw.integer(-extent - 2, extent + 2)]) for _ in range(2))
    return slice(start, stop, draw.choice([None, None, 1, 2, -1, -3]))


def any_key(draw, shape):
    """Integers, slices, new axes, an ellipsis, and either arrays of integers or one mask."""
    kind, count = draw.choice(["basic", "integers", "mask"]), draw.choice([1, 3, 20])
    items, axis = [], 0
    while axis < len(shape) and draw.chance(0.9):
        width = 1
        if kind == "mask" and draw.chance():
            width, kind = draw.integer(1, len(shape) - axis), "basic"
            items.append(draw.pair(shape[axis : axis + width], "bool"))
        elif kind == "integers" and shape[axis] > 0 and draw.chance(0.6):
            items.append(draw.indices(draw.choice([(count,), (count,), (2, 1), ()]), shape[axis]))
        else:
            items.append(basic_item(draw, shape[axis]))
        axis += width
    extras = [None] * draw.chance(0.3) + [...] * (axis == len(shape) and draw.chance(0.3))
    for extra in extras:
        items.insert(draw.integer(0, len(items)), extra)
    return Pair(*(tuple(item[side] if isinstance(item, Pair) else item for item in items) for side in (0, 1)))


@MORE
@given(draws)
def test_getitem(draw):
    x = draw.pair(draw.shape(), draw.choice(DTYPES))
    key = any_key(draw, x.np.shape)
    assert_same(x.nd[key.nd], x.np[key.np])
    assert_same(x.nd[key.np], x.np[key.np])


@MORE
@given(draws)
def test_setitem(draw):
    x = draw.pair(draw.shape(), draw.choice(DTYPES))
    key = any_key(draw, x.np.shape)
    values = draw.pair(draw.broadcasting_to(x.np[key.np].shape), x.np.dtype.name)
    x.nd[key.nd], x.np[key.np] = values.nd, values.np
    assert_same(x.nd, x.np)


@MORE
def add_at(x, key, values):
    """As NumPy's, but floats add up in float64."""
    sums = x.astype(np.float64) if x.dtype.kind == "f" else x
    np.add.at(sums, key, values)
    x[...] = sums


@given(draws)
def test_add_at(draw):
    x = draw.pair(draw.shape(min_rank=1), draw.choice(ADDED), special=False)
    key = any_key(draw, x.np.shape)
    values = draw.pair(x.np[key.np].shape, x.np.dtype.name, special=False)
    nd.add_at(x.nd, key.nd, values.nd)
    add_at(x.np, key.np, values.np)
    assert_same(x.nd, x.np)


@given(draws)
def test_take_put_and_scatter_add(draw):
    x = draw.pair(draw.shape(min_rank=1, min_extent=1), draw.choice(ADDED), special=False)
    axis = draw.integer(0, x.np.ndim - 1)
    indices = draw.indices(draw.choice([(0,), (5,), (2, 3), (x.np.shape[axis],)]), x.np.shape[axis])
    key = (slice(None),) * axis + (indices.np,)
    assert_same(nd.take(x.nd, indices.nd, axis=axis), x.np[key])
    values = draw.pair(x.np[key].shape, x.np.dtype.name, special=False)
    nd.scatter_add(x.nd, indices.nd, values.nd, axis=axis)
    add_at(x.np, key, values.np)
    assert_same(x.nd, x.np)
    nd.put(x.nd, indices.nd, values.nd, axis=axis)
    x.np[key] = values.np
    assert_same(x.nd, x.np)


@given(draws)
def test_along_axis(draw):
    x = draw.pair(draw.shape(min_rank=1, min_extent=1), draw.choice(DTYPES))
    axis = draw.axis(x.np.ndim)
    shape = list(x.np.shape)
    shape[axis] = draw.choice([1, 3, shape[axis]])
    indices, values = draw.indices(shape, x.np.shape[axis]), draw.pair(shape, x.np.dtype.name)
    assert_same(nd.take_along_axis(x.nd, indices.nd, axis=axis), np.take_along_axis(x.np, indices.np, axis))
    nd.put_along_axis(x.nd, indices.nd, values.nd, axis=axis)
    np.put_along_axis(x.np, indices.np, values.np, axis)
    assert_same(x.nd, x.np)


@pytest.mark.parametrize(
    "key",
    [
        [2, 0],
        [],
        range(2),
        [True, False, True],
        ([0, 1], (1, 0)),
        True,
        (False, 1),
        np.int8(-1),
        np.True_,
        slice(-(2**70), 2**70),
        slice(-(2**70), None, -1),
        slice(None, None, -(2**70)),
        slice(np.int64(1), nd.asarray(3)),
    ],
    ids=str,
)
def test_keys_of_other_types(key):
    x = np.arange(6).reshape(3, 2)
    assert_same(nd.asarray(x)[key], x[key])


def test_an_empty_list_of_indices():
    assert nd.take(nd.ones((2, 3)), [], axis=1).shape == (2, 0)


def test_one_element_is_a_copy_and_a_row_is_a_view():
    x = nd.asarray([[1, 2], [3, 4]])
    x[0, 0], x[0, 1] = x[0, 1], x[0, 0]
    x[1][0] = 9
    x[1, 1, ...][...] = 8
    assert x.tolist() == [[2, 1], [9, 8]]


def test_an_overlapping_shift_reads_the_old_values():
    x = nd.asarray([[1, 2, 3, 4], [5, 6, 7, 8]])
    x[:, 1:] = x[:, :-1]
    assert x.tolist() == [[1, 1, 2, 3], [5, 5, 6, 7]]


def test_numbers_in_an_assigned_list_are_weak():
    x = nd.zeros(2, dtype=nd.uint8)
    x[:] = [1, 255]
    with pytest.raises(OverflowError, match="256 does not fit uint8"):
        x[:] = [1, 256]
    with pytest.raises(TypeError, match="same_kind"):
        x[:] = [1, 2.5]
    assert x.tolist() == [1, 255]
