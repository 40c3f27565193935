"""Names for what the functions accept."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from ._core import Array, DType


class SupportsArray(Protocol):
    """NumPy's arrays and scalars, and their like."""

    def __array__(self) -> Any: ...


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class ForeignDType(Protocol):
    """NumPy's dtypes."""

    @property
    def name(self) -> Any: ...


Operand: TypeAlias = Array | bool | int | float | complex | SupportsArray | list[Any] | tuple[Any, ...]
DTypeLike: TypeAlias = DType | str | type | ForeignDType
Integers: TypeAlias = int | Sequence[int]
OpenShape: TypeAlias = int | Sequence[int | None]
Axes: TypeAlias = Integers | None
