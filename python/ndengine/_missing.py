"""What to use for each of NumPy's names that is not here."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from ._core import Array

_THROUGH_NUMPY = "call NumPy's on x.to_numpy(), and take its result with ndengine.asarray; neither copies on the CPU"

# Names that share their advice are joined by spaces.
_ADVICE = {
    "ndengine": {
        "loadtxt genfromtxt fromfile frombuffer fromstring": "use ndengine.asarray(numpy.{name}(...))",
        "savez savez_compressed": "use ndengine.save with a dict of arrays and a path that ends in .npz",
        "memmap": "use ndengine.load(path, mmap=True)",
        "dtype": "use a dtype such as ndengine.float32, or its name",
        "issubdtype floating integer signedinteger unsignedinteger complexfloating inexact number generic": (
            "use ndengine.isdtype(dtype, kind)"
        ),
        "promote_types common_type": "use ndengine.result_type",
        "int float complex": "use Python's {name}, or a dtype with its size",
        "longdouble float128 clongdouble complex256": "the widest dtypes are float64 and complex128",
        "object_ str_ bytes_ datetime64 timedelta64 void recarray": "the dtypes are all numbers or bool",
        "errstate seterr geterr": "floating-point operators never warn, so leave it out",
        "set_printoptions printoptions array2string": "use NumPy's, and print x.to_numpy()",
        "vectorize frompyfunc": "call the function on whole arrays, with ndengine.where for its branches",
        "matrix asmatrix bmat": "use arrays of rank 2, with @ for their product",
        "ma": "mark what is missing with NaN, and use ndengine.nanmean and its kin",
        "putmask place": "use x[mask] = values",
        "piecewise": "use ndengine.select",
        "rollaxis": "use ndengine.moveaxis",
        "row_stack": "use ndengine.vstack",
        "in1d": "use ndengine.isin",
        "trapz": "use ndengine.trapezoid",
        "product": "use ndengine.prod",
        "ediff1d": "use ndengine.diff",
        "NaN NAN": "use ndengine.nan",
        "Inf Infinity infty": "use ndengine.inf",
        "nditer": "use ndengine.ndenumerate, or x.tolist()",
        "testing": "numpy.testing takes ndengine's arrays as they are",
    },
    "ndengine.random": {
        "seed RandomState get_state set_state": "there is no hidden state; use rng = ndengine.random.default_rng(seed)",
        "rand random random_sample": "use ndengine.random.default_rng(seed).random(shape)",
        "randn standard_normal": "use ndengine.random.default_rng(seed).standard_normal(shape)",
        "randint": "use ndengine.random.default_rng(seed).integers(low, high, shape)",
        "choice shuffle exponential": "use ndengine.random.default_rng(seed).{name}",
    },
    "Array": {
        "strides": "use element_strides, which counts in elements",
        "flags setflags base": "see read_only and element_strides",
        "view": "x[...] is a view; for another dtype, use ndengine.asarray(x.to_numpy().view(dtype))",
        "data ctypes": "use memoryview(x), or DLPack",
        "tofile dump dumps": "use ndengine.save",
        "resize": "an array keeps its shape; use reshape, or ndengine.concat",
        "partition": "use sort, or ndengine.top_k",
        "put": "use x.flat[indices] = values",
        "ptp": "use ndengine.ptp(x)",
        "byteswap": _THROUGH_NUMPY,
    },
}


def _advice(owner: str) -> dict[str, str]:
    return {name: text.format(name=name) for names, text in _ADVICE.get(owner, {}).items() for name in names.split()}


def _refuse(present: dict[str, Any], name: str) -> NoReturn:
    module = present["__name__"]
    message = f"module {module!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(message)
    advice = _advice(module).get(name)
    twin = sys.modules.get(module.replace("ndengine", "numpy"))
    if advice is None and (twin is None or name not in dir(twin)):
        import difflib  # slow to import, and seldom needed

        near = difflib.get_close_matches(name, [one for one in present if one[0] != "_"], 1, 0.8)
        advice = f"did you mean {near[0]}?" if near else f"if NumPy has it, {_THROUGH_NUMPY}"
    raise AttributeError(f"{message}: {advice or _THROUGH_NUMPY}")


def refusal(namespace: dict[str, Any]) -> Callable[[str], NoReturn]:
    """A __getattr__ for the module with these globals."""
    return functools.partial(_refuse, namespace)


class _Absent:
    """Array has no __getattr__, which would slow every method."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(self._message)


for _name, _text in _advice("Array").items():
    setattr(Array, _name, _Absent(f"'Array' object has no attribute {_name!r}: {_text}"))
