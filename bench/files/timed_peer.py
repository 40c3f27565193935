"""What timed.c does, by NumPy or the safetensors package: timed_peer.py load|map FILE."""

import sys
import time
import zipfile  # noqa: F401 (np.load would import it during the timing)
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def load(path: str, mapped: bool) -> list[Any]:
    if path.endswith(".npy"):
        return [np.load(path, mmap_mode="r" if mapped else None)]
    return list((np.load(path) if path.endswith(".npz") else load_file(path)).values())


def main() -> None:
    resident = status_bytes("VmRSS:")
    start = time.perf_counter()
    arrays = load(sys.argv[2], mapped=sys.argv[1] == "map")
    seconds = time.perf_counter() - start
    print(seconds, status_bytes("VmHWM:") - resident, sum(float(a.sum(dtype=np.float64)) for a in arrays))


if __name__ == "__main__":
    main()
