"""The rows of the table: their inputs, their peers and their targets."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, Any]


class AbsentError(Exception):
    """A row's data or model is not on this machine."""


@dataclass(frozen=True)
class Sources:
    model: Path | None
    images: Path

    def require_model(self) -> None:
        if not self.model or not self.model.is_file():
            raise AbsentError("--model must name model.safetensors of sentence-transformers/all-MiniLM-L6-v2")

    def idx(self, name: str, header_bytes: int) -> Any:
        path = self.images / name
        if not path.is_file():
            raise AbsentError(f"there is no {path}; install dataset-fashion-mnist, or give --images")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)

    def training_images(self) -> Any:
        return self.idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)


@dataclass(frozen=True)
class Case:
    label: str
    program: str
    inputs: Callable[[Sources], Inputs]
    peers: dict[str, str]  # from a name to a program of timed.c, or to MODULE:FUNCTION
    target: float  # against the fastest of them
    tolerance: float  # on each element
    shown_only: tuple[str, ...] = ()  # peers that the target is not about


def sentences(count: int, length: int, sources: Sources) -> Inputs:
    sources.require_model()
    random = np.random.default_rng(0)
    lengths = np.append(length, random.integers(length // 2, length + 1, count - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": random.integers(1000, 30000, mask.shape) * mask, "attention_mask": mask, "heads": 12}


def clustering(sources: Sources) -> Inputs:
    return {"images": sources.training_images(), "k": 10, "rounds": 20}


def perceptron(images: Any, labels: Any) -> Inputs:
    random = np.random.default_rng(0)
    shapes = {"w1": (256, 784), "b1": (256,), "w2": (10, 256), "b2": (10,)}
    weights = {name: random.normal(0, shape[-1] ** -0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    order = random.permutation(len(images))
    return {**weights, "images": images, "labels": labels, "order": order, "batch": 128, "rate": 0.01}


def one_batch(size: int, _sources: Sources) -> Inputs:
    random = np.random.default_rng(1)
    return perceptron(random.integers(0, 256, (size, 784), np.uint8), random.integers(0, 10, size, np.uint8))


def fashion(sources: Sources) -> Inputs:
    return perceptron(sources.training_images(), sources.idx("train-labels-idx1-ubyte.gz", 8))


def skipgram(_sources: Sources) -> Inputs:
    random, words, batches = np.random.default_rng(0), 50_000, (64, 1024)
    chances = np.arange(10, 10 + words) ** -0.75
    draw = partial(random.choice, words, p=chances / chances.sum())
    embedding, context = random.normal(0, 0.1, (2, words, 100)).astype(np.float32)
    tables = {"embedding": embedding, "context": context}
    return {**tables, "words": draw(batches), "targets": draw((*batches, 6)), "rate": 0.025}


def sparse(dense_shape: tuple[int, ...], _sources: Sources) -> Inputs:
    random, side = np.random.default_rng(0), dense_shape[0]
    rows, columns = np.divmod(np.unique(random.integers(0, side * side, 20 * side)), side)
    return {
        "starts": np.searchsorted(rows, np.arange(side + 1)).astype(np.int32),
        "columns": columns.astype(np.int32),
        "values": random.standard_normal(len(columns), np.float32),
        "dense": random.standard_normal(dense_shape, np.float32),
    }


def in_torch(function: str) -> dict[str, str]:
    return {"PyTorch": f"in_torch:{function}"}


OTHER_KMEANS = {"NumPy+SciPy": "in_numpy:kmeans_with_scipy", "scikit-learn": "in_sklearn:kmeans"}
KMEANS_PEERS = {"NumPy": "in_numpy:kmeans", **OTHER_KMEANS}
SPARSE_PEERS = {"SciPy": "in_numpy:sparse_product", **in_torch("sparse_product")}
SAME_CALLS = {"our calls": "scores_by_calls"}

CASES = (
    Case("embed 1 x 12 tokens", "embed", partial(sentences, 1, 12), in_torch("embed"), 1.5, 1e-4),
    Case("embed 32 x 128 tokens", "embed", partial(sentences, 32, 128), in_torch("embed"), 1, 1e-4),
    Case("k-means 60000 x 784", "kmeans", clustering, KMEANS_PEERS, 1.5, 0, tuple(OTHER_KMEANS)),
    Case("mlp step", "mlp_step", partial(one_batch, 128), in_torch("mlp_step"), 1, 1e-5),
    Case("mlp epoch", "mlp_epoch", fashion, in_torch("mlp_epoch"), 1.3, 1e-3),
    Case("word2vec step", "word2vec_step", skipgram, in_torch("word2vec_step"), 1, 1e-5),
    Case("sparse x 1 column", "sparse_product", partial(sparse, (100_000,)), SPARSE_PEERS, 1.5, 1e-4),
    Case("sparse x 128 columns", "sparse_product", partial(sparse, (20_000, 128)), SPARSE_PEERS, 1.5, 1e-4),
    Case("graph run, 1 image", "scores_by_graph", partial(one_batch, 1), SAME_CALLS, 1 / 1.1, 0),
    Case("graph run, 128 images", "scores_by_graph", partial(one_batch, 128), SAME_CALLS, 1 / 1.1, 0),
)
