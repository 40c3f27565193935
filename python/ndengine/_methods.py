"""The methods of Array that need no speed. _core.pyi declares them with the rest."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from . import _core, _dlpack, _printing, _sparse
from ._constants import bfloat16, float32
from ._core import Array, DType, asarray, ops
from ._devices import Device, name_of
from ._files import decode
from ._info import API_VERSIONS
from ._typing import Operand

Function = TypeVar("Function", bound=Callable[..., Any])


def method(name: str) -> Callable[[Function], Function]:
    """Gives Array the function under that name."""

    def add(function: Function) -> Function:
        function.__name__, function.__qualname__ = name, f"Array.{name}"
        setattr(Array, name, function)
        return function

    return add


method("__dlpack__")(_dlpack.export)
method("__repr__")(_printing.represent)
method("__format__")(_printing.format_array)

_devices: dict[tuple[int, int], Device] = {}


def _device(self: Array) -> Device | None:
    """Where the elements are; None for a symbol."""
    if self.is_symbol:
        return None
    place = self.__dlpack_device__()
    if place not in _devices:
        _devices[place] = Device(name_of(place))
    return _devices[place]


def _name(self: Array) -> str | None:
    """A symbol's name, which may be ""; None for an array."""
    return decode(_core.symbol_describe(self)[1]) if self.is_symbol else None


Array.device = property(_device)  # type: ignore[assignment, method-assign]
Array.name = property(_name)  # type: ignore[assignment, method-assign]

# Below NumPy's arrays and above its scalars: `ndarray += x` stays in place, and `np.float32(2) * x` is ours.
Array.__array_priority__ = -1.0


@method("to_device")
def _to_device(self: Array, device: str, /, *, stream: None = None) -> Array:
    """A copy on that device, or this array if it is there already."""
    if stream is not None:
        raise ValueError("to_device: the engine chooses its own streams, so stream must be None")
    return asarray(self, device=Device(device))


@method("__array_namespace__")
def _namespace(self: Array, /, *, api_version: str | None = None) -> ModuleType:
    """The ndengine module."""
    if api_version is not None and api_version not in API_VERSIONS:
        raise ValueError(f"version {api_version!r} of the array API standard is not one of {API_VERSIONS}")
    return importlib.import_module("ndengine")


@method("__complex__")
def _complex(self: Array, /) -> complex:
    return complex(self.item() if self.ndim == 0 else float(self))


@method("__round__")
def _round(self: Array, ndigits: int | None = None, /) -> Any:
    """Rounds an array of rank 0 to a Python number."""
    if self.ndim > 0:
        raise TypeError(f"round() needs an array of rank 0, not of shape {self.shape}; use ndengine.round")
    return round(self.item(), ndigits)


@method("__contains__")
def _contains(self: Array, value: Operand, /) -> bool:
    return bool(ops.any(self == value))


@method("__array__")
def _array(self: Array, /, dtype: Any = None, copy: bool | None = None) -> Any:
    """For NumPy, which asks only after the buffer protocol has failed, and has swallowed the reason."""
    _core.raise_interruption(self)
    try:
        return _as_numpy(self, dtype, copy)
    except BufferError:
        if not self.is_tracked:
            raise
    raise BufferError(
        "NumPy's work cannot be recorded, so a gradient would be lost; use ndengine's function, turn a NumPy array on "
        "the left of an operator into ours with ndengine.asarray, or detach this one"
    )


def _as_numpy(self: Array, dtype: Any, copy: bool | None = None) -> Any:
    if self.layout != "dense":
        _core.to_bytes(self)  # raises, with the reason
    if self.device != "cpu":
        raise TypeError(f"NumPy cannot use an array on {self.device}; copy it with to_device('cpu')")
    if self.dtype is bfloat16:
        if dtype is None or copy is False:
            raise TypeError("NumPy has no bfloat16; name a dtype to copy into")
        self = ops.astype(self, dtype=float32)
    return importlib.import_module("numpy").array(memoryview(self), dtype=dtype, copy=copy)


@method("to_numpy")
def _to_numpy(self: Array, /) -> Any:
    """A NumPy array: on this memory, or a copy from a GPU, or for bfloat16 a float32 copy.

    Matplotlib looks for this method, and without it would take a matrix for a list of rows.
    """
    on_host = self if self.layout != "dense" else self.to_device("cpu")
    on_host = on_host.detach() if on_host.is_tracked else on_host
    return _as_numpy(on_host, "float32" if self.dtype is bfloat16 else None)


@method("__copy__")
def _copy(self: Array, /) -> Array:
    return self if self.is_symbol else ops.copy(self)


@method("__deepcopy__")
def _deep_copy(self: Array, memo: object, /) -> Array:
    return _copy(self)


def rebuild(data: bytes, dtype: DType, shape: tuple[int, ...], device: str) -> Array:
    """Pickles name this function, so it must stay here."""
    return _core.from_bytes(data, dtype, shape, device)


@method("__reduce__")
def _reduce(self: Array, /) -> tuple[Any, ...]:
    if self.is_symbol:
        raise TypeError("a symbol cannot be pickled on its own; pickle or save a Graph of it")
    if self.is_sparse:
        return _sparse.reduce(self)
    return rebuild, (_core.to_bytes(self), self.dtype, self.shape, str(self.device))
