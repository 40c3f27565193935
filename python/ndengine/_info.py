"""The standard's inspection namespace."""

from . import _core
from ._constants import bfloat16, complex128, float16, float64, int64
from ._core import DType
from ._devices import Device
from ._dtypes import isdtype

__all__ = ["__array_api_version__", "__array_namespace_info__"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = API_VERSIONS[-1]


class Info:
    """What this implementation of the standard offers."""

    def capabilities(self) -> dict[str, bool | int]:
        """The optional features, and the highest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": _core.MAX_NDIM}

    def default_device(self) -> Device:
        """The CPU."""
        return Device("cpu")

    def devices(self) -> tuple[Device, ...]:
        """The CPU, and each GPU that the CUDA driver reports."""
        return (Device("cpu"), *(Device(f"cuda:{number}") for number in range(_core.count_gpus())))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """NumPy's, on every device."""
        _check(device)
        return {"real floating": float64, "complex floating": complex128, "integral": int64, "indexing": int64}

    def dtypes(self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None) -> dict[str, DType]:
        """The standard's dtypes by name, or those of a kind. It does not know float16 and bfloat16."""
        _check(device)
        return {
            name: dtype
            for name, dtype in _core.dtypes.items()
            if dtype not in (float16, bfloat16) and (kind is None or isdtype(dtype, kind))
        }


def _check(device: str | None) -> None:
    if device is not None:
        _core.parse_device(device)


def __array_namespace_info__() -> Info:  # noqa: N807
    """An object that tells of the devices, dtypes and optional features."""
    return Info()
