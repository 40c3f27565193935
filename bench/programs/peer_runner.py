"""What timed.c does, for a peer: peer_runner.py MODULE:FUNCTION INPUTS RESULT MODEL SECONDS wall|cpu."""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SAMPLE_SECONDS = 0.02


class Program(NamedTuple):
    run: Callable[[], Any]
    trained: Callable[[], Any] | None = None


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def main() -> None:
    name, inputs, result_path, model, seconds, clock = sys.argv[1:]
    read_clock = time.process_time if clock == "cpu" else time.perf_counter
    module, function = name.split(":")
    prepare = getattr(importlib.import_module(module), function)
    resident = status_bytes("VmRSS:")

    run, trained = prepare(np.load(inputs), model)
    result = run()
    np.save(result_path, np.asarray(trained() if trained else result))
    del result

    samples: list[float] = []
    count, end = 1, read_clock() + float(seconds)
    while not samples or read_clock() < end:
        start = read_clock()
        for _ in range(count):
            run()
        elapsed = read_clock() - start
        if elapsed < SAMPLE_SECONDS:
            count *= 2
        else:
            samples.append(elapsed / count)
    print(statistics.median(samples), status_bytes("VmHWM:") - resident)


if __name__ == "__main__":
    main()
