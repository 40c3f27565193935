"""Each of ONNX's own node cases is right, or refused. onnx_cases.py prints the counts."""

import pytest
from onnx_cases import cases, check

MOST_REFUSED = 230  # of 1,930


@pytest.fixture(scope="module")
def refused():
    names = []
    yield names
    assert len(names) <= MOST_REFUSED


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name.removeprefix("test_"))
def test_case(case, refused):
    try:
        check(case)
    except NotImplementedError as refusal:
        assert "not supported" in str(refusal)
        refused.append(case.name)
