"""Seeded K-means: a quick one for cells and trees, and a thorough one for `two-phase`'s clusters.

It is written here because importing scikit-learn's takes a sixth as long as indexing 1,000 small pictures.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lookalike.search.index.segments import squared_lengths
from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.normalise import unit

BLOCK = 256  # vectors compared with every centroid at once

STARTS = 3
MAX_ROUNDS = 300
TOLERANCE = 1e-4  # centroids have settled when their squared moves sum to this share of the variance


def quick(sample: Matrix, count: int, check: Callable[[], None], rounds: int) -> Matrix:
    """Fit up to `count` centroids from a random start. It overwrites `sample`. `check` may raise to stop."""
    # Repeats would get several equal centroids, and rounding would scatter them among those.
    distinct = sorted({hash(vector.tobytes()): row for row, vector in enumerate(sample)}.values())
    for place, row in enumerate(distinct):
        sample[place] = sample[row]
    sample = sample[: len(distinct)]
    # Unit vectors get unit centroids: the short mean of a loose cell would be near every query.
    spherical = np.allclose(squared_lengths(sample), 1, atol=0.01)
    centroids = sample[np.random.default_rng(0).permutation(len(sample))[:count]]
    for _ in range(rounds):
        check()
        centroids = _cell_means(centroids, sample)
        centroids = unit(centroids) if spherical else centroids
    return centroids


def thorough(points: Matrix, count: int) -> Matrix:
    """Fit `count` centroids until they settle, from several k-means++ starts, and keep the closest fit."""
    chance = np.random.RandomState(0)  # unlike `default_rng`, its draws are the same in every NumPy
    fits = [_settled(_spread_out(points, count, chance), points) for _ in range(STARTS)]
    return min(fits, key=lambda fit: squared_lengths(points - fit[nearest_cells(fit, points)]).sum())


def nearest_cells(centroids: Matrix, vectors: Matrix) -> NDArray[np.intp]:
    half_lengths = squared_lengths(centroids) / np.float32(2)
    blocks = np.split(vectors, range(BLOCK, len(vectors), BLOCK))
    return np.concatenate([cell_distances(centroids, half_lengths, part).argmin(axis=1) for part in blocks])


def cell_distances(centroids: Matrix, half_lengths: Vector, vectors: Matrix) -> Matrix:
    """(vector, cell): a value that rises with the distance between the two."""
    products: Matrix = vectors @ centroids.T
    return np.subtract(half_lengths, products, out=products)


def _spread_out(points: Matrix, count: int, chance: np.random.RandomState) -> Matrix:
    """Choose starting centroids by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    A few points are drawn for each, in proportion to their squared distance from those already chosen.
    The one that leaves the least sum of such distances is kept.
    """
    lengths, draws = squared_lengths(points), 2 + int(math.log(count))
    chosen = [int(chance.uniform() * len(points))]
    gaps = squared_lengths(points - points[chosen])
    while len(chosen) < count:
        shares = gaps.cumsum()
        drawn = shares.searchsorted(chance.uniform(size=draws) * shares[-1])
        gaps_after = (lengths[drawn, None] - 2 * points[drawn] @ points.T + lengths).clip(0, gaps)
        best = gaps_after.sum(axis=1).argmin()
        chosen.append(drawn[best])
        gaps = gaps_after[best]
    return points[chosen]


def _settled(centroids: Matrix, points: Matrix) -> Matrix:
    tolerance = TOLERANCE * points.var(axis=0).mean()
    for _ in range(MAX_ROUNDS):
        before, centroids = centroids, _cell_means(centroids, points)
        if np.square(centroids - before).sum() <= tolerance:
            break
    return centroids


def _cell_means(centroids: Matrix, points: Matrix) -> Matrix:
    """One round of Lloyd's algorithm. A centroid that is nearest to no point stays where it is."""
    cells, sums = nearest_cells(centroids, points), np.zeros_like(centroids)
    _add_by_cell(points, cells, sums)
    sizes = np.bincount(cells, minlength=len(centroids)).astype(sums.dtype)[:, None]
    means: Matrix = np.divide(sums, sizes, out=centroids.copy(), where=sizes > 0)
    return means


@kernel
def _add_by_cell(points: Matrix, cells: NDArray[np.intp], sums: Matrix) -> None:
    for row in range(len(points)):
        point, total = points[row], sums[cells[row]]
        for column in range(len(point)):
            total[column] += point[column]
