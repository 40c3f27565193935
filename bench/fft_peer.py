"""One library as a worker of fft.py."""

from typing import Any

from layer_peer import NdengineLayers, PyTorchLayers
from peer import serve
from peers.fft_rows import BY_NAME
from peers.inputs import Array
from peers.libraries import Library
from peers.rows import Row
from runner.measurement import OURS


class NumPyTransforms(Library):
    """The others take their operands as it does."""

    def spellings(self, row: Row) -> list[str]:
        self.transform = BY_NAME[row["name"]]
        return self.calls()

    def calls(self) -> list[str]:
        return [self.transform.call("np.fft")]

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        return super().names(self.transform.operands(inputs))


class SciPyTransforms(NumPyTransforms):
    def __init__(self, device: str, threads: int) -> None:
        import scipy.fft

        self.fft, self.threads = scipy.fft, threads
        self.description = f"SciPy {scipy.__version__}"

    def calls(self) -> list[str]:
        has_lines = len(self.transform.shape) > 1
        return [self.transform.call("fft"), *[self.transform.call("fft", f"workers={self.threads}")] * has_lines]

    def names(self, inputs: dict[str, Array]) -> dict[str, Any]:
        return {"fft": self.fft, **super().names(inputs)}


class PyTorchTransforms(NumPyTransforms, PyTorchLayers):
    def calls(self) -> list[str]:
        return [self.transform.call("torch.fft", axis_name="dim")]

    def to_numpy(self, result: Any) -> Array:
        return super().to_numpy(result.resolve_conj())


class NdengineTransforms(NumPyTransforms, NdengineLayers):
    def calls(self) -> list[str]:
        return [self.transform.call("nd.fft")]


if __name__ == "__main__":
    serve({OURS: NdengineTransforms, "NumPy": NumPyTransforms, "SciPy": SciPyTransforms, "PyTorch": PyTorchTransforms})
