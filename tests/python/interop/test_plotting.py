"""to_numpy, and Matplotlib, which relies on it."""

import ndengine as nd
import numpy as np
import pytest

COLUMNS = np.arange(100.0)[:, None] + [0, 50, 100]  # exact in bfloat16


def test_to_numpy(device):
    x = nd.asarray(COLUMNS, copy=True, device=device)
    np.testing.assert_array_equal(x.T.to_numpy(), COLUMNS.T, strict=True)
    np.testing.assert_array_equal(nd.astype(x, nd.bfloat16).to_numpy(), COLUMNS.astype(np.float32), strict=True)
    x.to_numpy()[0, 0] = 7
    assert x[0, 0].item() == (7 if device == "cpu" else 0)
    with pytest.raises(TypeError, match="sparse"):
        nd.to_sparse(x).to_numpy()
    with pytest.raises(TypeError, match="symbol"):
        nd.input("x", (2,)).to_numpy()


@pytest.mark.parametrize("dtype", ["float64", "int16", "bfloat16"])
def test_a_column_is_a_data_set(device, dtype):
    axes = pytest.importorskip("matplotlib.figure", reason="Matplotlib is not installed").Figure().subplots()
    x = nd.asarray(COLUMNS, dtype=dtype, device=device)
    assert [line.get_ydata()[0] for line in axes.boxplot(x)["medians"]] == [49.5, 99.5, 149.5]
    assert axes.hist(x, bins=[0, 100, 200])[0].tolist() == [[100, 0], [50, 50], [0, 100]]
    assert len(axes.violinplot(x)["bodies"]) == 3
    assert [line.get_ydata()[0] for line in axes.plot(x)] == [0, 50, 100]
