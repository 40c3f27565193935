"""k-means in scikit-learn, whose time includes checking and centring the table."""

from typing import Any

import numpy as np
from peer_runner import Program
from sklearn.cluster import KMeans


def kmeans(inputs: Any, _model: str) -> Program:
    points, k = inputs["images"].astype(np.float64), int(inputs["k"])
    fitter = KMeans(k, init=points[:k].copy(), n_init=1, max_iter=int(inputs["rounds"]), tol=0, copy_x=False)
    return Program(lambda: fitter.fit(points).labels_)
