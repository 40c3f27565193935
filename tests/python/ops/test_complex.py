"""Complex arrays against NumPy. tests/ops/complex/ has the accuracy of the functions, and a sweep of all operators."""

import doctest
import io
import itertools
import pickle
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, Draw, assert_same, draws, to_numpy
from hypothesis import given, settings

COMPLEX = ["complex64", "complex128"]


def whole(draw, shape, dtype):
    """Small whole parts, so that sums and products are exact in any order."""
    real, imaginary = draw.generator.integers(-3, 4, (2, *shape))
    return draw.laid_out(np.asarray(real + 1j * imaginary if dtype in COMPLEX else real).astype(dtype))


def assert_near(got, want):
    got, want = to_numpy(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, rtol=100 * np.finfo(want.dtype).eps, atol=100 * np.finfo(want.dtype).eps)


def test_promotion_is_numpys():
    for a, b in itertools.product(COMPLEX, DTYPES + COMPLEX):
        assert (
            str((nd.ones(1, dtype=a) * nd.ones(1, dtype=b)).dtype) == str(nd.result_type(b, a)) == np.result_type(a, b)
        )
        assert (nd.can_cast(a, b), nd.can_cast(b, a)) == (np.can_cast(a, b), np.can_cast(b, a))
    for dtype, number in itertools.product(DTYPES + COMPLEX, [1j, 1.5, 2, True]):
        want = np.result_type(np.dtype(dtype), number)
        assert str((number * nd.ones(1, dtype=dtype)).dtype) == str(nd.result_type(dtype, number)) == want
    assert nd.finfo(nd.complex64) == nd.finfo(nd.float32)


@given(draws)
def test_elementwise(draw):
    shape = draw.shape()
    a = whole(draw, shape, draw.choice(COMPLEX))
    b = whole(draw, draw.broadcasting_to(shape), draw.choice([*COMPLEX, "float32", "float64", "int8"]))
    if draw.chance():
        a, b = b, a
    for name in ["add", "subtract", "multiply", "equal", "not_equal", "logical_and", "logical_xor"]:
        assert_same(getattr(nd, name)(a.nd, b.nd), getattr(np, name)(a.np, b.np))
    assert_same(nd.where(a.nd, b.nd, 2 - 1j), np.where(a.np, b.np, 2 - 1j))
    z, want = (a.nd * b.nd + 0.25j) * 0.5, (a.np * b.np + 0.25j) * 0.5
    for name in ["real", "imag", "conj", "negative", "positive", "square", "round"]:
        assert_same(getattr(nd, name)(z), getattr(np, name)(want))
    assert_near(a.nd / z, a.np / want)
    assert_near(z ** (b.nd / 4), want ** (b.np / 4))


@pytest.mark.parametrize("dtype", COMPLEX)
def test_special_values(dtype):
    parts = [0.0, -0.0, 2, np.inf, -np.inf, np.nan]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    for name in ["isnan", "isinf", "isfinite", "logical_not"]:
        assert_same(getattr(nd, name)(z), getattr(np, name)(z))
    assert to_numpy(nd.make_complex(z.real, z.imag)).tobytes() == z.tobytes()
    assert_same(nd.asarray(z) ** 0, np.ones_like(z))
    assert_same(nd.zeros(2, dtype=dtype) ** nd.asarray([0, 2.5], dtype=dtype), np.array([1, 0], dtype))
    bases = np.array([1j, 1 + 1j, -2], dtype)
    for n in [1, 2, 5, 12, -1, -4]:
        assert_same(nd.asarray(bases) ** n, bases**n)
    assert_near(2 ** nd.asarray(bases), 2**bases)


@given(draws)
def test_reductions(draw):
    x = whole(draw, draw.shape(min_rank=1, min_extent=1), draw.choice(COMPLEX))
    options = {"axis": draw.axes(x.np.ndim), "keepdims": draw.chance()}
    for name in ["sum", "any", "all", "count_nonzero"]:
        assert_same(getattr(nd, name)(x.nd, **options), getattr(np, name)(x.np, **options))
    for name in ["mean", "var", "std"]:
        want = np.asarray(getattr(np, name)(x.np.astype(complex), **options))
        assert_near(getattr(nd, name)(x.nd, **options), want.astype(x.np.dtype if name == "mean" else x.np.real.dtype))
    axis = draw.axis(x.np.ndim)
    assert_same(nd.cumulative_sum(x.nd, axis=axis), np.cumsum(x.np, axis))
    assert_same(nd.diff(x.nd, axis=axis, prepend=1j), np.diff(x.np, axis=axis, prepend=x.np.dtype.type(1j)))
    turns = draw.laid_out(np.array([1, 1j, -1, -1j], x.np.dtype)[draw.generator.integers(4, size=x.np.shape)])
    assert_same(nd.prod(turns.nd, **options), np.prod(turns.np, **options))
    assert_same(nd.cumulative_prod(turns.nd, axis=axis), np.cumprod(turns.np, axis))


def test_totals_of_nothing_and_in_another_dtype():
    nothing = nd.zeros((0, 2), dtype=nd.complex64)
    assert (nd.sum(nothing, axis=0).tolist(), nd.prod(nothing, axis=0).tolist()) == ([0, 0], [1, 1])
    assert str(nd.mean(nothing)) == "(nan+nanj)"
    for total in (nd.sum, nd.prod, nd.cumulative_sum, nd.cumulative_prod):
        assert_same(total([2, 3], dtype=nd.complex64), to_numpy(total([2, 3])).astype("complex64"))
        with pytest.raises(TypeError, match="cannot be float64"):
            total([1j], dtype=nd.float64)


@given(draws)
def test_indexing_and_joining(draw):
    x = whole(draw, draw.shape(min_rank=1, min_extent=1), draw.choice(COMPLEX))
    axis = draw.axis(x.np.ndim)
    picks = draw.indices((draw.integer(0, 5),), x.np.shape[axis])
    key = (slice(None),) * (axis % x.np.ndim)
    assert_same(x.nd[(*key, picks.nd)], x.np[(*key, picks.np)])
    assert_same(x.nd[x.nd != 1j], x.np[x.np != 1j])
    along = draw.indices(x.np.shape, x.np.shape[axis])
    assert_same(nd.take_along_axis(x.nd, along.nd, axis=axis), np.take_along_axis(x.np, along.np, axis))
    for name in ["concat", "stack"]:
        assert_same(getattr(nd, name)([x.nd, x.nd], axis=axis), getattr(np, name)([x.np, x.np], axis=axis))
    assert_same(nd.concat([nd.imag(x.nd), x.nd], axis=axis), np.concat([x.np.imag, x.np], axis=axis))
    assert_same(nd.roll(x.nd, 2, axis=axis), np.roll(x.np, 2, axis))
    assert_same(nd.repeat(x.nd, 2, axis=axis), np.repeat(x.np, 2, axis))
    assert_same(nd.tril(x.nd[None]), np.tril(x.np[None]))
    assert_same(nd.pad(x.nd, 1, mode="wrap"), np.pad(x.np, 1, "wrap"))

    values = whole(draw, x.np[(*key, picks.np)].shape, draw.choice([x.np.dtype, "float32"]))
    want = x.np.copy()
    nd.add_at(x.nd, (*key, picks.nd), values.nd)
    np.add.at(want, (*key, picks.np), values.np)
    assert_same(x.nd, want)
    for target, index, source in ((x.nd, picks.nd, values.nd), (want, picks.np, values.np)):
        target[(*key, index)] = source
        target[target == 0] = 5j
        target[::2] *= 1j
    assert_same(x.nd, want)


def test_the_highest_rank():
    x = nd.reshape(nd.asarray([1j, 2j]), (1,) * 31 + (2,))
    x[..., [1]] = 3j
    assert nd.reshape((x * x)[..., [1, 0]], (2,)).tolist() == [-9, -1]
    with pytest.raises(ValueError, match="sum: rank 33"):
        nd.sum(x)


@given(draws)
def test_sets(draw):
    x = whole(draw, (draw.integer(0, 60),), draw.choice(COMPLEX))
    signed = np.concat([x.np, -x.np])
    for got, want in zip(nd.unique_all(signed), np.unique(signed, True, True, True), strict=True):
        assert_same(got, want)
    others = whole(draw, (draw.integer(0, 9),), draw.choice([*COMPLEX, "int8"]))
    assert_same(nd.isin(signed, others.nd), np.isin(signed, others.np))
    assert_same(nd.isin(others.nd, signed, invert=True), np.isin(others.np, signed, invert=True))


@settings(max_examples=60)
@given(draws)
def test_products(draw):
    m, k, n = (draw.choice([0, 1, 1, 2, 3, 17, 40]) for _ in range(3))
    dtypes = [draw.choice(COMPLEX), draw.choice([*COMPLEX, *COMPLEX, "float32", "int32"])]
    draw.random.shuffle(dtypes)
    a = whole(draw, draw.choice([(k,), (m, k), (2, 1, m, k)]), dtypes[0])
    b = whole(draw, draw.choice([(k,), (k, n), (3, k, n)]), dtypes[1])
    assert_same(a.nd @ b.nd, a.np @ b.np)
    axis = -min(b.np.ndim, 2)
    assert_same(nd.tensordot(a.nd, b.nd, axes=([-1], [axis])), np.tensordot(a.np, b.np, ([-1], [axis])))
    assert_same(nd.vecdot(a.nd, a.nd + 1), np.vecdot(a.np, a.np + 1))
    assert_same(nd.einsum("...i,...i", a.nd, a.nd), np.einsum("...i,...i", a.np, a.np))


def test_creation():
    assert_same(nd.asarray([[1, 2.5], [True, 1j]]), [[1, 2.5], [1, 1j]])
    assert_same(nd.asarray([1, np.complex64(2j)], dtype="complex64"), np.array([1, 2j], "complex64"))
    assert_same(nd.asarray([0j, 1j], dtype=bool), [False, True])
    assert_same(nd.full(2, 1 - 1j), [1 - 1j, 1 - 1j])
    assert_same(nd.eye(2, dtype=complex), np.eye(2, dtype=complex))
    assert_same(nd.linspace(1, 4j, 5), np.linspace(1, 4j, 5))
    z = nd.asarray(1 + 2j, dtype=nd.complex64)
    assert (complex(z), z.item(), bool(z * 0), f"{z:.1f}") == (1 + 2j, 1 + 2j, False, "1.0+2.0j")


@pytest.mark.parametrize(
    "call",
    [
        lambda z: nd.astype(z, nd.float64),
        lambda z: nd.asarray([1j], dtype=nd.int8),
        lambda z: nd.full(2, 1j, dtype=nd.float32),
        lambda z: nd.full_like(nd.zeros(2), 1j),
        lambda z: nd.linspace(0, 1j, 2, dtype=nd.float64),
        lambda z: nd.zeros(2).__setitem__(0, 1j),
        lambda z: nd.zeros(2).__setitem__([0, 1], [1j, 2]),
        lambda z: nd.zeros(2).__iadd__(z),
        lambda z: float(z[0]),
        lambda z: z < 1,
        nd.sort,
        nd.max,
        nd.to_sparse,
        lambda z: nd.to_sparse(nd.eye(2)) @ z,
        lambda z: nd.astype(nd.to_sparse(nd.eye(2)), nd.complex64),
        lambda z: nd.random.normal(2, seed=1, dtype=nd.complex64),
        lambda z: nd.save_bytes(z, "params"),
    ],
)
def test_no_imaginary_part_is_lost(call):
    with pytest.raises((TypeError, ValueError), match="complex"):
        call(nd.asarray([1j, 2]))


@pytest.mark.parametrize("dtype", COMPLEX)
def test_exchange(dtype, torch):
    source = np.array([[1 + 2j, 3j], [4, 5 - 1j]], dtype)
    for share in (nd.asarray, nd.from_dlpack, lambda a: nd.from_dlpack(torch.from_numpy(a))):
        x = share(source.T)
        assert_same(x, source.T)
        assert np.shares_memory(np.asarray(x), source)
        assert np.shares_memory(np.from_dlpack(nd.view_as_real(x)), source)
        assert torch.equal(torch.from_dlpack(x), torch.from_numpy(source).T)
    assert_same(nd.asarray(source.astype(source.dtype.newbyteorder())), source)
    for skipped in (1, source.itemsize // 2):
        misaligned = np.frombuffer(bytearray(skipped) + source.tobytes(), dtype, offset=skipped)
        x = nd.asarray(misaligned)
        x *= x[[3, 2, 1, 0]]
        assert_same(nd.asarray(misaligned), source.ravel() * source.ravel()[::-1])


@pytest.mark.parametrize("dtype", COMPLEX)
def test_files(dtype, tmp_path):
    want = whole(Draw(1), (3, 5), dtype).np
    assert_same(pickle.loads(pickle.dumps(nd.asarray(want))), want)
    assert_same(nd.asarray(np.load(io.BytesIO(nd.save_bytes(want, "npy")))), want)
    np.savez(tmp_path / "a.npz", swapped=want.astype(want.dtype.newbyteorder()), columns=np.asfortranarray(want))
    for x in nd.load(tmp_path / "a.npz").values():
        assert_same(x, want)
    nd.save(tmp_path / "a.safetensors", {"odd": nd.ones(3, dtype=nd.int8), "z": want})
    for mmap in (False, True):
        assert_same(nd.load(tmp_path / "a.safetensors", mmap=mmap)["z"] * 1, want)


def test_a_saved_graph(tmp_path):
    x = nd.input("x", (None,), dtype=nd.complex64)
    graph = nd.Graph([nd.sum(x * (0.5 - 2j) + nd.asarray([1j]))])
    graph.save(tmp_path / "a.safetensors")
    for copy in (nd.Graph.load(tmp_path / "a.safetensors"), pickle.loads(pickle.dumps(graph))):
        assert copy.run(x=[2, 2j])[0].item() == 5 - 1j


def test_a_model_of_a_graph():
    x = nd.input("x", (), dtype=nd.complex64)
    assert nd.Model(nd.Graph([nd.abs(x * 2j + 3) * 2])).run(x=2)[0].item() == 10


def test_no_gradient_is_lost_unseen():
    x = nd.input("x", (2,), dtype=nd.float64)
    with pytest.raises(TypeError, match="no gradient passes through complex"):
        nd.grad(nd.sum(nd.abs(x * 1j) + x), [x])
    (slope,) = nd.grad(nd.sum(nd.abs(nd.stop_gradient(x) * 1j) * x), [x])
    assert nd.Graph([slope]).run(x=[-2, 3])[0].tolist() == [2, 3]

    x, z = nd.asarray([-2.0, 3.0]), nd.zeros(2, dtype=nd.complex128)
    x.attach_grad()
    with nd.autograd.record():
        for call in (lambda: x * 1j, lambda: nd.view_as_complex(x), lambda: z.__setitem__(..., x)):
            with pytest.raises(TypeError, match="no gradient passes through complex"):
                call()
        loss = nd.sum(nd.abs(nd.stop_gradient(x) * 1j) * x)
    loss.backward()
    assert x.grad.tolist() == [2, 3]


def test_the_examples_in_the_documentation():
    result = doctest.testfile(str(Path(__file__).parents[3] / "docs" / "complex.md"), False)
    assert result.attempted > 0
    assert result.failed == 0


@given(draws)
def test_text_is_numpys(draw):
    parts = [0.0, -0.0, 1, -12.5, 0.1, 1 / 3, 1e5, 1e-7, 3e20, np.inf, -np.inf, np.nan]
    parts = draw.random.sample(parts, draw.integer(1, 4))
    shape = draw.choice([(), (), (3,), (2, 3), (20,), (1001,)])
    want = draw.generator.choice(parts, (*shape, 2)).view(complex)[..., 0].astype(draw.choice(COMPLEX))
    assert str(nd.asarray(want)) == str(want)


def test_repr():
    assert repr(nd.asarray([[1.5, 10j], [-1j, 0.25j]])) == (
        "Array([[ 1.5 +0.j,    0. +10.j  ],\n       [-0.  -1.j,    0.  +0.25j]], dtype=complex128)"
    )
