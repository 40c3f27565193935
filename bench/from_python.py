"""Times what Python adds: a small call beside NumPy's, and exchange at two sizes."""

import statistics
import sys
import timeit
from typing import Any

import ndengine as nd
import numpy as np
from peers.timing import compile_loop, time_on_cpu

ROUNDS = 9
SMALL, LARGE = 16, 2**24
# Exchange at the large size may take this much longer, which is noise; one pass over it would be thousands of times.
SAME_COST = 1.5

ADDS = ["a + b", "xp.add(a, b)"]
OTHER_CALLS = ["a * 2.0", "xp.exp(a)", "xp.sum(a)", "m @ m", "xp.reshape(a, (4, 4))"]
CHEAPEST = ["a[1:5]", "a[3]", "m[1, 2]", "xp.zeros(16)"]
EXCHANGES = ["nd.from_dlpack(theirs)", "nd.asarray(theirs)", "np.from_dlpack(ours)", "np.asarray(ours)"]


def operands(xp: Any) -> dict[str, Any]:
    a = xp.arange(SMALL, dtype=xp.float32)
    return {"xp": xp, "a": a, "b": a * 2, "m": xp.reshape(a, (4, 4))}


def exchanged(size: int) -> dict[str, Any]:
    ours = nd.arange(size, dtype=nd.float32)
    nd.wait(ours)
    return {"nd": nd, "np": np, "ours": ours, "theirs": np.arange(size, dtype=np.float32)}


def nanoseconds(loops: list[timeit.Timer]) -> list[float]:
    """The loops take turns, so that a busy moment slows them alike."""
    rounds = [[time_on_cpu(loop) for loop in loops] for _ in range(ROUNDS)]
    return [statistics.median(times) * 1e9 for times in zip(*rounds, strict=True)]


def print_table(headings: list[str], expressions: list[str], settings: list[dict[str, Any]]) -> dict[str, float]:
    """Returns each expression's time in the second setting, over that in the first."""
    print(f"\n| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    ratios = {}
    for expression in expressions:
        one, other = [np.asarray(eval(expression, names)).ravel()[:SMALL] for names in map(dict, settings)]
        if not np.allclose(one, other):
            sys.exit(f"bench: the results of {expression} differ")
        first, second = nanoseconds([compile_loop(expression, names) for names in settings])
        ratios[expression] = second / first
        print(f"| `{expression}` | {first:.0f} ns | {second:.0f} ns | {second / first:.2f}x |", flush=True)
    return ratios


def main() -> None:
    print(f"From Python {sys.version.split()[0]}, with NumPy {np.__version__}; float32")
    speeds = print_table(
        ["16 elements", "ndengine", "NumPy", "speed"], ADDS + OTHER_CALLS + CHEAPEST, [operands(nd), operands(np)]
    )
    costs = print_table(
        ["exchange", "16 elements", "16M elements", "cost"], EXCHANGES, [exchanged(SMALL), exchanged(LARGE)]
    )
    targets = {
        "a 16-element add is no slower than NumPy's": min(speeds[add] for add in ADDS) >= 1,
        "nor are a slice, an element and zeros": min(speeds[call] for call in CHEAPEST) >= 1,
        "exchange costs the same at any size": max(costs.values()) <= SAME_COST,
    }
    print()
    for target, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")


if __name__ == "__main__":
    main()
