"""Times whole training steps beside PyTorch with its fused optimisers, and compares their peak memory."""

import argparse
import re
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from peers.inputs import Array
from peers.rows import Row
from peers.training_rows import BY_NAME, PEER, RECORDING
from reports.report import Table, format_verdict
from reports.targets import Verdict, speedup_verdict, worst_row_verdict
from runner.measurement import OURS, Measurement, WrongResultError
from runner.other_load import OtherLoad
from runner.suite import parse_options, warn_if_disturbed
from runner.workers import Worker, WorkerError, start_worker

MEAN_TARGET, WORST_TARGET, RECORDING_TARGET = 1.5, 1.0, 3.0
LABELS = {name: network.label for name, network in BY_NAME.items()} | {RECORDING: "recording a 16-element operator"}

# A gradient's is of its Euclidean norm. Where rounding flips a ReLU or a maximum, that element's whole term moves.
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 2e-4, 5e-2
# A gradient that is zero in theory, as that of the keys' bias, is measured against this share of the largest.
LEAST_NORM = 1e-3


def start(stack: ExitStack, library: str, name: str, variant: str, options: argparse.Namespace) -> Worker:
    # A check's reference comes from the CPU, so it runs where only ndengine has the device.
    device = "cpu" if options.check_only and library == PEER else options.device
    command = [sys.executable, str(Path(__file__).with_name("training_peer.py")), library, name, "--variant", variant]
    command += ["--device", device, "--threads", str(options.threads)]
    return stack.enter_context(start_worker(library, command, options.threads))


def answers_of(worker: Worker) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as folder:
        worker.ask(f"check {folder}/answers.npz")
        with np.load(f"{folder}/answers.npz") as answers:
            return dict(answers)


def check(name: str, ours: dict[str, Array], theirs: dict[str, Array]) -> float:
    """The largest relative error of a gradient or a running statistic."""
    losses, wanted = ours.pop("losses"), theirs.pop("losses")
    if not np.allclose(losses, wanted, rtol=LOSS_TOLERANCE, atol=0):
        raise WrongResultError(f"{name}: the losses are {losses}, not {wanted}")
    norms = {key: float(np.linalg.norm(values)) for key, values in theirs.items()}
    least, worst = LEAST_NORM * max(norms.values()), 0.0
    for key, norm in norms.items():
        error = float(np.linalg.norm(ours[key] - theirs[key])) / max(norm, least)
        if not error <= GRADIENT_TOLERANCE:
            raise WrongResultError(f"{name}: {key} is off by {error:.2g} of its norm")
        worst = max(worst, error)
    return worst


def measure(name: str, options: argparse.Namespace) -> Measurement:
    row = Row(name=name, label=LABELS[name], operands=[], tolerance=LOSS_TOLERANCE, limit_target=0, host_only=False)
    variants = BY_NAME[name].variants if name in BY_NAME and not options.check_only else ("plain",)
    with ExitStack() as stack:
        ours = start(stack, OURS, name, "plain", options)
        peers = {variant: start(stack, PEER, name, variant, options) for variant in variants}
        peaks = {worker: 0 if options.check_only else worker.ask("memory") for worker in (ours, *peers.values())}
        variant = min(peers, key=lambda v: peers[v].seconds("time")) if len(peers) > 1 else variants[0]
        turns = [ours, peers[variant]]
        m = Measurement(row, {w.name: {"bytes": peaks[w], **w.greeting} for w in turns})
        m.notes[PEER]["variant"] = variant
        m.notes[OURS]["error"] = check(name, *map(answers_of, turns))
        other_load = OtherLoad([worker.pid for worker in peaks])
        for _ in range(0 if options.check_only else options.rounds):
            for worker in turns:
                m.rounds.setdefault(worker.name, []).append(worker.seconds("time"))
            turns.reverse()  # so that neither always goes first
        m.other_load = other_load.cores()
    return m


def figures(m: Measurement) -> list[str]:
    peaks = [f"{m.notes[name]['bytes'] / 1e6:.0f} MB" if m.notes[name]["bytes"] else "" for name in (OURS, PEER)]
    return [f"{m.speedup:.2f}x", *peaks, m.notes[PEER]["variant"], f"{m.notes[OURS]['error']:.0e}"]


def judge(measurements: list[Measurement]) -> list[Verdict]:
    steps = [m for m in measurements if m.row["name"] != RECORDING]
    recording = next((m.speedup for m in measurements if m.row["name"] == RECORDING), None)
    verdicts = [speedup_verdict(LABELS[RECORDING], recording, RECORDING_TARGET)]
    if not steps:
        return verdicts
    mean = statistics.geometric_mean(m.speedup or 0 for m in steps) if len(steps) == len(BY_NAME) else None
    shares = {m.row["name"]: m.notes[OURS]["bytes"] / m.notes[PEER]["bytes"] for m in steps}
    highest = max(shares, key=shares.__getitem__)
    return [
        speedup_verdict("geometric mean of the steps", mean, MEAN_TARGET),
        worst_row_verdict(steps, WORST_TARGET),
        Verdict(target="peak memory no higher", measured=f"{highest} {shares[highest]:.0%}", met=shares[highest] <= 1),
        *verdicts,
    ]


def compare(options: argparse.Namespace) -> None:
    titles = [" speed", "our peak", "their peak", "their variant", "gradient error", "spread"]
    names = [name for name in LABELS if re.search(options.only, name)]
    table = Table([LABELS[name] for name in names], [OURS, PEER], titles)
    measurements: list[Measurement] = []
    for name in names:
        m = measure(name, options)
        if not measurements and not options.check_only:
            setting = "; ".join(notes["description"] for notes in m.notes.values())
            print(f"\n{setting}; {options.device}; threads: {options.threads}; rounds: {options.rounds}\n")
            print(table.heading())
        measurements.append(m)
        if not options.check_only:
            print(table.line_with(m, figures(m)), flush=True)
    if options.check_only:
        print(f"{len(measurements)} rows of training are correct in {OURS}.")
        return
    if options.device == "cpu":
        print("", *map(format_verdict, judge(measurements)), sep="\n")
    warn_if_disturbed(measurements)


def main() -> None:
    try:
        compare(parse_options(argparse.ArgumentParser(description=__doc__), list(LABELS)))
    except (OSError, WorkerError, WrongResultError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
