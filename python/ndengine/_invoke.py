"""The C library's operators by name, and their listing."""

from typing import Any, NamedTuple

from ._core import describe_operator, ops
from ._typing import Operand

__all__ = ["AttributeInfo", "OperatorInfo", "invoke", "operators"]

_BY_NAME = {name: op for name, op in vars(ops).items() if callable(op)}


class AttributeInfo(NamedTuple):
    """An operator's attribute. Its type is "int", "float", "bool", "dtype" or "ints"."""

    name: str
    type: str
    required: bool
    default: Any


class OperatorInfo(NamedTuple):
    """An operator. A number that has no bound, or depends on the call, is None."""

    name: str
    summary: str
    input_names: str
    min_inputs: int
    max_inputs: int | None
    output_count: int | None
    attributes: tuple[AttributeInfo, ...]


def _describe(op: object) -> OperatorInfo:
    info = OperatorInfo(*describe_operator(op))
    return info._replace(attributes=tuple(AttributeInfo(*fields) for fields in info.attributes))


def operators() -> dict[str, OperatorInfo]:
    """Every operator that invoke knows, by name."""
    return {name: _describe(op) for name, op in _BY_NAME.items()}


def invoke(name: str, /, *inputs: Operand, **attributes: object) -> Any:
    """Calls an operator by its name in C, as in invoke("sum", x, axes=[0], keepdims=True).

    Gives an array, a tuple of them, or None for an operator that writes into its first input. One without inputs also
    takes `device`.
    """
    if name not in _BY_NAME:
        raise KeyError(f"invoke: there is no operator {name!r}")
    return _BY_NAME[name](*inputs, **attributes)
