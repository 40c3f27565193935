"""Writes the .npz files beside it: small symbols with seeded weights, and what MXNet computes from them.

It needs mxnet 1.9.1 and NumPy 1.23.
"""

import json
import tempfile
from pathlib import Path

import mxnet as mx
import numpy as np
from mxnet import gluon
from mxnet import symbol as S

RANDOM = np.random.default_rng(17)
x, y, z = S.var("x"), S.var("y"), S.var("z")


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
    symbol = S.Group(symbols)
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
    return [getattr(S._internal if name[0] == "_" else S, name) for name in names.split()]


def arithmetic():
    anywhere = """identity BlockGrad make_loss abs negative sign relu sigmoid softsign exp expm1 erf sin cos tan arctan
        sinh cosh tanh arcsinh floor ceil trunc fix round zeros_like ones_like square logical_not hard_sigmoid"""
    both = "mod maximum minimum hypot equal not_equal greater greater_equal lesser lesser_equal"
    both += " logical_and logical_or logical_xor"
    row = S.slice_axis(y, axis=0, begin=1, end=2)
    symbols = [f(x) for f in named(anywhere)] + [f(z) for f in named("arcsin arccos arctanh")]
    symbols += [f(z) for f in named("reciprocal sqrt rsqrt log log1p log2 log10")] + [S.arccosh(z + 1)]
    for name in both.split():
        same, by_row, by_scalar = named(f"_{name} broadcast_{name} _{name}_scalar")
        symbols += [same(x, y), by_row(x, row), by_scalar(x, scalar=1.5)]
    symbols += [x + y, x - y, x * y, x / z, z**x, x + 2, 2 - x, x - 1e-05, x * -0.3, x / 7, 3 / z, z**1.5]
    symbols += [f(x, scalar=2.5) for f in named("_rmod_scalar _rpower_scalar")]
    symbols += [f(z, row) for f in named("broadcast_add broadcast_sub broadcast_mul broadcast_power")]
    symbols += [S.broadcast_div(row, z), S.clip(x, -1, 0.5), S.add_n(x, y, z), S.hard_sigmoid(x, alpha=0.4, beta=0.1)]
    symbols += [S.where(y, x, z), S.where(S.min(S.abs(x), axis=1), x, z), S.cast(x, "float16"), S.cast(x, "float64") / 3]
    whole = S.cast(x * 3, "int32")
    symbols += [whole / 2, whole * 2.5, whole % 4, whole > 1, S.sum(whole), S.cast(whole, "int64") - 9]
    first = floats([-2.5, -0.5, 0, 1.5], [0.49999997, 2.5, 3, -1.25])
    return symbols, {"x": first, "y": floats([1, -0.5, 0, 2], [-2, 0, 3, 1.5]), "z": uniform(2, 4, low=0.1, high=0.9)}


def reductions():
    settings = [{}, {"axis": 1}, {"axis": (0, -1), "keepdims": True}, {"axis": 0, "exclude": True}, {"keepdims": True}]
    symbols = [f(x, **given) for f in named("sum mean prod max min") for given in settings]
    symbols += [S.sum(x, exclude=True), S.sum(x, axis=(0, 1, 2), exclude=True), S.sum(x, axis=())]
    symbols += [f(x, **given) for f in named("argmax argmin") for given in ({"axis": -1}, {"axis": 1, "keepdims": 1})]
    symbols += [S.norm(x), S.norm(x, ord=1, axis=1), S.norm(x, axis=(1, 2), keepdims=True)]
    symbols += [S.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial")]
    symbols += [S.dot(x, y), S.dot(x, x, transpose_a=True), S.dot(x, x, transpose_b=True), S.dot(z, z), S.dot(y, z)]
    symbols += [S.dot(y, x, transpose_a=True, transpose_b=True), S.batch_dot(x, S.swapaxes(x, 1, 2))]
    symbols += [S.batch_dot(x, x, transpose_a=True), S.batch_dot(x, x, transpose_b=True)]
    return symbols, {"x": uniform(2, 3, 2), "y": uniform(2, 3), "z": uniform(3)}


def shapes():
    codes = [(4, -1), (0, -1, 2), (-1, 0), (-2,), (2, -2, 1), (-3, 0), (0, -3), (-4, 1, -1, -2), (0, 0, -4, -1, 2)]
    symbols = [S.reshape(x, shape=shape) for shape in codes]
    symbols += [S.reshape(x, shape=shape, reverse=True) for shape in ((-1, 0), (0, -3), (1, -2))]
    symbols += [S.Reshape(x, target_shape=(0, 6)), S.Reshape(x, target_shape=(5, 0, 2), keep_highest=True)]
    symbols += [S.flatten(x), S.flatten(y), S.reshape_like(x, S.transpose(x)), S.transpose(x, axes=(1, 2, 0))]
    symbols += [S.swapaxes(x, 0, 2), S.expand_dims(x, -1), S.concat(x, x * 2), S.concat(x, x * 2, x, dim=-1)]
    symbols += [S.stack(x, x * 2), S.stack(x, x * 2, axis=-1), S.split(x, 3), S.split(x, 1, axis=0)]
    symbols += [S.split(x, 2, axis=-1), S.split(x, 2, axis=0, squeeze_axis=True)]
    symbols += [S.slice(x, (1, None), (None, -1)), S.slice(x, (None, 2, -1), (None, 0, None), (None, -1, -2))]
    symbols += [S.slice_axis(x, -1, 1, None), S.slice_axis(x, 1, -3, -1), S.reverse(x, (0, 2)), S.flip(x, 1)]
    corner = S.slice(x, (0, 0, 0), (1, 2, 1))
    symbols += [S.slice_like(x, corner), S.slice_like(x, corner, axes=(0, -1)), S.slice_like(x, corner, axes=1)]
    symbols += [S.squeeze(corner), S.squeeze(corner, axis=0), S.squeeze(S.sum(x, keepdims=True))]
    symbols += [S.broadcast_to(corner, (2, 0, 3)), S.broadcast_axis(corner, (0, 2), (3, 2))]
    symbols += [S.broadcast_like(corner, x, lhs_axes=(0,), rhs_axes=(-1,)), S.broadcast_like(S.sum(x, 1, True), x)]
    symbols += [S.tile(corner, (2, 3)), S.tile(y, (2, 2)), S.repeat(y, 2), S.repeat(corner, 2), S.repeat(corner, 3, -2)]
    image = S.expand_dims(x, 0)
    for mode in ("constant", "edge", "reflect"):
        symbols.append(S.pad(image, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 0, 1), constant_value=2))
    symbols += [S.depth_to_space(x.reshape((1, 8, 1, 3)), 2), S.space_to_depth(x.reshape((1, 2, 2, 6)), 2)]
    symbols += [S.take(x, z), S.take(x, z, axis=-1, mode="wrap"), S.one_hot(z, 3)]
    symbols += [S.pick(x, z), S.pick(x, z, axis=2, keepdims=True, mode="wrap"), S.pick(y, S.max(z))]
    symbols += [S.one_hot(z, 2, on_value=5, off_value=-1, dtype="int32")]
    for f in (S.SequenceMask, S.SequenceLast, S.SequenceReverse):
        symbols += [f(x), f(S.swapaxes(x, 0, 1), y, use_sequence_length=True)]
    symbols += [S.SequenceMask(x, y, use_sequence_length=True, axis=1, value=-4), S.SequenceLast(x, axis=1)]
    symbols += [S.SequenceLast(x, y, use_sequence_length=True, axis=1)]
    symbols += [S.zeros((2, 1)), S.ones(3, dtype="int32"), S.full((1, 2), 2.5), S.arange(4)]
    symbols += [S.arange(1, 2, 0.25, repeat=2), S.arange(7, 0, -3, dtype="int32")]
    data = np.arange(24, dtype="float32").reshape(2, 3, 4)
    return symbols, {"x": data, "y": floats(3, 2), "z": floats([0, 1.7, -1], [9, 2, 1])}


def images():
    symbols = [
        S.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2), num_filter=2),
        S.Convolution(x, kernel=(3, 3), num_filter=4, num_group=2, no_bias=True, layout="NCHW", workspace=64),
        S.Convolution(y, kernel=(3,), stride=(2,), num_filter=2),
        S.Convolution(z, kernel=(2, 1, 2), pad=(0, 0, 1), num_filter=1),
        S.Deconvolution(x, kernel=(2, 3), stride=(2, 1), pad=(0, 1), adj=(1, 0), num_filter=1),
        S.Deconvolution(y, kernel=(2,), dilate=(2,), num_filter=2, num_group=2, no_bias=False),
        S.Pooling(y, kernel=(1,), stride=(4,), pooling_convention="full"),
        S.Pooling(y, kernel=(1,), stride=(4,), pooling_convention="full", pool_type="avg"),
        S.Pooling(y, kernel=(2,), stride=(3,), pad=(1,), pooling_convention="full", pool_type="avg", count_include_pad=0),
        S.Pooling(z, kernel=(2, 2, 2), pool_type="avg"),
        S.UpSampling(x, scale=2, sample_type="nearest"),
        S.UpSampling(x, S.var("up_weight"), scale=2, sample_type="bilinear", num_filter=2, num_args=2),
        S.contrib.BilinearResize2D(x, height=3, width=8),
        S.contrib.BilinearResize2D(x, height=7, width=4, align_corners=False),
        S.contrib.AdaptiveAvgPooling2D(x),
        S.contrib.AdaptiveAvgPooling2D(x, output_size=(2, 4)),
        S.LRN(x, nsize=3, alpha=0.5),
    ]
    for kind in ("max", "avg", "sum"):
        symbols.append(S.Pooling(x, kernel=(1, 1), global_pool=True, pool_type=kind))
        for convention in ("valid", "full"):
            for kernel, stride, pad in ((3, 2, 0), (3, 2, 1), (2, 2, 0), (3, 3, 1), (4, 4, 1)):
                given = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (pad,) * 2}
                symbols.append(S.Pooling(x, pool_type=kind, pooling_convention=convention, **given))
    symbols.append(S.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type="avg", count_include_pad=False))
    return symbols, {"x": uniform(1, 2, 5, 6), "y": uniform(1, 2, 6), "z": uniform(1, 1, 3, 2, 3)}


def layers():
    symbols = [S.FullyConnected(x, num_hidden=2), S.FullyConnected(x, num_hidden=3, flatten=False)]
    symbols += [S.FullyConnected(x, num_hidden=1, flatten=False, no_bias=True), S.Embedding(y, input_dim=4, output_dim=2)]
    symbols += [S.BatchNorm(x), S.BatchNorm(x, fix_gamma=False, eps=0.1), S.BatchNorm(x, axis=-1, fix_gamma=False)]
    symbols += [S.LayerNorm(x), S.LayerNorm(x, axis=1, eps=0.1), S.InstanceNorm(x), S.Dropout(x, p=0.9)]
    symbols += [S.Activation(x, act_type=kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")]
    symbols += [S.LeakyReLU(x, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu", "prelu")]
    symbols += [S.LeakyReLU(x, slope=0.1), S.LeakyReLU(x, S.var("one_slope", shape=(1,)), act_type="prelu")]
    symbols += [S.softmax(x), S.softmax(x, axis=1, temperature=0.5), S.log_softmax(x, axis=0)]
    symbols += [S.SoftmaxActivation(x), S.SoftmaxActivation(x, mode="channel"), S.MakeLoss(x, grad_scale=3)]
    symbols += [S.SoftmaxOutput(x), S.SoftmaxOutput(x, multi_output=True), S.SoftmaxOutput(x, preserve_shape=True)]
    symbols += [f(x) for f in named("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput")]
    symbols += [S.SVMOutput(S.flatten(x))]
    return symbols, {"x": uniform(2, 3, 2), "y": floats([0, 3, 1.5], [2, 7, -1])}


def traced(block, *inputs):
    results = block(*inputs)
    return list(results) if isinstance(results, list | tuple) else [results]


def recurrent():
    symbols = []
    for number, mode in enumerate(("lstm", "gru", "rnn_tanh", "rnn_relu")):
        for count, both in ((1, False), (2, True), (3, False)):
            given = {"state_size": 2, "num_layers": count, "bidirectional": both, "state_outputs": count < 3}
            symbols.append(S.RNN(x, mode=mode, p=0.5, name=f"rnn{number}{count}", **given))
    for layer in (gluon.rnn.LSTM(2, 2, bidirectional=True, input_size=3), gluon.rnn.GRU(2, layout="NTC", input_size=3)):
        symbols += traced(layer, x)
    symbols.append(mx.rnn.FusedRNNCell(2, mode="lstm").unroll(4, x, layout="TNC", merge_outputs=True)[0])
    return symbols, {"x": uniform(4, 2, 3)}


def cells():
    """Unrolled, from first states whose batch MXNet infers."""
    words = S.Embedding(x, input_dim=5, output_dim=3, name="words")
    stack = mx.rnn.SequentialRNNCell()
    stack.add(mx.rnn.LSTMCell(2))
    stack.add(mx.rnn.GRUCell(2))
    steps, states = stack.unroll(3, words, merge_outputs=True)
    scores = S.FullyConnected(S.reshape(steps, (-1, 2)), num_hidden=5)
    symbols = [S.SoftmaxOutput(scores, S.reshape(S.var("softmax_label", shape=(2, 3)), (-1,)), name="softmax"), *states]
    both = gluon.rnn.BidirectionalCell(gluon.rnn.RNNCell(2, input_size=3), gluon.rnn.GRUCell(2, input_size=3))
    steps, states = both.unroll(3, words, merge_outputs=True, valid_length=y)
    return [*symbols, steps, *states], {"x": floats([1, 4, 0], [2, 2, 3]), "y": floats(3, 2)}


if __name__ == "__main__":
    for group in (arithmetic, reductions, shapes, images, layers, recurrent, cells):
        symbols, inputs = group()
        export(Path(__file__).parent / group.__name__, symbols, **inputs)
