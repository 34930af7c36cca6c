"""The centres of the K-means cells."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.search.candidates.exhaustive import squared_lengths
from lookalike_indexer.arrays import Matrix

SAMPLES_A_CELL = 32
ROUNDS = 6
BLOCK = 256  # vectors compared with every centroid at once


def cell_count(images: int) -> int:
    return max(1, round(4 * math.sqrt(images)))


def load_faiss() -> Any:
    """Single-threaded, which OpenMP must be told on every thread that calls it."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


class Centroids:
    def __init__(self, points: Matrix) -> None:
        self.points = points
        self._half_lengths = squared_lengths(points) / 2

    @classmethod
    def fit(cls, sample: Matrix, count: int, check: Callable[[], None]) -> "Centroids":
        """Seeded. It overwrites `sample`. `check` is called between rounds, and may raise to give up."""
        sample = _distinct(sample)
        # A mean of unit vectors is the shorter the looser its cell, which would draw every query to it.
        spherical = bool(np.allclose(squared_lengths(sample), 1, atol=0.01))
        shape = sample.shape[1], min(count, len(sample))
        means = load_faiss().Kmeans(*shape, niter=1, seed=0, min_points_per_centroid=1, spherical=spherical)
        for _ in range(ROUNDS):
            check()
            means.train(sample, init_centroids=means.centroids)
        return cls(means.centroids)

    def __len__(self) -> int:
        return len(self.points)

    def remoteness(self, vectors: Matrix) -> Matrix:
        """(vector, cell): rises with the distance between the two."""
        products: Matrix = vectors @ self.points.T
        np.subtract(self._half_lengths, products, out=products)
        return products

    def nearest(self, vectors: Matrix) -> NDArray[np.int64]:
        blocks = (vectors[start : start + BLOCK] for start in range(0, len(vectors), BLOCK))
        return np.concatenate([self.remoteness(block).argmin(axis=1) for block in blocks])


def _distinct(vectors: Matrix) -> Matrix:
    """Repeats would get several equal centroids, and rounding would scatter them among those."""
    rows = {hash(vector.tobytes()): row for row, vector in enumerate(vectors)}
    for place, row in enumerate(sorted(rows.values())):  # in place, since a sample is large
        vectors[place] = vectors[row]
    return vectors[: len(rows)]
