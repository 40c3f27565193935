"""One draw for each seed."""

import operator
from typing import Any

from .._constants import float64, int64
from .._core import Array, ops
from .._creation import as_attribute, holds
from .._typing import DTypeLike, Integers, Operand

__all__ = ["categorical", "integers", "new_seed", "normal", "permutation", "uniform"]


def as_seed(seed: int | Array) -> int | Array:
    """The seed as the operators take it."""
    if isinstance(seed, Array):
        return seed
    seed = operator.index(seed)
    if not 0 <= seed < 2**64:
        raise ValueError(f"a seed is from 0 to 2**64 - 1, not {seed}")
    return as_attribute(seed)


def _draw(op: Any, seed: int | Array, device: str | None, **settings: Any) -> Array:
    if isinstance(seed, Array):
        drawn: Array = op(seed.to_device(device) if device else seed, seed=0, **settings)
    else:
        drawn = op(seed=as_seed(seed), device=device, **settings)
    return drawn


def new_seed(like: Array | None = None, /) -> Array:
    """An int64 seed from the system's entropy, on the device of `like`.

    If `like` is a symbol, so is the seed, which each run of a graph then takes anew.
    """
    return ops.random_seed() if like is None else ops.random_seed(like)


def uniform(
    shape: Integers = (),
    *,
    seed: int | Array,
    low: float = 0.0,
    high: float = 1.0,
    dtype: DTypeLike = float64,
    device: str | None = None,
) -> Array:
    """Floats from low up to but without high."""
    return _draw(ops.random_uniform, seed, device, low=low, high=high, dtype=dtype, shape=shape)


def normal(
    shape: Integers = (),
    *,
    seed: int | Array,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DTypeLike = float64,
    device: str | None = None,
) -> Array:
    """Normally distributed floats."""
    return _draw(ops.random_normal, seed, device, mean=mean, stddev=stddev, dtype=dtype, shape=shape)


def integers(
    shape: Integers = (),
    *,
    seed: int | Array,
    low: int = 0,
    high: int,
    dtype: DTypeLike = int64,
    device: str | None = None,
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
    return _draw(ops.random_integers, seed, device, low=low, high=high, endpoint=is_wide, dtype=dtype, shape=shape)


def permutation(n: int, *, seed: int | Array, device: str | None = None) -> Array:
    """The int64 numbers from 0 to n - 1, shuffled."""
    return _draw(ops.random_permutation, seed, device, n=n)


def categorical(logits: Operand, /, *, seed: int | Array) -> Array:
    """For each line along the last axis, an int64 position drawn with the probabilities of its softmax.

    -inf is never drawn. A line with a NaN or +inf, or only -inf, raises when the result is read. Devices differ only
    where a draw falls within rounding of a boundary.
    """
    if isinstance(seed, Array):
        return ops.random_categorical(logits, seed, seed=0)
    return ops.random_categorical(logits, seed=as_seed(seed))
