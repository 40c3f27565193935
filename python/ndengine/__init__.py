"""Typed arrays on an asynchronous engine, with the namespace of the Python array API standard.

    >>> import ndengine as nd
    >>> x = nd.asarray([[1, 2, 3], [4, 5, 6]])
    >>> nd.sum(x * x, axis=0)
    Array([17, 29, 45], dtype=int64)

An operator may return before its work is done. Reading an array waits for it, and raises if that work failed.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _core, _exit, _methods  # noqa: F401 - _exit registers a handler, and _methods completes Array
from . import autograd as autograd
from . import distributed as distributed
from . import fft as fft
from . import linalg as linalg
from . import optim as optim
from . import random as random
from ._complex import *
from ._constants import *
from ._conversion import *
from ._core import *
from ._core import Array as Array
from ._core import AxisError as AxisError
from ._core import DType as DType
from ._creation import *
from ._devices import *
from ._dlpack import *
from ._dtypes import *
from ._files import *
from ._graphs import *
from ._images import *
from ._indexing import *
from ._info import *
from ._invoke import *
from ._layers import *
from ._manipulation import *
from ._math import *
from ._missing import refusal as _refusal
from ._models import *
from ._neural import *
from ._numpy import *
from ._reductions import *
from ._sequences import *
from ._sorting import *
from ._sparse import *
from ._symbols import *
from ._tracing import *
from ._values import *

__version__ = _core.VERSION

# Type checkers would take it to mean that every name exists.
if not _TYPE_CHECKING:
    __getattr__ = _refusal(globals())
