"""Several processes, on one machine or many, started with `mpirun -n 4 python train.py`.

    >>> import ndengine as nd
    >>> group = nd.distributed.init()
    >>> group.all_reduce(nd.asarray([1, 2]))
    Array([1, 2], dtype=int64)

Every rank makes the same calls in the same order, with arrays of one shape, dtype and kind of device. A collective
returns a new array at once, and no gradient passes through it. If the ranks differ, or one's input has failed, reading
the result raises on all of them.
"""

from dataclasses import dataclass
from typing import Literal

from . import _core, _exit
from ._core import Array
from ._typing import Operand

__all__ = ["Group", "init"]

_OPS = ("sum", "prod", "min", "max", "mean")


@dataclass(frozen=True)
class Group:
    """All the processes of a job, as `init` gives them. `local_rank` counts those on this machine."""

    rank: int
    size: int
    local_rank: int

    def all_reduce(self, x: Operand, /, op: Literal["sum", "prod", "min", "max", "mean"] = "sum") -> Array:
        """The ranks' arrays, combined element by element in their own dtype. A mean needs floats."""
        return _core.group_all_reduce(x, _OPS.index(op) if op in _OPS else -1)

    def broadcast(self, x: Operand, /, root: int = 0) -> Array:
        """The x of rank `root`. The others' give only their shape and dtype."""
        return _core.group_broadcast(x, root)

    def all_gather(self, x: Operand, /) -> Array:
        """The ranks' arrays in order, joined on axis 0. A number counts as one element."""
        return _core.group_all_gather(x)

    def barrier(self) -> None:
        """Waits until every rank has called it."""
        _core.group_barrier()


def init() -> Group:
    """The group of the processes that the launcher started, or without one a group of this process alone.

    It raises in a launched process that cannot load MPI. If mpi4py has initialised MPI, that is used.
    """
    group = Group(*_core.distributed_init())
    _exit.others_are_waiting = group.size > 1
    return group
