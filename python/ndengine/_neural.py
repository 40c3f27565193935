"""Activations, norms, losses and recurrent layers. Channels are axis 1."""

from typing import Any, Literal

from ._constants import float64
from ._core import Array, asarray, ops
from ._typing import Operand
from .random._draws import as_seed

__all__ = [
    "batch_norm", "celu", "cross_entropy", "dropout", "einsum", "elu", "gelu_tanh", "group_norm", "gru",
    "hard_sigmoid", "hard_swish", "leaky_relu", "lstm", "mish", "normalize_batch", "prelu", "rms_norm",
    "rotary_embedding", "selu", "silu", "softplus", "softsign",
]  # fmt: skip


def silu(x: Operand, /) -> Array:
    """x * sigmoid(x), also called swish."""
    return ops.silu(x)


def gelu_tanh(x: Operand, /) -> Array:
    """The approximation of gelu: x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))."""
    return ops.gelu_tanh(x)


def mish(x: Operand, /) -> Array:
    """x * tanh(softplus(x))."""
    return ops.mish(x)


def leaky_relu(x: Operand, /, negative_slope: float = 0.01) -> Array:
    """x if it is positive, or else x * negative_slope."""
    return ops.leaky_relu(x, negative_slope=negative_slope)


def prelu(x: Operand, /, weight: Operand) -> Array:
    """x if it is positive, or else x * weight. A vector has a slope for each channel; any other weight broadcasts."""
    return ops.prelu(x, weight)


def elu(x: Operand, /, alpha: float = 1.0) -> Array:
    """x if it is positive, or else alpha * expm1(x)."""
    return ops.elu(x, alpha=alpha)


def selu(x: Operand, /, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Array:
    """gamma * elu(x, alpha)."""
    return ops.selu(x, alpha=alpha, gamma=gamma)


def celu(x: Operand, /, alpha: float = 1.0) -> Array:
    """x if it is positive, or else alpha * expm1(x / alpha)."""
    return ops.celu(x, alpha=alpha)


def softplus(x: Operand, /, beta: float = 1.0) -> Array:
    """log(1 + exp(beta * x)) / beta. Nothing overflows, so there is no threshold."""
    return ops.softplus(x, beta=beta)


def softsign(x: Operand, /) -> Array:
    """x / (1 + abs(x))."""
    return ops.softsign(x)


def hard_sigmoid(x: Operand, /, *, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    """clip(alpha * x + beta, 0, 1)."""
    return ops.hard_sigmoid(x, alpha=alpha, beta=beta)


def hard_swish(x: Operand, /) -> Array:
    """x * clip(x / 6 + 0.5, 0, 1)."""
    return ops.hard_swish(x)


def _or(given: Operand | None, otherwise: int) -> Operand:
    return otherwise if given is None else given


def rms_norm(x: Operand, /, w: Operand | None = None, *, epsilon: float | None = None) -> Array:
    """x / sqrt(mean(x * x) + epsilon) * w, with the mean of the last axis.

    epsilon defaults to finfo's eps for the arithmetic: that of float64 for float64, and otherwise of float32.
    """
    if epsilon is None:
        x = x if isinstance(x, Array) else asarray(x)
        epsilon = 2.0**-52 if x.dtype == float64 else 2.0**-23
    return ops.rms_norm(x, _or(w, 1), epsilon=epsilon)


def dropout(x: Operand, /, p: float = 0.5, *, training: bool = True, seed: int | Array | None = None) -> Array:
    """x with each element set to 0 with probability p, and the others divided by 1 - p. Without `training`, x itself.

    Without a seed each call draws anew, as does each run of a graph. A seed is as in `random`, and decides the mask:
    give each layer and each step its own.
    """
    x = x if isinstance(x, Array) else asarray(x)
    if not training and 0 <= p <= 1:
        return x
    return ops.dropout(x, ops.random_seed(x) if seed is None else as_seed(seed), rate=p)


def batch_norm(
    x: Operand,
    /,
    mean: Operand | None,
    variance: Operand | None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Array:
    """(x - mean) / sqrt(variance + epsilon) * weight + bias.

    x is (batch, channels, ...). Each of the others is (channels,), or one number for all.

    With `training`, the batch's own statistics are used. `mean` and `variance` are then arrays, which move in place
    towards the batch's mean and unbiased variance by the share `momentum`; or both None.
    """
    if training and mean is None and variance is None:
        return normalize_batch(x, weight, bias, epsilon=epsilon)[0]
    if training:
        if not (isinstance(mean, Array) and isinstance(variance, Array)):
            raise TypeError(
                "batch_norm: in training, mean and variance are both ndengine arrays to update, or both None"
            )
        return ops.batch_norm_training(
            x, mean, variance, _or(weight, 1), _or(bias, 0), momentum=momentum, epsilon=epsilon
        )
    if mean is None or variance is None:
        raise TypeError("batch_norm: outside training, mean and variance are needed")
    return ops.batch_norm(x, mean, variance, _or(weight, 1), _or(bias, 0), epsilon=epsilon)


def normalize_batch(
    x: Operand, /, weight: Operand | None = None, bias: Operand | None = None, *, epsilon: float = 1e-5
) -> tuple[Array, Array, Array]:
    """batch_norm by the batch's own statistics, and each channel's mean and biased variance.

    It writes nothing, so a graph can hold it.
    """
    y, mean, variance = ops.normalize_batch(x, _or(weight, 1), _or(bias, 0), epsilon=epsilon)
    return y, mean, variance


def group_norm(
    x: Operand, /, groups: int, weight: Operand | None = None, bias: Operand | None = None, *, epsilon: float = 1e-5
) -> Array:
    """batch_norm with the statistics of each sample's groups of neighbouring channels.

    With as many groups as channels, this is instance normalisation.
    """
    return ops.group_norm(x, _or(weight, 1), _or(bias, 0), groups=groups, epsilon=epsilon)


def rotary_embedding(x: Operand, /, cos: Operand, sin: Operand, *, interleaved: bool = False) -> Array:
    """Turns pairs (a, b) along the last axis of x into (a * cos - b * sin, b * cos + a * sin).

    x is (..., steps, depth). cos and sin are (..., steps, pairs), and their leading axes broadcast to x's. Pair i is
    elements i and i + pairs, as in Llama, or with `interleaved` 2i and 2i + 1. Those from 2 * pairs on stay.
    """
    return ops.rotary_embedding(x, cos, sin, interleaved=interleaved)


def cross_entropy(
    logits: Operand,
    labels: Operand,
    /,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Array:
    """-log_softmax(logits) at each integer label, for logits of (batch, classes, ...) or (classes,).

    A label equal to `ignore_index` has a loss of 0, and does not count in the mean. Any other that is negative or too
    large raises IndexError when the result is read. The share `label_smoothing` of each target is spread evenly.
    """
    return ops.cross_entropy(
        logits, labels, ignore_index=ignore_index, label_smoothing=label_smoothing, reduction=reduction
    )


def einsum(equation: str, /, *operands: Operand) -> Array:
    """Sums of products in Einstein's notation, as in einsum("bij,bjk->bik", a, b). The result is never a view.

    "..." stands for an operand's other axes, a repeated letter takes a diagonal, and an extent of 1 broadcasts. Without
    "->" the output is the ellipsis and then the letters that occur once, sorted.
    """
    return ops.einsum(*operands, equation=equation)


def _recur(op: Any, *inputs: Operand, reverse: bool, bidirectional: bool, **optional: Operand | None) -> Any:
    given = {name: value for name, value in optional.items() if value is not None}
    return op(*inputs, *given.values(), reverse=reverse, bidirectional=bidirectional, **dict.fromkeys(given, True))


def lstm(
    x: Operand,
    /,
    input_weights: Operand,
    hidden_weights: Operand,
    input_bias: Operand | None = None,
    hidden_bias: Operand | None = None,
    *,
    hidden: Operand | None = None,
    cell: Operand | None = None,
    lengths: Operand | None = None,
    reverse: bool = False,
    bidirectional: bool = False,
) -> tuple[Array, Array, Array]:
    """One LSTM layer over x of (steps, batch, features): each step's output, and the last hidden and cell states.

    The weights are PyTorch's, (4 * size, features) and (4 * size, size), and the states (batch, size), zeros by
    default. With `bidirectional`, weights, biases and states have a first axis of 2, and the outputs are joined on the
    last. A sequence's steps from its length on give zeros, and leave its states alone.

    A second gradient needs a fixed number of steps.
    """
    results: tuple[Array, Array, Array] = _recur(
        ops.lstm, x, input_weights, hidden_weights, reverse=reverse, bidirectional=bidirectional,
        input_bias=input_bias, hidden_bias=hidden_bias, lengths=lengths, hidden=hidden, cell=cell,
    )  # fmt: skip
    return results


def gru(
    x: Operand,
    /,
    input_weights: Operand,
    hidden_weights: Operand,
    input_bias: Operand | None = None,
    hidden_bias: Operand | None = None,
    *,
    hidden: Operand | None = None,
    lengths: Operand | None = None,
    reverse: bool = False,
    bidirectional: bool = False,
) -> tuple[Array, Array]:
    """One GRU layer, as lstm but with three gates and no cell: each step's output, and the last hidden state."""
    results: tuple[Array, Array] = _recur(
        ops.gru, x, input_weights, hidden_weights, reverse=reverse, bidirectional=bidirectional,
        input_bias=input_bias, hidden_bias=hidden_bias, lengths=lengths, hidden=hidden,
    )  # fmt: skip
    return results
