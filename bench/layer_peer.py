"""One library as a worker of layers.py."""

import timeit
from typing import Any

from peer import serve
from peers.inputs import Array
from peers.layer_rows import BY_NAME
from peers.libraries import Library, PyTorch
from peers.rows import Row
from peers.timing import time_on_cpu
from runner.measurement import OURS


class NumPyLayers(Library):
    def spellings(self, row: Row) -> list[str]:
        return BY_NAME[row["name"]].theirs


class PyTorchLayers(PyTorch):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        # Its convolutions would otherwise keep 10 bits of each float32 on a GPU.
        self.torch.backends.cudnn.allow_tf32 = False
        if device == "cuda":
            self.waiting = "({}, synchronize())"

    def spellings(self, row: Row) -> list[str]:
        return BY_NAME[row["name"]].theirs

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        return {**super().names(inputs), "F": self.torch.nn.functional, "synchronize": self.torch.cuda.synchronize}

    def time(self, loop: timeit.Timer, row: Row) -> float:
        """On a GPU too, each call is waited for, as ndengine's is."""
        with self.torch.inference_mode():
            return time_on_cpu(loop)


class NdengineLayers(Library):
    waiting = "wait({})"

    def __init__(self, device: str, threads: int) -> None:
        import ndengine

        self.nd = ndengine
        self.device = "cuda:0" if device == "cuda" else "cpu"
        is_there = self.device in ndengine.__array_namespace_info__().devices()
        self.description = f"ndengine {ndengine.__version__}" if is_there else None

    def spellings(self, row: Row) -> list[str]:
        return [BY_NAME[row["name"]].ours]

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        arrays = {name: self.nd.asarray(array, copy=True, device=self.device) for name, array in inputs.items()}
        return {"nd": self.nd, "wait": self.nd.wait, **arrays}

    def to_numpy(self, result: Any) -> Array:
        return super().to_numpy(result.to_device("cpu"))


if __name__ == "__main__":
    serve({OURS: NdengineLayers, "NumPy": NumPyLayers, "PyTorch": PyTorchLayers})
