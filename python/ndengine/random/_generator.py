"""NumPy's way of drawing random numbers, over the seeded operators."""

import hashlib
import math
import operator
import secrets
import threading
from typing import TYPE_CHECKING, Any, NoReturn

from .._constants import float64, int64
from .._core import Array, arange, asarray, broadcast_shapes, ops
from .._numpy.arguments import axis_of, beside, wide
from .._typing import DTypeLike, Integers, Operand
from . import _draws

Size = Integers | None


def _shape(size: Size, *settings: Any) -> Any:
    shapes = [asarray(one).shape for one in settings]
    if size is None:
        return broadcast_shapes((), *shapes)
    shape = tuple(size) if isinstance(size, (list, tuple)) else (size,)
    if broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"settings of shapes {shapes} do not broadcast to the size {shape}")
    return shape


class Generator:
    """Gives each draw a new seed, which follows from its own. The numbers are not those of NumPy's generators."""

    def __init__(self, seed: int | None = None, *, device: str | None = None) -> None:
        self._seed = secrets.randbits(128) if seed is None else operator.index(seed)
        if self._seed < 0:
            raise ValueError(f"default_rng: the seed is {seed}, and must not be negative")
        self._device, self._draws, self._lock = device, 0, threading.Lock()

    def __getstate__(self) -> tuple[int, str | None, int]:
        return self._seed, self._device, self._draws

    def __setstate__(self, state: tuple[int, str | None, int]) -> None:
        (self._seed, self._device, self._draws), self._lock = state, threading.Lock()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"Generator has no {name!r}: draw with NumPy's, and take that with ndengine.asarray")

    def _next_seed(self) -> int:
        """Hashed, so that generators with neighbouring seeds share no draws."""
        with self._lock:
            self._draws += 1
            text = f"{self._seed:x} {self._draws:x}"
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")

    def _setting(self, value: Operand) -> Array | float:
        return value if isinstance(value, (int, float)) else asarray(value, device=self._device)

    def _scale(self, scale: Operand) -> Array | float:
        if ops.any(asarray(scale) < 0):
            raise ValueError("the scale must not be negative")
        return self._setting(scale)

    def random(self, size: Size = None, dtype: DTypeLike = float64) -> Array:
        """Floats from 0 up to but without 1."""
        return _draws.uniform(_shape(size), seed=self._next_seed(), dtype=dtype, device=self._device)

    def uniform(self, low: Operand = 0.0, high: Operand = 1.0, size: Size = None) -> Array:
        """Floats from low up to high."""
        start = self._setting(low)
        return self.random(_shape(size, low, high)) * ops.subtract(self._setting(high), start) + start

    def standard_normal(self, size: Size = None, dtype: DTypeLike = float64) -> Array:
        """Normally distributed floats, of mean 0 and deviation 1."""
        return _draws.normal(_shape(size), seed=self._next_seed(), dtype=dtype, device=self._device)

    def normal(self, loc: Operand = 0.0, scale: Operand = 1.0, size: Size = None) -> Array:
        """Normally distributed floats, of mean `loc` and deviation `scale`."""
        return self.standard_normal(_shape(size, loc, scale)) * self._scale(scale) + self._setting(loc)

    def exponential(self, scale: Operand = 1.0, size: Size = None) -> Array:
        """Exponentially distributed floats, of mean `scale`."""
        return -ops.log1p(-self.random(_shape(size, scale))) * self._scale(scale)

    def integers(
        self, low: int, high: int | None = None, size: Size = None, dtype: DTypeLike = int64, endpoint: bool = False
    ) -> Array:
        """Integers from low up to high, or with one bound from 0 up to that. `endpoint` includes it."""
        low, high = (0, low) if high is None else (low, high)
        seed, high = self._next_seed(), operator.index(high) + endpoint
        return _draws.integers(_shape(size), seed=seed, low=low, high=high, dtype=dtype, device=self._device)

    def permutation(self, x: Operand, axis: int = 0) -> Array:
        """A copy with its slices along the axis shuffled. An integer stands for arange of it."""
        x = self._population(x)
        order = _draws.permutation(
            x.shape[axis_of("permutation", axis, x.ndim)], seed=self._next_seed(), device=x.device
        )
        return ops.take(x, order, axis=axis)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Shuffles the slices along the axis, in place."""
        if not isinstance(x, Array) or x.ndim == 0:
            raise TypeError("shuffle: needs one of ndengine's arrays with an axis; permutation gives a copy of others")
        x[...] = self.permutation(x, axis)

    def _population(self, a: Operand) -> Array:
        a = a if isinstance(a, Array) else asarray(a, device=self._device)
        return arange(operator.index(a), device=a.device) if a.ndim == 0 else a

    def _weighted(self, p: Array, extent: int, count: int, replace: bool) -> Array:
        if p.shape != (extent,) or not ops.all(p >= 0) or abs(float(ops.sum(p)) - 1) > 1e-4:
            raise ValueError(f"choice: p must be {extent} probabilities that sum to 1")
        draws = _draws.uniform(count if replace else extent, seed=self._next_seed(), device=p.device)
        if replace:
            totals = ops.cumulative_sum(p, axis=0)
            return ops.searchsorted(totals / totals[-1], draws, right=True)
        if count > int(ops.count_nonzero(p)):
            raise ValueError(f"choice: fewer than {count} probabilities are above 0")
        # A race of exponential clocks, with the probabilities for their rates.
        return ops.argsort(ops.where(p > 0, -ops.log1p(-draws) / p, math.inf), axis=0)[:count]

    def choice(
        self, a: Operand, size: Size = None, replace: bool = True, p: Operand | None = None, axis: int = 0
    ) -> Array:
        """Slices along the axis, drawn evenly or with the probabilities p. An integer stands for arange of it."""
        a, shape = self._population(a), _shape(size)
        extent, count = a.shape[axis_of("choice", axis, a.ndim)], math.prod(shape)
        if count > extent and (extent == 0 or not replace):
            raise ValueError(f"choice: cannot draw {count} from {extent}")
        if p is not None:
            picks = self._weighted(wide(beside(p, a)), extent, count, replace)
        elif replace:
            picks = _draws.integers(count, seed=self._next_seed(), high=max(extent, 1), device=a.device)
        else:
            picks = _draws.permutation(extent, seed=self._next_seed(), device=a.device)[:count]
        return ops.take(a, ops.reshape(picks, shape=shape), axis=axis)


def default_rng(seed: int | Generator | None = None, *, device: str | None = None) -> Generator:
    """A generator that starts from the seed, or without one from the system's randomness."""
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)
