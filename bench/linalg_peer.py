"""One library as a worker of linalg.py."""

from typing import Any

import numpy as np
from layer_peer import NdengineLayers, PyTorchLayers
from peer import serve
from peers.inputs import Array
from peers.libraries import Library
from peers.linalg_rows import BY_NAME, Problem, comparable
from peers.rows import Row
from runner.measurement import OURS


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple) else [result]


class NumPyLinalg(Library):
    problem: Problem

    def spellings(self, row: Row) -> list[str]:
        self.problem = BY_NAME[row["name"]]
        return [self.problem.call]

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        names = super().names(self.problem.inputs())
        return {**names, "la": (names.get("nd") or names.get("torch") or np).linalg}

    def to_numpy(self, result: Any) -> Array:
        read = super().to_numpy
        return comparable([read(x) for x in listed(result)])


class PyTorchLinalg(NumPyLinalg, PyTorchLayers):
    pass


class NdengineLinalg(NumPyLinalg, NdengineLayers):
    waiting = "[*map(wait, listed({}))]"

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        return {**super().names(inputs), "listed": listed}


if __name__ == "__main__":
    serve({OURS: NdengineLinalg, "NumPy": NumPyLinalg, "PyTorch": PyTorchLinalg})
