"""The layers of real networks, and square products. Each is float32, and calls its operands a, b and c."""

import math
from typing import NamedTuple

from peers.rows import Operand, Row

Shape = tuple[int, ...]

TOLERANCE = 2e-4  # of the largest output
CHANNELS_LAST = "a.contiguous(memory_format=torch.channels_last)"


class Layer(NamedTuple):
    name: str
    shapes: list[Shape]
    ours: str
    theirs: list[str]  # a peer is timed on its fastest spelling, and the first gives the reference
    flops: int = 0

    def row(self) -> Row:
        return Row(
            name=self.name,
            label=f"{self.name} {'x'.join(map(str, self.shapes[0]))}",
            operands=[Operand(dtype="float32", shape=list(shape), low=-1, high=1) for shape in self.shapes],
            tolerance=TOLERANCE,
            limit_target=0,
            host_only=False,
        )


def in_both_layouts(call: str, x: Shape) -> list[str]:
    """The input is contiguous, so PyTorch pays for turning it, but not for turning its result back."""
    return [call.format(image) for image in (["a", CHANNELS_LAST] if len(x) == 4 else ["a"])]


def conv(name: str, x: Shape, out: int, kernel: int, stride: int = 1, groups: int = 1) -> Layer:
    axes, padding = len(x) - 2, kernel // 2 if kernel % 2 else 0
    w = (out, x[1] // groups, *[kernel] * axes)
    settings = f"stride={stride}, padding={padding}, groups={groups}"
    places = math.prod((extent + 2 * padding - kernel) // stride + 1 for extent in x[2:])
    theirs = in_both_layouts(f"F.conv{axes}d({{}}, b, c, {settings})", x)
    return Layer(name, [x, w, (out,)], f"nd.conv(a, b, c, {settings})", theirs, 2 * x[0] * places * math.prod(w))


def pool(name: str, x: Shape, function: str, settings: str) -> Layer:
    return Layer(name, [x], f"nd.{function}(a, {settings})", in_both_layouts(f"F.{function}2d({{}}, {settings})", x))


def attention(name: str, q: Shape, kv: Shape, causal: bool = False) -> Layer:
    grouped = ", enable_gqa=True" if q[1] != kv[1] else ""
    theirs = f"F.scaled_dot_product_attention(a, b, c, is_causal={causal}{grouped})"
    flops = 4 * math.prod(q) * kv[2] // (2 if causal else 1)
    return Layer(name, [q, kv, kv], f"nd.attention(a, b, c, causal={causal})", [theirs], flops)


def linear(name: str, rows: int, inputs: int, outputs: int) -> Layer:
    shapes: list[Shape] = [(rows, inputs), (outputs, inputs), (outputs,)]
    return Layer(name, shapes, "nd.linear(a, b, c)", ["F.linear(a, b, c)"], 2 * rows * inputs * outputs)


def batched(name: str, batch: int, rows: int, depth: int, columns: int) -> Layer:
    shapes: list[Shape] = [(batch, rows, depth), (batch, depth, columns)]
    return Layer(name, shapes, "a @ b", ["torch.bmm(a, b)"], 2 * batch * rows * depth * columns)


def square(side: int, left: str, right: str) -> Layer:
    expression = f"a{'.T' * (left == 't')} @ b{'.T' * (right == 't')}"
    return Layer(f"matmul_{side}_{left}{right}", [(side, side)] * 2, expression, [expression], 2 * side**3)


LAYERS = [
    conv("conv_first_7x7", (1, 3, 224, 224), 64, 7, stride=2),
    conv("conv_first_3x3", (1, 3, 224, 224), 32, 3, stride=2),
    conv("conv_patches", (1, 3, 224, 224), 768, 16, stride=16),
    conv("conv_3x3_56", (1, 64, 56, 56), 64, 3),
    conv("conv_3x3_28", (1, 128, 28, 28), 128, 3),
    conv("conv_3x3_14", (1, 256, 14, 14), 256, 3),
    conv("conv_3x3_7", (1, 512, 7, 7), 512, 3),
    conv("conv_3x3_28_batch", (8, 128, 28, 28), 128, 3),
    conv("conv_3x3_7_batch", (8, 512, 7, 7), 512, 3),
    conv("conv_1x1_56", (1, 64, 56, 56), 256, 1),
    conv("conv_1x1_14", (1, 1024, 14, 14), 256, 1),
    conv("conv_1x1_7", (1, 512, 7, 7), 2048, 1),
    conv("conv_1x1_expand", (1, 16, 112, 112), 96, 1),
    conv("conv_1x1_14_batch", (8, 256, 14, 14), 1024, 1),
    conv("conv_strided_3x3", (1, 64, 56, 56), 128, 3, stride=2),
    conv("conv_strided_1x1", (1, 512, 28, 28), 1024, 1, stride=2),
    conv("conv_depthwise_112", (1, 32, 112, 112), 32, 3, groups=32),
    conv("conv_depthwise_strided", (1, 144, 56, 56), 144, 3, stride=2, groups=144),
    conv("conv_depthwise_14", (1, 576, 14, 14), 576, 3, groups=576),
    conv("conv_depthwise_5x5", (1, 120, 28, 28), 120, 5, groups=120),
    conv("conv_depthwise_28_batch", (8, 192, 28, 28), 192, 3, groups=192),
    conv("conv_whisper", (1, 80, 3000), 384, 3),
    pool("pool_max_3x3", (1, 64, 112, 112), "max_pool", "3, stride=2, padding=1"),
    pool("pool_max_2x2", (1, 128, 112, 112), "max_pool", "2"),
    pool("pool_avg_3x3", (1, 192, 35, 35), "avg_pool", "3, stride=1, padding=1"),
    pool("pool_global", (1, 2048, 7, 7), "adaptive_avg_pool", "1"),
    attention("attention_minilm", (1, 12, 128, 32), (1, 12, 128, 32)),
    attention("attention_vit", (1, 12, 197, 64), (1, 12, 197, 64)),
    attention("attention_causal", (1, 9, 512, 64), (1, 3, 512, 64), causal=True),
    attention("attention_decode", (1, 9, 1, 64), (1, 3, 1024, 64)),
    linear("linear_1", 1, 2048, 1000),
    linear("linear_8", 8, 576, 1536),
    linear("linear_32", 32, 768, 768),
    linear("linear_128", 128, 384, 1536),
    linear("linear_512", 512, 768, 3072),
    batched("batched_16", 256, 16, 16, 16),
    batched("batched_windows", 192, 49, 32, 49),
    batched("batched_heads", 12, 128, 128, 32),
]

PRODUCTS = [square(side, left, right) for side in (64, 128, 256, 512, 1024, 2048) for left in "nt" for right in "nt"]

BY_NAME = {layer.name: layer for layer in LAYERS + PRODUCTS}
