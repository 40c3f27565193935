"""The package's surface: the listing, dtypes, stubs and docstrings."""

import ast
import doctest
import inspect
import itertools
import subprocess
from pathlib import Path

import ndengine as nd
import numpy as np
import pytest
from arrays import DTYPES, FLOATS, INTEGERS
from ndengine import _core

STUB = ast.parse(Path(nd.__file__).with_name("_core.pyi").read_text())


def test_invoke_takes_typed_attributes():
    x = nd.asarray([[3, 1, 2], [9, 8, 7]])
    assert nd.invoke("sum", x, axes=[1], keepdims=True, dtype=nd.float32).tolist() == [[6.0], [24.0]]
    assert nd.invoke("var", x, correction=1, axes=1).tolist() == [1.0, 1.0]
    assert [part.tolist() for part in nd.invoke("top_k", x, k=1)] == [[[3], [9]], [[0], [0]]]
    assert nd.invoke("assign", x, 0) is None
    assert not nd.any(x)


def test_the_listing_describes_an_operator():
    sort = nd.operators()["sort"]
    assert (sort.min_inputs, sort.max_inputs, sort.output_count) == (1, 1, 1)
    assert set(sort.attributes) == {("axis", "int", False, -1), ("descending", "bool", False, False)}
    assert nd.operators()["concat"].max_inputs is None


def test_every_public_function_has_a_docstring_and_a_signature():
    public = [
        getattr(module, name) for module in (nd, nd.autograd, nd.random) for name in dir(module) if name[0] != "_"
    ]
    functions = [thing for thing in public if inspect.isroutine(thing)]
    assert len(functions) > 150
    assert [function for function in functions if not function.__doc__] == []
    assert str(inspect.signature(nd.add)) == "(x1, x2, /)"
    assert all(inspect.signature(function) for function in functions)


def declared(body):
    return {node.name for node in body if isinstance(node, ast.FunctionDef)}


def test_the_stub_matches_the_extension():
    assert declared(STUB.body) == {name for name, thing in vars(_core).items() if inspect.isbuiltin(thing)}
    exported = next(node.value for node in STUB.body if isinstance(node, ast.Assign))
    assert set(ast.literal_eval(exported)) == set(_core.__all__)
    members = declared(next(node for node in STUB.body if getattr(node, "name", "") == "Array").body)
    assert members - {"__buffer__"} <= set(vars(nd.Array))
    assert {name for name in vars(nd.Array) if name[0] != "_" and hasattr(nd.Array, name)} <= members


def test_the_module_exports_only_its_init_function():
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", _core.__file__], text=True)
    assert [line.split()[-1] for line in listing.splitlines() if line.split()[-1][0] != "_"] == ["PyInit__core"]


def test_the_examples_in_the_documentation():
    page = Path(__file__).parents[2] / "docs" / "python.md"
    for result in (doctest.testmod(nd), doctest.testfile(str(page), False, optionflags=doctest.ELLIPSIS)):
        assert result.attempted > 0
        assert result.failed == 0


def test_the_examples_of_training():
    page = Path(__file__).parents[2] / "docs" / "training.md"
    for result in (doctest.testmod(nd.autograd), doctest.testfile(str(page), False, optionflags=doctest.ELLIPSIS)):
        assert result.attempted > 0
        assert result.failed == 0


def test_the_example_of_a_network():
    page = (Path(__file__).parents[2] / "docs" / "networks.md").read_text()
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["scores"].dtype == nd.float32


def test_promotion_and_casting_are_numpys():
    for a, b in itertools.product(DTYPES, repeat=2):
        assert nd.result_type(getattr(nd, a), nd.ones(1, dtype=b)).name == np.result_type(a, b).name
        assert nd.can_cast(getattr(nd, a), getattr(nd, b)) == np.can_cast(a, b)


@pytest.mark.parametrize("name", DTYPES)
def test_kinds_and_limits_are_numpys(name):
    dtype = getattr(nd, name)
    for kind in ("bool", "signed integer", "integral", "real floating", "complex floating", ("bool", "numeric")):
        assert nd.isdtype(dtype, kind) == np.isdtype(np.dtype(name), kind)
    if name in FLOATS + INTEGERS:
        ours, theirs = (nd.finfo(dtype), np.finfo(name)) if name in FLOATS else (nd.iinfo(dtype), np.iinfo(name))
        assert ours == (*(getattr(theirs, field) for field in ours._fields[:-1]), dtype)


def test_inspection():
    info = nd.__array_namespace_info__()
    assert nd.ones(1).__array_namespace__() is nd
    assert info.devices()[0] == info.default_device() == nd.ones(1).device
    assert info.dtypes(kind=("bool", "real floating")) == {
        "bool": nd.bool,
        "float32": nd.float32,
        "float64": nd.float64,
    }
    assert info.default_dtypes()["integral"] is nd.asarray(1).dtype
