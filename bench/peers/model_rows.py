"""The networks of models.py, and their inputs. export_models.py makes the files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from peers.inputs import Array

Feed = dict[str, Array]
PEER = "onnxruntime"
LSTM_FEATURES = 128
DETR_SIDES = {"height": 480, "width": 640}


@dataclass(frozen=True)
class Model:
    name: str
    label: str
    file: str
    make_inputs: Callable[[int], Feed]  # given a length
    length: int = 0  # of the axis that varies from call to call in real use, or 0 if none does
    tolerance: float = 2e-4  # as a share of an output's largest magnitude
    unquantised: str = ""  # the row that a quantised one is judged by, in place of the tolerance

    def inputs(self, longer_by: int = 0) -> Feed:
        return self.make_inputs(self.length + longer_by)


def normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def tokens(batch: int, length: int) -> Array:
    return np.random.default_rng(0).integers(1000, 20000, (batch, length))


def image(name: str, _: int) -> Feed:
    return {name: normal(1, 3, 224, 224)}


def detr_image(height: int) -> Feed:
    return {"pixel_values": normal(1, 3, height, DETR_SIDES["width"])}


def sentences(batch: int, length: int) -> Feed:
    """Each sentence after the first is shorter, and padded."""
    lengths = np.linspace(length, length // 2, batch).astype(np.int64)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": tokens(batch, length) * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def cache(prefix: str, layers: int, heads: int, length: int) -> Feed:
    names = [prefix.format(layer) + part for layer in range(layers) for part in ("key", "value")]
    return {name: normal(1, heads, length, 64, seed=seed) for seed, name in enumerate(names)}


def gpt2(new: int, past: int) -> Feed:
    return {
        "input_ids": tokens(1, new),
        "attention_mask": np.ones((1, past + new), np.int64),
        "position_ids": np.arange(past, past + new)[None],
        **cache("past_key_values.{}.", 6, 12, past),
    }


def whisper_step(past: int) -> Feed:
    return {
        "input_ids": tokens(1, 1),
        **cache("past_key_values.{}.decoder.", 4, 6, past),
        **cache("past_key_values.{}.encoder.", 4, 6, 1500),
    }


def phonemes(length: int) -> Feed:
    """Both scales of noise are 0, so that two runs say the same."""
    ids = np.random.default_rng(0).integers(14, 60, (1, length))
    ids[:, 1::2] = 0  # Piper puts a blank after each phoneme
    return {"input": ids, "input_lengths": np.array([length]), "scales": np.array([0, 1, 0], np.float32)}


# A change in the last bit of its phonemes' embeddings moves onnxruntime's own answer by 3e-4.
PIPER_TOLERANCE = 2e-3

MODELS = [
    Model("resnet18", "ResNet-18", "resnet18/model.onnx", partial(image, "image")),
    Model("resnet50", "ResNet-50", "resnet50/model.onnx", partial(image, "image")),
    Model("mobilenet_v2", "MobileNetV2", "mobilenet_v2/model.onnx", partial(image, "image")),
    Model("mobilenet_v3", "MobileNetV3", "mobilenet_v3/model.onnx", partial(image, "image")),
    Model("vit", "ViT-base", "vit/model.onnx", partial(image, "pixel_values")),
    Model("detr", "DETR, 480 x 640", "detr/model.onnx", detr_image, DETR_SIDES["height"]),
    Model("minilm_1x12", "MiniLM, 1 x 12", "minilm/model.onnx", partial(sentences, 1), 12),
    Model("minilm_32x128", "MiniLM, 32 x 128", "minilm/model.onnx", partial(sentences, 32), 128),
    Model(
        "minilm_int8_1x12",
        "MiniLM int8, 1 x 12",
        "minilm_int8/model.onnx",
        partial(sentences, 1),
        12,
        unquantised="minilm_1x12",
    ),
    Model(
        "minilm_int8_32x128",
        "MiniLM int8, 32 x 128",
        "minilm_int8/model.onnx",
        partial(sentences, 32),
        128,
        unquantised="minilm_32x128",
    ),
    Model("distilgpt2_prompt", "DistilGPT-2, prompt of 64", "distilgpt2/model.onnx", partial(gpt2, past=0), 64),
    Model("distilgpt2_step", "DistilGPT-2, step after 64", "distilgpt2/model.onnx", partial(gpt2, 1), 64),
    Model(
        "whisper_encoder",
        "Whisper tiny, encoder",
        "whisper/encoder_model.onnx",
        lambda _: {"input_features": normal(1, 80, 3000)},
    ),
    Model("whisper_step", "Whisper tiny, step after 32", "whisper/decoder_with_past_model.onnx", whisper_step, 32),
    Model("piper", "Piper, 100 phonemes", "piper/model.onnx", phonemes, 100, PIPER_TOLERANCE),
    Model("lstm", "LSTM, 100 steps", "lstm/model.onnx", lambda n: {"features": normal(1, n, LSTM_FEATURES)}, 100),
]
BY_NAME = {model.name: model for model in MODELS}
