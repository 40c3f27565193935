"""Batches of sequences of different lengths."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from . import _core
from ._constants import int64
from ._conversion import as_indices, weak_items
from ._core import Array, DType, asarray, ops
from ._devices import Device
from ._files import encode
from ._sparse import Compressed, sparse_reshape, to_csr
from ._typing import DTypeLike, Integers, OpenShape, Operand
from ._values import choose_dtype, host_elements, host_flags, host_indices, one_hot_indices

__all__ = ["Padded", "Sequences", "Shifted"]

Flags: TypeAlias = Sequence[bool] | Operand | None


class Padded(NamedTuple):
    """The result of Sequences.pad. The uint8 mask has 0 for padding, 1 for a step, and 2 for one that begins anew."""

    values: Array
    mask: Array


class Shifted(NamedTuple):
    """The result of Sequences.shift. `state` is what the next batch's shift should be given as `carried`."""

    sequences: "Sequences"
    state: Array


def _from_arrays(steps: Array, lengths: Any, starts: Any, is_padded: bool) -> object:
    lengths = lengths if type(lengths) is Array else as_indices(lengths, steps.device)
    if starts is not None and type(starts) is not Array:
        starts = asarray(starts, dtype=bool, device=lengths.device or steps.device)
    return _core.sequences_from_arrays(steps, lengths, True if starts is None else starts, is_padded)


def _csc_parts(sequence: Any, sample_shape: Integers) -> tuple[Any, Any, Any]:
    if not hasattr(sequence, "tocsc"):
        starts, indices, values = sequence
        return starts, indices, values
    size = math.prod(sample_shape) if isinstance(sample_shape, Sequence) else sample_shape
    if sequence.shape[0] != size:
        raise ValueError(f"Sequences.from_csc: a sample has {size} elements, but a matrix {sequence.shape[0]} rows")
    matrix = sequence.tocsc()
    return matrix.indptr, matrix.indices, matrix.data


class Sequences:
    """A batch of sequences: their steps end to end on axis 0, and for each a length and a start flag.

    A flag is true, the default, if the sequence begins anew, and false if it continues the one in the same place of
    the previous batch. Any sequence may be empty. The steps are dense, sparse or a symbol, and are not copied.
    Lengths in a list are checked at once, and those in an Array when a result is read.
    """

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, steps: Operand, /, lengths: Operand, starts: Flags = None) -> None:
        steps = asarray(steps)
        if type(lengths) is Array or type(starts) is Array:
            self._handle = _from_arrays(steps, lengths, starts, False)
            return
        known = as_indices(lengths)
        if "integer" not in _core.kind_of(known.dtype):
            raise TypeError(f"Sequences: the lengths are {known.dtype}, not integers")
        if known.ndim != 1:
            raise ValueError(f"Sequences: the lengths have shape {known.shape}, not a vector's")
        self._handle = _core.sequences_create(
            steps, _core.to_bytes(asarray(known, dtype=int64)), host_flags(starts, known.size)
        )

    @classmethod
    def _of(cls, handle: object) -> "Sequences":
        self = cls.__new__(cls)
        self._handle = handle
        return self

    @classmethod
    def from_dense(
        cls,
        sequences: Iterable[Operand],
        /,
        sample_shape: Integers,
        *,
        starts: Flags = None,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        read_only: bool = False,
    ) -> "Sequences":
        """Copies one row-major buffer or list a sequence, each a whole number of samples.

        The dtype is by default that of the first buffer, or float64. A buffer of another raises TypeError.
        """
        sequences = list(sequences)
        dtype = choose_dtype(dtype, sequences)
        buffers = tuple(host_elements(sequence, dtype) for sequence in sequences)
        spec = (dtype, sample_shape, device, read_only)
        return cls._of(_core.values_from_dense(spec, buffers, host_flags(starts, len(buffers))))

    @classmethod
    def from_one_hot(
        cls,
        sequences: Iterable[Operand],
        /,
        sample_shape: Integers,
        *,
        starts: Flags = None,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        read_only: bool = False,
    ) -> "Sequences":
        """Sparse steps, from each sequence's indices as batch_from_one_hot takes them."""
        buffers = tuple(map(host_indices, sequences))
        spec = (choose_dtype(dtype), sample_shape, device, read_only)
        return cls._of(_core.values_from_one_hot(spec, buffers, host_flags(starts, len(buffers))))

    @classmethod
    def from_csc(
        cls,
        sequences: Iterable[Any],
        /,
        sample_shape: Integers,
        *,
        starts: Flags = None,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        read_only: bool = False,
    ) -> "Sequences":
        """Sparse steps, from (column starts, row indices, values) or one of SciPy's matrices for each sequence.

        One column is one step, and a row index is a row-major position in the sample.
        """
        parts = [_csc_parts(sequence, sample_shape) for sequence in sequences]
        dtype = choose_dtype(dtype, (values for _, _, values in parts))
        buffers = tuple(
            buffer
            for columns, rows, values in parts
            for buffer in (host_indices(columns), host_indices(rows), host_elements(values, dtype))
        )
        spec = (dtype, sample_shape, device, read_only)
        return cls._of(_core.values_from_csc(spec, buffers, host_flags(starts, len(parts))))

    @classmethod
    def input(
        cls, name: str, /, sample_shape: OpenShape, dtype: DTypeLike | None = None, *, sparse: bool = False
    ) -> "Sequences":
        """A batch for a graph, of three inputs: `name` for the steps, and that with ".lengths" and ".starts"."""
        return cls._of(_core.sequences_input(encode(name), sample_shape, choose_dtype(dtype), sparse))

    @classmethod
    def unpad(cls, padded: Operand, /, lengths: Operand, starts: Flags = None) -> "Sequences":
        """The reverse of pad, for dense steps: the first lengths[i] of each row."""
        return cls._of(_from_arrays(asarray(padded), lengths, starts, True))

    @property
    def steps(self) -> Array:
        """All of them, end to end."""
        return _core.sequences_steps(self._handle)

    @property
    def lengths(self) -> Array:
        """A read-only vector of int64."""
        return _core.sequences_lengths(self._handle)

    @property
    def starts(self) -> Array:
        """A read-only vector of the start flags."""
        return _core.sequences_starts(self._handle)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of one step."""
        return self.steps.shape[1:]

    @property
    def dtype(self) -> DType:
        """That of the steps."""
        return self.steps.dtype

    @property
    def device(self) -> Device:
        """That of the steps."""
        return self.steps.device

    def with_steps(self, steps: Operand, /) -> "Sequences":
        """The same lengths and flags with other steps, as in `batch.with_steps(batch.steps @ embedding)`."""
        return self._of(_core.sequences_with_steps(self._handle, steps))

    def to_device(self, device: str, /) -> "Sequences":
        """The batch with its steps, lengths and flags on that device."""
        steps, lengths, starts = (part.to_device(device) for part in (self.steps, self.lengths, self.starts))
        return Sequences(steps, lengths, starts)

    def pad(self) -> Padded:
        """The steps as (count, longest, ...), padded with zeros and sparse if they are. Waits for the lengths."""
        return Padded(*_core.sequences_pad(self._handle))

    def sum(self) -> Array:
        """Each sequence's sum, as (count, ...). That of an empty one is 0."""
        return _core.sequences_sum(self._handle)

    def mean(self) -> Array:
        """Each sequence's mean. With an empty one, reading the result raises ValueError."""
        return _core.sequences_mean(self._handle)

    def max(self) -> Array:
        """The largest of each sequence's dense steps, element by element. An empty one is an error, as in mean."""
        return _core.sequences_max(self._handle)

    def first(self) -> Array:
        """Each sequence's first step. An empty one is an error, as in mean."""
        return _core.sequences_first(self._handle)

    def last(self) -> Array:
        """Each sequence's last step. An empty one is an error, as in mean."""
        return _core.sequences_last(self._handle)

    def shift(self, initial: Operand = 0, carried: Operand | None = None) -> Shifted:
        """Each dense step becomes the one before it.

        A sequence's first becomes `initial` if it begins anew, and otherwise `carried`, which is by default the same.
        Both broadcast to (count, ...).
        """
        initial = self._as_steps(initial)
        handle, state = _core.sequences_shift(
            self._handle, initial, initial if carried is None else self._as_steps(carried)
        )
        return Shifted(self._of(handle), state)

    def shift_back(self, final: Operand = 0) -> "Sequences":
        """Each dense step becomes the one after it, and a sequence's last becomes `final`."""
        return self._of(_core.sequences_shift_back(self._handle, self._as_steps(final)))

    def _as_steps(self, x: Operand) -> Operand:
        return weak_items(x, self.dtype, self.device) if isinstance(x, (list, tuple)) else x

    def _bounds(self) -> Iterator[tuple[int, int]]:
        return itertools.pairwise(itertools.accumulate(self.lengths.tolist(), initial=0))

    def _cut(self, x: Array) -> list[Array]:
        return [x[start:end] for start, end in self._bounds()]

    def to_dense(self) -> list[Array]:
        """Copies out each sequence, as a dense array on the CPU."""
        dense = ops.to_dense(self.steps).to_device("cpu")
        return self._cut(dense)

    def to_one_hot(self) -> list[Array]:
        """Copies out each sequence, as one_hot_indices gives it."""
        return self._cut(one_hot_indices(self.steps))

    def to_csc(self) -> list[Compressed]:
        """Copies out each sequence to the CPU, as from_csc takes it."""
        bounds, steps = list(self._bounds()), self.steps
        matrix = sparse_reshape(steps, (len(steps), math.prod(self.sample_shape)))
        starts, indices, values = (part.to_device("cpu") for part in to_csr(matrix))
        at = starts.tolist()
        return [Compressed(starts[i : j + 1] - at[i], indices[at[i] : at[j]], values[at[i] : at[j]]) for i, j in bounds]

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Array]:
        """Each sequence's steps: a view of dense ones. Waits for the lengths."""
        return iter(self._cut(self.steps))

    def __reduce__(self) -> tuple[Any, ...]:
        return Sequences, (self.steps, self.lengths, self.starts)

    def __repr__(self) -> str:
        steps, count = self.steps, self.lengths.size
        words = [f"{count if count is not None else 'any number'} of {steps.dtype} {self.sample_shape}"]
        words += ["sparse"] * steps.is_sparse
        words += [f"symbol {steps.name!r}" if steps.name else "symbol"] if steps.is_symbol else [f"{len(steps)} steps"]
        words += [str(steps.device)] * (steps.device not in (None, "cpu"))
        return f"<Sequences: {', '.join(words)}>"
