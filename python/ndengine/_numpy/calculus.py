"""Functions known by their samples: slopes, integrals, interpolation and polynomials."""

from typing import Any

from .. import linalg
from .._core import Array, asarray, ops
from .._typing import Axes, Operand
from .arguments import axes_of, beside, inexact, is_inexact, together, vector, wide
from .creation import vander

__all__ = ["gradient", "interp", "polyfit", "polyval", "trapezoid"]


def _slopes(f: Array, axis: int, spacing: Operand) -> Array:
    f = ops.moveaxis(f, source=axis, destination=-1)
    if f.shape[-1] < 2:
        raise ValueError(f"gradient: axis {axis} needs at least two samples")
    steps = wide(beside(spacing, f))
    if steps.ndim == 0:
        sides, middle = (f[..., 1:] - f[..., :-1]) / steps, (f[..., 2:] - f[..., :-2]) / (2 * steps)
    elif steps.shape == f.shape[-1:]:
        steps = steps[1:] - steps[:-1]
        sides = (f[..., 1:] - f[..., :-1]) / steps
        middle = (sides[..., :-1] * steps[1:] + sides[..., 1:] * steps[:-1]) / (steps[1:] + steps[:-1])
    else:
        raise ValueError(f"gradient: coordinates of shape {steps.shape} do not suit {f.shape[-1]} samples")
    slopes = asarray(ops.concat(sides[..., :1], middle, sides[..., -1:], axis=-1), dtype=f.dtype)
    return ops.moveaxis(slopes, source=-1, destination=axis)


def gradient(f: Operand, *varargs: Operand, axis: Axes = None) -> Any:
    """Slopes from central differences, and one-sided ones at the ends. Several axes give a tuple.

    After f may come one step for all axes, or for each a step or its coordinates.
    """
    f = inexact(f)
    axes = axes_of("gradient", axis, f.ndim)
    spacings = varargs or (1.0,)
    spacings *= len(axes) if len(spacings) == 1 and asarray(spacings[0]).ndim == 0 else 1
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: there are {len(spacings)} spacings for {len(axes)} axes")
    slopes = tuple(_slopes(f, one, spacing) for one, spacing in zip(axes, spacings, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


def trapezoid(y: Operand, x: Operand | None = None, dx: float = 1.0, axis: int = -1) -> Array:
    """The integral along the axis by the trapezoid rule, at the coordinates x or in steps of dx."""
    y = ops.moveaxis(inexact(y), source=axis, destination=-1)
    steps: Array | float = dx
    if x is not None:
        x = beside(x, y)
        x = x if x.ndim == 1 else ops.moveaxis(x, source=axis, destination=-1)
        x = x if is_inexact(x.dtype) else wide(x)
        steps = x[..., 1:] - x[..., :-1]
    return ops.sum(steps * (y[..., 1:] + y[..., :-1]) / 2, axes=-1)


def interp(x: Operand, xp: Operand, fp: Operand, left: float | None = None, right: float | None = None) -> Array:
    """The lines through the points (xp, fp) at x. xp ascends. Outside it are `left` and `right`, or the end values."""
    x, xp, fp = map(wide, together(x, xp, fp))
    if vector("interp", "xp", xp).shape != fp.shape or xp.size == 0:
        raise ValueError(f"interp: xp and fp must be vectors of one length, not of shapes {xp.shape} and {fp.shape}")
    low = ops.maximum(ops.searchsorted(xp, x, right=True) - 1, 0)
    high = ops.minimum(low + 1, xp.size - 1)
    x0, x1, y0, y1 = xp[low], xp[high], fp[low], fp[high]
    slope = (y1 - y0) / (x1 - x0)
    values = slope * (x - x0) + y0
    # From an infinite point, the line is still known from its other end.
    rescued = ops.where((x == x0) | ((y0 == y1) & ~ops.isnan(x)), y0, slope * (x - x1) + y1)
    values = ops.where(ops.isnan(values), rescued, values)
    values = ops.where(x < xp[0], fp[0] if left is None else left, values)
    return ops.where(x > xp[-1], fp[-1] if right is None else right, values)


def polyval(p: Operand, x: Operand) -> Array:
    """The polynomial at x. Its coefficients go down to the constant."""
    p, x = together(p, x)
    total = ops.zeros_like(x)
    for coefficient in p:
        total = total * x + coefficient
    return total


def polyfit(x: Operand, y: Operand, deg: int) -> Array:
    """The coefficients, for polyval, that fit y, or each of its columns, by least squares."""
    x, y = map(wide, together(x, y))
    if deg < 0 or vector("polyfit", "x", x).size == 0 or y.ndim not in (1, 2) or len(y) != x.size:
        raise ValueError(f"polyfit: cannot fit degree {deg} to x of shape {x.shape} and y of shape {y.shape}")
    powers = vander(x, deg + 1)
    scales = ops.sqrt(ops.sum(ops.square(ops.abs(powers)), axes=0))
    scales = ops.where(scales == 0, 1, scales)
    return linalg.lstsq(powers / scales, y)[0] / (scales if y.ndim == 1 else scales[:, None])
