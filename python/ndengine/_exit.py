"""What is said, as Python ends, of failures that nothing has read."""

import atexit
import contextlib
import sys
import warnings

from . import _core

_MOST_WARNINGS = 10

# In a job of several ranks, which one that has raised must end without delay.
others_are_waiting = False


def _next_failure() -> Exception | None:
    try:
        _core.find_failure()
    except Exception as failure:
        return failure
    return None


@atexit.register
def _warn_of_unread_failures() -> None:
    # Finding out may mean waiting, which is the last thing that someone who has pressed Ctrl-C wants.
    hurries = BaseException if others_are_waiting else KeyboardInterrupt
    if isinstance(getattr(sys, "last_value", None), hurries) and not hasattr(sys, "ps1"):
        return
    with contextlib.suppress(KeyboardInterrupt):
        for _ in range(_MOST_WARNINGS):
            failure = _next_failure()
            if failure is None:
                return
            message = f"ndengine: nothing read this failure: {type(failure).__name__}: {failure}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
