"""Devices and their memory."""

from typing import NamedTuple

from . import _core

__all__ = ["Device", "MemoryStats", "empty_cache", "memory_stats", "reset_peak_memory"]

# DLPack's numbers.
CPU, CUDA = 1, 2


def name_of(place: tuple[int, int]) -> str:
    kind, number = place
    return "cpu" if place == (CPU, 0) else f"{'cpu' if kind == CPU else 'cuda'}:{number}"


class Device(str):
    """Where an array is: "cpu", or "cuda:0" and so on. It is a string, and a plain one serves as well."""

    __slots__ = ()

    def __new__(cls, name: str) -> "Device":
        return super().__new__(cls, name_of(_core.parse_device(name)))

    def __repr__(self) -> str:
        return f"Device('{self}')"

    @property
    def type(self) -> str:
        """Either "cpu" or "cuda"."""
        return self.partition(":")[0]

    @property
    def id(self) -> int:
        """Its number among the devices of its type."""
        return _core.parse_device(self)[1]


class MemoryStats(NamedTuple):
    """Bytes in arrays now, the most that there have been, and bytes that were freed and are kept for reuse."""

    live_bytes: int
    peak_live_bytes: int
    cached_bytes: int


def memory_stats(device: str | None = None) -> MemoryStats:
    """What the engine holds on a device. Does not wait, so a result that is still to come counts as nothing."""
    return MemoryStats(*_core.memory_stats(device))


def reset_peak_memory(device: str | None = None) -> None:
    """Starts peak_live_bytes again from the present."""
    _core.reset_peak_memory(device)


def empty_cache(device: str | None = None) -> None:
    """Returns the buffers that are kept for reuse to the system."""
    _core.empty_cache(device)
