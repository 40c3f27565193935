"""Times ndengine beside other libraries and the machine's limit. docs/benchmarks.md gives the method."""

import argparse
import importlib.util
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from peers.expressions import EXPRESSIONS
from peers.libraries import LIBRARIES
from peers.rows import Row
from reports.chart import draw_chart
from reports.report import Table, format_verdict, row_as_json
from reports.targets import geometric_mean, judge
from runner.measurement import EAGER, LIMIT, OURS, WrongResultError, load_and_check, measure
from runner.other_load import DISTURBING_CORES
from runner.workers import Worker, WorkerError, start_worker
from threadpoolctl import threadpool_limits

# These can change the peers' large rows severalfold, so a table names any that were set.
ALLOCATOR_VARIABLES = ("THP_MEM_ALLOC_ENABLE", "MALLOC_", "GLIBC_TUNABLES", "LD_PRELOAD", "NUMPY_MADVISE_HUGEPAGE")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bench/bench", help="the C side (default: %(default)s)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", metavar="REGEX", default="", help="only the rows whose names match")
    parser.add_argument("--rounds", metavar="N", type=int, default=5, help="the median of N rounds (default: 5)")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write every round's time here")
    parser.add_argument("--chart", metavar="FILE", type=Path, help="also draw the ratios here, as SVG")
    parser.add_argument(
        "--libraries",
        metavar="NAME",
        nargs="+",
        choices=LIBRARIES,
        default=list(LIBRARIES),
        help="the columns beside ndengine's own (default: all of %(choices)s)",
    )
    parser.add_argument(
        "--mxnet-python", metavar="FILE", help="the Python of an environment with MXNet, which is otherwise left out"
    )
    parser.add_argument("--check-only", action="store_true", help="check each row at a small size; time nothing")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for flag, path in (("--json", options.json), ("--chart", options.chart)):
        if path and options.check_only:
            parser.error(f"--check-only has no times for {flag}")
        if path and not path.parent.is_dir():
            parser.error(f"{flag}: there is no folder {path.parent}")
    return options


def start_workers(stack: ExitStack, options: argparse.Namespace) -> list[Worker]:
    """ndengine's, then those of the peers that can use the device, on as many threads as ndengine has."""
    flags = ["--device", options.device] + (["--check-only"] if options.check_only else [])
    ours = stack.enter_context(start_worker(OURS, [options.program, "--serve", *flags, "--", options.only]))
    threads = ours.greeting["threads"]
    names = options.libraries if options.device == "cpu" else ["PyTorch"] * bool(importlib.util.find_spec("torch"))
    pythons = {name: options.mxnet_python if name == "MXNet" else sys.executable for name in names}
    command = [str(Path(__file__).with_name("peer.py")), *flags, "--threads", str(threads)]
    peers = [
        stack.enter_context(start_worker(name, [python, *command, name], threads))
        for name, python in pythons.items()
        if python
    ]
    return [ours, *(peer for peer in peers if peer.greeting["description"])]


def check(rows: list[Row], workers: list[Worker]) -> None:
    for row in rows:
        load_and_check(row, workers)
    print(f"{len(rows)} rows are correct in {', '.join(worker.name for worker in workers)}.")


def compare(rows: list[Row], workers: list[Worker], options: argparse.Namespace) -> None:
    setting = [worker.greeting["description"] for worker in workers]
    setting += [f"{key}={value}" for key, value in os.environ.items() if key.startswith(ALLOCATOR_VARIABLES)]
    table = Table([row["label"] for row in rows], [*(worker.name for worker in workers), LIMIT])
    print(f"{'; '.join(setting)}; rounds: {options.rounds}\n\n{table.heading()}", flush=True)
    measurements = []
    for row in rows:
        measurements.append(measure(row, workers, options.rounds))
        print(table.line(measurements[-1]), flush=True)

    mean = geometric_mean(measurements, OURS, EAGER)
    verdicts = judge(measurements, options.device, all_rows=not options.only)
    print(f"\nGeometric mean against the faster eager peer: {mean:.2f}x\n" if mean else "\nNo eager peer has run.\n")
    print("\n".join(map(format_verdict, verdicts)))
    inexact = [
        f"{name} in {m.row['name']}" for m in measurements for name, notes in m.notes.items() if "mismatch" in notes
    ]
    if inexact:
        print(f"\nOutside the row's tolerance, or of another dtype, but timed all the same: {', '.join(inexact)}.")
    if options.chart:
        options.chart.write_text(draw_chart(measurements))
    if disturbed := [m.row["name"] for m in measurements if m.other_load > DISTURBING_CORES]:
        print(f"\nOther programs were running, so do not trust these rows: {', '.join(disturbed)}.")
    if options.json:
        results = {
            "device": options.device,
            "setting": setting,
            "rows": [row_as_json(measurement) for measurement in measurements],
            "geometric_mean": mean,
            "targets": verdicts,
        }
        options.json.write_text(json.dumps(results, indent=2) + "\n")


def main() -> None:
    options = parse_options()
    threadpool_limits(1)  # or the threads that computed a reference would spin during the next timing
    try:
        with ExitStack() as stack:
            workers = start_workers(stack, options)
            rows: list[Row] = workers[0].greeting["rows"]
            if missing := [row["name"] for row in rows if row["name"] not in EXPRESSIONS]:
                sys.exit(f"bench: expressions.py lacks {', '.join(missing)}")
            if options.check_only:
                check(rows, workers)
            else:
                compare(rows, workers, options)
    except (OSError, WorkerError, WrongResultError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
