"""cross_entropy beside PyTorch, and the categorical sampler beside its distribution."""

import math

import ndengine as nd
import numpy as np
import pytest
from torch_twins import compare, normal, read


def test_cross_entropy(torch, device):
    for seed in range(40 if device == "cpu" else 1):
        g = np.random.default_rng(seed)
        classes, shape = int(g.choice([2, 5, 40])), g.integers(1, 5, g.integers(0, 4)).tolist()
        settings = {
            "ignore_index": int(g.choice([-100, 1])),
            "label_smoothing": float(g.choice([0, 0.2, 1])),
            "reduction": str(g.choice(["mean", "sum", "none"])),
        }
        labels = np.where(g.random(shape) < 0.3, settings["ignore_index"], g.integers(0, classes, shape))
        labels.flat[0] = 0
        compare(
            torch,
            lambda x, y, s=settings: nd.cross_entropy(x, y, **s),
            lambda x, y, s=settings: torch.nn.functional.cross_entropy(x, y, **s),
            [3 * normal(g, *shape[:1], classes, *shape[1:]), labels],
            device=device,
            orders=2 * (device == "cpu"),
        )


def loss_and_gradients(logits, labels):
    x = nd.input("x", (None, None), nd.float32)
    loss = nd.cross_entropy(x, nd.input("labels", (None,), nd.int64), reduction="sum")
    first = nd.grad(loss, x)
    graph = nd.Graph([loss, first, nd.grad(nd.sum(first[:, 0]), x)])
    return graph.run(x=nd.asarray(logits, dtype=nd.float32), labels=labels)


def test_a_sure_answer_keeps_its_digits():
    loss, first, second = map(read, loss_and_gradients([[50, 0, -math.inf], [math.nan, 0, math.inf]], [0, -100]))
    tiny = math.exp(-50)
    np.testing.assert_allclose(loss, tiny, rtol=1e-6)
    np.testing.assert_allclose(first, [[-tiny, tiny, 0], [0, 0, 0]], rtol=1e-6)
    np.testing.assert_allclose(second[0], [tiny, -tiny, 0], rtol=1e-6)


@pytest.mark.parametrize("label", [-1, 2])
def test_a_bad_label_fails_the_loss_and_its_gradients(label):
    for result in loss_and_gradients([[1, 2]], [label]):
        with pytest.raises(IndexError, match=str(label)):
            read(result)


def test_open_labels_do_not_broadcast():
    with pytest.raises(ValueError, match="labels have shape"):
        loss_and_gradients([[1, 2], [3, 4]], [0])


def test_draws_follow_the_softmax(device):
    count, shares = 20000, np.array([0, 0.5, 0.02, 0, 0.18, 0.3, 0])
    with np.errstate(divide="ignore"):
        logits = np.tile(np.log(shares) + 100, (count, 1)).astype(np.float32)
    drawn = read(nd.random.categorical(nd.asarray(logits, device=device), seed=7)).astype(int)
    spread = np.sqrt(count * shares * (1 - shares))
    assert (abs(np.bincount(drawn, minlength=7) - count * shares) <= 4 * spread).all()
    assert np.mean(drawn != read(nd.random.categorical(logits, seed=7))) < 1e-3
    assert np.mean(drawn != read(nd.random.categorical(logits, seed=8))) > 0.5


def test_a_draw_in_a_graph_is_the_eager_one():
    logits = normal(np.random.default_rng(0), 4, 5, 300)
    graph = nd.Graph([nd.random.categorical(nd.input("x", (None, None, None), nd.float32), seed=2**64 - 1)])
    assert graph.run(x=logits)[0].tolist() == nd.random.categorical(logits, seed=2**64 - 1).tolist()
