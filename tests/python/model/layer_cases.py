"""Seeded random nodes of the layer operators, within what onnxruntime computes as the specification says."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    operator: str
    inputs: list
    settings: dict
    opset: int = 22
    n_outputs: int = 1


class Dice:
    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)

    def integer(self, low, high):
        return int(self.generator.integers(low, high + 1))

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def floats(self, *shape):
        return np.asarray(self.generator.standard_normal(shape), np.float32)

    def uniform(self, low, high, *shape):
        return self.generator.uniform(low, high, shape).astype(np.float32)

    def maybe(self, value):
        return self.choice(value, None)

    def some(self, **settings):
        return {name: value for name, value in settings.items() if self.integer(0, 1)}


def int64s(items):
    return np.array(items, np.int64)


def window(d, dilates=True):
    """The kernel, an image's extents, and the settings."""
    n = d.integer(1, 3)
    kernel, strides = d.integers(n, 1, 3), d.integers(n, 1, 3)
    if d.integer(0, 3) == 0:
        strides = [min(pair) for pair in zip(strides, kernel, strict=True)]
        settings = {"auto_pad": d.choice("SAME_UPPER", "SAME_LOWER", "VALID")}
    else:
        settings = {"pads": [d.integer(0, k - 1) for k in kernel * 2]}
        settings |= d.some(dilations=d.integers(n, 1, 2)) if dilates else {}
    return kernel, d.integers(n, 5, 8), settings | {"strides": strides}


def conv(d):
    kernel, extents, settings = window(d)
    groups, ins, outs = d.integers(3, 1, 3)
    inputs = [d.floats(2, groups * ins, *extents), d.floats(groups * outs, ins, *kernel)]
    settings |= {"group": groups} | d.some(kernel_shape=kernel)
    return Case("Conv", [*inputs, d.maybe(d.floats(groups * outs))], settings, d.choice(7, 11, 22))


def conv_transpose(d):
    kernel, extents, settings = window(d)
    groups, ins, outs = d.integers(3, 1, 3)
    inputs = [d.floats(2, groups * ins, *extents), d.floats(groups * ins, outs, *kernel)]
    if "pads" in settings:
        settings |= d.some(output_padding=[d.integer(0, stride - 1) for stride in settings["strides"]])
        reach = zip(extents, settings["strides"], kernel, strict=True)
        settings |= d.some(output_shape=[(n - 1) * stride + k - d.integer(0, 2) for n, stride, k in reach])
    settings |= {"group": groups}
    return Case("ConvTranspose", [*inputs, d.maybe(d.floats(groups * outs))], settings, d.choice(7, 11, 22))


def col2im(d):
    """onnxruntime misplaces the blocks of 3 axes."""
    n = d.integer(2, 3)
    block, image, strides, dilations = d.integers(n, 1, 3), d.integers(n, 5, 7), *(d.integers(n, 1, 2) for _ in "ab")
    pads = d.integers(2 * n, 0, 2)
    counts = (np.add(image, pads[:n]) + pads[n:] - np.multiply(np.subtract(block, 1), dilations) - 1) // strides + 1
    inputs = [d.floats(2, 2 * np.prod(block), counts.prod()), int64s(image), int64s(block)]
    return Case("Col2Im", inputs, {"strides": strides, "dilations": dilations, "pads": pads})


def deform_conv(d):
    kernel, strides, (groups, sets) = d.integers(2, 1, 3), d.integers(2, 1, 2), d.integers(2, 1, 2)
    out, taps = [(7 - k) // stride + 1 for k, stride in zip(kernel, strides, strict=True)], sets * np.prod(kernel)
    inputs = [d.floats(2, 4, 6, 6), d.floats(6, 4 // groups, *kernel), d.floats(2, 2 * taps, *out)]
    settings = {"strides": strides, "pads": [1, 0, 0, 1], "group": groups, "offset_group": sets}
    return Case("DeformConv", [*inputs, d.maybe(d.floats(6)), d.maybe(d.floats(2, taps, *out))], settings)


def pool(d):
    operator, opset = d.choice("MaxPool", "AveragePool", "LpPool"), d.choice(8, 12, 19, 22)
    kernel, extents, settings = window(d, opset > 12)
    settings |= {"kernel_shape": kernel} | (d.some(ceil_mode=1) if opset > 12 and "pads" in settings else {})
    own = {"MaxPool": {"storage_order": 1}, "AveragePool": {"count_include_pad": 1}, "LpPool": {"p": d.choice(1, 3)}}
    if "dilations" in settings and "ceil_mode" in settings:
        own["AveragePool"] = {}
    n_outputs = d.integer(1, 2) if operator == "MaxPool" else 1
    return Case(operator, [d.floats(2, 2, *extents)], settings | d.some(**own[operator]), opset, n_outputs)


def global_pool(d):
    operator = d.choice("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
    return Case(operator, [d.floats(*d.integers(d.integer(3, 5), 1, 4))], {}, 13)


def max_unpool(d):
    positions = d.generator.permutation(2 * 6 * 6)[:18].reshape(1, 2, 3, 3)
    inputs = [d.floats(1, 2, 3, 3), positions, d.maybe(int64s([1, 2, 6, 6]))]
    return Case("MaxUnpool", inputs, {"kernel_shape": [2, 2], "strides": [2, 2]}, d.choice(9, 11))


def gemm(d):
    (m, n, k), (flips_a, flips_b) = d.integers(3, 1, 9), d.integers(2, 0, 1)
    inputs = [d.floats(*[m, k][:: 1 - 2 * flips_a]), d.floats(*[k, n][:: 1 - 2 * flips_b])]
    settings = {"transA": flips_a, "transB": flips_b} | d.some(alpha=0.5, beta=d.choice(0.0, -2.0))
    return Case("Gemm", [*inputs, d.floats(*d.choice([], [n], [m, 1], [m, n]))], settings, d.choice(7, 13))


def det(d):
    n = d.integer(1, 5)
    x = d.floats(3, n, n)
    x[0, :, 0] = 0
    x[1, 0, 0] = 0
    return Case("Det", [x], {}, 11)


def pad(d):
    x, mode, opset = (
        d.floats(*d.integers(d.integer(1, 5), 4, 5)),
        d.choice("constant", "edge", "reflect"),
        d.choice(7, 13, 19),
    )
    axes = d.maybe(d.generator.permutation(x.ndim)[: d.integer(1, x.ndim)] - x.ndim) if opset > 13 else None
    pads = d.integers(2 * (x.ndim if axes is None else len(axes)), -(mode != "reflect"), 2)
    if opset == 7:
        return Case("Pad", [x], {"mode": mode, "pads": pads, "value": 1.5}, opset)
    return Case("Pad", [x, int64s(pads), d.maybe(d.floats()), axes], {"mode": mode}, opset)


def center_crop_pad(d):
    return Case("CenterCropPad", [d.floats(5, 2, 6), int64s(d.integers(2, 1, 9))], {"axes": [-1, 0]}, 18)


def old_resize(d):
    opset, mode = d.choice(7, 9, 10), d.choice("nearest", "linear")
    scales = [1, 1, *(d.choice(1, 1.5, 2, 3, *[0.5, 0.6, 0.75] * (opset == 10)) for _ in "hw")]
    x = d.floats(1, 2, *d.integers(2, 4, 11))
    if opset == 7:
        return Case("Upsample", [x], {"mode": mode, "scales": [float(scale) for scale in scales]}, opset)
    return Case("Upsample" if opset == 9 else "Resize", [x, np.array(scales, np.float32)], {"mode": mode}, opset)


def resize(d):
    opset, mode = d.choice(11, 13, 19), d.choice("nearest", "linear", "cubic")
    own = {
        11: "tf_half_pixel_for_nn" if mode == "nearest" else "asymmetric",
        13: "asymmetric",
        19: "half_pixel_symmetric",
    }
    transform = d.choice("half_pixel", "pytorch_half_pixel", "align_corners", "tf_crop_and_resize", own[opset])
    settings = {"mode": mode, "coordinate_transformation_mode": transform, "extrapolation_value": 7.0}
    settings |= d.some(nearest_mode=d.choice("round_prefer_ceil", "floor", "ceil"), cubic_coeff_a=-0.5)
    settings |= d.some(exclude_outside=1) if mode == "cubic" else {}
    if opset == 19 and mode != "nearest" and transform == "half_pixel":
        settings |= {"antialias": 1, "exclude_outside": 1}
    # Sizes and scales that are exact in binary, since rounding errors decide onnxruntime's ties.
    x, none = d.floats(1, 2, *d.integers(2, 5, 12)), np.zeros(0, np.float32)
    if transform in ("align_corners", "tf_crop_and_resize"):
        roi = np.array([0, 0, 0.25, -0.125, 1, 1, d.choice(0.75, 1.25), 0.5], np.float32)
        return Case(
            "Resize",
            [x, roi, none if opset == 11 else None, int64s([1, 2, d.choice(3, 17), d.choice(2, 33)])],
            settings,
            opset,
        )
    scales = [1, 1, *(d.choice(0.25, 0.5, 2, 4, *[0.7, 1.3] * (mode != "nearest")) for _ in "hw")]
    return Case("Resize", [x, none, np.array(scales, np.float32)], settings, opset)


def grid_sample(d):
    opset = d.choice(16, 20)
    mode = d.choice("nearest", *(("bilinear", "bicubic") if opset == 16 else ("linear", "cubic")))
    n = d.integer(2, 3) if opset == 20 and mode != "cubic" else 2
    settings = {"mode": mode, "padding_mode": d.choice("zeros", "border", "reflection")} | d.some(align_corners=1)
    inputs = [d.floats(2, 3, *d.integers(n, 2, 5)), d.uniform(-3, 3, 2, *d.integers(n, 1, 4), n)]
    return Case("GridSample", inputs, settings, opset)


def affine_grid(d):
    n = d.integer(2, 3)
    return Case(
        "AffineGrid", [d.floats(2, n, n + 1), int64s([2, 1, *d.integers(n, 2, 5)])], d.some(align_corners=1), 20
    )


def channel_norm(d):
    x, positive = d.floats(2, 6, *d.integers(2, 2, 4)), d.uniform(0.5, 2, 6)
    rows = [d.floats(6) for _ in range(3)]
    each = [d.uniform(0.5, 2, *x.shape[1:]) for _ in range(4)]
    return d.choice(
        Case("BatchNormalization", [x, *rows, positive], d.some(epsilon=0.1), d.choice(7, 9, 15)),
        Case("BatchNormalization", [x, *each], {"spatial": 0}, 7),
        Case("BatchNormalization", [x, *rows, positive], {"training_mode": 1, "momentum": 0.7}, 15, 3),
        Case("InstanceNormalization", [x, *rows[:2]], d.some(epsilon=0.1), 7),
        Case("GroupNormalization", [x, *rows[:2]], {"num_groups": d.choice(2, 3)}, 21),
        Case("LRN", [x], {"size": d.choice(1, 3, 9), "alpha": 0.5} | d.some(beta=0.4, bias=2.0), 7),
    )


def axis_norm(d):
    x, axis = d.floats(*d.integers(3, 2, 5)), d.integer(-3, 2)
    scale, bias = d.floats(*x.shape[axis:]), d.floats(*x.shape[axis:])
    return d.choice(
        Case("LayerNormalization", [x, scale, d.maybe(bias)], {"axis": axis}, 17, d.integer(1, 3)),
        Case("LayerNormalization", [x, d.floats(x.shape[0], 1, x.shape[2])], {"axis": axis}, 17),
        Case("RMSNormalization", [x, scale], {"axis": axis}, 23),
        Case("LpNormalization", [x], {"axis": axis, "p": d.integer(1, 2)}, 7),
        Case("MeanVarianceNormalization", [x], {"axes": [0, 2]}, d.choice(9, 13)),
    )


def attention(d):
    heads, shared, queries = d.integer(1, 2), d.integer(1, 2), d.integer(1, 5)
    # onnxruntime lets a lone query see all new keys, causal or not.
    keys = d.integer(1, 5) if queries > 1 else 1
    inputs = [d.floats(2, heads * shared, queries, 4), d.floats(2, heads, keys, 4), d.floats(2, heads, keys, 3)]
    settings, before = d.some(is_causal=1, scale=0.3, softcap=1.5), d.choice(0, 3)
    if d.integer(0, 1):
        inputs = [x.transpose(0, 2, 1, 3).reshape(2, x.shape[2], -1) for x in inputs]
        settings |= {"q_num_heads": heads * shared, "kv_num_heads": heads}
    mask = d.floats(*d.choice([], [2, 1]), queries, before + keys)
    mask[..., 0] = 1
    inputs += [d.choice(None, mask, mask > 0)]
    inputs += [d.floats(2, heads, before, depth) for depth in (4, 3) if before]
    return Case("Attention", inputs, settings, 23, 3 if before else 1)


def rotary(d):
    x, settings = d.choice((d.floats(2, 3, 5, 8), {}), (d.floats(2, 5, 24), {"num_heads": 3}))
    settings |= d.some(interleaved=1, rotary_embedding_dim=4)
    pairs, positions = settings.get("rotary_embedding_dim", 8) // 2, d.maybe(int64s(d.integers(10, 0, 6)).reshape(2, 5))
    angles = [d.floats(*((2, 5) if positions is None else (7,)), pairs) for _ in "cs"]
    return Case("RotaryEmbedding", [x, *angles, positions], settings, 23)


def recurrent(d):
    operator, gates = d.choice(("RNN", 1), ("GRU", 3), ("GRU", 3), ("LSTM", 4), ("LSTM", 4))
    direction, (steps, batch), size = (
        d.choice("forward", "reverse", "bidirectional"),
        d.integers(2, 1, 5),
        d.choice(3, 20),
    )
    both = 1 + (direction == "bidirectional")
    inputs = [d.floats(steps, batch, 2), d.floats(both, gates * size, 2), d.floats(both, gates * size, size) / 4]
    inputs += [d.maybe(d.floats(both, 2 * gates * size)), d.maybe(np.array(d.integers(batch, 1, steps), np.int32))]
    inputs += [d.maybe(d.floats(both, batch, size)) for _ in range(1 + (operator == "LSTM"))]
    settings = {"direction": direction, "hidden_size": size} | (d.some(linear_before_reset=1) if gates == 3 else {})
    if d.integer(0, 1):
        count = both * max(gates - 1, 1)
        names = [d.choice("HardSigmoid", "ScaledTanh") for _ in range(count)]
        scaled = {"activations": names, "activation_alpha": [0.4] * count, "activation_beta": [0.6] * count}
        settings |= d.some(clip=0.8) | d.choice({}, scaled, {"activations": ["Softsign"] * count})
        settings |= d.some(input_forget=1) if operator == "LSTM" else {}
        inputs += [d.maybe(d.floats(both, 3 * size))] * (operator == "LSTM")
    return Case(operator, inputs, settings, d.choice(7, 14), 2 + (operator == "LSTM"))


def suppression(d):
    inputs = [d.uniform(0.1, 1, 2, 30, 4), d.floats(2, 3, 30), int64s([d.choice(0, 4, 100)]), d.uniform(0, 0.6, 1)]
    return Case("NonMaxSuppression", [*inputs, d.maybe(d.floats(1))], d.some(center_point_box=1), d.choice(10, 11))


def roi_align(d):
    opset, corners = d.choice(10, 16), d.uniform(-3, 8, 4, 2)
    settings = {"output_height": 2, "output_width": 3} | d.some(mode="max", sampling_ratio=2, spatial_scale=0.5)
    settings |= d.some(coordinate_transformation_mode="output_half_pixel") if opset == 16 else {}
    rois = np.concatenate([corners, corners + d.uniform(0.2, 9, 4, 2)], axis=1)
    return Case("RoiAlign", [d.floats(2, 3, 9, 8), rois, int64s(d.integers(4, 0, 1))], settings, opset)


def linear_attention(d):
    inputs = [d.floats(2, 3, 8), d.floats(2, 3, 4), d.floats(2, 3, 6), d.maybe(d.floats(2, 2, 2, 3))]
    rule = d.choice("linear", "gated", "delta", "gated_delta")
    inputs += [-d.uniform(0, 1, 2, 3, d.choice(2, 4)) if "gated" in rule else None]
    inputs += [d.uniform(0, 1, 2, 3, d.integer(1, 2)) if "delta" in rule else None]
    return Case("LinearAttention", inputs, {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}, 29, 3)


def causal_conv(d):
    k, dilation = d.integers(2, 1, 3)
    inputs = [
        d.floats(2, 3, d.integer(1, 5)),
        d.floats(3, 1, k),
        d.floats(3),
        d.maybe(d.floats(2, 3, (k - 1) * dilation)),
    ]
    return Case("CausalConvWithState", inputs, {"dilation": dilation} | d.some(activation="silu"), 29, 2)


def grouped_matmul(d):
    inputs = [d.floats(5, 3), d.floats(4, 3, 3), int64s(d.integers(10, 0, 3)).reshape(5, 2), d.maybe(d.floats(4, 3))]
    return Case("GroupedMatMul", inputs, d.some(transB=1), 29)


IN_ONNXRUNTIME = [
    *(conv, conv_transpose, deform_conv, pool, global_pool, max_unpool, gemm, det, pad, center_crop_pad),
    *(old_resize, resize, grid_sample, affine_grid, channel_norm, axis_norm, attention, rotary, recurrent),
    *(suppression, roi_align),
]
ONLY_IN_THE_REFERENCE = [col2im, linear_attention, causal_conv, grouped_matmul]
