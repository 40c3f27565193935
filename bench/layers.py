"""Times layers of real networks beside PyTorch, and square products beside OpenBLAS, by the method of compare.py."""

import argparse
import os
import re
import statistics
import subprocess
import sys

import torch
from peers.inputs import Array, generate_inputs
from peers.layer_rows import LAYERS, PRODUCTS, TOLERANCE, Layer
from reports.report import Table, format_verdict
from reports.targets import geometric_mean, speedup_verdict, worst_row_verdict
from runner.measurement import OURS, Measurement, WrongResultError, measure
from runner.suite import check_or_time, describe_run, parse_options, warn_if_disturbed
from runner.workers import Worker, WorkerError

MEAN_TARGET, WORST_LAYER_TARGET, WORST_PRODUCT_TARGET = 1.3, 0.95, 1.0
PEAK_TARGET, LEAST_FLOPS_FOR_PEAK = 0.9, 2 * 512**3


class Float64Reference:
    def __init__(self, layer: Layer) -> None:
        inputs = {name: torch.from_numpy(x).double() for name, x in generate_inputs(layer.row()).items()}
        self.expected = eval(layer.theirs[0], {"torch": torch, "F": torch.nn.functional, **inputs}).numpy()

    def mismatch(self, library: str, result: Array) -> str | None:
        if (result.dtype.name, result.shape) != ("float32", self.expected.shape):
            return f"the result is {result.dtype} {result.shape}, not float32 {self.expected.shape}"
        error = abs(result - self.expected).max() / abs(self.expected).max()
        return None if error <= TOLERANCE else f"the error is {error:.2g} of the largest output"


def fma_peak(options: argparse.Namespace) -> float:
    command = [options.program, "--fma-peak", str(options.threads)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def print_table(layers: list[Layer], workers: list[Worker], options: argparse.Namespace) -> list[Measurement]:
    names = [worker.name for worker in workers]
    table = Table(
        [layer.row()["label"] for layer in layers], names, [" speed", "our GFLOP/s", "their GFLOP/s", "spread"]
    )
    print(f"\n{describe_run(workers, options)}\n\n{table.heading()}")
    measurements, shares, peaks = [], [], []
    for layer in layers:
        m = measure(layer.row(), workers, options.rounds, Float64Reference(layer), with_limit=False)
        rates = [f"{layer.flops / (m.seconds(name) or 1) / 1e9:.1f}" if layer.flops else "" for name in names]
        print(table.line_with(m, [f"{m.speedup:.2f}x", *rates]), flush=True)
        measurements.append(m)
        if options.program and options.device == "cpu" and layer in PRODUCTS and layer.flops >= LEAST_FLOPS_FOR_PEAK:
            peaks.append(statistics.median(fma_peak(options) for _ in range(options.rounds)))
            shares.append(layer.flops / (m.seconds(OURS) or 1) / 1e9 / peaks[-1])
    if shares:
        print(
            f"\nFrom 512 a side, ndengine has {min(shares):.0%} to {max(shares):.0%} of the FMA peak, which is about "
            f"{statistics.median(peaks):.0f} GFLOP/s; the median is {statistics.median(shares):.0%}, "
            f"and the target {PEAK_TARGET:.0%}."
        )
    return measurements


def compare(rows: list[Layer], peer: str, options: argparse.Namespace) -> None:
    layers = [layer for layer in rows if re.search(options.only, layer.name)]
    if not layers:
        return
    noun = "layers" if rows is LAYERS else "products"
    measurements = check_or_time("layer_peer.py", [peer], layers, noun, Float64Reference, print_table, options)
    if options.check_only:
        return
    mean = geometric_mean(measurements, OURS, [peer])
    print(f"\nGeometric mean against {peer}: {mean:.2f}x\n")
    if options.device == "cpu":
        if rows is LAYERS:
            print(format_verdict(speedup_verdict("geometric mean", mean if layers == rows else None, MEAN_TARGET)))
        least = WORST_LAYER_TARGET if rows is LAYERS else WORST_PRODUCT_TARGET
        print(format_verdict(worst_row_verdict(measurements, least)))
    warn_if_disturbed(measurements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", metavar="PATH", help="the C benchmark, to measure the cores' peak")
    options = parse_options(parser, [layer.name for layer in LAYERS + PRODUCTS])
    os.environ["NDE_THREADS"] = str(options.threads)
    torch.set_num_threads(1)  # or the threads that computed a reference would spin during the next timing
    try:
        compare(LAYERS, "PyTorch", options)
        compare(PRODUCTS, "NumPy" if options.device == "cpu" else "PyTorch", options)
    except (OSError, WorkerError, WrongResultError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
