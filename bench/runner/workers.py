"""One process for each library, stopped whenever it is not its turn, so that no idle thread of it can spin.

A worker moves to a process group of its own, so that the kernel hangs it up if it is orphaned while stopped. It prints
a line of JSON with its "description"; ndengine's adds "threads" and "rows". Then it answers one command a line:

    load NAME ROW   runs the row once: a line of JSON with "dtype" and "shape", then the result's bytes
    time            one round of the loaded row: the seconds of one call
    limit           the same for the machine's limit, or 0 (ndengine's worker only)
"""

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from peers.inputs import Array
from peers.rows import Row

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# These keep OpenBLAS from choosing the best kernels for the processor.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, name: str, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.name = name
        self.pid = process.pid
        self._commands = process.stdin
        self._replies = process.stdout
        with self._turn():
            self.greeting: dict[str, Any] = self._read_json()

    def load(self, row: Row) -> tuple[Array, dict[str, Any]]:
        """The row's result, and what else the worker says about it."""
        with self._turn():
            notes = self._ask(f"load {row['name']} {json.dumps(row)}")
            result = np.empty(notes.pop("shape"), notes.pop("dtype"))
            data = self._replies.read(result.nbytes)
            if len(data) != result.nbytes:
                raise WorkerError(f"{self.name}'s process ended early")
        return np.frombuffer(data, result.dtype).reshape(result.shape), notes

    def seconds(self, command: str) -> float:
        return float(self.ask(command))

    def ask(self, command: str) -> Any:
        with self._turn():
            return self._ask(command)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGCONT)
        yield
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def _ask(self, command: str) -> Any:
        try:
            os.write(self._commands.fileno(), command.encode() + b"\n")
        except BrokenPipeError:
            raise WorkerError(f"{self.name}'s process ended early") from None
        return self._read_json()

    def _read_json(self) -> Any:
        line = self._replies.readline()
        if not line:
            raise WorkerError(f"{self.name}'s process ended early")
        return json.loads(line)


@contextmanager
def start_worker(name: str, command: list[str], threads: int | None = None) -> Iterator[Worker]:
    environment = {key: value for key, value in os.environ.items() if key not in HANDICAPS + THREAD_VARIABLES}
    if threads:
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield Worker(name, process)
        finally:
            process.kill()
