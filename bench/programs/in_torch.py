"""The programs in eager PyTorch, with its fused operators and without modules, whose calls only add time."""

import itertools
import warnings
from typing import Any

import torch
from peer_runner import Program
from safetensors.torch import load_file
from torch.nn import functional

MOMENTUM = 0.9


def tensors(inputs: Any, *names: str) -> list[Any]:
    return [torch.from_numpy(inputs[name]) for name in names]


def embed(inputs: Any, model: str) -> Program:
    weights, heads = load_file(model), int(inputs["heads"])
    ids, mask = tensors(inputs, "input_ids", "attention_mask")
    count, length = ids.shape

    def affine(module: str) -> tuple[Any, Any]:
        return weights.pop(f"{module}.weight"), weights.pop(f"{module}.bias")

    def read_layer(prefix: str) -> list[tuple[Any, ...]]:
        three = (affine(f"{prefix}.attention.self.{name}") for name in ("query", "key", "value"))
        others = "attention.output.dense attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"
        return [tuple(map(torch.cat, zip(*three, strict=True))), *(affine(f"{prefix}.{m}") for m in others.split())]

    layers = [read_layer(f"encoder.layer.{i}") for i in range(sum(name.endswith("query.bias") for name in weights))]
    words, positions, types = (weights[f"embeddings.{t}_embeddings.weight"] for t in ("word", "position", "token_type"))
    first_norm, width = affine("embeddings.LayerNorm"), words.shape[1:]

    def normalise(x: Any, norm: tuple[Any, ...]) -> Any:
        return functional.layer_norm(x, width, norm[0], norm[1], 1e-12)

    def embed_part(ids: Any, mask: Any) -> Any:
        x = normalise(words[ids] + types[0] + positions[:length], first_norm)
        allowed = mask.bool()[:, None, None]
        for query_key_value, mix, attention_norm, widen, narrow, output_norm in layers:
            three = functional.linear(x, *query_key_value).view(len(x), length, 3, heads, -1).permute(2, 0, 3, 1, 4)
            queries, keys, values = three.unbind()
            attended = functional.scaled_dot_product_attention(queries, keys, values, allowed)
            attended = attended.transpose(1, 2).flatten(2)
            x = normalise(functional.linear(attended, *mix).add_(x), attention_norm)
            wide = functional.gelu(functional.linear(x, *widen))
            x = normalise(functional.linear(wide, *narrow).add_(x), output_norm)
        return functional.normalize((x * mask[..., None]).sum(1))

    def run() -> Any:
        at_once = min(count, max(1, 1024 // length))  # as in the example
        with torch.inference_mode():
            return torch.cat(list(map(embed_part, ids.split(at_once), mask.split(at_once))))

    return Program(run)


class Perceptron:
    def __init__(self, inputs: Any) -> None:
        self.weights = [weight.requires_grad_() for weight in tensors(inputs, "w1", "b1", "w2", "b2")]
        self.images, labels = tensors(inputs, "images", "labels")
        self.labels = labels.long()
        self.optimiser = torch.optim.SGD(self.weights, float(inputs["rate"]), MOMENTUM, fused=True)

    def step(self, images: Any, labels: Any) -> Any:
        hidden = functional.linear(images.float().mul_(1 / 255), *self.weights[:2]).relu_()
        loss = functional.cross_entropy(functional.linear(hidden, *self.weights[2:]), labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def trained(self) -> Any:
        velocities = [self.optimiser.state[weight]["momentum_buffer"] for weight in self.weights]
        return torch.cat([array.detach().flatten() for array in self.weights + velocities])


def mlp_step(inputs: Any, _model: str) -> Program:
    model = Perceptron(inputs)
    return Program(lambda: model.step(model.images, model.labels), model.trained)


def mlp_epoch(inputs: Any, _model: str) -> Program:
    model, (order,), batch = Perceptron(inputs), tensors(inputs, "order"), int(inputs["batch"])

    def run() -> float:
        total = 0.0
        for chosen in order.split(batch):
            total += model.step(model.images.index_select(0, chosen), model.labels[chosen]).item() * len(chosen)
        return total / len(order)

    return Program(run)


def word2vec_step(inputs: Any, _model: str) -> Program:
    embedding, context = (table.requires_grad_() for table in tensors(inputs, "embedding", "context"))
    all_words, all_targets = tensors(inputs, "words", "targets")
    batches, rate = itertools.cycle(zip(all_words, all_targets, strict=True)), float(inputs["rate"])
    signs = torch.tensor([-1.0] + [1.0] * (all_targets.shape[2] - 1))

    def run() -> None:
        words, targets = next(batches)
        vectors = functional.embedding(words, embedding, sparse=True)
        scores = (functional.embedding(targets, context, sparse=True) * vectors[:, None]).sum(2)
        gradients = torch.autograd.grad(functional.softplus(scores * signs).sum(), (embedding, context))
        with torch.no_grad():
            embedding.add_(gradients[0], alpha=-rate)
            context.add_(gradients[1], alpha=-rate)

    return Program(
        run, lambda: torch.cat([embedding[all_words[0]].flatten(), context[all_targets[0]].flatten()]).detach()
    )


def sparse_product(inputs: Any, _model: str) -> Program:
    starts, columns, values, dense = tensors(inputs, "starts", "columns", "values", "dense")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that CSR is in beta
        matrix = torch.sparse_csr_tensor(starts, columns, values, (len(starts) - 1, len(dense)))
    return Program(lambda: matrix @ dense)
