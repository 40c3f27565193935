"""NumPy's names and methods, as thin Python over the operators. Each keeps to its arguments' device."""

from . import methods  # noqa: F401 - completes Array
from .aliases import *
from .arithmetic import *
from .calculus import *
from .creation import *
from .grids import *
from .histograms import *
from .joining import *
from .nans import *
from .positions import *
from .products import *
from .quantiles import *
from .sets import *
from .shapes import *
from .statistics import *
