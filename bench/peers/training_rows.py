"""The networks whose training steps are timed, each written once over the few functions that both libraries have."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from peers.inputs import Array

PEER = "PyTorch"
Weights = dict[str, Any]


class Network(NamedTuple):
    name: str
    label: str
    weights: Callable[["Maker"], None]
    batch: Callable[[np.random.Generator], tuple[Array, Array]]
    logits: Callable[[Any, Weights, Any], Any]
    optimizer: str
    settings: dict[str, float]
    variants: tuple[str, ...] = ("plain",)  # the peer is timed on its fastest


class Maker:
    """Seeded initial weights. Those of a batch norm's statistics get no gradient."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        self.weights: dict[str, Array] = {}

    def normal(self, name: str, shape: tuple[int, ...], stddev: float) -> None:
        self.weights[name] = self.generator.standard_normal(shape, np.float32) * np.float32(stddev)

    def layer(self, name: str, *shape: int, bias: bool = True) -> None:
        self.normal(name, shape, math.prod(shape[1:]) ** -0.5)
        if bias:
            self.normal(f"{name}.bias", shape[:1], 0.1)

    def norm(self, name: str, size: int, running: bool = False) -> None:
        self.weights |= {name: np.ones(size, np.float32), f"{name}.bias": np.zeros(size, np.float32)}
        if running:
            self.weights |= {f"{name}.mean": np.zeros(size, np.float32), f"{name}.variance": np.ones(size, np.float32)}


def is_trained(name: str) -> bool:
    return not name.endswith((".mean", ".variance"))


def samples(classes: int, *shape: int) -> Callable[[np.random.Generator], tuple[Array, Array]]:
    return lambda generator: (generator.standard_normal(shape, np.float32), generator.integers(classes, size=shape[0]))


def linear(f: Any, w: Weights, name: str, x: Any) -> Any:
    return f.linear(x, w[name], w[f"{name}.bias"])


# ---- A perceptron for MNIST's sizes ----


def perceptron_weights(make: Maker) -> None:
    for name, shape in {"first": (256, 784), "second": (128, 256), "last": (10, 128)}.items():
        make.layer(name, *shape)


def perceptron(f: Any, w: Weights, x: Any) -> Any:
    return linear(f, w, "last", f.relu(linear(f, w, "second", f.relu(linear(f, w, "first", x)))))


# ---- Two blocks of two convolutions, for CIFAR's sizes ----

CHANNELS = (3, 32, 32, 64, 64)


def convnet_weights(make: Maker) -> None:
    for i in range(4):
        make.layer(f"conv{i}", CHANNELS[i + 1], CHANNELS[i], 3, 3)
    make.layer("hidden", 256, 64 * 8 * 8)
    make.layer("last", 10, 256)


def convnet(f: Any, w: Weights, x: Any) -> Any:
    for i in range(4):
        x = f.relu(f.conv(x, w[f"conv{i}"], w[f"conv{i}.bias"], padding=1))
        if i % 2:
            x = f.dropout(f.max_pool(x, 2), 0.25)
    return linear(f, w, "last", f.dropout(f.relu(linear(f, w, "hidden", f.reshape(x, (x.shape[0], -1)))), 0.5))


# ---- ResNet-18 ----

BLOCKS = [(64, 64), (64, 64), (64, 128), (128, 128), (128, 256), (256, 256), (256, 512), (512, 512)]


def resnet_weights(make: Maker) -> None:
    convolutions = {"stem": (64, 3, 7, 7)}
    for i, (narrow, wide) in enumerate(BLOCKS):
        convolutions |= {f"{i}a": (wide, narrow, 3, 3), f"{i}b": (wide, wide, 3, 3)}
        if narrow != wide:
            convolutions[f"{i}skip"] = (wide, narrow, 1, 1)
    for name, shape in convolutions.items():
        make.layer(name, *shape, bias=False)
        make.norm(f"{name}.norm", shape[0], running=True)
    make.layer("last", 1000, 512)


def normed_conv(f: Any, w: Weights, name: str, x: Any, stride: int = 1) -> Any:
    x = f.conv(x, w[name], None, stride=stride, padding=w[name].shape[-1] // 2)
    return f.batch_norm(x, *(w[f"{name}.norm{part}"] for part in (".mean", ".variance", "", ".bias")), training=True)


def resnet(f: Any, w: Weights, x: Any) -> Any:
    x = f.max_pool(f.relu(normed_conv(f, w, "stem", x, 2)), 3, stride=2, padding=1)
    for i, (narrow, wide) in enumerate(BLOCKS):
        y = normed_conv(f, w, f"{i}b", f.relu(normed_conv(f, w, f"{i}a", x, wide // narrow)))
        x = f.relu(f.add(y, x if narrow == wide else normed_conv(f, w, f"{i}skip", x, 2)))
    return linear(f, w, "last", f.reshape(f.adaptive_avg_pool(x, 1), (x.shape[0], -1)))


# ---- A small GPT ----

LAYERS, WIDTH, HEADS, STEPS, TOKENS, SEQUENCES = 4, 256, 4, 128, 4096, 8


def transformer_weights(make: Maker) -> None:
    make.normal("tokens", (TOKENS, WIDTH), 1)
    make.normal("positions", (STEPS, WIDTH), 1)
    for i in range(LAYERS):
        for name in "qkvo":
            make.layer(f"{i}{name}", WIDTH, WIDTH)
        make.layer(f"{i}up", 4 * WIDTH, WIDTH)
        make.layer(f"{i}down", WIDTH, 4 * WIDTH)
        make.norm(f"{i}first", WIDTH)
        make.norm(f"{i}second", WIDTH)
    make.norm("final", WIDTH)
    make.layer("last", TOKENS, WIDTH)


def sentences(generator: np.random.Generator) -> tuple[Array, Array]:
    tokens = generator.integers(TOKENS, size=(SEQUENCES, STEPS + 1))
    return tokens[:, :-1].copy(), tokens[:, 1:].ravel()


def transformer(f: Any, w: Weights, tokens: Any) -> Any:
    def normed(name: str, x: Any) -> Any:
        return f.layer_norm(x, w[name], w[f"{name}.bias"])

    x = f.embedding(w["tokens"], tokens) + w["positions"]
    for i in range(LAYERS):
        y = normed(f"{i}first", x)
        heads = (f.swap(f.reshape(linear(f, w, f"{i}{name}", y), (SEQUENCES, STEPS, HEADS, -1))) for name in "qkv")
        y = f.reshape(f.swap(f.causal_attention(*heads)), (-1, STEPS, WIDTH))
        x = x + f.dropout(linear(f, w, f"{i}o", y), 0.1)
        y = f.gelu(linear(f, w, f"{i}up", normed(f"{i}second", x)))
        x = x + f.dropout(linear(f, w, f"{i}down", y), 0.1)
    return f.reshape(linear(f, w, "last", normed("final", x)), (-1, TOKENS))


# ---- Clicks from a few ids, each with an embedding ----

IDS, FIELDS, DEPTH, CLICKS = 500_000, 16, 32, 512


def embedding_weights(make: Maker) -> None:
    make.normal("table", (IDS, DEPTH), 1)
    make.layer("hidden", 64, FIELDS * DEPTH)
    make.layer("last", 2, 64)


def clicks(generator: np.random.Generator) -> tuple[Array, Array]:
    return generator.integers(IDS, size=(CLICKS, FIELDS)), generator.integers(2, size=CLICKS)


def embedding_model(f: Any, w: Weights, ids: Any) -> Any:
    x = f.reshape(f.embedding(w["table"], ids), (-1, FIELDS * DEPTH))
    return linear(f, w, "last", f.relu(linear(f, w, "hidden", x)))


LAYOUTS = ("plain", "channels_last")
MOMENTUM = {"lr": 1e-3, "momentum": 0.9}
NETWORKS = [
    Network("perceptron", "perceptron, batch 64, Adam", perceptron_weights, samples(10, 64, 784), perceptron,
            "Adam", {"lr": 1e-4}),
    Network("convnet", "convolutional net, batch 64, SGD", convnet_weights, samples(10, 64, 3, 32, 32), convnet,
            "SGD", MOMENTUM, LAYOUTS),
    Network("resnet18", "ResNet-18, batch 8, SGD", resnet_weights, samples(1000, 8, 3, 224, 224), resnet,
            "SGD", MOMENTUM, LAYOUTS),
    Network("transformer", "transformer, 8 x 128 tokens, AdamW", transformer_weights, sentences, transformer,
            "AdamW", {"lr": 1e-4}),
    Network("embedding", "embeddings, batch 512, SGD", embedding_weights, clicks, embedding_model,
            "SGD", {"lr": 1e-2}, ("plain", "sparse")),
]  # fmt: skip
BY_NAME = {network.name: network for network in NETWORKS}
RECORDING = "recording"
