"""NumPy's other names for what the standard has."""

from .. import _constants, _core, _manipulation, _reductions

__all__ = [
    "absolute", "amax", "amin", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "around",
    "asanyarray", "bitwise_not", "bool_", "concatenate", "conjugate", "double", "fix", "half", "int_", "intc", "intp",
    "invert", "left_shift", "mod", "ndarray", "power", "right_shift", "rint", "single", "true_divide", "uint",
]  # fmt: skip

ndarray = _core.Array
asanyarray = _core.asarray
concatenate = _manipulation.concat
amax = _reductions.max
amin = _reductions.min

absolute = _core.abs
arccos = _core.acos
arccosh = _core.acosh
arcsin = _core.asin
arcsinh = _core.asinh
arctan = _core.atan
arctan2 = _core.atan2
arctanh = _core.atanh
around = rint = _core.round
bitwise_not = invert = _core.bitwise_invert
conjugate = _core.conj
fix = _core.trunc
left_shift = _core.bitwise_left_shift
mod = _core.remainder
power = _core.pow
right_shift = _core.bitwise_right_shift
true_divide = _core.divide

bool_ = _constants.bool
double = _constants.float64
half = _constants.float16
int_ = intp = _constants.int64
intc = _constants.int32
single = _constants.float32
uint = _constants.uint64
