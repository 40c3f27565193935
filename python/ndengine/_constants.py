"""The dtypes, and the standard's constants."""

import math
from typing import Final

from ._core import dtypes

__all__ = [
    "bfloat16", "bool", "complex64", "complex128", "e", "float16", "float32", "float64", "inf", "int8", "int16",
    "int32", "int64", "nan", "newaxis", "pi", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

bool: Final = dtypes["bool"]
int8: Final = dtypes["int8"]
int16: Final = dtypes["int16"]
int32: Final = dtypes["int32"]
int64: Final = dtypes["int64"]
uint8: Final = dtypes["uint8"]
uint16: Final = dtypes["uint16"]
uint32: Final = dtypes["uint32"]
uint64: Final = dtypes["uint64"]
float16: Final = dtypes["float16"]
bfloat16: Final = dtypes["bfloat16"]
float32: Final = dtypes["float32"]
float64: Final = dtypes["float64"]
complex64: Final = dtypes["complex64"]
complex128: Final = dtypes["complex128"]

e: Final = math.e
inf: Final = math.inf
nan: Final = math.nan
pi: Final = math.pi
newaxis: Final = None
