"""DLPack's Python protocol, as producer and as consumer."""

from typing import Any

from . import _core
from ._core import Array, ops
from ._devices import CPU, CUDA, name_of
from ._typing import SupportsDLPack

__all__ = ["from_dlpack"]

_NO_STREAM, _LEGACY_STREAM = -1, 1
_PINNED, _MANAGED = 3, 13
_VERSION = (1, 0)


class CopyNeededError(BufferError, ValueError):
    """The standard names both types for this."""


def _home(place: tuple[int, int]) -> tuple[int, int]:
    """The device that an import from there is on."""
    kind, number = place
    return (CPU, 0) if kind == _PINNED else (CUDA, number) if kind == _MANAGED else place


def _place(device: Any) -> tuple[int, int]:
    kind, number = device
    return int(kind), int(number)


def export(
    self: Array,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[Any, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule on this array's memory, or on a copy if `copy` or `dl_device` asks for one.

    On the CPU this waits for the array. On a GPU it makes `stream` wait instead: None or 1 is the legacy default
    stream, 2 the per-thread one, and -1 none. Without a `max_version` of at least 1.0 the tensor is unversioned, and
    a read-only array is then a BufferError.
    """
    if self.layout != "dense":
        raise BufferError(f"__dlpack__: DLPack has no {'symbols' if self.is_symbol else 'sparse arrays; use to_dense'}")
    place = self.__dlpack_device__()
    if dl_device is not None and _place(dl_device) != place:
        place = _place(dl_device)
        if place[0] not in (CPU, CUDA):
            raise BufferError(f"__dlpack__: cannot export to DLPack's device type {place[0]}")
        if copy is not None and not copy:
            raise CopyNeededError(f"__dlpack__: moving to {name_of(place)} needs a copy, but copy is False")
        try:
            self, copy = _core.copy_to_device(self, name_of(place)), True
        except (RuntimeError, ValueError) as error:
            raise BufferError(str(error)) from None
    if stream is None:
        stream = _NO_STREAM if place[0] == CPU else _LEGACY_STREAM
    return _core.to_capsule(self, stream, max_version is not None and max_version[0] >= 1, bool(copy))


def _import(producer: Any, place: tuple[int, int], **options: object) -> Array:
    stream = _core.dlpack_stream(place[1]) if place[0] == CUDA else None
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=_VERSION, **options)
    except TypeError:
        # A producer from before DLPack 1.0 knows only `stream`, and never copies.
        if "dl_device" in options or options.get("copy"):
            raise BufferError(f"from_dlpack: {type(producer).__name__} cannot export a copy") from None
        capsule = producer.__dlpack__() if stream is None else producer.__dlpack__(stream=stream)
    return _core.from_capsule(capsule, _NO_STREAM if stream is None else stream)


def from_dlpack(x: SupportsDLPack, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """An array on the memory of any DLPack producer, such as a NumPy array or a PyTorch tensor.

    It copies if `copy` is True, and for None only to reach another `device`. While memory is shared, each call that
    touches it finishes before it returns.
    """
    place = _home(_place(x.__dlpack_device__()))
    target = place if device is None else _core.parse_device(device)
    if target != place and copy is not None and not copy:
        raise CopyNeededError(f"from_dlpack: moving to {name_of(target)} needs a copy, but copy is False")
    if type(x) is Array:
        shared = ops.alias(x)
    elif target == place and not copy:
        return _import(x, place) if copy is None else _import(x, place, copy=False)
    elif place[0] not in (CPU, CUDA):
        shared = _import(x, (CPU, 0), dl_device=(CPU, 0))
    else:
        # A copy of our own is not shared, so work on it can be queued and fused.
        try:
            shared = _import(x, place)
        except BufferError:
            shared = _import(x, (CPU, 0), dl_device=(CPU, 0), copy=True)
    if target != shared.__dlpack_device__():
        return _core.copy_to_device(shared, name_of(target))
    return ops.copy(shared) if copy else shared
