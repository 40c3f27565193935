"""The same arrays in NumPy and in ndengine, in many layouts, and their comparison."""

import math
import os
import random
import zlib
from typing import NamedTuple

import ndengine as nd
import numpy as np
from hypothesis import strategies as st

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64", "float16"]
NUMBERS = FLOATS + INTEGERS
DTYPES = [*NUMBERS, "bool"]

# Calls are direct up to 1,024 elements, fused from one grain, and queued and split among threads past eight.
GRAIN = 8192
THRESHOLDS = [1024, GRAIN, GRAIN, 2 * GRAIN, 8 * GRAIN, 16 * GRAIN]


class Pair(NamedTuple):
    np: np.ndarray
    nd: nd.Array


def special_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 64, -1, -2, -7, info.min, info.min + 1, info.max - 1, info.max]
        return np.array([value for value in values if value >= info.min], dtype)
    info = np.finfo(dtype)
    sizes = [0, 0.3, 0.5, 1, 1.5, 2, 2.5, 7, 100, info.smallest_subnormal, info.tiny, info.max, np.inf]
    return np.array([*sizes, *(-size for size in map(float, sizes)), np.nan], dtype)


class Draw:
    """Makes an example from one seed. Hypothesis's own choices would gather at the small and simple end."""

    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.generator = np.random.default_rng(seed)
        self.choice = self.random.choice
        self.integer = self.random.randint

    def __repr__(self):
        return f"Draw({self.seed})"

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def shape(self, min_rank=0, min_extent=0):
        """Half are small. The rest have a size just under, at or just over a threshold."""
        rank = self.integer(min_rank, 4)
        if rank == 0 or self.chance():
            return tuple(max(int(min_extent), self.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 17])) for _ in range(rank))
        others = [self.choice([1, 2, 3, 4, 16, 33]) for _ in range(min(rank, 3) - 1)] + [2] * (rank > 3)
        others.append(max(1, self.choice(THRESHOLDS) // math.prod(others) + self.integer(-1, 1)))
        self.random.shuffle(others)
        return tuple(others)

    def broadcasting_to(self, shape):
        if self.chance(0.6):
            return shape
        return tuple(extent if self.chance(0.7) else 1 for extent in shape[self.integer(0, len(shape)) :])

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank):
        if rank == 0 or self.chance(0.25):
            return None
        if self.chance():
            return self.axis(rank)
        return tuple(axis - rank * self.chance() for axis in self.random.sample(range(rank), self.integer(0, rank)))

    def values(self, shape, dtype, special=True):
        if dtype == "bool":
            return np.asarray(self.generator.random(shape) < self.choice([0.02, 0.5, 0.98]))
        if dtype in FLOATS:
            values = np.asarray(self.generator.standard_normal(shape) * self.choice([1, 8])).astype(dtype)
        else:
            info = np.iinfo(dtype)
            low, high = (info.min, info.max) if special and self.chance() else (max(info.min, -9), 9)
            values = np.asarray(self.generator.integers(low, high, shape, dtype, endpoint=True))
        if special and values.size and self.chance():
            positions = self.generator.integers(values.size, size=min(values.size, 20))
            values.flat[positions] = self.generator.choice(special_values(dtype), positions.size)
        return values

    def pair(self, shape, dtype, special=True):
        return self.laid_out(self.values(shape, dtype, special))

    def indices(self, shape, extent):
        dtype = self.choice([dtype for dtype in INTEGERS if np.iinfo(dtype).max >= extent and dtype != "uint64"])
        low = -extent if dtype in SIGNED else 0
        return self.laid_out(np.asarray(self.generator.integers(low, extent, shape, dtype)))

    def laid_out(self, values):
        """As a writable view, maybe strided, reversed and transposed, of stored, pending or NumPy's own memory."""
        order = list(range(values.ndim))
        if self.chance(0.3):
            self.random.shuffle(order)
        steps = [self.choice([1, 1, 2, -1]) for _ in order] if self.chance(0.4) else [1] * values.ndim
        key = (*(slice(1, None, 2) if step == 2 else slice(None, None, step) for step in steps), ...)
        base = np.zeros([values.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)], values.dtype)
        base[key] = values.transpose(order)
        source = self.choice(["stored", "stored", "pending", "shared"])
        ours = nd.asarray(base, copy=source != "shared")
        if source == "pending":
            ours = nd.where(True, ours, ours)
        if set(steps) - {1}:
            ours = ours[key]
        if order != sorted(order):
            ours = nd.permute_dims(ours, np.argsort(order).tolist())
        return Pair(values, ours)


# Hypothesis gives every parameter of a test the same seeds.
draws = st.integers(0, 2**32 - 1).map(lambda seed: Draw(zlib.crc32(os.environ["PYTEST_CURRENT_TEST"].encode(), seed)))


def to_numpy(x):
    assert isinstance(x, nd.Array)
    return np.array(x)


def assert_same(got, want):
    got, want = to_numpy(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if not np.array_equal(got, want, equal_nan=True):
        np.testing.assert_array_equal(got, want)


def assert_close(got, want, dtype, ulps=4, scale=0):
    """`want` is in float64. The error is counted in `dtype`, of the larger of each value and `scale`."""
    got, info = to_numpy(got), np.finfo(dtype)
    assert (got.dtype, got.shape) == (dtype, np.shape(want))
    with np.errstate(all="ignore"):
        rounded = np.asarray(want).astype(dtype)
        allowed = ulps * (np.maximum(np.abs(want), scale) * float(info.eps) + float(info.smallest_subnormal))
        near = np.isfinite(want) & (np.abs(got.astype(np.float64) - want) <= allowed)
    good = near | (got == rounded) | (np.isnan(got) & np.isnan(want))
    assert good.all(), f"{got[~good][:5]} should be {np.asarray(want)[~good][:5]}"
