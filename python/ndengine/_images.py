"""Pooling, padding and resizing. Images are (batch, channels) and 1 to 3 more axes."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, get_args

from ._core import Array, asarray, ops
from ._typing import Axes, Integers, Operand

__all__ = ["adaptive_avg_pool", "adaptive_max_pool", "avg_pool", "max_pool", "pad", "resize"]

Widths: TypeAlias = int | Sequence[int | Sequence[int]]

# Each is in the order of its constants in images.h.
PadMode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
ResizeMode: TypeAlias = Literal["nearest", "linear", "cubic"]
Coordinates: TypeAlias = Literal[
    "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"
]
Rounding: TypeAlias = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
_FIRST_NAMED_COORDINATES = 2


def _choose(call: str, setting: str, choice: str, choices: Any) -> int:
    names = get_args(choices)
    if choice not in names:
        raise ValueError(f"{call}: the {setting} {choice!r} is not one of {', '.join(names)}")
    return names.index(choice)


def _items(setting: Any) -> list[Any] | None:
    """None for a single number, which may be an array of rank 0."""
    return list(setting) if isinstance(setting, Iterable) and getattr(setting, "ndim", 1) > 0 else None


def _both_sides(call: str, name: str, widths: Any) -> list[int]:
    sides = _items(widths) or [widths]
    if len(sides) > 2:
        raise ValueError(f"{call}: the {name} {widths} is not a number or a pair")
    return [sides[0], sides[-1]]


def _pool_padding(call: str, x: Operand, padding: Widths) -> Any:
    items = None if isinstance(padding, int) else _items(padding)
    if items is None or all(_items(item) is None for item in items):
        return padding
    n_axes = asarray(x).ndim - 2
    if len(items) not in (1, n_axes):
        raise ValueError(f"{call}: the padding {padding} does not have a pair for each axis")
    return [side for item in items for side in _both_sides(call, "padding", item)] * (n_axes // len(items))


def max_pool(
    x: Operand,
    /,
    kernel: Integers,
    *,
    stride: Integers | None = None,
    padding: Widths = 0,
    dilation: Integers = 1,
    ceil_mode: bool = False,
) -> Array:
    """The maximum of each window. Padding is never chosen, and a NaN always is.

    A setting is a number, or one for each axis, and the stride defaults to the kernel. Padding may also be a pair
    (before, after) for each axis. With `ceil_mode`, one more window may hang over the end, unless it would start in the
    padding there. The gradient goes to a window's first maximum.
    """
    return ops.max_pool(
        x,
        kernel=kernel,
        stride=() if stride is None else stride,
        padding=_pool_padding("max_pool", x, padding),
        dilation=dilation,
        ceil_mode=ceil_mode,
    )


def avg_pool(
    x: Operand,
    /,
    kernel: Integers,
    *,
    stride: Integers | None = None,
    padding: Widths = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Array:
    """The mean of each window of a float array, with the settings of max_pool.

    With `count_include_pad`, the padding counts as zeros. What hangs over the padding never counts.
    """
    return ops.avg_pool(
        x,
        kernel=kernel,
        stride=() if stride is None else stride,
        padding=_pool_padding("avg_pool", x, padding),
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
    )


def _sizes(size: int | Sequence[int | None]) -> Any:
    return size if isinstance(size, int) else [-1 if item is None else item for item in _items(size) or [size]]


def adaptive_max_pool(x: Operand, /, size: int | Sequence[int | None]) -> Array:
    """max_pool with the windows that give the result these extents. None keeps an axis as it is.

    Window i runs from floor(i * in / out) up to ceil((i + 1) * in / out).
    """
    return ops.adaptive_max_pool(x, sizes=_sizes(size))


def adaptive_avg_pool(x: Operand, /, size: int | Sequence[int | None]) -> Array:
    """The means of the windows of adaptive_max_pool. A size of 1 is global average pooling."""
    return ops.adaptive_avg_pool(x, sizes=_sizes(size))


def pad(x: Operand, /, pad_width: Widths, mode: PadMode = "constant", *, constant_values: Operand = 0) -> Array:
    """NumPy's pad. The widths are a number, a pair (before, after) for all axes, or a pair for each axis.

    Negative widths crop, before anything is added. `constant_values` is one number, or an array of rank 0.
    """
    x = asarray(x)
    items = _items(pad_width)
    if items is None or (items and all(_items(item) is None for item in items)):
        items = [pad_width]
    if len(items) not in (1, x.ndim):
        raise ValueError(f"pad: there are {len(items)} pairs of widths for {x.ndim} axes")
    widths = [side for item in items for side in _both_sides("pad", "width", item)]
    widths *= x.ndim if len(items) == 1 else 1
    return ops.pad(x, constant_values, widths=widths, mode=_choose("pad", "mode", mode, PadMode))


def resize(
    x: Operand,
    /,
    size: Integers | None = None,
    *,
    scale: float | Sequence[float] | None = None,
    axes: Axes = None,
    mode: ResizeMode | Literal["nearest-exact"] = "nearest",
    align_corners: bool = False,
    antialias: bool = False,
    coordinates: Coordinates | None = None,
    rounding: Rounding | None = None,
    cubic_coefficient: float | None = None,
    exclude_outside: bool | None = None,
) -> Array:
    """x resampled to `size`, or to floor(extent * `scale`), with the results of PyTorch's interpolate.

    Without `axes`, a list is for the last axes, and a number for all but the first two. The linear and cubic modes need
    a float array.

    The last four settings are those of ONNX's Resize: where each position lies in x, which element is the nearest, the
    cubic's coefficient, and whether a filter leaves out what is beyond the ends instead of repeating the last element.
    PyTorch's are "asymmetric" and "floor" for "nearest", and otherwise "half_pixel", -0.75 and False; but -0.5 and True
    with `antialias`.
    """
    x = asarray(x)
    if (size is None) == (scale is None):
        raise ValueError("resize: give either a size or a scale")
    if align_corners and coordinates:
        raise ValueError("resize: give either align_corners or coordinates")
    target = scale if size is None else size
    items = None if isinstance(target, numbers.Number) else _items(target)
    if axes is None:
        if items is None and x.ndim < 3:
            raise ValueError(f"resize: an array of rank {x.ndim} needs axes, or a list with a number for each")
        axes = range(2, x.ndim) if items is None else range(-len(items), 0)
    if mode == "nearest-exact":
        mode, rounding = "nearest", rounding or "round_prefer_ceil"
        coordinates = coordinates or (None if align_corners else "half_pixel")
    return ops.resize(
        x,
        axes=axes,
        **{"scales" if size is None else "sizes": [target] if items is None else items},
        mode=_choose("resize", "mode", mode, ResizeMode),
        coordinates=(
            _FIRST_NAMED_COORDINATES + _choose("resize", "coordinate mode", coordinates, Coordinates)
            if coordinates
            else int(align_corners)
        ),
        rounding=_choose("resize", "rounding", rounding or "floor", Rounding),
        edges=0 if exclude_outside is None else 1 + exclude_outside,
        antialias=antialias,
        cubic_coefficient=math.nan if cubic_coefficient is None else cubic_coefficient,
    )
