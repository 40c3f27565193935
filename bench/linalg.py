"""Times solves and decompositions beside NumPy, or on a GPU beside PyTorch, by the method of compare.py."""

import argparse
import os
import re
import sys

import numpy as np
from linalg_peer import listed
from peers.inputs import Array
from peers.linalg_rows import BY_NAME, LARGE, TINY, Problem, comparable
from reports.report import Table, format_verdict
from reports.targets import geometric_mean, worst_row_verdict
from runner.measurement import OURS, Measurement, WrongResultError, measure
from runner.suite import check_or_time, describe_run, parse_options, warn_if_disturbed
from runner.workers import Worker, WorkerError
from threadpoolctl import threadpool_limits

TARGETS = [("large matrices", LARGE, 0.95), ("batches of 3 x 3", TINY, 3.0)]


class NumPyReference:
    def __init__(self, problem: Problem) -> None:
        self.tolerance = problem.row()["tolerance"]
        self.expected = comparable(listed(eval(problem.call, {"la": np.linalg, **problem.inputs()})))

    def mismatch(self, library: str, result: Array) -> str | None:
        if result.shape != self.expected.shape:
            return f"the results have {result.size} elements, not {self.expected.size}"
        error = abs(result - self.expected).max()
        return None if error <= self.tolerance else f"the error is {error:.2g} of the largest output"


def print_table(problems: list[Problem], workers: list[Worker], options: argparse.Namespace) -> list[Measurement]:
    table = Table([p.row()["label"] for p in problems], [worker.name for worker in workers], [" speed", "spread"])
    print(f"\n{describe_run(workers, options)}\n\n{table.heading()}")
    measurements = []
    for problem in problems:
        m = measure(problem.row(), workers, options.rounds, NumPyReference(problem), with_limit=False)
        print(table.line_with(m, [f"{m.speedup:.2f}x"]), flush=True)
        measurements.append(m)
    return measurements


def compare(problems: list[Problem], options: argparse.Namespace) -> None:
    peer = "NumPy" if options.device == "cpu" else "PyTorch"
    noun = "problems of linear algebra"
    measurements = check_or_time("linalg_peer.py", [peer], problems, noun, NumPyReference, print_table, options)
    if options.check_only:
        return
    for subject, group, least in TARGETS:
        own = [m for m in measurements if BY_NAME[m.row["name"]] in group]
        if own:
            print(f"\nOn {subject}, the geometric mean against {peer} is {geometric_mean(own, OURS, [peer]):.2f}x.")
        if own and options.device == "cpu":
            print(format_verdict(worst_row_verdict(own, least)))
    warn_if_disturbed(measurements)


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), list(BY_NAME))
    os.environ["NDE_THREADS"] = str(options.threads)
    threadpool_limits(1)  # or the threads that computed a reference would spin during the next timing
    try:
        compare([problem for name, problem in BY_NAME.items() if re.search(options.only, name)], options)
    except (OSError, WorkerError, WrongResultError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
