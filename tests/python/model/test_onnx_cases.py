"""Each of ONNX's own node cases is right, or refused. onnx_cases.py prints the counts."""

import pytest
from onnx_cases import cases, check


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name.removeprefix("test_"))
def test_case(case):
    try:
        check(case)
    except NotImplementedError as refusal:
        assert "not supported" in str(refusal)
