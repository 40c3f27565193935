import os
import subprocess
import sys
from pathlib import Path


def test_scikit_learn_and_scipy_give_numpys_answers_in_our_arrays():
    """In a process of its own, since SciPy reads the variable when it is imported."""
    script = Path(__file__).with_name("array_api_consumers.py")
    output = subprocess.check_output([sys.executable, script], env={**os.environ, "SCIPY_ARRAY_API": "1"}, text=True)
    assert int(output) > 100
