"""The programs in NumPy and SciPy."""

from typing import Any

import numpy as np
import scipy.sparse
from peer_runner import Program


def kmeans(inputs: Any, _model: str) -> Program:
    """Both halves of a round are one BLAS call. With the centres on the left, OpenBLAS is faster."""
    points, k, rounds = inputs["images"].astype(np.float64), int(inputs["k"]), int(inputs["rounds"])
    clusters = np.arange(k)[:, None]

    def assign(centres: Any) -> Any:
        return (0.5 * np.vecdot(centres, centres)[:, None] - centres @ points.T).argmin(axis=0)

    def run() -> Any:
        centres = points[:k].copy()
        labels = assign(centres)
        for _ in range(rounds):
            membership = (labels == clusters).astype(np.float64)
            sizes = membership.sum(axis=1, keepdims=True)
            np.divide(membership @ points, sizes, out=centres, where=sizes > 0)
            labels = assign(centres)
        return labels

    return Program(run)


def sparse_product(inputs: Any, _model: str) -> Program:
    starts, dense = inputs["starts"], inputs["dense"]
    matrix = scipy.sparse.csr_array((inputs["values"], inputs["columns"], starts), (len(starts) - 1, len(dense)))
    return Program(lambda: matrix @ dense)
