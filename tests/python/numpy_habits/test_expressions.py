"""Each expression gives NumPy's dtype, shape and values, with `np` standing for either library."""
# ruff: noqa: E501 - a line of a table holds related expressions

import warnings

import ndengine as nd
import numpy as np
import pytest

RANDOM = np.random.default_rng(5)
NAN, INF = np.nan, np.inf
DATA = {
    "v": RANDOM.normal(size=11),
    "w": RANDOM.random(11),
    "f": RANDOM.normal(size=(4, 6)).astype(np.float32),
    "m": RANDOM.normal(size=(4, 6)),
    "t": RANDOM.normal(size=(2, 3, 4)),
    "i": RANDOM.integers(0, 6, 20),
    "j": RANDOM.integers(-2, 2, (9, 2)).astype(np.int8),
    "b": RANDOM.random((4, 6)) < 0.5,
    "z": RANDOM.normal(size=5) + 1j * RANDOM.normal(size=5),
    "n": np.array([[1, NAN, 3, -2], [NAN, NAN, NAN, NAN], [NAN, 5, 5, 0.5]]),
    "s": np.array([NAN, -INF, INF, -0.0, 0, 1.5, -2.5, 1e300, NAN]),
    "e": np.zeros((0, 3)),
}

METHODS = """
m.sum(); m.sum(0); m.sum(axis=(0, 1), keepdims=True); j.sum(1, np.float32); b.sum(); m.prod(1); m.mean(0); i.mean()
f.mean(dtype=np.float64); m.mean(1, np.float32); m.std(); m.std(1, ddof=1); f.var(0, ddof=1, keepdims=True); np.std(m, 0)
m.max(1); m.min(); m.argmax(); m.argmin(0); b.any(1); b.all(0); np.sum(m, 1); np.amax(m, 0); np.var(j, ddof=2)
m.reshape(3, 8); m.reshape((2, -1)); m.reshape(-1); np.reshape(m, -1, order="F"); m.reshape(8, 3, order="F"); t.transpose(); t.transpose(1, 0, 2)
t.transpose((2, 0, 1)); v.transpose(0); t.swapaxes(0, -1); t.ravel(); t.T.flatten(); t.ravel("F"); t.flatten("F")
m.astype(np.int32); m.astype("f4"); i.astype(float); m.copy(); m.clip(-1, 0.5); m.clip(max=0); m.cumsum(); m.cumprod(1)
m.round(2); f.round(3); m.dot(m.T); m.trace(); m.diagonal(2); m.argsort(0); b.nonzero(); m[:1].squeeze(); v.repeat(2)
m.take([5, 20]); m.take([1], 1); m.compress([False, True], 0); w.cumsum().searchsorted(2.0); z.conj(); z.real; z.imag
m.flat[7]; m.T.flat[2:9:3]; m.nbytes; f.itemsize; j.T.tobytes(); len(m.flat); (i % 2).choose([i, -i])
"""
SHAPES = """
np.array([[1, 2], [3, 4]], float); np.array(3, ndmin=2); np.array([1j, 2]); np.zeros((2, 3), int); np.ones(2, "f4")
np.full(2, 7, np.int8); np.zeros_like(i, float); np.arange(1, 9, 2, np.int16); np.asarray([1], float); np.linspace(0, 1)
np.eye(3, 4, 1); np.identity(2); np.tri(3, 4, -1); np.diag(v, -2); np.diag(m, 3); np.diag(m, 9); np.diagflat(j)
np.diagonal(t, -1, 2, 0); np.vander(w, 3); np.vander(i[:3], increasing=True); np.logspace(0, 2, 5); np.geomspace(-1, -8, 4)
np.fromiter(range(4), float, 3); np.ascontiguousarray(m.T); np.tril(m, -1); np.shape([[1, 2]]); np.ndim(3); np.size(m, 1)
np.indices((2, 3)); np.indices((2, 3), sparse=True); np.fromfunction(lambda x, y: 10 * x + y, (2, 3), dtype=int)
np.mgrid[0:3, 1:2:3j]; np.mgrid[0:1:0.25]; np.ogrid[:2, :3]; np.r_[1:4, 0, 4]; np.r_[f[0], 1]; np.c_[v, w]; m[np.s_[1:, ::2]]
m[np.ix_([0, 2], [True, False, True, False, False, True])]; list(np.ndindex(2, 3)); list(np.ndenumerate(j))
np.concatenate([m, f], 1); np.hstack([v, i, 1]); np.hstack([m, b]); np.vstack([v, w]); np.vstack([m, m[0]]); np.dstack([v, w])
np.column_stack([m, v[:4]]); np.block([[m, f], [m[0], f[0]]]); np.block([v, 1]); np.block([[1, 2], [3, 4]]); np.block([[[v]]])
np.split(m, 2); np.split(v, [2, 2, 20]); np.array_split(v, 4); np.hsplit(m, (3, 4)); np.vsplit(m, 4); np.dsplit(t, 2)
np.append(m, 1); np.append(m, [[1] * 6], 0); np.delete(v, [0, -1, 0]); np.delete(m, slice(1, None, 2), 1); np.delete(m, 7)
np.delete(v, v > 0); np.delete(v, []); np.insert(i, 2, 7.9); np.insert(v, [3, -1, 3], [1, 2, 3]); np.insert(v, 11, [1, 2])
np.insert(m, 1, [1, 2, 3, 4], 1); np.insert(m, [1], [[1], [2], [3], [4]], 1); np.insert(m, slice(1, 3), 0, 0); np.insert(v, [], 1)
np.atleast_1d(1); np.atleast_2d(v, m); np.atleast_3d(v); np.fliplr(m); np.flipud(m); np.flip(m, 1); np.roll(m, 1, 0)
[np.rot90(t, k, (2, 1)) for k in range(-1, 4)]; np.transpose(v); np.sort(m, None); np.argsort(i, kind="stable"); np.diff(v, 2)
"""
ARITHMETIC = """
np.round(m, 1); np.round(m * 1000, -2); np.around(z, 2); np.round(i, 2); np.round(i * 5, decimals=-1); np.round(-i * 50, -2)
np.round(s, 1); np.power(m, 2); np.mod(i, 4); np.arctan2(v, w); np.fabs(-i); np.exp2(i); np.cbrt(s); np.cbrt(f); np.sinc(i / 4)
np.fmax(s[:, None], s); np.fmin(s[:, None], s); np.fmax(f, 0); np.fmod(s[:, None], s); np.fmod(j[:, :1], j[:, 1]); np.fmod(j, -2)
np.divmod(v, w); np.modf(s); np.float_power(j, 2); np.heaviside(s, 0.5); np.deg2rad(i); np.degrees(f); np.angle(z); np.angle(v, True)
np.nan_to_num(s); np.nan_to_num(s, nan=1, posinf=2, neginf=3); np.nan_to_num(z / 0); np.isposinf(s); np.isneginf(s)
np.isclose(s[:, None], s); np.isclose(s, s, equal_nan=True); np.isclose(i, 3); np.isclose(1, 1 + 1e-9); np.isclose(f, f + 1e-3, 0, 1e-2)
np.allclose(m, m + 1e-9); np.allclose(m, f); np.allclose(z, z); np.array_equal(i, i * 1.0); np.array_equal(s, s); np.array_equal(v, m)
np.array_equal(s, s, equal_nan=True); np.iscomplexobj(z); np.isrealobj(z); np.isscalar(1.5); np.isscalar(v)
np.dot(v, w); np.dot(m, 2); np.dot(t, m); np.dot(m[:, :3], t); np.dot(t, v[:4]); np.inner(m, f); np.vdot(z, z); np.vdot(m, f)
np.outer(m, i); np.kron(j, m); np.kron(v, t); np.trace(t, 1, 1, 2); np.trace(j); np.cross(m[:, :3], v[:3]); np.cross(m[:3], m[1:], axis=0)
[g(x, y, mode) for g in (np.convolve, np.correlate) for mode in ("full", "same", "valid") for x, y in PAIRS(v, w, i, z, s)]
np.gradient(v); np.gradient(m, 0.5); np.gradient(f, w[:6].cumsum(), axis=1); np.gradient(i[:2]); np.trapezoid(m, dx=2, axis=0)
np.trapezoid(v, w); np.trapezoid(m, m * 2, axis=0); np.interp(v, np.sort(w), v); np.interp(s, [0, 1.5, 2], [3, np.inf, 4], -1, -2)
np.interp(v, [0], [2]); np.polyval([1, -2, 3], m); np.polyval(i[:3], 2); np.polyfit(w, v, 2); np.polyfit(w[:4], m, 1)
"""
STATISTICS = """
np.cumsum(j); np.cumsum(m, 0); np.cumprod(j, 1, float); np.ptp(m, 1); np.average(m); np.average(f, 1, returned=True)
np.average(v, weights=w); np.average(m, 1, w[:6], True); np.average(t, (2, 0), t[:, 0].T ** 2, keepdims=True); np.average(i, weights=i)
np.cov(m); np.cov(f, rowvar=False, bias=True); np.cov(v, w, ddof=2); np.cov(v); np.cov(z, z * z); np.corrcoef(m); np.corrcoef(v, w)
np.median(v); np.median(i); np.median(f, 0); np.median(t, (0, 2), keepdims=True); np.median(n, 1); np.median(e, 0); np.median(e, 1)
np.median(s[1:-1]); np.median(s[1:3]); np.median(s[[2, 2]]); np.median(s[[1, 5]]); np.median(b); np.median(3)
np.percentile(v, 30); np.percentile(f, 12.5, 1); np.percentile(m, [0, 25, 100], 0); np.quantile(t, [[0.1], [0.7]], 1, keepdims=True)
[np.quantile(x, [0, 0.25, 0.55, 1], method=way) for x in (v, i) for way in ("linear", "lower", "higher", "nearest", "midpoint")]
np.nanmedian(n, 1); np.nanmedian(n); np.nanpercentile(n, [10, 90], 0); np.nanquantile(n, 0.3, 1, method="lower"); np.nanmedian(i)
[g(x, axis) for g in (np.nansum, np.nanprod, np.nanmean, np.nanmax, np.nanmin, np.nanvar, np.nanstd) for x in (n, f, j) for axis in (None, 1)]
np.nanvar(n, 0, ddof=1); np.nanstd(z); np.nancumsum(n, 1); np.nancumprod(n); np.nanargmax(n, 0); np.nanargmin(n); np.nanmax(s[:2])
np.bincount(i); np.bincount(i, i / 2, 9); np.bincount(i[:0], minlength=2); np.bincount(b[0]); np.digitize(v, [-1, 0, 1])
[np.digitize(i, edges, right) for edges in ([1, 3, 5], [5, 3, 1]) for right in (False, True)]
np.histogram(m); np.histogram(f, 3); np.histogram(i, 5); np.histogram(i, [0, 1, 4], density=True); np.histogram(v, 4, (-1, 1), weights=w)
np.histogram(s, 2, (0, 3)); np.histogram(i * 0); np.histogram(e, 2); np.histogram(i, 2, weights=i); np.histogram_bin_edges(v, 3)
"""
POSITIONS = """
np.where(b); np.where(v > 0)[0]; np.flatnonzero(b); np.unravel_index(m.argmax(), m.shape); np.unravel_index(i, (3, 2))
np.ravel_multi_index((i, i % 2), (6, 2)); m[np.diag_indices(3)]; m[np.triu_indices(4, 1, 6)]; np.tril_indices(3, -1)
np.compress([True, False, True], m, 1); np.extract(b, m); np.select([f < 0, f < 1], [f, 2], -1); np.select([i > 2], [[1] * 20])
np.choose(i % 3, [i, 7, -i]); np.partition(v, 3)[3]; v[np.argpartition(v, -2)[-2]]; np.lexsort((i, i % 2)); np.lexsort(j.T)
np.apply_along_axis(np.sum, 1, t); np.apply_along_axis(np.diag, 1, t); np.apply_along_axis(lambda line: line[::-1], 0, m)
np.unique(i); np.unique(s); np.unique(s, equal_nan=False); np.unique(j, True, True, True); np.unique(n, True, True, True)
np.unique(j, True, True, True, axis=0); np.unique(j.T, return_counts=True, axis=1); np.unique(e, return_counts=True, axis=0); np.unique(e)
np.union1d(i, j); np.intersect1d(i, j); np.setdiff1d(i, j); np.setxor1d(i, j); np.intersect1d(i, [])
"""


def pairs(v, w, i, z, s):
    return [(v, w[:4]), (v[:4], w), (v, w[:3]), (v[:3], w[:6]), (i, i[:4]), (i[:5], i[2:6]), (z, v[:2]), (v, s[2:6])]


def split(*tables):
    return [one.strip() for table in tables for line in table.strip().splitlines() for one in line.split(";")]


def assert_matches(got, want):
    if isinstance(want, (list, tuple)):
        assert len(got) == len(want)
        for ours, theirs in zip(got, want, strict=True):
            assert_matches(ours, theirs)
    elif not isinstance(got, nd.Array):
        assert not isinstance(want, np.ndarray)
        assert got == want
    else:
        got, want = got.to_numpy(), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        tolerance = 30 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def check(expression, device):
    with warnings.catch_warnings(action="ignore"):
        want = eval(expression, {"np": np, "PAIRS": pairs, **DATA})
    ours = {name: nd.array(values, device=device) for name, values in DATA.items()}
    assert_matches(eval(expression, {"np": nd, "PAIRS": pairs, **ours}), want)
    for name, values in DATA.items():
        np.testing.assert_array_equal(ours[name].to_numpy(), values)


@pytest.mark.parametrize("expression", split(METHODS, SHAPES, ARITHMETIC, STATISTICS, POSITIONS))
def test_expression(expression):
    check(expression, "cpu")


# Each distinct kernel is compiled for the stand-in, so these are only the ones that make arrays of their own.
ON_A_GPU = """
np.diag(v, 1); np.trace(m); np.insert(v, [3, 1], [1, 2]); np.delete(v, 1); np.hstack([v, 1]); np.r_[v, 0]; np.isclose(v, 1)
np.percentile(m, [10, 50], 1); np.histogram(v, 3); np.bincount(i); np.unique(m, True, True, True, axis=0); np.select([v > 0], [1])
np.interp(v, [0, 1], [2, 3]); np.convolve(v, [1, 2]); np.average(v, weights=[1] * 11); np.gradient(v, 2); m.flat[[1, 2]]
"""


@pytest.mark.skipif("cuda:0" not in nd.__array_namespace_info__().devices(), reason="there is no GPU")
@pytest.mark.parametrize("expression", split(ON_A_GPU))
def test_expression_on_a_gpu(expression):
    check(expression, "cuda:0")
