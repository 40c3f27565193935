"""Trained models: ONNX and MXNet files, and our own graphs."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, NamedTuple

from . import _core
from ._conversion import weak_items
from ._core import Array, DType, asarray
from ._devices import Device
from ._files import Path, Source, decode, encode, open_file
from ._graphs import Graph

__all__ = ["Model", "ModelNode", "ModelTensor"]


class ModelTensor(NamedTuple):
    """An input or output as the file declares it. An open extent is its name, or None; so is what is not declared."""

    name: str
    dtype: DType | None
    shape: tuple[int | str | None, ...] | None


class ModelNode(NamedTuple):
    """A node as the file has it, with the names of its outputs."""

    name: str
    operator: str
    outputs: tuple[str, ...]


def _tensor(name: bytes, dtype: DType | None, shape: tuple[int | bytes | None, ...] | None) -> ModelTensor:
    extents = None if shape is None else tuple(decode(n) if isinstance(n, bytes) else n for n in shape)
    return ModelTensor(decode(name), dtype, extents)


def _names(names: str | Iterable[str]) -> tuple[bytes, ...]:
    return (encode(names),) if isinstance(names, str) else tuple(map(encode, names))


def _path_or_contents(source: Source | None) -> tuple[bytes | None, bytes | bytearray | memoryview | None]:
    if isinstance(source, (str, os.PathLike)):
        return os.fsencode(source), None
    if source is None or isinstance(source, (bytes, bytearray, memoryview)):
        return None, source
    contents = source.read() if hasattr(source, "read") else None
    if not isinstance(contents, bytes):
        raise TypeError(f"load: the source must be a path, bytes or a binary file, not {type(source).__name__}")
    return None, contents


def _holds_graph(source: Source) -> bool:
    try:
        with open_file(source) as file:
            return "ndengine.graph" in file.metadata
    except ValueError:
        return False


class _Parameters(Mapping[str, Array]):
    """Taking an array changes how the model is optimised, so none is taken until it is asked for."""

    def __init__(self, handle: object, tensors: Iterable[ModelTensor]) -> None:
        self._handle = handle
        self._tensors = {tensor.name: tensor for tensor in tensors}

    def __getitem__(self, name: str) -> Array:
        if name not in self._tensors:
            raise KeyError(name)
        return _core.model_parameter(self._handle, encode(name))

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"<parameters { ({name: tensor.shape for name, tensor in self._tensors.items()}) }>"


class Model:
    """A network that has been optimised for running. Any threads may run it at once."""

    passes: ClassVar[tuple[str, ...]] = _core.model_passes()

    def __init__(self, graph: Graph, /, *, device: str | None = None, disabled_passes: Iterable[str] = ()) -> None:
        """It has copies of the graph's parameters and constants, so later writes to those do not reach it."""
        if not isinstance(graph, Graph):
            raise TypeError(f"Model takes a Graph, not {type(graph).__name__}; Model.load takes a file")
        device = device or graph._device
        self._adopt(_core.model_from_graph(graph._handle, device, _names(disabled_passes)), device)

    def _adopt(self, handle: object, device: str | None) -> "Model":
        self._handle = handle
        self._device = Device(device or "cpu")
        self._inputs, self._outputs, self._stored = (
            tuple(_tensor(*fields) for fields in listed) for listed in _core.model_tensors(handle)
        )
        self._dtypes = {tensor.name: tensor.dtype for tensor in (*self._stored, *self._inputs)}
        return self

    @classmethod
    def load(
        cls,
        source: Source,
        /,
        *,
        device: str | None = None,
        params: Source | None = None,
        weights_folder: Path | None = None,
        disabled_passes: Iterable[str] = (),
    ) -> "Model":
        """An ONNX or MXNet model or a saved graph, from a path, bytes or a binary file.

        `params` is MXNet's .params, and `weights_folder` has ONNX's external weights; by default both are beside the
        model. `disabled_passes` are some of `Model.passes`, or "all". A model that needs what the library lacks raises
        NotImplementedError, which lists all of it.
        """
        folder = None if weights_folder is None else os.fsencode(weights_folder)
        path, contents = _path_or_contents(source)
        try:
            handle = _core.model_load(
                path, contents, *_path_or_contents(params), folder, device, _names(disabled_passes)
            )
        except ValueError:
            # The library leaves these to its caller, since loading a graph links every operator.
            saved = source if contents is None else contents
            if not _holds_graph(saved):
                raise
            return cls(Graph.load(saved, device=device), device=device, disabled_passes=disabled_passes)
        return cls.__new__(cls)._adopt(handle, device)

    @property
    def device(self) -> Device:
        """Where its weights and its outputs are."""
        return self._device

    @property
    def inputs(self) -> tuple[ModelTensor, ...]:
        """Their names, dtypes and shapes."""
        return self._inputs

    @property
    def outputs(self) -> tuple[ModelTensor, ...]:
        """Their names, dtypes and shapes, in the order that `run` gives them."""
        return self._outputs

    @cached_property
    def nodes(self) -> tuple[ModelNode, ...]:
        """As the file has them, before any optimisation, and without those inside branches and loops."""
        return tuple(
            ModelNode(decode(name), decode(operator), tuple(map(decode, outputs)))
            for name, operator, outputs in _core.model_nodes(self._handle)
        )

    @cached_property
    def parameters(self) -> Mapping[str, Array]:
        """The stored weights. Runs see what is written to one, so one that is taken is no longer folded or packed."""
        return _Parameters(self._handle, self._stored)

    @cached_property
    def trainable(self) -> Mapping[str, Array]:
        """The parameters but for integers, scalars, batch norms' statistics, and settings such as a clip's bounds."""
        return _Parameters(self._handle, compress(self._stored, _core.model_trainable(self._handle)))

    def run(self, values: Mapping[str, Any] | None = None, /, **by_name: Any) -> tuple[Array, ...]:
        """A new array for each output, from a value for each input. The work is asynchronous.

        An array must have its input's dtype and shape; numbers and lists take that dtype. While recording, the
        outputs have gradients in any tracked inputs and parameters.
        """
        if values is not None and not hasattr(values, "items"):
            names = ", ".join(f'"{tensor.name}"' for tensor in self._inputs)
            raise TypeError(
                f"model_run: give the inputs by keyword or in a dict, not as {type(values).__name__}; they are {names}"
            )
        given = [*(values or {}).items(), *by_name.items()]
        arrays = tuple(value if type(value) is Array else self._convert(name, value) for name, value in given)
        return _core.model_run(self._handle, tuple(encode(name) for name, _ in given), arrays)

    def _convert(self, name: str, value: Any) -> Array:
        dtype = self._dtypes.get(name) if type(value) in (list, tuple, range, bool, int, float) else None
        try:
            return asarray(value) if dtype is None else weak_items(value, dtype, None)
        except (TypeError, ValueError, OverflowError) as error:
            error.args = (f'model_run: input "{name}": {error}',)
            raise

    def with_outputs(self, names: str | Iterable[str], /) -> "Model":
        """A model with the same weights, whose outputs are the named tensors, or the named nodes' first outputs."""
        handle = _core.model_with_outputs(self._handle, _names(names))
        return type(self).__new__(type(self))._adopt(handle, self._device)

    def with_parameters(self, values: Mapping[str, Any], /) -> "Model":
        """A model of its own, with copies of these arrays for the named parameters, and of the others as they are now.

        An array may have another shape, as a classifier's last layer has for new classes.
        """
        arrays = tuple(value if type(value) is Array else self._convert(name, value) for name, value in values.items())
        handle = _core.model_with_parameters(self._handle, _names(values), arrays)
        return type(self).__new__(type(self))._adopt(handle, self._device)

    def save(self, path: Path, /, *, external_weights: bool = False) -> None:
        """Writes ONNX with the parameters as they are now, atomically.

        Past 2 GiB, or with `external_weights`, those go to a second file, which has ".data" after the name. Operators
        that ONNX lacks raise NotImplementedError, which lists them.
        """
        _core.model_save(self._handle, os.fsencode(path), external_weights)

    def describe(self) -> str:
        """The optimised model, a node to a line."""
        return _core.model_describe(self._handle).decode(errors="replace")

    def __repr__(self) -> str:
        inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (self.inputs, self.outputs))
        return f"<Model: {len(self.nodes)} nodes, inputs {inputs}, outputs {outputs}>"
