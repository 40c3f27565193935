"""One of libraries.py as a worker of compare.py. workers.py describes the protocol."""

import argparse
import json
import os
import sys
import timeit
from typing import Any

import numpy as np
from peers.inputs import Array, generate_inputs
from peers.libraries import LIBRARIES, Library
from peers.rows import Row
from peers.timing import compile_loop


def reply(message: object, payload: Array | None = None) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    if payload is not None:
        sys.stdout.buffer.write(payload.ravel().data)
    sys.stdout.buffer.flush()


def settle_malloc() -> None:
    """Once it has freed a block of nearly 32 MB, glibc reuses smaller ones instead of mapping them anew.

    Any long-running program gets there. Without this, a cache-sized row would depend on the rows before it.
    """
    np.empty(31 << 20, np.uint8)


def fastest_spelling(peer: Library, row: Row, names: dict[str, Any]) -> str:
    spellings = peer.spellings(row)
    if len(spellings) == 1:
        return spellings[0]
    return min(spellings, key=lambda text: min(peer.time(compile_loop(text, names), row) for _ in range(2)))


def load(peer: Library, row: Row, check_only: bool) -> timeit.Timer | None:
    if not peer.spellings(row):
        reply({"dtype": "bool", "shape": [0], "expression": None})
        return None
    names = peer.names(generate_inputs(row))
    expression = peer.spellings(row)[0] if check_only else fastest_spelling(peer, row, names)
    prepared = peer.prepare(expression, names)
    result = peer.to_numpy(eval(prepared, dict(names)))
    reply({"dtype": result.dtype.name, "shape": result.shape, "expression": expression}, result)
    return compile_loop(peer.waiting.format(prepared), names)


def serve(libraries: dict[str, type[Library]]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("--device", required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--check-only", action="store_true")
    options = parser.parse_args()
    os.setpgrp()
    settle_malloc()
    peer = libraries[options.library](options.device, options.threads)
    reply({"description": peer.description})
    for command in sys.stdin:
        if command.startswith("load "):
            row: Row = json.loads(command.split(" ", 2)[2])
            loop = load(peer, row, options.check_only)
        else:
            reply(peer.time(loop, row) if loop else 0)


if __name__ == "__main__":
    serve(LIBRARIES)
