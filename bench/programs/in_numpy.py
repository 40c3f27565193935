"""The programs in NumPy and SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from peer_runner import Program


def lloyd(inputs: Any, membership_of: Callable[[Any, int], Any]) -> Program:
    """Both halves of a round are one matrix product."""
    points, k, rounds = inputs["images"].astype(np.float64), int(inputs["k"]), int(inputs["rounds"])

    def assign(centres: Any) -> Any:
        return (0.5 * np.vecdot(centres, centres) - points @ centres.T).argmin(axis=1)

    def run() -> Any:
        centres = points[:k].copy()
        labels = assign(centres)
        for _ in range(rounds):
            sizes = np.bincount(labels, minlength=k)[:, None]
            np.divide(membership_of(labels, k) @ points, sizes, out=centres, where=sizes > 0)
            labels = assign(centres)
        return labels

    return Program(run)


def kmeans(inputs: Any, _model: str) -> Program:
    return lloyd(inputs, lambda labels, k: (labels == np.arange(k)[:, None]).astype(np.float64))


def kmeans_with_scipy(inputs: Any, _model: str) -> Program:
    def membership_of(labels: Any, k: int) -> Any:
        return scipy.sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (k, len(labels)))

    return lloyd(inputs, membership_of)


def sparse_product(inputs: Any, _model: str) -> Program:
    starts, dense = inputs["starts"], inputs["dense"]
    matrix = scipy.sparse.csr_array((inputs["values"], inputs["columns"], starts), (len(starts) - 1, len(dense)))
    return Program(lambda: matrix @ dense)
