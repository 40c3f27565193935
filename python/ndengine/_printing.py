"""Arrays as text."""

import re

from . import _core
from ._core import Array
from ._dtypes import is_complex

# The end of an element or a row that another follows.
_BEFORE_NEXT = re.compile(r"(?<=[^\s\[])(?=\s+[^\s\]])")
# A complex element may have blanks inside it.
_BEFORE_NEXT_COMPLEX = re.compile(r"(?:(?<=[j\]])|(?<=\.\.\.))(?=\s+[^\s\]])")
_PREFIX = "Array("


def _represent_symbol(self: Array) -> str:
    kind, _, operator = _core.symbol_describe(self)
    name = f" {self.name!r}" if self.name else ""
    return f"<Symbol{name}: {operator or kind}, {'sparse ' * self.is_sparse}{self.dtype} {self.shape}>"


def _represent_sparse(self: Array) -> str:
    _core.wait(self)
    stored = _core.values_stored(self).size
    device = "" if self.device == "cpu" else f", {self.device}"
    return f"<Array: {self.layout}, {self.dtype} {self.shape}, {stored} stored{device}>"


def represent(self: Array, /) -> str:
    """The elements with commas between, the dtype, and the shape and device where those are not plain."""
    if self.layout != "dense":
        return _represent_symbol(self) if self.is_symbol else _represent_sparse(self)
    before_next = _BEFORE_NEXT_COMPLEX if is_complex(self.dtype) else _BEFORE_NEXT
    text = re.sub(r"\n(?=.)", "\n" + " " * len(_PREFIX), before_next.sub(",", str(self)))
    hides_shape = "..." in text or (self.size == 0 and self.ndim > 1)
    shape = f", shape={self.shape}" if hides_shape else ""
    device = "" if self.device == "cpu" else f", device='{self.device}'"
    return f"{_PREFIX}{text}{shape}, dtype={self.dtype}{device})"


def format_array(self: Array, specification: str, /) -> str:
    """An array of rank 0 takes the formats of its number."""
    if not specification:
        return str(self)
    if self.ndim > 0:
        raise TypeError(f"the format {specification!r} needs an array of rank 0, not of shape {self.shape}")
    return format(self.item(), specification)
