"""nd.fft beside NumPy's."""

import doctest
import os
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest
from arrays import Draw, draws
from hypothesis import given

ALONG_ONE = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
ALONG_SEVERAL = ["fftn", "ifftn", "rfftn", "irfftn"]
NORMS = [None, "backward", "ortho", "forward"]
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 12, 16, 22, 31, 49, 64, 83, 97, 100, 214, 256, 509, 1000, 1024]


def signal(draw, name, shape, precision):
    x = draw.generator.standard_normal(shape).astype(precision)
    is_real = name.startswith(("r", "ih")) or draw.chance(0.2)
    return x if is_real else x + 1j * draw.generator.standard_normal(shape).astype(precision)


def check(name, x, ours, **settings):
    """The error is relative to the largest result, which is found in float64."""
    got = np.asarray(nd.asarray(getattr(nd.fft, name)(ours, **settings), device="cpu"))
    want = getattr(np.fft, name)(x.astype(np.result_type(x, np.float64)), **settings)
    assert (got.shape, got.dtype.kind, got.real.dtype) == (want.shape, want.dtype.kind, x.real.dtype)
    allowed = 3e-15 if x.real.dtype == np.float64 else 2e-6
    assert abs(got - want).max() <= allowed * max(abs(want).max(), 0.1), f"{name} of {x.shape}, {settings}"


@pytest.mark.parametrize("name", ALONG_ONE)
@given(draws)
def test_along_one_axis(name, draw):
    shape = [draw.choice([1, 2, 3, 8, 13]) for _ in range(draw.integer(1, 3))]
    axis = draw.axis(len(shape))
    shape[axis] = draw.choice(LENGTHS[1:])
    x = draw.laid_out(signal(draw, name, shape, draw.choice(["float32", "float64"])))
    n = draw.choice([None, None, shape[axis] + 1, draw.choice(LENGTHS)])
    check(name, x.np, x.nd, n=n, axis=axis, norm=draw.choice(NORMS))


@pytest.mark.parametrize("name", ALONG_SEVERAL)
@given(draws)
def test_along_several_axes(name, draw):
    shape = [draw.choice(LENGTHS[1:11]) for _ in range(draw.integer(1, 4))]
    axes = draw.random.sample(range(-len(shape), 0), draw.integer(1, len(shape)))
    s = [draw.choice([-1, *LENGTHS[:11]]) for _ in axes] if draw.chance() else None
    x = draw.laid_out(signal(draw, name, shape, draw.choice(["float32", "float64"])))
    check(name, x.np, x.nd, s=s, axes=axes if s or draw.chance() else None, norm=draw.choice(NORMS))


@pytest.mark.parametrize("shape", [(2, 3, 2, 3, 2, 3, 4), (20011, 2), (2, 4096), (300, 200)])
def test_later_axes_are_transformed_in_place(shape):
    for name in ALONG_SEVERAL:
        x = signal(Draw(7), name, shape, "float64")
        check(name, x, x, axes=range(len(shape))[:: -1 if shape[0] == 2 else 1])


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_every_short_length(name):
    draw = Draw(1)
    for n in range(1, 260):
        x = signal(draw, name, (1 + 8 * (n % 3), n), "float64")
        check(name, x, x, n=n)


@pytest.mark.parametrize("n", [2**17, 3**10, 65537, 2 * 50021, 251 * 257, 44100])
def test_long_lines(n):
    for name, precision in [("ifft", "float64"), ("rfft", "float32"), ("hfft", "float64")]:
        x = signal(Draw(n), name, n, precision)
        check(name, x, x, n=n)


def test_every_function_on_each_device(device):
    for name in [*ALONG_ONE, *ALONG_SEVERAL, "fft2", "ifft2", "rfft2", "irfft2"]:
        x = signal(Draw(2), name, (3, 5, 6), "float32")
        check(name, x, nd.asarray(x, device=device), **({"n": 7, "axis": 1} if name in ALONG_ONE else {}))
    short, half = nd.asarray([3.0, 1.0], device=device), nd.asarray([4 + 9j, 0, 8 + 7j], device=device)
    assert nd.fft.rfft(short, n=4, norm="ortho").tolist() == pytest.approx([2, 1.5 - 0.5j, 1], abs=1e-14)
    assert nd.fft.irfft(half, n=4).tolist() == pytest.approx([3, -1, 3, -1], abs=1e-14)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [9, 10, 83])
def test_a_line_leaves_its_neighbours_alone(name, n):
    x = signal(Draw(3), name, (5, n), "float64")
    x[1, 0], x[3] = np.nan, 1e300
    for got in getattr(nd.fft, name)(x, n), getattr(nd.fft, name)(x.T, n, 0).T:
        np.testing.assert_allclose(got[::2], getattr(np.fft, name)(x[::2], n), atol=1e-12)
        assert nd.all(nd.isnan(got[1]))


def test_the_spectrum_of_reals_is_exactly_symmetric():
    spectrum = np.asarray(nd.fft.fft(np.random.default_rng(4).standard_normal(1000)))
    assert (spectrum[1:] == spectrum[:0:-1].conj()).all()


def test_frequencies_and_shifts():
    for n in (1, 2, 7, 8):
        np.testing.assert_array_equal(nd.fft.fftfreq(n, 0.3), np.fft.fftfreq(n, 0.3), strict=True)
        np.testing.assert_array_equal(nd.fft.rfftfreq(n, d=0.3), np.fft.rfftfreq(n, d=0.3), strict=True)
    assert nd.fft.fftfreq(3, dtype=nd.float32).dtype == nd.float32
    x = np.arange(30).reshape(2, 3, 5)
    for axes in (None, -1, (0, 1), ()):
        np.testing.assert_array_equal(nd.fft.fftshift(x, axes), np.fft.fftshift(x, axes), strict=True)
        np.testing.assert_array_equal(nd.fft.ifftshift(x, axes=axes), np.fft.ifftshift(x, axes), strict=True)


def test_mistakes_are_named():
    for error, text, call in [
        (ValueError, "'ortho'", lambda: nd.fft.fft([1.0], norm="orthogonal")),
        (ValueError, "length is 0", lambda: nd.fft.ifft([1.0], 0)),
        (TypeError, "use fft", lambda: nd.fft.rfft([1j])),
        (TypeError, "integer", lambda: nd.fft.fft([1.0], 2.5)),
        (IndexError, "axis", lambda: nd.fft.fft([1.0], axis=1)),
        (ValueError, "2 axes", lambda: nd.fft.fft2([1.0])),
    ]:
        with pytest.raises(error, match=text):
            call()


def test_a_saved_graph_with_open_lengths(tmp_path):
    def smooth(xp, x):
        rows, n = x.shape
        spectrum = xp.fft.rfft(x) * (1 - xp.fft.rfftfreq(n))
        shifted = xp.fft.fftshift(xp.fft.irfft(spectrum, n))
        return xp.fft.ifftn(shifted, (rows + 1, -1), (0, 1))

    x = nd.input("x", (None, None), dtype=nd.float64)
    assert nd.fft.irfft(x, 5).shape == (None, 5)
    nd.Graph(smooth(nd, x)).save(tmp_path / "graph.safetensors")
    graph = nd.Graph.load(tmp_path / "graph.safetensors")
    for shape in (2, 7), (3, 4):
        values = np.random.default_rng(5).standard_normal(shape)
        np.testing.assert_allclose(graph.run(x=values)[0], smooth(np, values), atol=1e-14)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_uses_its_parents_plans():
    x = np.random.default_rng(6).standard_normal(1 << 17)
    pending = [nd.fft.rfft(nd.asarray(x, copy=True)) for _ in range(3)]
    if (child := os.fork()) == 0:
        os._exit(0 if nd.all(nd.fft.rfft(x) == pending[-1]) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_the_examples_in_the_documentation():
    page = Path(__file__).parents[3] / "docs" / "fft.md"
    for result in (doctest.testmod(nd.fft), doctest.testfile(str(page), False)):
        assert result.attempted > 0
        assert result.failed == 0


def test_a_model_with_a_long_stft_and_its_gradient(torch):
    onnx = pytest.importorskip("onnx")
    text = """<ir_version: 8, opset_import: ["": 17]>
        stft (double[1, 9000, 1] x, double[5000] w) => (double[1, 3, 2501, 2] y)
        <int64 step = {2000}> { y = STFT(x, step, w) }"""
    model = nd.Model.load(onnx.parser.parse_model(text).SerializeToString())
    x, w = np.random.default_rng(8).standard_normal(9000), np.hanning(5000)
    ours, theirs = nd.asarray(w, copy=True), torch.tensor(w, requires_grad=True)
    ours.attach_grad()
    with nd.autograd.record():
        loss = nd.sum(model.run(x=x.reshape(1, -1, 1), w=ours)[0] ** 3)
    loss.backward()
    spectra = torch.stft(torch.tensor(x), 5000, 2000, window=theirs, center=False, return_complex=True)
    (torch.view_as_real(spectra) ** 3).sum().backward()
    np.testing.assert_allclose(ours.grad, theirs.grad, atol=1e-12 * float(theirs.grad.abs().max()), rtol=0)
