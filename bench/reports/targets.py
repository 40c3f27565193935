"""The project's speed targets, as met or missed."""

import statistics
from typing import TypedDict

from runner.measurement import COMPILING, EAGER, FROM_PYTHON, OURS, SHARED, Measurement

# The subject, its column, the peers, and how many times faster than the faster of those.
MEAN_TARGETS = [
    ("geometric mean against NumPy and PyTorch, from C", OURS, EAGER, 3.0),
    ("the same from Python", FROM_PYTHON, EAGER, 2.6),
    ("the same on NumPy's memory", SHARED, EAGER, 2.6),
    ("geometric mean against jax.jit and torch.compile", OURS, COMPILING, 1.0),
]
WORST_ROW_TARGET = 0.9
# How many times faster than the faster peer.
SPEEDUP_TARGETS = {
    "cpu": {"add_tiny": 3.0, "add_large": 2.0, "chain_large": 5.0, "matmul_1024": 0.95},
    "cuda": {"chain_large": 3.0, "queue_add": 2.0},
}


class Verdict(TypedDict):
    target: str
    measured: str
    met: bool | None  # None if this run could not tell


def geometric_mean(measurements: list[Measurement], own: str, peers: list[str]) -> float | None:
    speedups = [speedup for m in measurements if (speedup := m.relative_speed(peers, own))]
    return statistics.geometric_mean(speedups) if speedups else None


def worst_row_verdict(measurements: list[Measurement], least: float = WORST_ROW_TARGET) -> Verdict:
    speedups = sorted((m.speedup or 0.0, m.row["name"]) for m in measurements)
    missed = [pair for pair in speedups if pair[0] < least]
    measured = ", ".join(f"{name} {speedup:.2f}x" for speedup, name in missed or speedups[:1])
    return Verdict(target=f"every row, at least {least:g}x", measured=measured, met=not missed)


def speedup_verdict(subject: str, speedup: float | None, least: float) -> Verdict:
    target = f"{subject}, at least {least:g}x"
    if speedup is None:
        return Verdict(target=target, measured="", met=None)
    return Verdict(target=target, measured=f"{speedup:.2f}x", met=speedup >= least)


def limit_verdict(measurements: list[Measurement], least: float) -> Verdict:
    shares = {m.row["name"]: m.share_of_limit or 0.0 for m in measurements if m.row["limit_target"] == least}
    subject = next(iter(shares)) if len(shares) == 1 else "element-wise work, chains and reductions"
    missed = [name for name, share in shares.items() if share < least]
    shown = missed or [min(shares, key=shares.__getitem__)]
    measured = ("" if missed else "lowest: ") + ", ".join(f"{name} {shares[name]:.1%}" for name in shown)
    return Verdict(target=f"{subject}, at least {least:.0%} of the limit", measured=measured, met=not missed)


def judge(measurements: list[Measurement], device: str, all_rows: bool) -> list[Verdict]:
    by_name = {m.row["name"]: m for m in measurements}
    verdicts = []
    if device == "cpu":
        for subject, own, peers, least in MEAN_TARGETS:
            verdicts.append(
                speedup_verdict(subject, geometric_mean(measurements, own, peers) if all_rows else None, least)
            )
        verdicts.append(worst_row_verdict(measurements, 1.0))
    for name, least in SPEEDUP_TARGETS[device].items():
        verdicts.append(speedup_verdict(name, by_name[name].speedup if name in by_name else None, least))
    lean = by_name["chain_large"].notes[OURS]["allocated_only_result"] if "chain_large" in by_name else None
    verdicts.append(Verdict(target="chain_large allocates only its result", measured="", met=lean))
    limit_targets = sorted({m.row["limit_target"] for m in measurements} - {0})
    return verdicts + [limit_verdict(measurements, least) for least in limit_targets]
