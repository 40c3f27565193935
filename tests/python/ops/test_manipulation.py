"""Creation, views and joining, against NumPy."""

import math

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, FLOATS, NUMBERS, assert_close, assert_same, draws
from hypothesis import given


def any_array(draw, **limits):
    return draw.pair(draw.shape(**limits), draw.choice(DTYPES))


def assert_all_same(got, want):
    assert isinstance(got, tuple)
    for ours, theirs in zip(got, want, strict=True):
        assert_same(ours, theirs)


@given(draws)
def test_filled(draw):
    x, dtype, value = any_array(draw), draw.choice([None, *DTYPES]), draw.choice([True, 7, 2.5, np.float32(3)])
    for ours, theirs in (("zeros", "zeros"), ("empty", "zeros"), ("ones", "ones")):
        assert_same(getattr(nd, ours)(x.np.shape, dtype=dtype), getattr(np, theirs)(x.np.shape, dtype))
        like = getattr(np, f"{theirs}_like")(x.np, dtype)
        assert_same(getattr(nd, f"{ours}_like")(x.nd, dtype=dtype, device=draw.choice([None, "cpu"])), like)
    assert_same(nd.full(x.np.shape, value, dtype=dtype), np.full(x.np.shape, value, dtype))
    assert_same(nd.full_like(x.nd, value, dtype=dtype), np.full_like(x.np, value, dtype))


@given(draws)
def test_ranges(draw):
    count, start, step = math.prod(draw.shape()), draw.integer(-50, 50), draw.choice([1, 3, -2, 0.25, -0.5])
    bounds = start, start + count * step, step
    dtype = draw.choice([None, "float32", "float64"] + ["int32"] * isinstance(step, int))
    assert_same(nd.arange(*bounds, dtype=dtype), np.arange(*bounds, dtype=dtype))
    assert_same(nd.arange(count), np.arange(count))
    dtype, endpoint = draw.choice(FLOATS), draw.chance()
    want = np.linspace(start, 77, count, endpoint=endpoint)
    assert_close(nd.linspace(start, 77, count, endpoint=endpoint, dtype=dtype), want, dtype, scale=77)


@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [((2**64 - 3, 2**64), "uint64"), ((2**63 + 1, 0, -(2**63)), "uint64"), ((2**63 - 2, 2**63), "int64")],
)
def test_ranges_at_the_ends_of_the_integers(bounds, dtype):
    assert nd.arange(*bounds, dtype=dtype).tolist() == list(range(*bounds))


@given(draws)
def test_diagonals(draw):
    x, k = any_array(draw, min_rank=2), draw.integer(-5, 5)
    rows, columns = x.np.shape[-2:]
    assert_same(nd.tril(x.nd, k=k), np.tril(x.np, k))
    assert_same(nd.triu(x.nd, k=k), np.triu(x.np, k))
    assert_same(nd.eye(rows, columns, k=k, dtype=x.nd.dtype), np.eye(rows, columns, k, x.np.dtype))


def test_diagonals_far_outside():
    x = nd.ones((3, 3))
    for k in (2**63 - 1, 2**63, 2**100):
        sums = [nd.eye(3, k=k), nd.eye(3, k=-k), nd.tril(x, k=k), nd.tril(x, k=-k), nd.triu(x, k=k), nd.triu(x, k=-k)]
        assert [int(nd.sum(matrix)) for matrix in sums] == [0, 0, 9, 0, 0, 9]


@given(draws)
def test_meshgrid(draw):
    dtype, indexing = draw.choice(NUMBERS), draw.choice(["xy", "ij"])
    vectors = [draw.pair((extent,), dtype) for extent in draw.shape()]
    want = np.meshgrid(*(x.np for x in vectors), indexing=indexing)
    assert_all_same(nd.meshgrid(*(x.nd for x in vectors), indexing=indexing), want)


def some_view(draw, x):
    """A function of a namespace and an array."""
    rank = x.ndim
    order, axes, source, destination = draw.random.sample(range(rank), rank), draw.axes(rank), 0, draw.axis(rank)
    views = [
        lambda xp, x: xp.permute_dims(x, order),
        lambda xp, x: xp.flip(x, axis=axes),
        lambda xp, x: xp.moveaxis(x, source, destination),
        lambda xp, x: xp.expand_dims(x, axis=(0, -1)),
        lambda xp, x: xp.squeeze(x[None], axis=0),
        lambda xp, x: xp.reshape(x, (1, *x.shape), copy=False),
        lambda xp, x: x.T,
        lambda xp, x: x[None].mT,
        lambda xp, x: xp.matrix_transpose(x[None]),
        lambda xp, x: x[::-2],
    ]
    return draw.choice(views)


@given(draws)
def test_views_share_their_base(draw):
    x = any_array(draw, min_rank=1)
    views = [(view(nd, x.nd), view(np, x.np)) for view in (some_view(draw, x.np) for _ in range(4))]
    for ours, theirs in views:
        assert_same(ours, theirs)
        values = draw.values(theirs.shape, x.np.dtype.name)
        ours[...] = theirs[...] = values
        assert_same(x.nd, x.np)


@given(draws)
def test_reshape(draw):
    x = any_array(draw, min_extent=1)
    shape = draw.choice([(-1,), x.np.shape[::-1], (*x.np.shape[:1], 1, -1)])
    assert_same(nd.reshape(x.nd, shape), x.np.reshape(shape))
    nd.reshape(x.nd, shape, copy=True)[...] = False
    assert_same(x.nd, x.np)


def test_reshape_refuses_to_copy_when_told():
    with pytest.raises(ValueError, match="reshape"):
        nd.reshape(nd.ones((2, 3)).T, -1, copy=False)


@given(draws)
def test_broadcasting(draw):
    shape = draw.shape()
    arrays = [draw.pair(draw.broadcasting_to(shape), draw.choice(DTYPES)) for _ in range(3)]
    assert_same(nd.broadcast_to(arrays[0].nd, shape), np.broadcast_to(arrays[0].np, shape))
    assert_all_same(nd.broadcast_arrays(*(x.nd for x in arrays)), np.broadcast_arrays(*(x.np for x in arrays)))
    shapes = [x.np.shape for x in arrays]
    assert nd.broadcast_shapes(*shapes) == np.broadcast_shapes(*shapes)


@given(draws)
def test_concat(draw):
    shape, dtypes = draw.shape(min_rank=1), [draw.choice(DTYPES), draw.choice(DTYPES)]
    axis = draw.integer(0, len(shape) - 1)
    extents = [draw.choice([0, 1, shape[axis]]) for _ in range(draw.integer(1, 5))]
    parts = [draw.pair((*shape[:axis], extent, *shape[axis + 1 :]), draw.choice(dtypes)) for extent in extents]
    axis = draw.choice([axis, axis - len(shape), None])
    assert_same(nd.concat([x.nd for x in parts], axis=axis), np.concat([x.np for x in parts], axis=axis))


@given(draws)
def test_stack_and_unstack(draw):
    shape, dtype = draw.shape(), draw.choice(DTYPES)
    count = 100 if math.prod(shape) < 10 else draw.integer(1, 3)
    parts, axis = [draw.pair(shape, dtype) for _ in range(count)], draw.axis(len(shape) + 1)
    stacked = nd.stack([x.nd for x in parts], axis=axis)
    assert_same(stacked, np.stack([x.np for x in parts], axis=axis))
    assert_all_same(nd.unstack(stacked, axis=axis), [x.np for x in parts])


@given(draws)
def test_tile(draw):
    x, repetitions = any_array(draw), tuple(draw.choice([0, 1, 1, 2, 2, 3]) for _ in range(draw.integer(0, 3)))
    assert_same(nd.tile(x.nd, repetitions), np.tile(x.np, repetitions))


@given(draws)
def test_repeat(draw):
    x = any_array(draw, min_rank=1)
    axis = draw.choice([None, draw.axis(x.np.ndim)])
    counts = draw.laid_out(draw.generator.integers(0, 3, x.np.size if axis is None else x.np.shape[axis]))
    assert_same(nd.repeat(x.nd, 2, axis=axis), np.repeat(x.np, 2, axis))
    assert_same(nd.repeat(x.nd, counts.nd, axis=axis), np.repeat(x.np, counts.np, axis))


@given(draws)
def test_roll(draw):
    x = any_array(draw, min_rank=1)
    axis = draw.axes(x.np.ndim)
    shift = tuple(draw.integer(-40, 40) for _ in axis) if isinstance(axis, tuple) else draw.integer(-40, 40)
    assert_same(nd.roll(x.nd, shift, axis=axis), np.roll(x.np, shift, axis))
