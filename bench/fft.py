"""Times Fourier transforms beside NumPy, SciPy and PyTorch, by the method of compare.py."""

import argparse
import os
import re
import sys

import numpy as np
from peers.fft_rows import TOLERANCES, TRANSFORMS, Transform
from peers.inputs import Array, generate_inputs
from reports.report import Table, format_verdict
from reports.targets import geometric_mean, speedup_verdict
from runner.measurement import OURS, Measurement, WrongResultError, measure
from runner.suite import check_or_time, describe_run, parse_options, warn_if_disturbed
from runner.workers import Worker, WorkerError

MEAN_TARGET = 1.3
POCKETFFT = ["NumPy", "SciPy"]


class Float64Reference:
    def __init__(self, transform: Transform) -> None:
        a = transform.operands(generate_inputs(transform.row()))["a"]
        self.expected = eval(transform.call("np.fft"), {"np": np, "a": a.astype(np.result_type(a, np.float64))})
        self.precision = transform.precision

    def mismatch(self, library: str, result: Array) -> str | None:
        if (result.real.dtype.name, result.shape) != (self.precision, self.expected.shape):
            return f"the result is {result.dtype} {result.shape}, not {self.expected.shape} in {self.precision}"
        error = abs(result - self.expected).max() / abs(self.expected).max()
        # A peer has only to be doing the same work.
        tolerance = TOLERANCES[self.precision] * (1 if library == OURS else 100)
        return None if error <= tolerance else f"the error is {error:.2g} of the largest output"


def print_table(transforms: list[Transform], workers: list[Worker], options: argparse.Namespace) -> list[Measurement]:
    names, labels = [worker.name for worker in workers], [transform.row()["label"] for transform in transforms]
    table = Table(labels, names, ["vs NumPy, SciPy", "vs PyTorch", "spread"])
    print(f"\n{describe_run(workers, options)}\n\n{table.heading()}")
    measurements = []
    for transform in transforms:
        m = measure(transform.row(), workers, options.rounds, Float64Reference(transform), with_limit=False)
        ratios = [m.relative_speed(peers) for peers in (POCKETFFT, ["PyTorch"])]
        print(table.line_with(m, [f"{ratio:.2f}x" if ratio else "" for ratio in ratios]), flush=True)
        measurements.append(m)
    return measurements


def compare(options: argparse.Namespace) -> None:
    transforms = [transform for transform in TRANSFORMS if re.search(options.only, transform.name)]
    peers = ["PyTorch"] if options.device == "cuda" else [*POCKETFFT, "PyTorch"]
    measurements = check_or_time("fft_peer.py", peers, transforms, "transforms", Float64Reference, print_table, options)
    if options.check_only:
        return
    print(f"\nGeometric mean against PyTorch: {geometric_mean(measurements, OURS, ['PyTorch']):.2f}x")
    if mean := geometric_mean(measurements, OURS, POCKETFFT):
        print(f"Geometric mean against the faster of NumPy and SciPy: {mean:.2f}x\n")
        print(
            format_verdict(speedup_verdict("geometric mean", mean if transforms == TRANSFORMS else None, MEAN_TARGET))
        )
    warn_if_disturbed(measurements)


def main() -> None:
    options = parse_options(argparse.ArgumentParser(description=__doc__), [transform.name for transform in TRANSFORMS])
    os.environ["NDE_THREADS"] = str(options.threads)
    try:
        compare(options)
    except (OSError, WorkerError, WrongResultError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
