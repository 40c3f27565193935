"""Fourier transforms. A complex operand is generated as pairs of reals."""

from typing import NamedTuple

from peers.inputs import Array
from peers.rows import Operand, Row

TOLERANCES = {"float32": 2e-6, "float64": 1e-12}  # of the largest output


class Transform(NamedTuple):
    group: str
    function: str
    shape: tuple[int, ...]
    precision: str
    is_complex: bool
    axis: int | None = None

    @property
    def dtype(self) -> str:
        return {"float32": "complex64", "float64": "complex128"}[self.precision] if self.is_complex else self.precision

    @property
    def name(self) -> str:
        along = "" if self.axis is None else f"_axis{self.axis}"
        return f"{self.group}_{self.function}_{'x'.join(map(str, self.shape))}{along}_{self.dtype}"

    def call(self, module: str, *keywords: str, axis_name: str = "axis") -> str:
        along = [] if self.axis is None else [f"{axis_name}={self.axis}"]
        return f"{module}.{self.function}({', '.join(['a', *along, *keywords])})"

    def operands(self, generated: dict[str, Array]) -> dict[str, Array]:
        return {"a": generated["a"].view(self.dtype).reshape(self.shape)}

    def row(self) -> Row:
        shape = [*self.shape, 1 + self.is_complex]
        return Row(
            name=self.name,
            label=self.name.replace("_", " "),
            operands=[Operand(dtype=self.precision, shape=shape, low=-1, high=1)],
            tolerance=TOLERANCES[self.precision],
            limit_target=0,
            host_only=False,
        )


def both(group: str, function: str, *shape: int, real: bool = False, axis: int | None = None) -> list[Transform]:
    is_complex = not real and not function.startswith("r")
    return [Transform(group, function, shape, precision, is_complex, axis) for precision in TOLERANCES]


TRANSFORMS = [
    *both("power", "fft", 1024),
    *both("power", "fft", 65536, real=True),
    *both("power", "ifft", 1 << 20),
    *both("power", "rfft", 16384),
    *both("mixed", "fft", 1000),
    *both("mixed", "rfft", 44100),
    *both("mixed", "fft", 255255),
    *both("mixed", "irfft", 500001),
    *both("prime", "fft", 1009),
    *both("prime", "rfft", 100003),
    *both("batched", "fft", 1000, 256),
    *both("batched", "rfft", 3000, 400),
    *both("batched", "fft", 1000, 101),
    *both("batched", "rfft", 4096, 64, axis=0),
    *both("grid", "fft2", 512, 512),
    *both("grid", "rfft2", 1080, 1920),
    *both("grid", "fftn", 64, 64, 64),
]
BY_NAME = {transform.name: transform for transform in TRANSFORMS}
