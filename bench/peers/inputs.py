"""The operands' values. inputs.c computes the same ones."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peers.rows import Row

Array = NDArray[Any]

BLOCK = 1 << 15  # elements worked on at once, so that the temporaries stay in cache
CACHE_LINE = 64


def uniform(position: int, start: int, stop: int) -> Array:
    bits = np.arange(start, stop, dtype=np.uint32) + np.uint32((position + 1) * 0x9E3779B9 % 2**32)
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return np.asarray((bits ^ (bits >> 16)) * 2.0**-32)


def aligned_empty(size: int, dtype: str) -> Array:
    """On a cache line, where vector loads are fastest, and on NumPy's huge pages."""
    length = size * np.dtype(dtype).itemsize
    raw = np.empty(length + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + length].view(dtype)


@lru_cache(maxsize=8)
def elements(position: int, dtype: str, size: int, low: float, high: float) -> Array:
    data = aligned_empty(size, dtype)
    for start in range(0, size, BLOCK):
        values = low + (high - low) * uniform(position, start, min(start + BLOCK, size))
        data[start : start + BLOCK] = values if data.dtype.kind == "f" else np.floor(values)
    return data


def generate_inputs(row: Row) -> dict[str, Array]:
    """The operands, under the names that expressions.py uses."""
    return {
        "abc"[position]: elements(position, x["dtype"], math.prod(x["shape"]), x["low"], x["high"]).reshape(x["shape"])
        for position, x in enumerate(row["operands"])
    }
