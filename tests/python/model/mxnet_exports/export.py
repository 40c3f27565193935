"""Writes the .npz files beside it: small symbols with seeded weights, and what MXNet computes from them.

It needs mxnet 1.9.1 and NumPy 1.23.
"""

import json
import tempfile
from pathlib import Path

import mxnet as mx
import numpy as np
from mxnet import gluon, sym

RANDOM = np.random.default_rng(17)
x, y, z = sym.var("x"), sym.var("y"), sym.var("z")


def uniform(*shape, low=-1.0, high=1.0):
    """In steps of 1/64, which compress well."""
    return (np.round(RANDOM.uniform(low, high, shape) * 64) / 64).astype("float32")


def floats(*values):
    return np.array(values, "float32")


def weight(name, shape):
    if name.endswith(("_var", "_gamma")):
        return uniform(*shape, low=0.5, high=1.5)
    fan_in = int(np.prod(shape[1:]))
    return uniform(*shape) * np.float32(2 ** np.round(np.log2(min(1.0, (4 / fan_in) ** 0.5))))


def export(path, symbols, **inputs):
    symbol = sym.Group(symbols)
    executor = symbol.simple_bind(
        mx.cpu(),
        grad_req="null",
        type_dict={name: value.dtype for name, value in inputs.items()},
        **{name: value.shape for name, value in inputs.items()},
    )
    stored = {}
    for prefix, arrays in (("arg", executor.arg_dict), ("aux", executor.aux_dict)):
        for name, array in arrays.items():
            if name not in inputs and not name.endswith("label"):
                array[:] = weight(name, array.shape)
                stored[f"{prefix}:{name}"] = array
    results = [result.asnumpy() for result in executor.forward(is_train=False, **inputs)]
    with tempfile.NamedTemporaryFile() as params:
        mx.nd.save(params.name, stored)
        listed = [(name, str(r.dtype), r.shape) for name, r in zip(symbol.list_outputs(), results, strict=True)]
        np.savez_compressed(
            path,
            symbol=np.frombuffer(symbol.tojson().encode(), "uint8"),
            params=np.frombuffer(params.read(), "uint8"),
            outputs=np.frombuffer(json.dumps(listed).encode(), "uint8"),
            values=np.concatenate([result.ravel() for result in results]).astype("float32"),
            **{f"input:{name}": value for name, value in inputs.items()},
        )


def named(names):
    return [getattr(sym._internal if name[0] == "_" else sym, name) for name in names.split()]


def arithmetic():
    anywhere = """identity BlockGrad make_loss abs negative sign relu sigmoid softsign exp expm1 erf sin cos tan arctan
        sinh cosh tanh arcsinh floor ceil trunc fix round zeros_like ones_like square logical_not hard_sigmoid"""
    both = "mod maximum minimum hypot equal not_equal greater greater_equal lesser lesser_equal"
    both += " logical_and logical_or logical_xor"
    row = sym.slice_axis(y, axis=0, begin=1, end=2)
    symbols = [f(x) for f in named(anywhere)] + [f(z) for f in named("arcsin arccos arctanh")]
    symbols += [f(z) for f in named("reciprocal sqrt rsqrt log log1p log2 log10")] + [sym.arccosh(z + 1)]
    for name in both.split():
        same, by_row, by_scalar = named(f"_{name} broadcast_{name} _{name}_scalar")
        symbols += [same(x, y), by_row(x, row), by_scalar(x, scalar=1.5)]
    symbols += [x + y, x - y, x * y, x / z, z**x, x + 2, 2 - x, x - 1e-05, x * -0.3, x / 7, 3 / z, z**1.5]
    symbols += [f(x, scalar=2.5) for f in named("_rmod_scalar _rpower_scalar")]
    symbols += [f(z, row) for f in named("broadcast_add broadcast_sub broadcast_mul broadcast_power")]
    symbols += [
        sym.broadcast_div(row, z),
        sym.clip(x, -1, 0.5),
        sym.add_n(x, y, z),
        sym.hard_sigmoid(x, alpha=0.4, beta=0.1),
    ]
    symbols += [
        sym.where(y, x, z),
        sym.where(sym.min(sym.abs(x), axis=1), x, z),
        sym.cast(x, "float16"),
        sym.cast(x, "float64") / 3,
    ]
    whole = sym.cast(x * 3, "int32")
    symbols += [whole / 2, whole * 2.5, whole % 4, whole > 1, sym.sum(whole), sym.cast(whole, "int64") - 9]
    first = floats([-2.5, -0.5, 0, 1.5], [0.49999997, 2.5, 3, -1.25])
    return symbols, {"x": first, "y": floats([1, -0.5, 0, 2], [-2, 0, 3, 1.5]), "z": uniform(2, 4, low=0.1, high=0.9)}


def reductions():
    settings = [{}, {"axis": 1}, {"axis": (0, -1), "keepdims": True}, {"axis": 0, "exclude": True}, {"keepdims": True}]
    symbols = [f(x, **given) for f in named("sum mean prod max min") for given in settings]
    symbols += [sym.sum(x, exclude=True), sym.sum(x, axis=(0, 1, 2), exclude=True), sym.sum(x, axis=())]
    symbols += [f(x, **given) for f in named("argmax argmin") for given in ({"axis": -1}, {"axis": 1, "keepdims": 1})]
    symbols += [sym.norm(x), sym.norm(x, ord=1, axis=1), sym.norm(x, axis=(1, 2), keepdims=True)]
    symbols += [sym.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial")]
    symbols += [
        sym.dot(x, y),
        sym.dot(x, x, transpose_a=True),
        sym.dot(x, x, transpose_b=True),
        sym.dot(z, z),
        sym.dot(y, z),
    ]
    symbols += [sym.dot(y, x, transpose_a=True, transpose_b=True), sym.batch_dot(x, sym.swapaxes(x, 1, 2))]
    symbols += [sym.batch_dot(x, x, transpose_a=True), sym.batch_dot(x, x, transpose_b=True)]
    return symbols, {"x": uniform(2, 3, 2), "y": uniform(2, 3), "z": uniform(3)}


def shapes():
    codes = [(4, -1), (0, -1, 2), (-1, 0), (-2,), (2, -2, 1), (-3, 0), (0, -3), (-4, 1, -1, -2), (0, 0, -4, -1, 2)]
    symbols = [sym.reshape(x, shape=shape) for shape in codes]
    symbols += [sym.reshape(x, shape=shape, reverse=True) for shape in ((-1, 0), (0, -3), (1, -2))]
    symbols += [sym.Reshape(x, target_shape=(0, 6)), sym.Reshape(x, target_shape=(5, 0, 2), keep_highest=True)]
    symbols += [sym.flatten(x), sym.flatten(y), sym.reshape_like(x, sym.transpose(x)), sym.transpose(x, axes=(1, 2, 0))]
    symbols += [sym.swapaxes(x, 0, 2), sym.expand_dims(x, -1), sym.concat(x, x * 2), sym.concat(x, x * 2, x, dim=-1)]
    symbols += [sym.stack(x, x * 2), sym.stack(x, x * 2, axis=-1), sym.split(x, 3), sym.split(x, 1, axis=0)]
    symbols += [sym.split(x, 2, axis=-1), sym.split(x, 2, axis=0, squeeze_axis=True)]
    symbols += [sym.slice(x, (1, None), (None, -1)), sym.slice(x, (None, 2, -1), (None, 0, None), (None, -1, -2))]
    symbols += [sym.slice_axis(x, -1, 1, None), sym.slice_axis(x, 1, -3, -1), sym.reverse(x, (0, 2)), sym.flip(x, 1)]
    corner = sym.slice(x, (0, 0, 0), (1, 2, 1))
    symbols += [sym.slice_like(x, corner), sym.slice_like(x, corner, axes=(0, -1)), sym.slice_like(x, corner, axes=1)]
    symbols += [sym.squeeze(corner), sym.squeeze(corner, axis=0), sym.squeeze(sym.sum(x, keepdims=True))]
    symbols += [sym.broadcast_to(corner, (2, 0, 3)), sym.broadcast_axis(corner, (0, 2), (3, 2))]
    symbols += [
        sym.broadcast_like(corner, x, lhs_axes=(0,), rhs_axes=(-1,)),
        sym.broadcast_like(sym.sum(x, 1, True), x),
    ]
    symbols += [
        sym.tile(corner, (2, 3)),
        sym.tile(y, (2, 2)),
        sym.repeat(y, 2),
        sym.repeat(corner, 2),
        sym.repeat(corner, 3, -2),
    ]
    image = sym.expand_dims(x, 0)
    for mode in ("constant", "edge", "reflect"):
        symbols.append(sym.pad(image, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 0, 1), constant_value=2))
    symbols += [sym.depth_to_space(x.reshape((1, 8, 1, 3)), 2), sym.space_to_depth(x.reshape((1, 2, 2, 6)), 2)]
    symbols += [sym.take(x, z), sym.take(x, z, axis=-1, mode="wrap"), sym.one_hot(z, 3)]
    symbols += [sym.pick(x, z), sym.pick(x, z, axis=2, keepdims=True, mode="wrap"), sym.pick(y, sym.max(z))]
    symbols += [sym.one_hot(z, 2, on_value=5, off_value=-1, dtype="int32")]
    for f in (sym.SequenceMask, sym.SequenceLast, sym.SequenceReverse):
        symbols += [f(x), f(sym.swapaxes(x, 0, 1), y, use_sequence_length=True)]
    symbols += [sym.SequenceMask(x, y, use_sequence_length=True, axis=1, value=-4), sym.SequenceLast(x, axis=1)]
    symbols += [sym.SequenceLast(x, y, use_sequence_length=True, axis=1)]
    symbols += [sym.zeros((2, 1)), sym.ones(3, dtype="int32"), sym.full((1, 2), 2.5), sym.arange(4)]
    symbols += [sym.arange(1, 2, 0.25, repeat=2), sym.arange(7, 0, -3, dtype="int32")]
    data = np.arange(24, dtype="float32").reshape(2, 3, 4)
    return symbols, {"x": data, "y": floats(3, 2), "z": floats([0, 1.7, -1], [9, 2, 1])}


def images():
    symbols = [
        sym.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2), num_filter=2),
        sym.Convolution(x, kernel=(3, 3), num_filter=4, num_group=2, no_bias=True, layout="NCHW", workspace=64),
        sym.Convolution(y, kernel=(3,), stride=(2,), num_filter=2),
        sym.Convolution(z, kernel=(2, 1, 2), pad=(0, 0, 1), num_filter=1),
        sym.Deconvolution(x, kernel=(2, 3), stride=(2, 1), pad=(0, 1), adj=(1, 0), num_filter=1),
        sym.Deconvolution(y, kernel=(2,), dilate=(2,), num_filter=2, num_group=2, no_bias=False),
        sym.Pooling(y, kernel=(1,), stride=(4,), pooling_convention="full"),
        sym.Pooling(y, kernel=(1,), stride=(4,), pooling_convention="full", pool_type="avg"),
        sym.Pooling(
            y, kernel=(2,), stride=(3,), pad=(1,), pooling_convention="full", pool_type="avg", count_include_pad=0
        ),
        sym.Pooling(z, kernel=(2, 2, 2), pool_type="avg"),
        sym.UpSampling(x, scale=2, sample_type="nearest"),
        sym.UpSampling(x, sym.var("up_weight"), scale=2, sample_type="bilinear", num_filter=2, num_args=2),
        sym.contrib.BilinearResize2D(x, height=3, width=8),
        sym.contrib.BilinearResize2D(x, height=7, width=4, align_corners=False),
        sym.contrib.AdaptiveAvgPooling2D(x),
        sym.contrib.AdaptiveAvgPooling2D(x, output_size=(2, 4)),
        sym.LRN(x, nsize=3, alpha=0.5),
    ]
    for kind in ("max", "avg", "sum"):
        symbols.append(sym.Pooling(x, kernel=(1, 1), global_pool=True, pool_type=kind))
        for convention in ("valid", "full"):
            for kernel, stride, pad in ((3, 2, 0), (3, 2, 1), (2, 2, 0), (3, 3, 1), (4, 4, 1)):
                given = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (pad,) * 2}
                symbols.append(sym.Pooling(x, pool_type=kind, pooling_convention=convention, **given))
    symbols.append(sym.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type="avg", count_include_pad=False))
    return symbols, {"x": uniform(1, 2, 5, 6), "y": uniform(1, 2, 6), "z": uniform(1, 1, 3, 2, 3)}


def layers():
    symbols = [sym.FullyConnected(x, num_hidden=2), sym.FullyConnected(x, num_hidden=3, flatten=False)]
    symbols += [
        sym.FullyConnected(x, num_hidden=1, flatten=False, no_bias=True),
        sym.Embedding(y, input_dim=4, output_dim=2),
    ]
    symbols += [
        sym.BatchNorm(x),
        sym.BatchNorm(x, fix_gamma=False, eps=0.1),
        sym.BatchNorm(x, axis=-1, fix_gamma=False),
    ]
    symbols += [sym.LayerNorm(x), sym.LayerNorm(x, axis=1, eps=0.1), sym.InstanceNorm(x), sym.Dropout(x, p=0.9)]
    symbols += [sym.Activation(x, act_type=kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")]
    symbols += [sym.LeakyReLU(x, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu", "prelu")]
    symbols += [sym.LeakyReLU(x, slope=0.1), sym.LeakyReLU(x, sym.var("one_slope", shape=(1,)), act_type="prelu")]
    symbols += [sym.softmax(x), sym.softmax(x, axis=1, temperature=0.5), sym.log_softmax(x, axis=0)]
    symbols += [sym.SoftmaxActivation(x), sym.SoftmaxActivation(x, mode="channel"), sym.MakeLoss(x, grad_scale=3)]
    symbols += [
        sym.SoftmaxOutput(x),
        sym.SoftmaxOutput(x, multi_output=True),
        sym.SoftmaxOutput(x, preserve_shape=True),
    ]
    symbols += [f(x) for f in named("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput")]
    symbols += [sym.SVMOutput(sym.flatten(x))]
    return symbols, {"x": uniform(2, 3, 2), "y": floats([0, 3, 1.5], [2, 7, -1])}


def traced(block, *inputs):
    results = block(*inputs)
    return list(results) if isinstance(results, list | tuple) else [results]


def recurrent():
    symbols = []
    for number, mode in enumerate(("lstm", "gru", "rnn_tanh", "rnn_relu")):
        for count, both in ((1, False), (2, True), (3, False)):
            given = {"state_size": 2, "num_layers": count, "bidirectional": both, "state_outputs": count < 3}
            symbols.append(sym.RNN(x, mode=mode, p=0.5, name=f"rnn{number}{count}", **given))
    for layer in (gluon.rnn.LSTM(2, 2, bidirectional=True, input_size=3), gluon.rnn.GRU(2, layout="NTC", input_size=3)):
        symbols += traced(layer, x)
    symbols.append(mx.rnn.FusedRNNCell(2, mode="lstm").unroll(4, x, layout="TNC", merge_outputs=True)[0])
    return symbols, {"x": uniform(4, 2, 3)}


def cells():
    """Unrolled, from first states whose batch MXNet infers."""
    words = sym.Embedding(x, input_dim=5, output_dim=3, name="words")
    stack = mx.rnn.SequentialRNNCell()
    stack.add(mx.rnn.LSTMCell(2))
    stack.add(mx.rnn.GRUCell(2))
    steps, states = stack.unroll(3, words, merge_outputs=True)
    scores = sym.FullyConnected(sym.reshape(steps, (-1, 2)), num_hidden=5)
    symbols = [
        sym.SoftmaxOutput(scores, sym.reshape(sym.var("softmax_label", shape=(2, 3)), (-1,)), name="softmax"),
        *states,
    ]
    both = gluon.rnn.BidirectionalCell(gluon.rnn.RNNCell(2, input_size=3), gluon.rnn.GRUCell(2, input_size=3))
    steps, states = both.unroll(3, words, merge_outputs=True, valid_length=y)
    return [*symbols, steps, *states], {"x": floats([1, 4, 0], [2, 2, 3]), "y": floats(3, 2)}


if __name__ == "__main__":
    for group in (arithmetic, reductions, shapes, images, layers, recurrent, cells):
        symbols, inputs = group()
        export(Path(__file__).parent / group.__name__, symbols, **inputs)
