"""Checking and timing one row in every library."""

import statistics
from dataclasses import dataclass, field
from typing import Any, Protocol

from peers.inputs import Array
from peers.reference import Reference
from peers.rows import Row

from runner.other_load import OtherLoad
from runner.workers import Worker

OURS = "ndengine"
FROM_PYTHON = "from Python"
SHARED = "shared"
EAGER = ["NumPy", "PyTorch"]
COMPILING = ["jax.jit", "torch.compile"]
LIMIT = "limit"


class WrongResultError(Exception):
    pass


@dataclass
class Measurement:
    row: Row
    notes: dict[str, dict[str, Any]]  # by library
    rounds: dict[str, list[float]] = field(default_factory=dict)  # seconds, by library or LIMIT
    other_load: float = 0.0  # cores that other programs used meanwhile

    def seconds(self, column: str) -> float | None:
        return statistics.median(self.rounds[column]) if column in self.rounds else None

    def relative_speed(self, columns: list[str], own: str = OURS) -> float | None:
        """How many times faster ndengine is than the fastest of these."""
        times = [seconds for column in columns if (seconds := self.seconds(column))]
        return min(times) / statistics.median(self.rounds[own]) if times and own in self.rounds else None

    def spread(self, column: str) -> float:
        """The slowest round less the fastest, over the median."""
        return (max(self.rounds[column]) - min(self.rounds[column])) / statistics.median(self.rounds[column])

    @property
    def speedup(self) -> float | None:
        return self.relative_speed(EAGER)

    @property
    def share_of_limit(self) -> float | None:
        return self.relative_speed([LIMIT])


class Judge(Protocol):
    def mismatch(self, library: str, result: Array) -> str | None: ...


def load_and_check(row: Row, workers: list[Worker], reference: Judge | None = None) -> Measurement:
    reference = reference or Reference(row)
    notes = {}
    for worker in workers:
        result, notes[worker.name] = worker.load(row)
        if notes[worker.name].get("expression", "") is None:
            continue
        if mismatch := reference.mismatch(worker.name, result):
            if worker.name in (OURS, FROM_PYTHON, SHARED, *EAGER):
                raise WrongResultError(f"{row['name']}: {worker.name}: {mismatch}")
            # Its time still counts, which can only be to ndengine's disadvantage.
            notes[worker.name]["mismatch"] = mismatch
    return Measurement(row, notes)


def measure(
    row: Row, workers: list[Worker], rounds: int, reference: Judge | None = None, with_limit: bool = True
) -> Measurement:
    """`workers` begins with ndengine's."""
    measurement = load_and_check(row, workers, reference)
    turns = [(worker.name, worker, "time") for worker in workers] + [(LIMIT, workers[0], "limit")] * with_limit
    other_load = OtherLoad([worker.pid for worker in workers])
    for _ in range(rounds):
        for column, worker, command in turns:
            if seconds := worker.seconds(command):
                measurement.rounds.setdefault(column, []).append(seconds)
        turns.append(turns.pop(0))  # so that none always goes first
    measurement.other_load = other_load.cores()
    return measurement
