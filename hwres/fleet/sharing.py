"""The summaries of its rows that one node can give another, and which nodes count as adjacent."""

import warnings
from collections.abc import Mapping
from typing import Protocol

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from hwres.arrays import Floats
from hwres.training.dataset import Dataset

SUMMARIES = ("GS", "NCG", "CG", "WG", "MD")


class Fitted(Protocol):
    def predict(self, x: Floats, /) -> Floats: ...


def summaries(rows: Dataset, local: Fitted, rate: float, rng: np.random.Generator) -> dict[str, Dataset]:
    """Each summary of `rate` times as many rows, by its name. `local` is the node's model of them.

    GS   a uniform sample
    NCG  the row nearest each centroid of k-means on standardised (x, y)
    CG   the centroids
    WG   a sample in which a cluster's chance is inverse to its size
    MD   Gaussian inputs with the rows' means and deviations, the model's answers, and its residual noise
    """
    count = max(1, round(rate * len(rows)))
    features = rows.x.shape[1]
    table = np.column_stack([rows.x, rows.y])
    mean, deviation = table.mean(axis=0), table.std(axis=0)
    scaled = (table - mean) / _nonzero(deviation)
    with warnings.catch_warnings():
        # Repeated rows leave clusters empty. Their centroids stay on the rows that they began on.
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centroids, clusters = kmeans2(scaled, count, minit="points", rng=rng)
    chances = np.bincount(clusters)[clusters] ** -2.0  # of the cluster, then of the row within it
    centres = centroids * deviation + mean

    variance = np.sum((rows.y - local.predict(rows.x)) ** 2) / max(1, len(rows) - features - 1)
    made_up = rng.normal(mean[:-1], deviation[:-1], (count, features))
    return {
        "GS": rows[rng.choice(len(rows), count, replace=False)],
        "NCG": rows[vq(centroids, scaled)[0]],
        "CG": Dataset(centres[:, :-1], centres[:, -1]),
        "WG": rows[rng.choice(len(rows), count, replace=False, p=chances / chances.sum())],
        "MD": Dataset(made_up, local.predict(made_up) + rng.normal(0, np.sqrt(variance), count)),
    }


def adjacent(nodes: Mapping[str, Dataset], theta: float | None = None) -> dict[str, tuple[str, ...]]:
    """For each node, those whose features' means and deviations both lie within `theta` of its own.

    Distances are Euclidean, in deviations of all the nodes' rows. By default `theta` is the least that
    leaves no node alone.
    """
    unit = _nonzero(Dataset.joined(nodes.values()).x.std(axis=0))
    moments = np.array([[rows.x.mean(axis=0), rows.x.std(axis=0)] for rows in nodes.values()]) / unit
    distances = np.linalg.norm(moments[:, None] - moments, axis=-1).max(axis=-1)
    np.fill_diagonal(distances, np.inf)
    near = distances <= (distances.min(axis=1).max() if theta is None else theta)
    return {
        name: tuple(other for other, close in zip(nodes, row, strict=True) if close and other != name)
        for name, row in zip(nodes, near, strict=True)
    }


def _nonzero(deviations: Floats) -> Floats:
    return np.where(deviations > 0, deviations, 1)
