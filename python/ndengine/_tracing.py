"""Where the time goes."""

import os
import threading
from types import TracebackType

from . import _core

# Not "trace", which is the array API's name for the sum of a diagonal.
__all__ = ["Profile"]

_running = threading.Lock()


class Profile:
    """Traces the work that runs inside a `with` block, on all threads, and waits for it at the end.

    `summary` is then a table of time and bytes by operator. With a `path`, the trace is saved there for Perfetto.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._path = path
        self.summary = ""

    def __enter__(self) -> "Profile":
        if not _running.acquire(blocking=False):
            raise RuntimeError("another Profile is running")
        try:
            _core.trace_start()
        except BaseException:
            _running.release()
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is None:
                _core.wait_all()
        finally:
            self._finish()

    def _finish(self) -> None:
        try:
            _core.trace_stop()
            self.summary = _core.trace_summary()
            if self._path is not None:
                _core.trace_save(self._path)
        finally:
            _running.release()
