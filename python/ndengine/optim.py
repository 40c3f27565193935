"""Optimisers, with PyTorch's results.

    optimizer = nd.optim.AdamW(parameters, lr=3e-4)
    with nd.autograd.record():
        loss = ...
    loss.backward()
    optimizer.step()

The parameters are float arrays, in a list or in a dict by name, and are updated in place. A 16-bit one has float32
state. With `max_norm`, the gradients are clipped to that norm, and a step whose norm is not finite raises ValueError.
With a `group`, all ranks start from the parameters of rank 0, and step by the mean of their gradients.
"""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from . import _core
from ._core import Array, asarray
from ._files import Path, encode
from ._typing import Operand
from .distributed import Group

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

Parameters: TypeAlias = Mapping[str, Array] | Iterable[Array]


class Optimizer:
    """What SGD, Adam and AdamW share."""

    def __init__(
        self, method: str, parameters: Parameters, max_norm: float | None, group: Group | None, **settings: float
    ) -> None:
        if isinstance(parameters, Array):
            raise TypeError(f"{method} takes a list or a dict of arrays, not one array")
        if group is not None and not isinstance(group, Group):
            raise TypeError(f"{method}: a group comes from nd.distributed.init(), and is no {type(group).__name__}")
        if max_norm == 0:
            raise ValueError(f"{method}: max_norm must be above 0, or None")
        named = parameters if isinstance(parameters, Mapping) else {str(i): p for i, p in enumerate(parameters)}
        arrays = tuple(named.values())
        self._positions = {name: position for position, name in enumerate(named)}
        self._lock = threading.RLock()
        self._handle = _core.optimizer_create(
            method, arrays, tuple(map(encode, named)), max_norm=max_norm or 0, has_group=group is not None, **settings
        )

    def step(self, gradients: Mapping[str, Operand | None] | Iterable[Operand | None] | None = None) -> None:
        """Updates each parameter from its attached gradient, or else from the one that is given for it.

        It waits until it knows that no gradient has failed. If one has, it raises that failure and changes nothing.
        """
        with self._lock:
            if gradients is None:
                _core.optimizer_step(self._handle)
            else:
                _core.optimizer_step_with(self._handle, self._in_order(gradients))

    def _in_order(self, gradients: Mapping[str, Operand | None] | Iterable[Operand | None]) -> tuple[Array | None, ...]:
        if isinstance(gradients, Mapping):
            listed: list[Operand | None] = [None] * len(self._positions)
            for name, gradient in gradients.items():
                listed[self._positions[name]] = gradient
            gradients = listed
        return tuple(g if g is None or type(g) is Array else asarray(g) for g in gradients)

    def zero_grad(self) -> None:
        """Takes the gradients off. Only those that are attached with "add" need it."""
        with self._lock:
            _core.optimizer_zero_grad(self._handle)

    @property
    def lr(self) -> float:
        """The learning rate, which may be set between steps."""
        return _core.optimizer_facts(self._handle)[0]

    @lr.setter
    def lr(self, lr: float) -> None:
        with self._lock:
            _core.optimizer_set_lr(self._handle, lr)

    @property
    def step_count(self) -> int:
        """How many steps have been taken. Those that raised do not count."""
        return _core.optimizer_facts(self._handle)[1]

    @property
    def gradient_norm(self) -> float | None:
        """The last norm that was measured for `max_norm`, before clipping."""
        norm = _core.optimizer_facts(self._handle)[2]
        return None if norm == -1 else norm

    def set_scales(self, parameter: str | int, /, *, lr: float = 1.0, weight_decay: float = 1.0) -> None:
        """Gives the parameter with that name or position these multiples of the rate and of the weight decay."""
        position = self._positions[parameter] if isinstance(parameter, str) else parameter
        with self._lock:
            _core.optimizer_set_scales(self._handle, position, lr, weight_decay)

    def save(self, path: Path, /) -> None:
        """Writes the parameters, the state and the settings as one .safetensors file, atomically."""
        with self._lock:
            _core.optimizer_save(self._handle, os.fsencode(path))

    def load(self, path: Path, /) -> None:
        """Restores all of those. A file that is damaged, or of other parameters, raises and changes nothing."""
        with self._lock:
            _core.optimizer_load(self._handle, os.fsencode(path))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self._positions)} parameters, lr {self.lr:g}, {self.step_count} steps>"


class SGD(Optimizer):
    """Gradient descent. With `lazy_update`, momentum moves only the rows that a row-sparse gradient has."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 1e-3,
        *,
        momentum: float = 0.0,
        dampening: float = 0.0,
        nesterov: bool = False,
        weight_decay: float = 0.0,
        lazy_update: bool = False,
        max_norm: float | None = None,
        group: Group | None = None,
    ) -> None:
        super().__init__(
            "SGD",
            parameters,
            max_norm,
            group,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            nesterov=nesterov,
            weight_decay=weight_decay,
            lazy_update=lazy_update,
        )


class Adam(Optimizer):
    """Weight decay is added to the gradient. A row-sparse gradient updates only its rows, as in SparseAdam."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        group: Group | None = None,
    ) -> None:
        beta1, beta2 = betas
        super().__init__(
            "Adam", parameters, max_norm, group, lr=lr, beta1=beta1, beta2=beta2, eps=eps, weight_decay=weight_decay
        )


class AdamW(Optimizer):
    """Adam, with weight decay that shrinks the parameter directly."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        max_norm: float | None = None,
        group: Group | None = None,
    ) -> None:
        beta1, beta2 = betas
        super().__init__(
            "AdamW", parameters, max_norm, group, lr=lr, beta1=beta1, beta2=beta2, eps=eps, weight_decay=weight_decay
        )
