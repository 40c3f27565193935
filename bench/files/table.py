"""Times loading files beside NumPy and the safetensors package. docs/files.md gives the method."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray
from safetensors.numpy import save_file

MIB = 1 << 20
N_LARGE_ARRAYS = 64
SMALL_SIZE = 16
MOST_MEMORY = 1.05  # of the file's size
MOST_MAPPED_MEMORY = 0.01
MOST_GROWTH = 15  # for ten times the arrays


@dataclass(frozen=True)
class Sample:
    path: Path
    total: float  # of its elements


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Bench:
    build: Path
    folder: Path
    rounds: int

    def samples(self, elements: NDArray[np.float32], n_arrays: int) -> Iterator[Sample]:
        """A file in each format but .npy, written by a peer where there is one. Each lasts until the next."""
        arrays: dict[str, Any] = {f"layer{i}.weight": part for i, part in enumerate(np.array_split(elements, n_arrays))}
        total = float(elements.sum(dtype=np.float64))
        archive, tensors, params = (self.folder / f"sample.{ending}" for ending in ("npz", "safetensors", "params"))
        np.savez(archive, **arrays)
        yield Sample(archive, total)
        archive.unlink()
        save_file(arrays, tensors)
        yield Sample(tensors, total)
        subprocess.run([self.build / "nde", "convert", "--quiet", tensors, params], check=True)
        tensors.unlink()
        yield Sample(params, total)
        params.unlink()

    def measure(self, action: str, sample: Sample) -> tuple[Result, Result | None]:
        """Ours and the peer's, in turns. The first round only warms the page cache."""
        target = sample.path.with_stem("saved")
        commands = [[str(self.build / "bench/files/timed"), action, str(sample.path)]]
        if action == "save":
            commands[0].append(str(target))
        elif sample.path.suffix == ".npy" or (action == "load" and sample.path.suffix != ".params"):
            commands.append([sys.executable, str(Path(__file__).with_name("timed_peer.py")), action, str(sample.path)])
        with sample.path.open("rb") as file:
            os.fsync(file.fileno())  # or it would be written out during the timing
        rounds = [[run(command, sample) for command in commands] for _ in range(1 + self.rounds)][1:]
        target.unlink(missing_ok=True)
        ours, *peers = (
            Result(statistics.median(r.seconds for r in results), max(r.peak_bytes for r in results))
            for results in zip(*rounds, strict=True)
        )
        return ours, peers[0] if peers else None


def run(command: list[str], sample: Sample) -> Result:
    seconds, peak, total = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    if float(total) != sample.total:
        sys.exit(f"bench-files: {' '.join(command)} gave a sum of {total}, not {sample.total}")
    return Result(float(seconds), int(peak))


def whole_numbers(count: int) -> NDArray[np.float32]:
    """Their sum is exact in any order."""
    return np.random.default_rng(0).integers(0, 256, count, dtype=np.uint8).astype(np.float32)


def print_row(*cells: str) -> None:
    print("| " + " | ".join([cells[0].ljust(18), *(cell.rjust(11) for cell in cells[1:])]) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("-" * 18, *["-" * 10 + ":"] * (len(titles) - 1))


def milliseconds(result: Result | None) -> str:
    return f"{result.seconds * 1e3:.{2 if result.seconds < 0.01 else 0}f} ms" if result else ""


def speedup(ours: Result, peer: Result | None) -> str:
    return f"{peer.seconds / ours.seconds:.2f}x" if peer else ""


def actions_for(sample: Sample, *actions: str) -> list[str]:
    return [action for action in actions if (action, sample.path.suffix) != ("map", ".npz")]


def large_samples(bench: Bench, size: int) -> Iterator[Sample]:
    elements = whole_numbers(size // 4)
    path = bench.folder / "sample.npy"
    np.save(path, elements)
    yield Sample(path, float(elements.sum(dtype=np.float64)))
    path.unlink()
    yield from bench.samples(elements, N_LARGE_ARRAYS)


def time_large_files(bench: Bench, size: int) -> dict[str, bool]:
    print_heading(f"{size // MIB} MiB", "ndengine", "peer", "vs peer", "our memory", "its memory")
    is_faster = is_lean = is_lazy = True
    for sample in large_samples(bench, size):
        for action in actions_for(sample, "load", "map"):
            ours, peer = bench.measure(action, sample)
            memory = [f"{result.peak_bytes / size:.1%}" if result else "" for result in (ours, peer)]
            times = milliseconds(ours), milliseconds(peer), speedup(ours, peer)
            print_row(f"{action} {sample.path.suffix}", *times, *memory)
            if action == "map":
                is_lazy &= ours.peak_bytes <= MOST_MAPPED_MEMORY * size
            else:
                is_faster &= not peer or ours.seconds <= peer.seconds
                is_lean &= ours.peak_bytes <= MOST_MEMORY * size
    return {
        "every load at least as fast as its peer": is_faster,
        f"every load within {MOST_MEMORY:.0%} of the file's size": is_lean,
        f"mapping touches under {MOST_MAPPED_MEMORY:.0%} of it": is_lazy,
    }


def time_many_arrays(bench: Bench, count: int) -> dict[str, bool]:
    def measure_all(n_arrays: int) -> Iterator[tuple[str, tuple[Result, Result | None]]]:
        for sample in bench.samples(whole_numbers(n_arrays * SMALL_SIZE), n_arrays):
            for action in actions_for(sample, "load", "map", "save"):
                yield f"{action} {sample.path.suffix}", bench.measure(action, sample)

    print_heading("small arrays", f"{count // 10:,}", f"{count:,}", "growth", "peer", "vs peer")
    fewer = dict(measure_all(count // 10))
    growths = []
    for label, (ours, peer) in measure_all(count):
        growths.append(ours.seconds / fewer[label][0].seconds)
        times = milliseconds(fewer[label][0]), milliseconds(ours)
        print_row(label, *times, f"{growths[-1]:.1f}x", milliseconds(peer), speedup(ours, peer))
    return {f"ten times the arrays take at most {MOST_GROWTH} times as long": max(growths) <= MOST_GROWTH}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder (default: build)")
    parser.add_argument("--folder", type=Path, help="where the files go, twice --mib at most (default: in the build)")
    parser.add_argument("--mib", type=int, default=1024, help="the large files' size (default: 1024)")
    parser.add_argument("--arrays", type=int, default=100_000, help="the most small arrays (default: 100000)")
    parser.add_argument("--rounds", type=int, default=5, help="the median of this many (default: 5)")
    options = parser.parse_args()
    if options.mib < 1 or options.arrays < 10 or options.rounds < 1:
        parser.error("--mib and --rounds must be at least 1, and --arrays at least 10")

    print(f"\nFiles, beside NumPy {np.__version__} and safetensors {safetensors.__version__}; rounds: {options.rounds}")
    try:
        with tempfile.TemporaryDirectory(dir=options.folder or options.build) as folder:
            bench = Bench(options.build.resolve(), Path(folder), options.rounds)
            verdicts = time_large_files(bench, options.mib * MIB) | time_many_arrays(bench, options.arrays)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench-files: {error}")
    print()
    for target, is_met in verdicts.items():
        print(f"- {target}: {'met' if is_met else 'MISSED'}")


if __name__ == "__main__":
    main()
