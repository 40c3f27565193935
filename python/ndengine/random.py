"""Random arrays. There is no hidden state: use a new seed, from 0 to 2**64 - 1, for each draw.

An element follows from the seed and its position alone, so every device and thread count gives the same bits.
"""

import operator

from ._constants import float64, int64
from ._core import Array, ops
from ._creation import as_attribute, holds
from ._typing import DTypeLike, Integers, Operand

__all__ = ["categorical", "integers", "normal", "permutation", "uniform"]


def _bits(seed: int) -> int:
    seed = operator.index(seed)
    if not 0 <= seed < 2**64:
        raise ValueError(f"a seed is from 0 to 2**64 - 1, not {seed}")
    return as_attribute(seed)


def uniform(
    shape: Integers = (),
    *,
    seed: int,
    low: float = 0.0,
    high: float = 1.0,
    dtype: DTypeLike = float64,
    device: str | None = None,
) -> Array:
    """Floats from low up to but without high."""
    return ops.random_uniform(seed=_bits(seed), low=low, high=high, dtype=dtype, shape=shape, device=device)


def normal(
    shape: Integers = (),
    *,
    seed: int,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DTypeLike = float64,
    device: str | None = None,
) -> Array:
    """Normally distributed floats."""
    return ops.random_normal(seed=_bits(seed), mean=mean, stddev=stddev, dtype=dtype, shape=shape, device=device)


def integers(
    shape: Integers = (), *, seed: int, low: int = 0, high: int, dtype: DTypeLike = int64, device: str | None = None
) -> Array:
    """Integers from low up to but without high."""
    low, high = operator.index(low), operator.index(high)
    is_wide = not -(2**63) <= min(low, high) <= max(low, high) < 2**63
    if is_wide:
        if low >= high:
            raise ValueError(f"random_integers: no integer lies from {low} up to but without {high}")
        if not holds(dtype, low, high - 1):
            raise TypeError(f"random_integers: {dtype} is not an integer dtype that holds {low} and {high - 1}")
        low, high = as_attribute(low), as_attribute(high - 1)
    return ops.random_integers(
        seed=_bits(seed), low=low, high=high, endpoint=is_wide, dtype=dtype, shape=shape, device=device
    )


def permutation(n: int, *, seed: int, device: str | None = None) -> Array:
    """The int64 numbers from 0 to n - 1, shuffled."""
    return ops.random_permutation(seed=_bits(seed), n=n, device=device)


def categorical(logits: Operand, /, *, seed: int) -> Array:
    """For each line along the last axis, an int64 position drawn with the probabilities of its softmax.

    -inf is never drawn. A line with a NaN or +inf, or only -inf, raises when the result is read. Devices differ only
    where a draw falls within rounding of a boundary.
    """
    return ops.random_categorical(logits, seed=_bits(seed))
