"""Times whole programs beside their peers. docs/examples.md gives the method."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, AbsentError, Case, Sources
from runner.other_load import DISTURBING_CORES, OtherLoad

OURS = "ndengine"
WIDTHS = (21, 9, 8, 12, 9, 8, 7, 6, 6, 7)


@dataclass(frozen=True)
class Timing:
    rounds: tuple[float, ...]  # seconds
    peak_bytes: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)


@dataclass(frozen=True)
class Bench:
    options: argparse.Namespace
    folder: Path

    def run(self, program: str) -> tuple[float, float, Any]:
        """The seconds, the peak bytes and the result."""
        o, result = self.options, self.folder / "result.npy"
        runner = [sys.executable, "-B", Path(__file__).with_name("peer_runner.py")] if ":" in program else [o.program]
        arguments = [self.folder / "inputs.npz", result, str(o.model), str(o.seconds), "cpu" if o.cpu_time else "wall"]
        one_thread = dict.fromkeys(("NDE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        environment = {**os.environ, **(one_thread if o.cpu_time else {})}
        command = [str(word) for word in (*runner, program, *arguments)]
        output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
        seconds, peak = map(float, output.stdout.split())
        values = np.load(result)
        result.unlink()
        return seconds, peak, values

    def measure(self, case: Case) -> dict[str, Timing]:
        """Ours and each peer, in turns."""
        np.savez(self.folder / "inputs.npz", **case.inputs(Sources(self.options.model, self.options.images)))
        programs = {OURS: case.program, **case.peers}
        runs: dict[str, list[tuple[float, float, Any]]] = {name: [] for name in programs}
        for _ in range(self.options.rounds):
            for name, program in programs.items():
                runs[name].append(self.run(program))
                check(case, name, runs[OURS][-1][2], runs[name][-1][2])
        return {name: Timing(tuple(r[0] for r in rs), max(r[1] for r in rs)) for name, rs in runs.items()}


def check(case: Case, peer: str, ours: Any, theirs: Any) -> None:
    if ours.shape != theirs.shape:
        sys.exit(f"bench-programs: {case.label}: our result has shape {ours.shape}, and {peer}'s {theirs.shape}")
    difference = np.abs(ours - theirs).max()
    if not difference <= case.tolerance:
        sys.exit(f"bench-programs: {case.label}: our result differs from {peer}'s by {difference:.3g}")


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def print_row(*cells: str) -> None:
    padded = [cells[0].ljust(WIDTHS[0]), *map(str.rjust, cells[1:], WIDTHS[1:])]
    print("| " + " | ".join(padded) + " |", flush=True)


def print_case(case: Case, timings: dict[str, Timing]) -> None:
    def cells(timing: Timing) -> tuple[str, str]:
        return duration(timing.seconds), f"{timing.peak_bytes / (1 << 20):.0f} MiB"

    ours = timings[OURS]
    fastest = min((name for name in case.peers if name not in case.shown_only), key=lambda name: timings[name].seconds)
    for name in case.peers:
        peer = timings[name]
        ratio = peer.seconds / ours.seconds
        spread = max((max(t.rounds) - min(t.rounds)) / t.seconds for t in (ours, peer))
        verdict = (f"{case.target:.2f}x", "met" if ratio >= case.target else "MISSED") if name == fastest else ("", "")
        print_row(case.label, *cells(ours), name, *cells(peer), f"{ratio:.2f}x", f"{spread:.0%}", *verdict)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help="the build of timed.c")
    parser.add_argument("--model", type=Path, help="model.safetensors of sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--images", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), metavar="FOLDER")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose label has this text")
    parser.add_argument("--rounds", type=int, default=2, help="processes for each timing (default: 2)")
    parser.add_argument("--seconds", type=float, default=0.8, help="the least that each times (default: 0.8)")
    parser.add_argument("--cpu-time", action="store_true", help="one thread each, by CPU time: for a busy machine")
    options = parser.parse_args()
    if options.rounds < 1 or not options.seconds >= 0:
        parser.error("--rounds must be at least 1, and --seconds at least 0")
    if not any(options.only in case.label for case in CASES):
        parser.error(f"no row's label has '{options.only}'")
    return options


def main() -> None:
    options = parse_options()
    how = "one thread, by CPU time" if options.cpu_time else f"{len(os.sched_getaffinity(0))} cores"
    print(f"\nWhole programs, on {how}; rounds: {options.rounds}\n")
    print_row("program", OURS, "memory", "peer", "time", "memory", "vs peer", "spread", "target", "verdict")
    print_row("-" * WIDTHS[0], *("-" * (width - 1) + ":" for width in WIDTHS[1:]))
    skipped, load = [], OtherLoad([])
    with tempfile.TemporaryDirectory() as folder:
        for case in (case for case in CASES if options.only in case.label):
            try:
                print_case(case, Bench(options, Path(folder)).measure(case))
            except AbsentError as absence:
                skipped.append(f"\n- skipped {case.label}: {absence}")
            except (OSError, subprocess.CalledProcessError) as error:
                sys.exit(f"bench-programs: {case.label}: {error}")
    print("".join(skipped))
    if not options.cpu_time and load.cores() > DISTURBING_CORES:
        print(f"Other programs used {load.cores():.1f} cores, which flatters ndengine. Run again, or use --cpu-time.")


if __name__ == "__main__":
    main()
