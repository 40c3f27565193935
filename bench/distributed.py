"""Two ranks of one thread beside one, and all-reduce beside plain MPI. docs/distributed.md gives the method."""

import argparse
import ctypes
import json
import math
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ndengine as nd
import numpy as np

ROUNDS = 9
SECONDS_OF_A_TURN = 0.5
# Bytes a second in each direction, and the delay of a message.
NETWORKS = {"10 Gbit/s, 50 µs": (1.25e9, 50e-6), "100 Gbit/s, 5 µs": (12.5e9, 5e-6)}
# It may run as root, and on two hardware threads of one core.
FOR_OPEN_MPI = dict.fromkeys(
    ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"), "1"
)

Shapes = list[tuple[int, ...]]


def perceptron(x: nd.Array, weights: list[nd.Array]) -> nd.Array:
    for w, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = nd.relu(nd.linear(x, w, bias))
    return nd.linear(x, *weights[-2:])


def convolutional(x: nd.Array, weights: list[nd.Array]) -> nd.Array:
    for layer, (w, bias) in enumerate(zip(weights[:-2:2], weights[1:-2:2], strict=True)):
        x = nd.relu(nd.conv(x, w, bias, padding=1))
        x = nd.max_pool(x, 2) if layer % 2 else x
    return nd.linear(nd.mean(x, axis=(2, 3)), *weights[-2:])


@dataclass(frozen=True)
class Network:
    forward: Callable[[nd.Array, list[nd.Array]], nd.Array]
    batch: tuple[int, ...]  # of each rank
    weights: Shapes


MODELS = {
    "perceptron": Network(perceptron, (512, 784), [(1024, 784), (1024, 1024), (10, 1024)]),
    "convolutional net": Network(
        convolutional,
        (32, 3, 32, 32),
        [(o, i, 3, 3) for i, o in ((3, 64), (64, 64), (64, 128), (128, 128), (128, 256), (256, 256))] + [(10, 256)],
    ),
}


class Trainer:
    def __init__(self, network: Network, seed: int, group: nd.distributed.Group | None) -> None:
        self.forward = network.forward
        self.weights: list[nd.Array] = []
        for i, shape in enumerate(network.weights):
            spread = math.prod(shape[1:]) ** -0.5
            self.weights.append(nd.random.normal(shape, seed=i, stddev=spread, dtype=nd.float32))
            self.weights.append(nd.zeros(shape[0], dtype=nd.float32))
        for w in self.weights:
            w.attach_grad()
        self.optimizer = nd.optim.SGD(self.weights, lr=0.01, momentum=0.9, group=group)
        self.x = nd.random.normal(network.batch, seed=100 + seed, dtype=nd.float32)
        self.labels = nd.random.integers(network.batch[0], seed=200 + seed, high=10)

    def step(self) -> nd.Array:
        with nd.autograd.record():
            loss = nd.cross_entropy(self.forward(self.x, self.weights), self.labels)
        loss.backward()
        self.optimizer.step()
        return loss


def seconds_of(group: nd.distributed.Group, call: Callable[[], object] | None, count: int) -> float:
    """Of one call, until the slower rank has finished. A rank with no call sleeps in the barrier."""
    group.barrier()
    began = time.perf_counter()
    for _ in range(count if call else 0):
        call()  # type: ignore[misc]
    nd.wait_all()
    return float(group.all_reduce(time.perf_counter() - began, "max")) / count


def in_turns(group: nd.distributed.Group, calls: list[Callable[[], object] | None], count: int) -> list[list[float]]:
    rounds = [[seconds_of(group, call, count) for call in calls] for _ in range(ROUNDS + 1)]
    return [list(times) for times in zip(*rounds[1:], strict=True)]


def ratio(these: list[float], those: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(these, those, strict=True))


def overlap(trainer: Trainer, path: Path) -> tuple[float, int]:
    """The share of a step's bytes whose all-reduce began before its last product did, and its number of collectives."""
    with nd.Profile(path):
        trainer.step()
    events = [event for event in json.loads(path.read_text())["traceEvents"] if event.get("cat") == "task"]
    last = max(event["ts"] for event in events if any(word in event["name"] for word in ("conv", "linear", "matmul")))
    sent = [(event["ts"], event["args"]["bytes"]) for event in events if event["name"] == "all_reduce"]
    return sum(size for at, size in sent if at < last) / sum(size for _, size in sent), len(sent) + 2


def estimate(alone: float, paired: float, gradient_bytes: int, collectives: int) -> str:
    cells = []
    for bandwidth, delay in NETWORKS.values():
        for p in (8, 64):
            share = 2 * (p - 1) / p
            network = share * gradient_bytes / bandwidth + collectives * (2 * math.log2(p) + 4) * delay
            cells.append(f"{p * alone / (alone + share * max(paired - alone, 0) + network):.1f}x")
    return " | ".join(cells)


def measure_training(group: nd.distributed.Group, trace: Path) -> None:
    print("\n| training | one rank, ms | two, ms | gain (target 1.8x) | of two that share nothing | sent early |")
    print("| --- | --: | --: | --: | --: | --: |")
    estimates = []
    for name, network in MODELS.items():
        own, shared = Trainer(network, group.rank, None), Trainer(network, group.rank, group)
        first_loss = float(group.all_reduce(shared.step()))
        count = math.ceil(SECONDS_OF_A_TURN / seconds_of(group, shared.step, 1))
        alone, paired, apart = in_turns(group, [own.step if group.rank == 0 else None, shared.step, own.step], count)
        early, collectives = overlap(shared, trace)
        if float(group.all_reduce(shared.step())) >= first_loss:
            sys.exit(f"{name}: the loss did not fall")
        if not all(nd.all(w == group.broadcast(w)) for w in shared.weights):
            sys.exit(f"{name}: the ranks' weights differ")
        one, two, size = statistics.median(alone), statistics.median(paired), sum(4 * w.size for w in own.weights)
        title = f"{name}, {size / 1e6:.1f} MB, {network.batch[0]} samples a rank"
        gains = f"{2 * ratio(alone, paired):.2f}x | {2 * ratio(alone, apart):.2f}x"
        print(f"| {title} | {one * 1e3:.1f} | {two * 1e3:.1f} | {gains} | {early:.0%} |")
        estimates.append(f"| {name}, {collectives} collectives | {estimate(one, two, size, collectives)} |")
    columns = " | ".join(f"{p} machines, {network}" for network in NETWORKS for p in (8, 64))
    print(f"\n| ESTIMATED gain | {columns} |\n| --- | --: | --: | --: | --: |", *estimates, sep="\n")


def plain_all_reduce(source: Any, target: Any) -> Callable[[], object]:
    """MPI_Allreduce of the MPI that ndengine has loaded."""
    mpi = ctypes.CDLL(None)
    if hasattr(mpi, "ompi_mpi_comm_world"):
        handles: list[Any] = [getattr(mpi, f"ompi_mpi_{name}") for name in ("float", "op_sum", "comm_world")]
    else:
        handles = [0x4C00040A, 0x58000003, 0x44000000]
    arguments = [ctypes.c_void_p(source.ctypes.data), ctypes.c_void_p(target.ctypes.data), source.size, *handles]
    return lambda: mpi.MPI_Allreduce(*arguments)


def measure_all_reduce(group: nd.distributed.Group, title: str, size: int, count: int) -> None:
    source = np.random.default_rng(group.rank).random(size, np.float32)
    target = np.zeros_like(source)
    x = nd.asarray(source, copy=True)
    ours, plain = in_turns(group, [lambda: nd.wait(group.all_reduce(x)), plain_all_reduce(source, target)], count)
    if not np.array_equal(group.all_reduce(x), target):
        sys.exit("all_reduce differs from MPI's")
    times = " | ".join(f"{statistics.median(seconds) * 1e3:.3f}" for seconds in (ours, plain))
    print(f"| {title} | {times} | {ratio(plain, ours):.0%} |")


def run_rank(trace: Path | None) -> None:
    group = nd.distributed.init()
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
        sys.stdout = nowhere if group.rank else sys.stdout
        measure_training(group, trace if trace and group.rank == 0 else Path(folder, "trace.json"))
        print("\n| all-reduce of float32 | ndengine, ms | plain MPI, ms | speed |\n| --- | --: | --: | --: |")
        measure_all_reduce(group, "64 MB (target 90%)", 16_000_000, 4)
        measure_all_reduce(group, "1 MB", 250_000, 200)
        measure_all_reduce(group, "one number", 1, 1000)
        sys.stdout = sys.__stdout__


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpirun", default="mpirun", help="the launcher, with any options")
    parser.add_argument("--trace", type=Path, help="where to keep rank 0's trace of a step")
    parser.add_argument("--as-rank", action="store_true", help="when it is already under a launcher")
    arguments = parser.parse_args()
    launcher = shlex.split(arguments.mpirun)
    if arguments.as_rank:
        run_rank(arguments.trace)
    elif not shutil.which(launcher[0]) or len(os.sched_getaffinity(0)) < 2:
        print("Several ranks are not measured: that needs two cores, and mpirun (apt-get install openmpi-bin).")
    else:
        environment = os.environ | FOR_OPEN_MPI | {"NDE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [*launcher, "-n", "2", sys.executable, *sys.argv, "--as-rank"]
        sys.exit(subprocess.call(command, env=environment))


if __name__ == "__main__":
    main()
