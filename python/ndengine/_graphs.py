"""Graphs: finding their nodes, running them, and their files."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import IO, Any, NamedTuple

from . import _core
from ._conversion import weak_items
from ._core import Array, DType, asarray
from ._extents import declared
from ._files import Path, Source, decode, encode, encode_metadata, open_file, write_all
from ._sequences import Flags, Sequences
from ._typing import Operand
from ._values import host_elements, host_flags, host_indices

__all__ = ["Graph", "Node"]


class Node(NamedTuple):
    """A graph's node. Its kind is "input", "parameter", "constant" or "operator", and its name may be ""."""

    kind: str
    name: str
    shape: tuple[int | None, ...]
    dtype: DType
    operator: str | None
    symbol: Array


def _describe(symbol: Array) -> Node:
    kind, name, operator = _core.symbol_describe(symbol)
    shape = symbol.shape
    return Node(kind, decode(name), shape if type(shape) is tuple else declared(shape), symbol.dtype, operator, symbol)


class Graph:
    """All that some symbols, its outputs, depend on. It never changes, and any threads may run it at once."""

    def __init__(self, outputs: Array | Iterable[Array], /) -> None:
        self._handle = _core.graph_create((outputs,) if isinstance(outputs, Array) else tuple(outputs))
        self._inputs_by_name: dict[str, Array] = {}

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """In a stable order: for each output in turn, each node after its own inputs."""
        return tuple(map(_describe, _core.graph_nodes(self._handle)))

    def _of_kind(self, *kinds: str) -> tuple[Array, ...]:
        return tuple(node.symbol for node in self.nodes if node.kind in kinds)

    @cached_property
    def inputs(self) -> tuple[Array, ...]:
        """Their symbols, in the order of the nodes."""
        return self._of_kind("input")

    @cached_property
    def parameters(self) -> tuple[Array, ...]:
        """Their symbols, in the order of the nodes."""
        return self._of_kind("parameter")

    @property
    def outputs(self) -> tuple[Array, ...]:
        """Their symbols, as they were given."""
        return _core.graph_outputs(self._handle)

    @cached_property
    def _device(self) -> str | None:
        return next((_core.symbol_value(symbol).device for symbol in self._of_kind("parameter", "constant")), None)

    def find(self, name: str, /) -> Array:
        """The one node of any kind with that name. Raises KeyError for none, and LookupError for several."""
        return _core.graph_find(self._handle, encode(name), False)

    def find_all(self, name: str, /) -> tuple[Array, ...]:
        """Every node of any kind with that name, in the order of the nodes."""
        return _core.graph_find_all(self._handle, encode(name))

    def find_input(self, name: str, /) -> Array:
        """As find, among the inputs alone."""
        if name not in self._inputs_by_name:
            self._inputs_by_name[name] = _core.graph_find(self._handle, encode(name), True)
        return self._inputs_by_name[name]

    def run(self, values: Mapping[Any, Any] | None = None, /, **by_name: Any) -> tuple[Array, ...]:
        """A new array for each output, from a value for each input. The work is asynchronous and fused.

        A key is an input's symbol or its name. An array must have the input's dtype and shape; numbers and lists take
        that dtype. A Sequences serves all three inputs of a Sequences.input, which may itself be the key.
        """
        given = [*(values or {}).items(), *by_name.items()]
        placed = next((value for _, value in given if isinstance(value, (Array, Sequences))), None)
        pairs: list[Array] = []
        for key, value in given:
            if isinstance(value, Sequences):
                pairs += _core.graph_bind(self._handle, encode(_name_of(key)), value._handle)
                continue
            symbol = key if type(key) is Array else self._input_for(key)
            pairs += symbol, value if type(value) is Array else self._convert(value, symbol, placed)
        return _core.graph_run(self._handle, tuple(pairs))

    def _input_for(self, key: Any) -> Array:
        if isinstance(key, Sequences):
            raise TypeError(f"run: the value of input {_name_of(key)!r} must be a Sequences")
        return self.find_input(_name_of(key))

    def _convert(self, value: Any, symbol: Array, placed: Array | Sequences | None) -> Array:
        is_weak = type(value) in (list, tuple, range, bool, int, float, complex)
        try:
            x = weak_items(value, symbol.dtype, None) if is_weak else asarray(value)
        except (TypeError, ValueError, OverflowError) as error:
            error.args = (f'graph_run: input "{symbol.name}": {error}',)
            raise
        if not is_weak and x.ndim > 0:
            return x
        # Numbers have no device of their own.
        device = None if placed is None else placed.device
        return asarray(x, device=device or self._device)

    def sequences_for(
        self,
        name: str,
        sequences: Iterable[Operand],
        /,
        *,
        starts: Flags = None,
        device: str | None = None,
        read_only: bool = False,
    ) -> Sequences:
        """A value for the input of that name: from elements for a dense one, or one-hot indices for a sparse one."""
        steps = self.find_input(name)
        buffers = tuple(host_indices(one) if steps.is_sparse else host_elements(one, steps.dtype) for one in sequences)
        host = ((None, (), device, read_only), buffers, host_flags(starts, len(buffers)))
        return Sequences._of(_core.values_for_input(self._handle, encode(name), host))

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language."""
        return _core.graph_to_dot(self._handle).decode(errors="replace")

    def _save(self, path: bytes | None, metadata: Mapping[str, str] | None) -> Any:
        return _core.file_save_graph(path, self._handle, *encode_metadata(metadata))

    def save(self, target: Path | IO[bytes], /, *, metadata: Mapping[str, str] | None = None) -> None:
        """Writes the graph with its parameters and constants as .safetensors, and as safely as `ndengine.save`."""
        if isinstance(target, (str, os.PathLike)):
            self._save(os.fsencode(target), metadata)
        else:
            write_all(target, lambda: self._save(None, metadata))

    @classmethod
    def load(cls, source: Source, /, *, device: str | None = None, mmap: bool = False) -> "Graph":
        """A graph that `save` wrote, with its arrays on the device. The arguments are those of `ndengine.load`."""
        self = cls.__new__(cls)
        with open_file(source, mmap=mmap) as file:
            self._handle = _core.file_load_graph(file._open_handle(), device)
        self._inputs_by_name = {}
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (self._save(None, None), self._device and str(self._device))

    def __repr__(self) -> str:
        inputs, outputs = ([symbol.name for symbol in symbols] for symbols in (self.inputs, self.outputs))
        return f"<Graph: {len(self.nodes)} nodes, inputs {inputs}, outputs {outputs}>"


def _name_of(key: Any) -> str:
    key = key.steps if isinstance(key, Sequences) else key
    name = key.name if isinstance(key, Array) else key
    if not isinstance(name, str):
        raise TypeError(f"run: a key is an input or its name, not {type(key).__name__}")
    return name


def rebuild(data: bytes, device: str | None) -> Graph:
    """Pickles name this function, so it must stay here."""
    return Graph.load(data, device=device)
