"""Random arrays. There is no hidden state: use a new seed, from 0 to 2**64 - 1, for each draw.

An element follows from the seed and its position alone, so every device and thread count gives the same bits.
A seed may also be an integer array of rank 0, or such a symbol, so that a graph draws anew on each run. The result is
then on the seed's device, unless another is named.

default_rng gives a generator in the manner of NumPy's, which makes those seeds.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from .._missing import refusal as _refusal
from ._draws import *
from ._generator import Generator as Generator
from ._generator import default_rng as default_rng

if not _TYPE_CHECKING:
    __getattr__ = _refusal(globals())
