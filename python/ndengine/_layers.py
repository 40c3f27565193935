"""Convolutions, linear layers and attention, with PyTorch's meaning. Images are channels first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

from ._core import Array, DType, asarray, ops
from ._typing import Integers, Operand

__all__ = ["PackedWeights", "attention", "conv", "conv_transpose", "linear", "pack"]

Padding: TypeAlias = int | Sequence[int | Sequence[int]]


def _given(*operands: Operand | None) -> list[Operand]:
    return [operand for operand in operands if operand is not None]


def _sides(x: Operand, padding: Padding) -> Integers:
    """A flat list has one number for each axis, so that it cannot be taken for the sides of half as many."""
    if not isinstance(padding, Sequence) or (len(padding) == 1 and not isinstance(padding[0], Sequence)):
        return cast(Integers, padding)
    pairs = [tuple(each) if isinstance(each, Sequence) else (each, each) for each in padding]
    if len(pairs) != asarray(x).ndim - 2 or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"the padding {padding!r} does not have a number, or a pair of them, for each axis")
    return [side for pair in pairs for side in pair]


def conv(
    x: Operand,
    w: Operand,
    /,
    bias: Operand | None = None,
    *,
    stride: Integers = 1,
    padding: Padding = 0,
    dilation: Integers = 1,
    groups: int = 1,
) -> Array:
    """A convolution of (batch, channels, 1 to 3 more axes) with weights of (out, in / groups, kernel...).

    Each setting is a number, or one for each axis. An axis's padding may also be a pair, (before, after).
    """
    return ops.conv(x, w, *_given(bias), stride=stride, padding=_sides(x, padding), dilation=dilation, groups=groups)


def conv_transpose(
    x: Operand,
    w: Operand,
    /,
    bias: Operand | None = None,
    *,
    stride: Integers = 1,
    padding: Padding = 0,
    dilation: Integers = 1,
    groups: int = 1,
    output_padding: Integers = 0,
) -> Array:
    """The gradient of conv in its input, with weights of (in, out / groups, kernel...).

    The padding is taken off the result, and `output_padding`, which is less than the stride, lengthens it.
    """
    settings = {"stride": stride, "padding": _sides(x, padding), "dilation": dilation, "output_padding": output_padding}
    return ops.conv_transpose(x, w, *_given(bias), groups=groups, **settings)


@dataclass(frozen=True, eq=False)
class PackedWeights:
    """What `pack` gives. It has the weights' shape and dtype, and only `linear` takes it."""

    shape: tuple[int, int]
    dtype: DType
    bits: int | None
    _parts: tuple[Array, ...] = field(repr=False)

    def _settings(self) -> dict[str, Any]:
        return {
            "out_features": self.shape[0],
            "in_features": self.shape[1],
            "bits": self.bits or 0,
            "dtype": self.dtype,
        }

    def unpack(self, rows: Operand | None = None) -> Array:
        """The weights that it stands for, in float32: all, or only the rows with those indices."""
        if rows is not None:
            return ops.unpack_rows(*self._parts, rows, **self._settings())
        return ops.unpack_weights(*self._parts, **self._settings())


def pack(w: Operand, /, *, bits: int | None = None) -> PackedWeights:
    """Lays out weights of (out, in) that `linear` will use many times. They get no gradient.

    With `bits` of 8 or 4, each 32 along a row share a scale, and a product is off by about 0.5% or 8%.
    """
    w = asarray(w)
    if w.is_symbol:
        raise TypeError("pack: a symbol has no elements; pack its value")
    parts = tuple(map(ops.as_read_only, ops.pack_weights(w, bits=bits or 0)))
    return PackedWeights(cast(tuple[int, int], w.shape), w.dtype, bits or None, parts)


def linear(x: Operand, w: Operand | PackedWeights, /, bias: Operand | None = None) -> Array:
    """x @ w.T + bias, with weights of (out, in), or from `pack`."""
    if isinstance(w, PackedWeights):
        return ops.packed_linear(x, *w._parts, *_given(bias), **w._settings())
    return ops.linear(x, w) if bias is None else ops.linear(x, w, bias)


def attention(
    q: Operand,
    k: Operand,
    v: Operand,
    /,
    *,
    mask: Operand | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Array:
    """softmax(q @ k.T * scale + mask) @ v, on (..., heads, steps, depth), in memory linear in the steps.

    k and v may have fewer heads. A true element of the mask is seen, and a float is added. `causal` aligns the last
    query with the last key. A query that sees nothing gives zeros. The scale defaults to 1 / sqrt(depth).
    """
    return ops.attention(q, k, v, *_given(mask), causal=causal, scale=math.nan if scale is None else scale)
