"""Times whole networks beside onnxruntime, and checks that the answers agree. docs/benchmarks.md has the method."""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from peers.inputs import Array
from peers.model_rows import BY_NAME, MODELS, PEER, Model
from peers.rows import Row
from reports.report import Table, format_seconds, format_verdict
from reports.targets import Verdict, geometric_mean, speedup_verdict
from runner.measurement import OURS, Measurement, WrongResultError
from runner.other_load import DISTURBING_CORES, OtherLoad
from runner.workers import Worker, WorkerError, start_worker

LIBRARIES = [OURS, PEER]
MEAN_TARGET, WORST_TARGET = 1.2, 0.95
MOST_CALLS_FOR_NEW_LENGTH = 2
FRESH_PROCESSES = 3
MOST_QUANTISING_ERROR = 1.05  # of the peer's


@dataclass
class Result:
    model: Model
    timing: Measurement
    difference: float = 0.0
    # Each by library.
    first_seconds: dict[str, float] = field(default_factory=dict)
    peak_bytes: dict[str, float] = field(default_factory=dict)
    new_length: dict[str, float] = field(default_factory=dict)

    @property
    def speedup(self) -> float:
        return self.timing.relative_speed([PEER]) or 0.0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where export_models.py put the models")
    parser.add_argument("--only", metavar="REGEX", default="", help="only the rows whose names match")
    parser.add_argument("--rounds", metavar="N", type=int, default=5, help="the median of N rounds (default: 5)")
    parser.add_argument("--threads", metavar="N", type=int, default=2, help="for each library (default: 2)")
    parser.add_argument("--nde", metavar="PATH", default="build/nde", help="the command, for --profile")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--check-only", action="store_true", help="check each row; time nothing")
    instead.add_argument("--profile", action="store_true", help="print ndengine's time by layer")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    try:
        options.models = [model for model in MODELS if re.search(options.only, model.name)]
    except re.error as error:
        parser.error(f"--only: {error}")
    if not options.models:
        parser.error(f"no row matches {options.only}; they are {', '.join(model.name for model in MODELS)}")
    return options


def relative_difference(ours: Array, theirs: Array) -> float:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise WrongResultError(f"an output is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}")
    difference = float(abs(ours - theirs).max() / abs(theirs).max())
    return math.inf if math.isnan(difference) else difference


def start(stack: ExitStack, library: str, model: Model, options: argparse.Namespace) -> Worker:
    command = [sys.executable, str(Path(__file__).with_name("model_peer.py")), library, str(options.folder), model.name]
    command += ["--threads", str(options.threads)] + ["--check-only"] * options.check_only
    # Neither library uses NumPy's threads, which would spin for a while after its import.
    return stack.enter_context(start_worker(library, command, threads=1))


def read_answers(path: Path) -> list[Array]:
    with np.load(path) as answers:
        return list(answers.values())


def check_quantised(model: Model, ours: Array, theirs: Array, scratch: Path, options: argparse.Namespace) -> None:
    """Each layer rounds its input to 8 bits, so a float's last bit can grow into as much as the rounding's own error.

    Two right answers may thus be far apart, but they are equally far from the unquantised model's.
    """
    with ExitStack() as stack:
        start(stack, PEER, BY_NAME[model.unquantised], options).ask(f"first {scratch / 'unquantised.npz'}")
    exact = read_answers(scratch / "unquantised.npz")[0]
    ratio = np.linalg.norm(ours - exact) / np.linalg.norm(theirs - exact)
    if not ratio <= MOST_QUANTISING_ERROR:
        raise WrongResultError(f"the answer is {ratio:.2f} times as far from the unquantised one as {PEER}'s")


def check(model: Model, scratch: Path, options: argparse.Namespace) -> float:
    """The largest difference between the answers that the workers saved."""
    ours, theirs = (read_answers(scratch / f"{library}.npz") for library in LIBRARIES)
    if len(ours) != len(theirs):
        raise WrongResultError(f"there are {len(ours)} outputs, not {len(theirs)}")
    difference = max(map(relative_difference, ours, theirs))
    if model.unquantised:
        check_quantised(model, ours[0], theirs[0], scratch, options)
    elif difference > model.tolerance:
        raise WrongResultError(f"the answers differ by {difference:.2g} of the largest output")
    return difference


def start_fresh(stack: ExitStack, result: Result, scratch: Path, options: argparse.Namespace) -> list[Worker]:
    """Takes each library to its first answer in several new processes. The last of each stays."""
    firsts: dict[str, list[dict[str, float]]] = {library: [] for library in LIBRARIES}
    for _ in range(1 if options.check_only else min(options.rounds, FRESH_PROCESSES)):
        stack.close()
        workers = [start(stack, library, result.model, options) for library in LIBRARIES]
        for worker in workers:
            firsts[worker.name].append(worker.ask(f"first {scratch / worker.name}.npz"))
    for library, replies in firsts.items():
        result.first_seconds[library] = statistics.median(reply["seconds"] for reply in replies)
        result.peak_bytes[library] = statistics.median(reply["bytes"] for reply in replies)
    return workers


def fill_page_cache(path: Path) -> None:
    for part in path.parent.glob(path.name + "*"):  # with its external weights
        with part.open("rb") as stream:
            while stream.read(1 << 24):
                pass


def measure(model: Model, scratch: Path, options: argparse.Namespace) -> Result:
    row = Row(name=model.name, label=model.label, operands=[], tolerance=0, limit_target=0, host_only=False)
    result = Result(model, Measurement(row, {}))
    fill_page_cache(options.folder / model.file)
    with ExitStack() as stack:
        workers = start_fresh(stack, result, scratch, options)
        result.timing.notes = {worker.name: worker.greeting for worker in workers}
        result.difference = check(model, scratch, options)
        if options.check_only:
            return result
        other_load = OtherLoad([worker.pid for worker in workers])
        for _ in range(options.rounds):
            for worker in workers:
                result.timing.rounds.setdefault(worker.name, []).append(worker.seconds("time"))
            workers.reverse()  # so that neither always goes first
        result.timing.other_load = other_load.cores()
        if model.length:
            result.new_length = {worker.name: worker.ask("lengths") for worker in workers}
    return result


def print_costs(results: list[Result]) -> None:
    titles = [f"{cost}: {whose}" for cost in ("first answer", "memory", "new length") for whose in ("ours", "theirs")]
    table = Table([result.model.label for result in results], [], titles)
    print(f"\n{table.heading()}")
    for result in results:
        cells = [format_seconds(result.first_seconds[library]) for library in LIBRARIES]
        cells += [f"{result.peak_bytes[library] / (1 << 20):.0f} MiB" for library in LIBRARIES]
        cells += [f"{result.new_length[library]:.2f}x" if result.new_length else "" for library in LIBRARIES]
        print(table.join([result.model.label, *cells]))


def worst_verdict(target: str, ratios: dict[str, float], least: float = 0, most: float = math.inf) -> Verdict:
    """Names the rows that miss, or else the one that comes nearest."""
    missed = [name for name, ratio in ratios.items() if not least <= ratio <= most]
    shown = missed or sorted(ratios, key=ratios.__getitem__, reverse=not least)[:1]
    measured = ", ".join(f"{name} {ratios[name]:.2f}x" for name in shown)
    return Verdict(target=target, measured=measured, met=not missed if ratios else None)


def print_verdicts(results: list[Result]) -> None:
    mean = geometric_mean([result.timing for result in results], OURS, [PEER])
    print(f"\nGeometric mean against {PEER}: {mean:.2f}x\n")
    speedups = {r.model.name: r.speedup for r in results}
    firsts = {r.model.name: r.first_seconds[OURS] / r.first_seconds[PEER] for r in results}
    peaks = {r.model.name: r.peak_bytes[OURS] / r.peak_bytes[PEER] for r in results}
    lengths = {r.model.name: r.new_length[OURS] for r in results if r.new_length}
    for verdict in (
        speedup_verdict("geometric mean", mean if len(results) == len(MODELS) else None, MEAN_TARGET),
        worst_verdict(f"every row, at least {WORST_TARGET:g}x", speedups, least=WORST_TARGET),
        worst_verdict(f"first answer, no later than {PEER}'s", firsts, most=1),
        worst_verdict(f"memory, no more than {PEER}'s", peaks, most=1),
        worst_verdict("a new length, under one extra call", lengths, most=MOST_CALLS_FOR_NEW_LENGTH),
    ):
        print(format_verdict(verdict))
    if disturbed := [r.model.name for r in results if r.timing.other_load > DISTURBING_CORES]:
        print(f"\nOther programs were running, so do not trust these rows: {', '.join(disturbed)}.")


def compare(scratch: Path, options: argparse.Namespace) -> list[str]:
    """Returns the rows that failed. The others go on."""
    table = Table([model.label for model in options.models], LIBRARIES, [" speed", "difference", "spread"])
    results: list[Result] = []
    failed = []
    for model in options.models:
        try:
            result = measure(model, scratch, options)
        except (WorkerError, WrongResultError) as error:
            print(f"bench: {model.name}: {error}", file=sys.stderr, flush=True)
            failed.append(model.name)
            continue
        if options.check_only:
            print(f"{model.name}: within {result.difference:.1e} of {PEER}'s largest output", flush=True)
            continue
        if not results:
            setting = "; ".join(result.timing.notes[library]["description"] for library in LIBRARIES)
            print(f"\n{setting}; threads: {options.threads}; rounds: {options.rounds}\n\n{table.heading()}")
        print(table.line_with(result.timing, [f"{result.speedup:.2f}x", f"{result.difference:.0e}"]), flush=True)
        results.append(result)
    if results:
        print_costs(results)
        print_verdicts(results)
    return failed


def profile(scratch: Path, options: argparse.Namespace) -> list[str]:
    environment = os.environ | {"NDE_THREADS": str(options.threads)}
    failed = []
    for model in options.models:
        print(f"\n## {model.label}\n", flush=True)
        np.savez(scratch / "inputs.npz", allow_pickle=False, **model.inputs())
        command = [options.nde, "bench", options.folder / model.file, scratch / "inputs.npz"]
        if subprocess.run(command, env=environment, check=False).returncode:
            failed.append(model.name)
    return failed


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            failed = (profile if options.profile else compare)(Path(scratch), options)
        except OSError as error:
            sys.exit(f"bench: {error}")
    if failed:
        sys.exit(f"bench: these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
