"""einsum beside PyTorch, on listed and on seeded random equations."""

import pickle

import ndengine as nd
import numpy as np
import pytest
from torch_twins import compare, normal


def check(torch, equation, shapes, generator, **options):
    values = [normal(generator, *shape) for shape in shapes]
    compare(torch, lambda *x: nd.einsum(equation, *x), lambda *x: torch.einsum(equation, *x), values, **options)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("bA", [(2, 3)]),
        (" i j , j k ", [(2, 3), (3, 4)]),
        (",i->i", [(), (3,)]),
        ("i...i->...", [(3, 2, 4, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("...i,...i->i", [(2, 3), (4, 1, 3)]),
        ("iij,ij->j", [(1, 1, 2), (3, 2)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ab,cd,bc,de->ea", [(2, 3), (4, 5), (3, 4), (5, 2)]),
    ],
)
def test_listed_equations(torch, equation, shapes):
    check(torch, equation, shapes, np.random.default_rng(0))


def test_attention_scores(torch, device):
    check(torch, "bqhd,bkhd->bhqk", [(2, 3, 4, 5), (2, 6, 4, 5)], np.random.default_rng(0), device=device)


def test_random_equations(torch):
    for seed in range(150):
        g = np.random.default_rng(seed)
        extents = dict(zip("abcXY", g.integers(1, 5, 5).tolist(), strict=True))
        parts, shapes = [], []
        for _ in range(g.integers(1, 5)):
            letters = "".join(g.choice(list(extents), g.integers(0, 4)))
            own = {letter: 1 if g.random() < 0.15 else extent for letter, extent in extents.items()}
            hidden = [2, 3][g.integers(3) :] if g.random() < 0.3 else []
            parts.append(letters + "..." * bool(hidden))
            shapes.append([own[letter] for letter in letters] + hidden)
        equation = ",".join(parts)
        if g.random() < 0.7:
            kept = [letter for letter in extents if letter in equation and g.random() < 0.5]
            equation += "->" + "..." * (g.random() < 0.7) + "".join(g.permutation(kept))
        check(torch, equation, shapes, g)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16"])
def test_other_dtypes_are_numpys(dtype):
    a, b = np.random.default_rng(0).integers(0, 7, (2, 4, 4)).astype(dtype)
    for equation in ("ij,jk", "ij,kl->i", "ii,ij->ji"):
        np.testing.assert_array_equal(np.asarray(nd.einsum(equation, a, b)), np.einsum(equation, a, b), strict=True)


def test_the_order_avoids_a_huge_product():
    n = 200_000
    tall, vector = nd.ones((n, 2)), nd.ones(n)
    assert nd.einsum("ik,jk,i,j->", tall, tall, vector, vector).tolist() == 2 * n * n


def test_many_operands():
    assert nd.einsum(",".join("i" * 40), *[nd.asarray([1.0, 2.0])] * 40).tolist() == 1 + 2**40
    assert nd.einsum(",".join("i" * 40), *[nd.zeros(0)] * 40).tolist() == 0


def test_a_saved_graph_keeps_its_equation():
    graph = pickle.loads(pickle.dumps(nd.Graph([nd.einsum("ii->i", nd.input("x", (None, None), nd.int64))])))
    assert graph.run(x=[[1, 2], [3, 4]])[0].tolist() == [1, 4]
