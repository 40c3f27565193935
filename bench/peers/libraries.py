"""The libraries that run in a Python process. Each imports its own only when it is made."""

import timeit
from typing import Any

import numpy as np

from peers.expressions import EXPRESSIONS
from peers.inputs import Array
from peers.rows import Row
from peers.timing import time_on_cpu, time_on_gpu
from peers.translations import JAX, MXNET, NDENGINE, translate


class Library:
    """NumPy, and what the others have in common with it."""

    waiting = "{}"  # an expression, made to wait for its result

    def __init__(self, device: str, threads: int) -> None:
        self.description: str | None = f"NumPy {np.__version__}"  # None if it cannot use the device

    def spellings(self, row: Row) -> list[str]:
        return EXPRESSIONS[row["name"]].numpy

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        return {"np": np, **inputs}

    def prepare(self, expression: str, names: dict[str, Any]) -> str:
        """What to run in its place. May add to the names."""
        return expression

    def to_numpy(self, result: Any) -> Array:
        return np.asarray(result)

    def time(self, loop: timeit.Timer, row: Row) -> float:
        return time_on_cpu(loop)


def as_function(expression: str, names: dict[str, Any]) -> tuple[Any, str]:
    """The expression as a function of its arrays, and the call of that under the name `compiled`."""
    arguments = ", ".join(name for name in names if name in ("a", "b", "c") or f"({name}," in expression)
    return eval(f"lambda {arguments}: {expression}", dict(names)), f"compiled({arguments})"


class PyTorch(Library):
    def __init__(self, device: str, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self.torch = torch
        self.device = device
        self.description = f"PyTorch {torch.__version__}" if device == "cpu" or torch.cuda.is_available() else None

    def spellings(self, row: Row) -> list[str]:
        return EXPRESSIONS[row["name"]].torch

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        with self.torch.inference_mode():
            tensors = {name: self.torch.from_numpy(array).to(self.device) for name, array in inputs.items()}
        return {"torch": self.torch, **tensors}

    def to_numpy(self, result: Any) -> Array:
        return np.asarray(result.cpu().numpy())

    def time(self, loop: timeit.Timer, row: Row) -> float:
        with self.torch.inference_mode():
            if self.device == "cpu":
                return time_on_cpu(loop)
            return time_on_gpu(loop, self.torch.cuda.synchronize, row["host_only"])


class CompiledPyTorch(PyTorch):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        self.description = "torch.compile"
        self.torch.set_grad_enabled(False)

    def spellings(self, row: Row) -> list[str]:
        return super().spellings(row)[:1]

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        return {"torch": self.torch, **{name: self.torch.from_numpy(array) for name, array in inputs.items()}}

    def prepare(self, expression: str, names: dict[str, Any]) -> str:
        function, call = as_function(expression, names)
        self.torch.compiler.reset()
        names["compiled"] = self.torch.compile(function, dynamic=False)
        return call

    def time(self, loop: timeit.Timer, row: Row) -> float:
        return time_on_cpu(loop)


class Jax(Library):
    waiting = "{}.block_until_ready()"

    def __init__(self, device: str, threads: int) -> None:
        import jax

        jax.config.update("jax_enable_x64", True)
        self.jax = jax
        self.description = f"JAX {jax.__version__}"

    def spellings(self, row: Row) -> list[str]:
        return translate(row["name"], JAX)

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        arrays = {name: self.jax.device_put(array) for name, array in inputs.items()}
        return {"jax": self.jax, "np": self.jax.numpy, "key": self.jax.random.key(1), **arrays}

    def prepare(self, expression: str, names: dict[str, Any]) -> str:
        function, call = as_function(expression, names)
        names["compiled"] = self.jax.jit(function)
        return call


class MXNet(Library):
    waiting = "({}).wait_to_read()"

    def __init__(self, device: str, threads: int) -> None:
        import mxnet

        mxnet.npx.set_np()
        self.mxnet = mxnet
        self.description = f"MXNet {mxnet.__version__}"

    def spellings(self, row: Row) -> list[str]:
        return translate(row["name"], MXNET)

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        arrays = {name: self.mxnet.np.array(array, array.dtype) for name, array in inputs.items()}
        return {"np": self.mxnet.np, "npx": self.mxnet.npx, **arrays}

    def to_numpy(self, result: Any) -> Array:
        return np.asarray(result.asnumpy())


class NdengineFromPython(Library):
    waiting = "wait({})"
    copy: bool | None = True

    def __init__(self, device: str, threads: int) -> None:
        import ndengine

        self.ndengine = ndengine
        self.description = "ndengine from Python"

    def spellings(self, row: Row) -> list[str]:
        return translate(row["name"], NDENGINE)

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        arrays = {name: self.ndengine.asarray(array, copy=self.copy) for name, array in inputs.items()}
        return {"np": self.ndengine, "wait": self.ndengine.wait, **arrays}


class NdengineOnNumPy(NdengineFromPython):
    """Plain asarray, which shares NumPy's memory."""

    copy = None

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        self.description = "ndengine on NumPy's memory"


LIBRARIES: dict[str, type[Library]] = {
    "from Python": NdengineFromPython,
    "shared": NdengineOnNumPy,
    "NumPy": Library,
    "PyTorch": PyTorch,
    "jax.jit": Jax,
    "torch.compile": CompiledPyTorch,
    "MXNet": MXNet,
}
