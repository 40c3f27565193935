"""Times complex arithmetic from Python, beside NumPy."""

import statistics
import sys
import time
from typing import Any

import ndengine as nd
import numpy as np

ROUNDS = 7
SIZE, SIDE = 2**20, 512
EXPRESSIONS = [
    "a + b",
    "a * b",
    "a * xp.conj(b) + a",
    "a / b",
    "xp.abs(a)",
    "xp.sqrt(a)",
    "xp.exp(a)",
    "xp.log(a)",
    "xp.tanh(a)",
    "xp.sum(a)",
    "xp.take(a, picks)",
    "m @ m",
    "m @ m[0]",
]


def seconds(expression: Any, names: dict[str, Any]) -> float:
    start = time.perf_counter()
    result = eval(expression, names)
    if isinstance(result, nd.Array):
        nd.wait(result)
    return time.perf_counter() - start


def speed(expression: str, ours: dict[str, Any], theirs: dict[str, Any]) -> float:
    got, want = np.asarray(eval(expression, ours)), eval(expression, theirs)
    if np.linalg.norm(got - want) > 1000 * np.finfo(want.dtype).eps * np.linalg.norm(want):
        sys.exit(f"bench: the results of {expression} differ")
    # OpenBLAS's threads spin for a while after a product, and would take a core from ours.
    pause = 0.15 if "@" in expression else 0
    code = compile(expression, "<row>", "eval")
    ratios = []
    for _ in range(ROUNDS):
        time.sleep(pause)
        own = min(seconds(code, ours) for _ in range(2))
        ratios.append(min(seconds(code, theirs) for _ in range(2)) / own)
    return statistics.median(ratios)


def main() -> None:
    generator = np.random.default_rng(0)
    columns = []
    for dtype in ("complex64", "complex128"):
        a, b = generator.standard_normal((2, 2 * SIZE)).view(complex).astype(dtype)
        arrays = {"a": a, "b": b, "m": a[: SIDE * SIDE].reshape(SIDE, SIDE), "picks": generator.permutation(SIZE)}
        ours = {name: nd.asarray(array, copy=True) for name, array in arrays.items()}
        columns.append([speed(expression, {**ours, "xp": nd}, {**arrays, "xp": np}) for expression in EXPRESSIONS])
    print(f"Speed over NumPy {np.__version__}'s, on {SIZE:,} elements, or a matrix of {SIDE} x {SIDE}\n")
    print("| expression | complex64 | complex128 |\n| --- | --- | --- |")
    for expression, single, double in zip(EXPRESSIONS, *columns, strict=True):
        print(f"| `{expression}` | {single:.2f}x | {double:.2f}x |")


if __name__ == "__main__":
    main()
