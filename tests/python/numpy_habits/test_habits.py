"""Writes, dtypes, mistakes, and the places where ndengine is more exact than NumPy."""

import pickle
import re
from decimal import ROUND_HALF_EVEN, Decimal

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, assert_same
from scipy import stats

WRITES = [
    "m.sort(0)",
    "m.T.sort()",
    "m[1:].fill(3)",
    "m.T.flat[[1, 4]] = [7, 8]",
    "m[:, ::2].flat = 9",
    "m.ravel()[1] = 5",
    "m.flatten()[1] = 5",
    "m.real[1] = 5",
    "z = m * 1j; z.imag[1] = 5; m[...] = abs(z)",
    "z = m * 1j; z.imag *= 2; z.real = m[0]; m[...] = z.real - z.imag",
    "m.real += 1",
    "m.copy()[1] = 5",
    "np.array(m)[1] = 5",
    "m.astype(float, copy=False)[1] = 5",
    "m.reshape(4, 3)[1] = 5",
    "m.swapaxes(0, 1)[1] = 5",
    "np.split(m, 2, 1)[1][:] = 5",
    "np.fill_diagonal(m, [1, 2])",
    "np.copyto(m, 1, where=m > 3)",
    "m[0, 0] = np.nan; np.nan_to_num(m, copy=False)",
]


@pytest.mark.parametrize("statement", WRITES)
def test_a_write_lands_where_it_does_in_numpy(statement):
    theirs = np.arange(12.0)[::-1].reshape(3, 4).copy()
    ours = nd.array(theirs)
    exec(statement, {"np": np, "m": theirs})
    exec(statement, {"np": nd, "m": ours})
    assert_same(ours, theirs)


@pytest.mark.parametrize("name", [*DTYPES, "complex64", "complex128"])
def test_a_dtype_equals_its_other_spellings(name):
    ours, theirs = getattr(nd, name), np.dtype(name)
    for other in (theirs, theirs.type, name, "?" if name == "bool" else theirs.str[1:]):
        assert ours == other
        assert other == ours
        assert (ours != other) is False
    assert [ours == other for other in (None, "text", 3, np.dtype("U3"), nd.bfloat16, nd.zeros(2))] == [False] * 6
    assert (ours == float) == (name == "float64")  # noqa: E721
    assert np.zeros(1, ours).dtype == theirs
    assert {ours: 1}[pickle.loads(pickle.dumps(ours))] == 1


def test_numpys_functions_give_numpys_results():
    values = np.arange(6.0).reshape(2, 3)
    x = nd.array(values)
    for function in (np.sum, np.mean, np.std, np.argmax, np.transpose, np.cumsum, np.round, np.sort, np.squeeze):
        assert type(function(x)) is type(function(values))
        np.testing.assert_array_equal(function(x), function(values))
    np.testing.assert_array_equal(np.concatenate([x, values]), np.concatenate([values, values]))
    np.testing.assert_array_equal(np.clip(x, a_min=x[0] + 1, a_max=4), np.clip(values, values[0] + 1, 4))
    assert np.shape(nd.input("x", (2, 3))) == (2, 3)
    np.copyto(x, 7)
    assert x.tolist() == [[7] * 3] * 2


def test_methods_record_in_a_graph():
    x = nd.input("x", (None, 6))
    (got,) = nd.Graph([x.reshape(-1, 2, 3).swapaxes(1, 2).std(1, ddof=1).ravel().round(2)]).run(x=np.eye(6))
    assert_same(got, np.eye(6).reshape(-1, 2, 3).swapaxes(1, 2).std(1, ddof=1).ravel().round(2))


def test_rounding_neither_overflows_nor_loses_digits():
    integers = [2**62 + 15, -(2**62) - 5, 25, -35, 149]
    for decimals in (-1, -2, -18):
        unit = Decimal(10) ** -decimals
        want = [int((Decimal(one) / unit).quantize(Decimal(1), ROUND_HALF_EVEN) * unit) for one in integers]
        assert nd.round(nd.array(integers), decimals).tolist() == want
    floats = [1e308, 1.25e-310, 2.0**53 + 2, 0.125]
    for decimals in (2, 400, -400):
        assert nd.round(nd.array(floats), decimals).tolist() == [round(one, decimals) for one in floats]
    assert nd.round(nd.array([1000.5], nd.float16), 3).tolist() == [1000.5]


def test_quantiles_at_the_ends_of_the_floats():
    assert nd.percentile([1, 2, np.inf], [0, 50, 75, 100]).tolist() == [1, 2, np.inf, np.inf]
    assert nd.percentile([-1.5e308, 1.5e308], 50).item() == 0
    assert nd.median(nd.array([100, 120], nd.int8)).item() == 110
    assert nd.nanargmax([np.nan, -np.inf]).item() == 1


MISTAKES = {
    "nd.split(v, 3)": (ValueError, "array_split"),
    "nd.percentile(v, 101)": (ValueError, "from 0 to 100"),
    "nd.quantile(v, nd.nan)": (ValueError, "from 0 to 1"),
    "nd.quantile(v, 0.5, method='hazen')": (ValueError, "hazen"),
    "nd.median(v, 1)": (nd.AxisError, "median: axis 1"),
    "nd.bincount([1, -1])": (ValueError, "negative"),
    "nd.bincount(v)": (TypeError, "integers"),
    "nd.bincount([1, 2], [1.0])": (ValueError, "weights"),
    "nd.histogram([1, nd.nan])": (ValueError, "finite"),
    "nd.histogram(v, [2, 1])": (ValueError, "ascend"),
    "nd.histogram(v, 'auto')": (ValueError, "numpy.histogram_bin_edges"),
    "nd.nanargmin([nd.nan])": (ValueError, "nothing but NaN"),
    "nd.average(v, weights=v * 0)": (ZeroDivisionError, "zero"),
    "nd.insert(v, 5, 0)": (IndexError, "out of range"),
    "nd.delete(v, 4)": (IndexError, "4"),
    "nd.unravel_index(6, (2, 3))": (ValueError, "out of range"),
    "nd.block([[1], 2])": (ValueError, "equally deep"),
    "nd.where(v > 1, v)": (TypeError, "where"),
    "v.std(ddof=1, correction=1)": (ValueError, "only one"),
    "nd.loadtxt": (AttributeError, "numpy.loadtxt"),
    "nd.hamming": (AttributeError, "to_numpy"),
    "nd.concatinate": (AttributeError, "did you mean concatenate"),
    "nd.random.randn": (AttributeError, "default_rng"),
    "nd.linalg.tensorsolve": (AttributeError, "to_numpy"),
    "nd.fft.next_fast_len": (AttributeError, "to_numpy"),
    "v.strides": (AttributeError, "element_strides"),
    "rng.choice(3, 4, replace=False)": (ValueError, "4 from 3"),
    "rng.choice(2, p=[0.5, 0.6])": (ValueError, "sum to 1"),
    "rng.normal(scale=-1)": (ValueError, "negative"),
    "rng.normal([1, 2], size=(3, 1))": (ValueError, "broadcast"),
    "rng.gamma": (AttributeError, "NumPy"),
}


@pytest.mark.parametrize("expression", MISTAKES)
def test_a_mistake_is_named(expression):
    exception, words = MISTAKES[expression]
    with pytest.raises(exception, match=re.escape(words)):
        eval(expression, {"nd": nd, "v": nd.arange(4.0), "rng": nd.random.default_rng(0)})


def test_a_generator_repeats_only_from_its_seed():
    first, second = nd.random.default_rng(1), nd.random.default_rng(1)
    assert first.random(4).tolist() == second.random(4).tolist()
    resumed = pickle.loads(pickle.dumps(first))
    assert first.random(4).tolist() == resumed.random(4).tolist()
    generators = [first, first, nd.random.default_rng(2), nd.random.default_rng(), nd.random.default_rng()]
    assert len({float(one.random()) for one in generators}) == len(generators)


def test_a_generators_draws_have_their_distributions():
    rng, count = nd.random.default_rng(3), 4000
    for draws, law in [
        (rng.uniform(-2, 3, count), stats.uniform(-2, 5)),
        (rng.normal([0, 5], 2, (count, 2))[:, 1], stats.norm(5, 2)),
        (rng.exponential(3, count), stats.expon(0, 3)),
    ]:
        assert stats.kstest(draws.to_numpy(), law.cdf).pvalue > 1e-3
    shares = np.array([0.5, 0, 0.3, 0.2])
    firsts = nd.stack([rng.choice(4, 2, False, shares)[0] for _ in range(300)])
    for draws in (rng.choice(4, count, p=shares), firsts):
        counts = np.bincount(draws.to_numpy())
        assert counts[1] == 0
        assert stats.chisquare(counts[shares > 0], shares[shares > 0] * len(draws)).pvalue > 1e-3
    assert set(rng.integers(3, size=99, endpoint=True).tolist()) == {0, 1, 2, 3}
    rows = nd.arange(40).reshape(20, 2)
    rng.shuffle(rows)
    assert rows.tolist() != sorted(rows.tolist()) == np.arange(40).reshape(20, 2).tolist()
