"""One library and one model, as a worker of models.py. It takes turns as workers.py describes, with these commands:

first PATH   loads the model, and saves its answers there: the seconds to those, and the bytes of peak memory
time         one round: the seconds of one call
lengths      how many warm calls the first one on a longer input costs
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from peer import reply, settle_malloc
from peers.inputs import Array
from peers.model_rows import BY_NAME, PEER, Feed, Model
from runner.measurement import OURS

Run = Callable[[Feed], list[Array]]
WARM_UP_SECONDS, ROUND_SECONDS = 0.1, 0.3
N_NEW_LENGTHS = 3


class Ndengine:
    def __init__(self, threads: int) -> None:
        os.environ["NDE_THREADS"] = str(threads)
        import ndengine

        self.nd = ndengine
        self.description = f"ndengine {ndengine.__version__}"

    def load(self, path: Path) -> Run:
        model = self.nd.Model.load(path)
        return lambda feed: [np.asarray(output) for output in model.run(feed)]


class OnnxRuntime:
    def __init__(self, threads: int) -> None:
        import onnxruntime

        self.ort = onnxruntime
        self.description = f"onnxruntime {onnxruntime.__version__}"
        self.options = onnxruntime.SessionOptions()
        self.options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        self.options.intra_op_num_threads = threads
        self.options.log_severity_level = 3  # errors alone

    def load(self, path: Path) -> Run:
        return partial(self.ort.InferenceSession(path, self.options, ["CPUExecutionProvider"]).run, None)


def status_bytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(field)[2].split()[0]) * 1024


def time_call(run: Run, feed: Feed) -> float:
    start = time.perf_counter()
    run(feed)
    return time.perf_counter() - start


def median_call(run: Run, feed: Feed, seconds: float) -> float:
    end = time.perf_counter() + seconds
    calls = [time_call(run, feed)]
    while time.perf_counter() < end:
        calls.append(time_call(run, feed))
    return statistics.median(calls)


def first_answer(load: Callable[[], Run], feed: Feed, answers: str, more_calls: int) -> Run:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    resident, start = status_bytes("VmRSS:"), time.perf_counter()
    run = load()
    outputs = run(feed)
    seconds = time.perf_counter() - start
    np.savez(answers, *outputs)
    del outputs
    for _ in range(more_calls):
        run(feed)
    peak = status_bytes("VmHWM:") - resident
    settle_malloc()
    reply({"seconds": seconds, "bytes": peak})
    return run


def new_length_cost(run: Run, model: Model) -> float:
    feeds = [model.inputs(longer_by=1 + i) for i in range(N_NEW_LENGTHS)]
    median_call(run, model.inputs(), WARM_UP_SECONDS)
    return statistics.median(time_call(run, feed) / median_call(run, feed, WARM_UP_SECONDS) for feed in feeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=[OURS, PEER])
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", choices=BY_NAME)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--check-only", action="store_true")
    options = parser.parse_args()
    os.setpgrp()
    model = BY_NAME[options.model]
    library = Ndengine(options.threads) if options.library == OURS else OnnxRuntime(options.threads)
    feed = model.inputs()
    reply({"description": library.description})

    answers = sys.stdin.readline().removeprefix("first ").rstrip("\n")
    run = first_answer(
        partial(library.load, options.folder / model.file), feed, answers, 0 if options.check_only else 2
    )
    for command in sys.stdin:
        if command.strip() == "lengths":
            reply(new_length_cost(run, model))
        else:
            median_call(run, feed, WARM_UP_SECONDS)
            reply(median_call(run, feed, ROUND_SECONDS))


if __name__ == "__main__":
    main()
