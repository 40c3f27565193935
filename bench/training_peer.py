"""One library and one network, as a worker of training.py. It takes turns as workers.py describes, with these commands:

check PATH   starts again, and takes two steps without dropout: saves the losses, gradients and statistics there
memory       five steps, and the bytes by which the process has grown at its peak
time         one round: the seconds of one step
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from model_peer import status_bytes
from peer import reply, settle_malloc
from peers.inputs import Array
from peers.timing import compile_loop, time_on_cpu
from peers.training_rows import BY_NAME, PEER, RECORDING, Maker, Network, is_trained
from runner.measurement import OURS

ROUND_SECONDS, N_BATCHES = 0.4, 4


class Ndengine:
    def __init__(self, options: argparse.Namespace) -> None:
        os.environ["NDE_THREADS"] = str(options.threads)
        import ndengine as nd

        self.nd, self.drops = nd, True
        self.device = "cuda:0" if options.device == "cuda" else "cpu"
        self.description = f"ndengine {nd.__version__}"
        self.recording, self.reshape, self.sum, self.number = nd.autograd.record, nd.reshape, nd.sum, float
        self.linear, self.conv, self.relu, self.gelu, self.add = nd.linear, nd.conv, nd.relu, nd.gelu, nd.add
        self.max_pool, self.adaptive_avg_pool = nd.max_pool, nd.adaptive_avg_pool
        self.batch_norm, self.layer_norm, self.cross_entropy = nd.batch_norm, nd.layer_norm, nd.cross_entropy

    def array(self, values: Array, is_trained: bool = False) -> Any:
        array = self.nd.asarray(values, copy=True, device=self.device)
        if is_trained:
            array.attach_grad()
        return array

    def read(self, x: Any) -> Array:
        return np.asarray(self.nd.to_dense(x).to_device("cpu"))

    def optimizer(self, network: Network, parameters: list[Any]) -> Any:
        return getattr(self.nd.optim, network.optimizer)(parameters, **network.settings)

    def finish(self) -> None:
        self.nd.wait_all()

    def dropout(self, x: Any, p: float) -> Any:
        return self.nd.dropout(x, p, training=self.drops)

    def embedding(self, table: Any, ids: Any) -> Any:
        return table[ids]

    def swap(self, x: Any) -> Any:
        return self.nd.permute_dims(x, (0, 2, 1, 3))

    def causal_attention(self, q: Any, k: Any, v: Any) -> Any:
        return self.nd.attention(q, k, v, causal=True)


class PyTorch:
    def __init__(self, options: argparse.Namespace) -> None:
        import torch
        from torch.nn import functional

        torch.set_num_threads(options.threads)
        torch.backends.cudnn.allow_tf32 = False
        torch.optim.SGD([torch.zeros(1)]).step()  # its first optimiser imports much, which is not the network's memory
        self.torch, self.functional, self.drops = torch, functional, True
        self.device, self.variant = options.device, options.variant
        self.description = f"PyTorch {torch.__version__}"
        self.recording, self.reshape, self.sum = torch.enable_grad, torch.reshape, torch.sum
        self.number = torch.Tensor.item
        self.linear, self.conv, self.gelu = functional.linear, functional.conv2d, functional.gelu
        self.relu, self.add = torch.relu_, torch.Tensor.add_  # in place, as torchvision has them
        self.max_pool, self.adaptive_avg_pool = functional.max_pool2d, functional.adaptive_avg_pool2d
        self.batch_norm, self.cross_entropy = functional.batch_norm, functional.cross_entropy

    def array(self, values: Array, is_trained: bool = False) -> Any:
        tensor = self.torch.tensor(values, device=self.device)
        if self.variant == "channels_last" and tensor.ndim == 4:
            tensor = tensor.contiguous(memory_format=self.torch.channels_last)
        return tensor.requires_grad_(is_trained)

    def read(self, x: Any) -> Array:
        return np.asarray(x.to_dense().numpy(force=True))

    def optimizer(self, network: Network, parameters: list[Any]) -> Any:
        """The fused ones take no sparse gradient."""
        kind = getattr(self.torch.optim, network.optimizer)
        return kind(parameters, **network.settings, fused=self.variant != "sparse")

    def finish(self) -> None:
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def dropout(self, x: Any, p: float) -> Any:
        return self.functional.dropout(x, p, self.drops)

    def layer_norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return self.functional.layer_norm(x, weight.shape, weight, bias)

    def embedding(self, table: Any, ids: Any) -> Any:
        return self.functional.embedding(ids, table, sparse=self.variant == "sparse")

    def swap(self, x: Any) -> Any:
        return x.transpose(1, 2)

    def causal_attention(self, q: Any, k: Any, v: Any) -> Any:
        return self.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


Library = Ndengine | PyTorch


def save(path: str, losses: list[float], arrays: dict[str, Any]) -> None:
    np.savez(path, losses=losses, **arrays)


class Training:
    def __init__(self, library: Library, network: Network) -> None:
        maker = Maker()
        network.weights(maker)
        batches = [network.batch(maker.generator) for _ in range(N_BATCHES)]
        self.initial = maker.weights
        self.host_batches = batches  # kept, so that freeing them does not count
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        self.resident = status_bytes("VmRSS:")
        self.library, self.network = library, network
        self.batches = [tuple(map(library.array, batch)) for batch in batches]
        self.restart()

    def restart(self) -> None:
        self.n_steps = 0
        self.weights = {name: self.library.array(values, is_trained(name)) for name, values in self.initial.items()}
        self.optimizer = self.library.optimizer(self.network, [w for n, w in self.weights.items() if is_trained(n)])

    def step(self) -> float:
        x, labels = self.batches[self.n_steps % N_BATCHES]
        self.n_steps += 1
        self.optimizer.zero_grad()
        with self.library.recording():
            loss = self.library.cross_entropy(self.network.logits(self.library, self.weights, x), labels)
        loss.backward()
        self.optimizer.step()
        self.library.finish()
        return float(self.library.number(loss))

    def check(self, path: str) -> None:
        self.restart()
        self.library.drops = False
        losses = [self.step()]
        gradients = {name: self.library.read(w.grad) for name, w in self.weights.items() if is_trained(name)}
        losses.append(self.step())
        running = {name: self.library.read(w) for name, w in self.weights.items() if not is_trained(name)}
        save(path, losses, gradients | running)
        self.library.drops = True

    def memory(self) -> int:
        for _ in range(5):
            self.step()
        peak = status_bytes("VmHWM:") - self.resident
        settle_malloc()
        return peak

    def time(self) -> float:
        return median_call(self.step)


def median_call(call: Callable[[], object]) -> float:
    marks = [time.perf_counter()]
    while marks[-1] < marks[0] + ROUND_SECONDS:
        call()
        marks.append(time.perf_counter())
    return float(statistics.median(np.diff(marks)))


class Recording:
    """One product of 16 elements that is recorded, and then freed with its tape."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.names = {name: library.array(np.arange(16, dtype=np.float32) + i, True) for i, name in enumerate("ab")}

    def check(self, path: str) -> None:
        with self.library.recording():
            loss = self.library.sum(self.names["a"] * self.names["b"])
        loss.backward()
        gradients = {name: self.library.read(x.grad) for name, x in self.names.items()}
        save(path, [self.library.number(loss)], gradients)

    def memory(self) -> int:
        return 0

    def time(self) -> float:
        with self.library.recording():
            return time_on_cpu(compile_loop("a * b", self.names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=[OURS, PEER])
    parser.add_argument("network", choices=[*BY_NAME, RECORDING])
    parser.add_argument("--variant", default="plain")
    parser.add_argument("--device", required=True)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    os.setpgrp()
    library = Ndengine(options) if options.library == OURS else PyTorch(options)
    work = Recording(library) if options.network == RECORDING else Training(library, BY_NAME[options.network])
    reply({"description": library.description})
    commands: dict[str, Callable[..., object]] = {"check": work.check, "memory": work.memory, "time": work.time}
    for line in sys.stdin:
        command, *arguments = line.rstrip("\n").split(" ", 1)
        reply(commands[command](*arguments))


if __name__ == "__main__":
    main()
