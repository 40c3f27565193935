"""How ndengine's time changes with threads, with a busy core, and with size. docs/benchmarks.md gives the method."""

import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from peers.timing import compile_loop, time_on_cpu

ROUNDS = 7
COMPUTE_BOUND = {
    "tanh": ("nd.tanh(a)", "1000003"),
    "sort": ("nd.sort(a)", "1000003"),
    "softmax": ("nd.softmax(a)", "1000, 1000"),
    "matmul": ("a @ a", "768, 768"),
}
UNDER_LOAD = {"add": ("a + a", "1000003"), "sum": ("nd.sum(a)", "4000037"), **COMPUTE_BOUND}
# Both sizes are beyond the caches, which would otherwise flatter the smaller.
SMALLER, LARGER = 10_000_019, 100_000_190
GROWING = {
    "chain": "(a * a + a) * 0.5 + 1",
    "sum": "nd.sum(a)",
    "cumulative_sum": "nd.cumulative_sum(a)",
    "sort": "nd.sort(a)",
}


def serve(expression: str, extents: str) -> None:
    """For each line that it reads, prints the seconds of one call and the bytes that the work has added at most."""
    import ndengine as nd

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    a = nd.random.uniform(tuple(map(int, extents.split(","))), seed=1, dtype=nd.float32)
    nd.wait(a)
    loop = compile_loop(f"nd.wait({expression})", {"nd": nd, "a": a})
    for _ in sys.stdin:
        print(time_on_cpu(loop), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024, flush=True)


class Server:
    def __init__(self, commands: IO[str], replies: IO[str]) -> None:
        self._commands, self._replies = commands, replies
        self.peak_bytes = 0

    def begin(self) -> None:
        print(file=self._commands, flush=True)

    def finish(self) -> float:
        seconds, peak = self._replies.readline().split()
        self.peak_bytes = int(peak)
        return float(seconds)

    def time(self) -> float:
        self.begin()
        return self.finish()


@contextmanager
def server(work: tuple[str, str], threads: int) -> Iterator[Server]:
    environment = os.environ | {"NDE_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, *work]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as child:
        assert child.stdin and child.stdout
        started = Server(child.stdin, child.stdout)
        started.time()
        yield started


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def gains(work: tuple[str, str]) -> tuple[float, float]:
    """Of a second thread, and of a second process."""
    with ExitStack() as stack:
        one, other, both = (stack.enter_context(server(work, threads)) for threads in (1, 1, 2))
        rounds = []
        for _ in range(ROUNDS):
            alone, threaded = one.time(), both.time()
            one.begin()
            other.begin()
            rounds.append((alone / threaded, alone / one.finish() + alone / other.finish()))
    threads, processes = map(statistics.median, zip(*rounds, strict=True))
    return threads, processes


def slowdown_under_load(work: tuple[str, str]) -> float:
    with server(work, 1) as one, server(work, 2) as both, busy_core():
        return statistics.median(both.time() / one.time() for _ in range(ROUNDS))


def growth(expression: str) -> tuple[float, float]:
    with server((expression, str(SMALLER)), 2) as small, server((expression, str(LARGER)), 2) as large:
        return statistics.median(large.time() / small.time() for _ in range(3)), large.peak_bytes / small.peak_bytes


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        print("Scaling is not measured: it needs two cores.")
        return
    os.sched_setaffinity(0, cores[:2])
    print("\n| work | gain of two threads | of two processes | share (target 90%) |\n| --- | --: | --: | --: |")
    for name, work in COMPUTE_BOUND.items():
        threads, processes = gains(work)
        print(f"| {name} | {threads:.2f}x | {processes:.2f}x | {threads / processes:.0%} |", flush=True)
    print("\n| work | two threads' time over one's, beside a busy process (target 1.2x) |\n| --- | --: |")
    for name, work in UNDER_LOAD.items():
        print(f"| {name} | {slowdown_under_load(work):.2f}x |", flush=True)
    print("\n| work, 10M to 100M float32 | time | peak memory |\n| --- | --: | --: |")
    for name, expression in GROWING.items():
        time, memory = growth(expression)
        print(f"| {name} | {time:.1f}x | {memory:.1f}x |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve(*sys.argv[1:])
    else:
        main()
