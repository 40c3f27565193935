"""What the benchmarks share whose workers are all one Python script: their options, and starting those."""

import argparse
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, TypeVar

from peers.rows import Row

from runner.measurement import OURS, Judge, Measurement, load_and_check
from runner.other_load import DISTURBING_CORES
from runner.workers import Worker, WorkerError, start_worker


def parse_options(parser: argparse.ArgumentParser, row_names: list[str]) -> argparse.Namespace:
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", metavar="REGEX", default="", help="only the rows whose names match")
    parser.add_argument("--rounds", metavar="N", type=int, default=5, help="the median of N rounds (default: 5)")
    parser.add_argument("--threads", metavar="N", type=int, default=2, help="for each library (default: 2)")
    parser.add_argument("--check-only", action="store_true", help="check each row; time nothing")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    try:
        if not any(re.search(options.only, name) for name in row_names):
            parser.error(f"no row matches {options.only}")
    except re.error as error:
        parser.error(f"--only: {error}")
    return options


def start(stack: ExitStack, script: str, name: str, options: argparse.Namespace) -> Worker:
    """One library, as served by a script in bench/."""
    command = [sys.executable, str(Path(__file__).parents[1] / script), name, "--device", options.device]
    command += ["--threads", str(options.threads)] + ["--check-only"] * options.check_only
    worker = stack.enter_context(start_worker(name, command, options.threads))
    if not worker.greeting["description"]:
        raise WorkerError(f"{name} cannot use the device {options.device}")
    return worker


class Case(Protocol):
    def row(self) -> Row: ...


AnyCase = TypeVar("AnyCase", bound=Case)


def check_or_time(
    script: str,
    peers: list[str],
    cases: list[AnyCase],
    noun: str,
    reference: Callable[[AnyCase], Judge],
    print_table: Callable[[list[AnyCase], list[Worker], argparse.Namespace], list[Measurement]],
    options: argparse.Namespace,
) -> list[Measurement]:
    """With --check-only there are no measurements. A check needs no peer, so it runs where only we have the device."""
    with ExitStack() as stack:
        workers = [start(stack, script, name, options) for name in [OURS] + peers * (not options.check_only)]
        if not options.check_only:
            return print_table(cases, workers, options)
        for case in cases:
            load_and_check(case.row(), workers, reference(case))
    print(f"{len(cases)} {noun} are correct in {OURS}.")
    return []


def describe_run(workers: list[Worker], options: argparse.Namespace) -> str:
    libraries = "; ".join(worker.greeting["description"] for worker in workers)
    return f"{libraries}; {options.device}; threads: {options.threads}; rounds: {options.rounds}"


def warn_if_disturbed(measurements: list[Measurement]) -> None:
    if disturbed := [m.row["name"] for m in measurements if m.other_load > DISTURBING_CORES]:
        print(f"\nOther programs were running, so do not trust these rows: {', '.join(disturbed)}.")
