"""The right answer for a row, from NumPy in float64 or exact integers, and how far a result may be from it."""

import math
from collections.abc import Callable

import numpy as np

from peers.expressions import EXPRESSIONS
from peers.inputs import BLOCK, Array, generate_inputs
from peers.rows import Row


def wrong_distribution(draws: Array, quantile: Callable[[float], float]) -> str | None:
    """Chance exceeds six standard deviations about once in 10^9."""
    for share in (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99):
        found = float(np.mean(draws < quantile(share)))
        if abs(found - share) > 6 * math.sqrt(share * (1 - share) / draws.size):
            return f"{found:.2%} of the draws are below {quantile(share):.3f}, not {share:.0%}"
    correlation = float(np.corrcoef(draws[1:], draws[:-1])[0, 1])
    return None if abs(correlation) < 6 / math.sqrt(draws.size) else f"neighbours have correlation {correlation:.3f}"


class Reference:
    def __init__(self, row: Row) -> None:
        inputs = generate_inputs(row)
        widened = {name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in inputs.items()}
        exact = np.asarray(eval(EXPRESSIONS[row["name"]].numpy[0], {"np": np, **widened}))
        was_widened = exact.dtype == np.float64 and inputs["a"].dtype == np.float32
        self.row = row
        self.expected = exact.astype(np.float32, order="C") if was_widened else exact
        # A value that cancelled to nearly 0 still carries the rounding errors of its typical terms.
        self.typical = float(np.linalg.norm(exact.ravel()) / np.sqrt(exact.size)) if row["tolerance"] else 0.0

    def mismatch(self, library: str, result: Array) -> str | None:
        """What is wrong with the result, if anything."""
        if (result.dtype, result.shape) != (self.expected.dtype, self.expected.shape):
            return f"the result is {result.dtype} {result.shape}, not {self.expected.dtype} {self.expected.shape}"
        if quantile := EXPRESSIONS[self.row["name"]].quantile:
            return wrong_distribution(result.ravel(), quantile)
        tolerance = self.row["tolerance"]
        if library == "NumPy":
            tolerance = max(tolerance, EXPRESSIONS[self.row["name"]].numpy_tolerance)
        actual, expected = result.ravel(), self.expected.ravel()
        for start in range(0, actual.size, BLOCK):
            got, wanted = actual[start : start + BLOCK], expected[start : start + BLOCK]
            close = abs(got - wanted) <= tolerance * (abs(wanted) + self.typical) if tolerance else got == wanted
            if not close.all():
                index = start + int(close.argmin())
                return f"element {index} is {actual[index]!s}, not {expected[index]!s}"
        return None
