"""Gradients of ordinary code.

    >>> import ndengine as nd
    >>> x = nd.asarray([1.0, 2.0, 3.0])
    >>> x.attach_grad()
    >>> with nd.autograd.record():
    ...     loss = nd.sum(x * x)
    >>> loss.backward()
    >>> x.grad
    Array([2., 4., 6.], dtype=float64)

Each thread has its own modes.
"""

from collections.abc import Sequence
from typing import Any, overload

from . import _core
from ._core import Array, TapeError, asarray, ops
from ._methods import method
from ._typing import Operand

__all__ = [
    "Function",
    "TapeError",
    "backward",
    "grad",
    "is_recording",
    "is_training",
    "pause",
    "predict_mode",
    "record",
    "train_mode",
]

_NOT_RECORDING, _RECORDING, _PAUSED = range(3)
_REQUESTS = {"write": 0, "add": 1, "null": 2}
_DENSE = 4
_RETAIN_GRAPH, _CREATE_GRAPH = 1, 2
_AN_ARRAY = object()


class _Modes:
    """Sets the modes that are not None, for a `with` block."""

    __slots__ = ("_earlier", "_recording", "_training")

    def __init__(self, recording: int | None, training: bool | None) -> None:
        self._recording, self._training = recording, training
        self._earlier: list[tuple[int, bool]] = []

    def __enter__(self) -> None:
        self._earlier.append(_core.set_modes(self._recording, self._training))

    def __exit__(self, *_: object) -> None:
        _core.set_modes(*self._earlier.pop())


def record(train_mode: bool = True) -> _Modes:
    """A block whose calls are recorded, if they depend on an array with a gradient attached."""
    return _Modes(_RECORDING, train_mode)


def pause(train_mode: bool = False) -> _Modes:
    """A block whose results, even views, are constants to a recording around it."""
    return _Modes(_PAUSED, train_mode)


def train_mode() -> _Modes:
    """A block in which layers such as dropout behave as in training, whether or not it is recorded."""
    return _Modes(None, True)


def predict_mode() -> _Modes:
    """A block in which they do not."""
    return _Modes(None, False)


def is_recording() -> bool:
    """Whether this thread is inside `record`, and not paused."""
    return _core.set_modes(None, None)[0] == _RECORDING


def is_training() -> bool:
    """Whether layers such as dropout behave as in training on this thread."""
    return _core.set_modes(None, None)[1]


def _flags(retain_graph: bool | None, create_graph: bool) -> int:
    retains = create_graph if retain_graph is None else retain_graph
    return (_RETAIN_GRAPH if retains else 0) | (_CREATE_GRAPH if create_graph else 0)


def _weight(head: Array, gradient: Operand | None) -> Array | None:
    if gradient is None or type(gradient) is Array:
        return gradient
    return asarray(gradient, dtype=head.dtype, device=head.device)


def _weighted(heads: Array | Sequence[Array], head_grads: Any) -> tuple[tuple[Array, ...], tuple[Array | None, ...]]:
    if isinstance(heads, Array):
        return (heads,), (_weight(heads, head_grads),)
    heads = tuple(heads)
    if head_grads is None:
        return heads, (None,) * len(heads)
    head_grads = (head_grads,) if isinstance(head_grads, Array) else tuple(head_grads)
    if len(head_grads) != len(heads):
        raise ValueError(f"there are {len(heads)} heads, but {len(head_grads)} gradients")
    return heads, tuple(map(_weight, heads, head_grads))


def backward(
    heads: Array | Sequence[Array],
    head_grads: Operand | Sequence[Operand | None] | None = None,
    retain_graph: bool | None = None,
    *,
    create_graph: bool = False,
) -> None:
    """Gives each attached array that the heads depend on the gradient of their sum.

    A head of more than one element needs a gradient of its shape, which weights it. The tape is freed on the way,
    unless `retain_graph`. With `create_graph` the pass is recorded, and the tape by default retained.
    """
    _core.go_back(*_weighted(heads, head_grads), None, _flags(retain_graph, create_graph))


@overload
def grad(
    heads: Array | Sequence[Array],
    variables: Array,
    head_grads: Operand | Sequence[Operand | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> Array: ...
@overload
def grad(
    heads: Array | Sequence[Array],
    variables: Sequence[Array],
    head_grads: Operand | Sequence[Operand | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> list[Array]: ...
def grad(
    heads: Array | Sequence[Array],
    variables: Array | Sequence[Array],
    head_grads: Operand | Sequence[Operand | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> Array | list[Array]:
    """As `backward`, but returns the gradient of one variable, or a list for several, and leaves `.grad` alone.

    A variable is an attached array or a recorded result. With `create_graph` the gradients have gradients in turn.
    """
    listed = (variables,) if isinstance(variables, Array) else tuple(variables)
    grads = _core.go_back(*_weighted(heads, head_grads), listed, _flags(retain_graph, create_graph))
    return grads[0] if isinstance(variables, Array) else list(grads)


class Function:
    """A call with a gradient of your own. Write `forward` and `backward`, and call an instance.

    >>> import ndengine as nd
    >>> class Exp(nd.autograd.Function):
    ...     def forward(self, x):
    ...         y = nd.exp(x)
    ...         self.save_for_backward(y)
    ...         return y
    ...
    ...     def backward(self, dy):
    ...         (y,) = self.saved_tensors
    ...         return dy * y

    One instance may be called many times, by one thread at a time: each call has its own `saved_tensors`.
    """

    saved_tensors: tuple[Any, ...] = ()

    def forward(self, *inputs: Any) -> Any:
        """Gives an array, or a tuple or list of them. It runs paused."""
        raise NotImplementedError(f"{type(self).__name__} has no forward")

    def backward(self, *output_grads: Array) -> Any:
        """Gives a gradient for each input, or None for zeros and for an input that is not an array."""
        raise NotImplementedError(f"{type(self).__name__} has no backward")

    def save_for_backward(self, *values: Any) -> None:
        """Gives `backward` these in `saved_tensors`, with arrays as they were when `forward` returned."""
        self.saved_tensors = values

    def __call__(self, *inputs: Any) -> Any:
        try:
            with _Modes(_PAUSED, None):
                made = self.forward(*inputs)
            saved = self.saved_tensors
        finally:
            self.saved_tensors = ()
        are_several = isinstance(made, (tuple, list))
        outputs = tuple(map(asarray, made if are_several else (made,)))
        call = _Call(self, inputs, saved)
        results = _core.custom_gradient(_arrays_among(inputs), outputs, _arrays_among(saved), call)
        return results if are_several else results[0]


def _arrays_among(values: tuple[Any, ...]) -> tuple[Array, ...]:
    return tuple(value for value in values if isinstance(value, Array))


class _Call:
    """What the tape keeps of one call of a Function. The arrays are the tape's, so that no cycle keeps them."""

    def __init__(self, function: Function, inputs: tuple[Any, ...], saved: tuple[Any, ...]) -> None:
        self.function = function
        self.are_arrays = [isinstance(value, Array) for value in inputs]
        self.saved = [_AN_ARRAY if isinstance(value, Array) else value for value in saved]

    def __call__(self, upstreams: tuple[Array, ...], arrays: tuple[Array, ...], records: bool) -> tuple[Any, ...]:
        function, remaining = self.function, iter(arrays)
        outer = function.saved_tensors
        function.saved_tensors = tuple(next(remaining) if value is _AN_ARRAY else value for value in self.saved)
        try:
            with _Modes(_RECORDING if records else _NOT_RECORDING, None):
                given = function.backward(*upstreams)
        finally:
            function.saved_tensors = outer
        grads = tuple(given) if isinstance(given, (tuple, list)) else (given,)
        if len(grads) == len(self.are_arrays):
            grads = tuple(gradient for gradient, is_array in zip(grads, self.are_arrays, strict=True) if is_array)
        if len(grads) != sum(self.are_arrays):
            name, count = type(function).__name__, len(self.are_arrays)
            raise ValueError(f"{name}.backward gave {len(grads)} gradients for {count} inputs")
        return tuple(None if gradient is None else asarray(gradient) for gradient in grads)


@method("attach_grad")
def _attach_grad(self: Array, /, grad_req: str = "write", *, dense: bool = False) -> None:
    """Asks for this array's gradient, and forgets any gradient and tape that it had.

    A backward pass replaces `.grad`, or with "add" adds to it; "null" takes the attachment off. An array that is used
    only as an embedding gets a row-sparse gradient, unless `dense`.
    """
    if grad_req not in _REQUESTS:
        raise ValueError(f"attach_grad: grad_req is {grad_req!r}, not 'write', 'add' or 'null'")
    _core.attach_grad(self, _REQUESTS[grad_req] | (_DENSE if dense and grad_req != "null" else 0))


@method("backward")
def _backward(
    self: Array, /, out_grad: Operand | None = None, retain_graph: bool | None = None, *, create_graph: bool = False
) -> None:
    """Gives each attached array that this one depends on its gradient. See `autograd.backward`."""
    _core.go_back((self,), (_weight(self, out_grad),), None, _flags(retain_graph, create_graph))


@method("detach")
def _detach(self: Array, /) -> Array:
    """A view through which no gradient passes."""
    return ops.stop_gradient(self)


Array.grad = property(  # type: ignore[assignment, method-assign]
    _core.grad_of, _core.set_grad, doc="The attached gradient; None until a backward pass has reached this array."
)
Array.is_tracked = property(  # type: ignore[assignment, method-assign]
    _core.is_tracked, doc="Whether it has a gradient attached, or was recorded from an array that has."
)
