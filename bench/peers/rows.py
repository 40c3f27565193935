"""A row as the C program describes it. rows.c is the only list of shapes, dtypes and tolerances."""

from typing import TypedDict


class Operand(TypedDict):
    dtype: str
    shape: list[int]
    low: float
    high: float


class Row(TypedDict):
    name: str
    label: str
    operands: list[Operand]
    tolerance: float
    limit_target: float  # the share of the limit's speed to reach, or 0
    host_only: bool  # the time to queue the work, not to finish it
