"""Co-occurrence matrices and their statistics (Haralick, Shanmugam and Dinstein, 1973).

A plane is a 2-D array of levels. The statistics take one normalised matrix or a stack of them.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.features.kernel import kernel

Plane = NDArray[np.uint8]
Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

FLAT = 1e-12  # a variance below this is rounding


def count_pairs(
    plane: Plane, levels: int, offsets: Iterable[tuple[int, int]], other: Plane | None = None
) -> Counts:
    """`counts[i, j]`: how often level i has level j at one of the (down, right) offsets from it.

    With `other`, a plane of the same shape, j is read from there.
    """
    first = np.ascontiguousarray(plane)
    second = first if other is None else np.ascontiguousarray(other)
    # The kernel checks no bounds.
    if first.shape != second.shape or max(first.max(), second.max()) >= levels:
        raise ValueError(f"the planes must have one shape, and values below {levels}")
    counts = np.zeros((levels, levels), np.int64)
    for down, right in offsets:
        _add_pairs(first, second, down, right, counts)
    return counts


@kernel
def _add_pairs(first: Plane, second: Plane, down: int, right: int, counts: Counts) -> None:
    height, width = first.shape
    for y in range(max(0, -down), height - max(0, down)):
        here, there = first[y, max(0, -right) :], second[y + down, max(0, right) :]
        for x in range(width - abs(right)):
            counts[here[x], there[x]] += 1


def symmetric_shares(counts: Counts) -> Floats:
    """Each pair counted both ways, summing to 1; all zeros where there was no pair."""
    both = counts + counts.swapaxes(-1, -2)
    shares: Floats = both / np.maximum(both.sum(axis=(-1, -2), keepdims=True), 1)
    return shares


def contrast(shares: Floats) -> Floats:
    return _total(shares * _squared_gaps(shares))


def correlation(shares: Floats) -> Floats:
    """The correlation of the two levels of a pair, for a symmetric matrix. A flat plane gives 1."""
    levels = np.arange(shares.shape[-1], dtype=np.float64)
    marginal = shares.sum(axis=-1)
    variance = marginal @ levels**2 - (marginal @ levels) ** 2
    # Both levels of a pair have this variance, so contrast = 2 * (variance - covariance).
    result: Floats = 1 - contrast(shares) / (2 * np.maximum(variance, FLAT))
    return result


def energy(shares: Floats) -> Floats:
    """The sum of squares: scikit-image's `ASM`, not its `energy`."""
    return _total(shares * shares)


def homogeneity(shares: Floats) -> Floats:
    return _total(shares / (1 + _squared_gaps(shares)))


def _squared_gaps(shares: Floats) -> Floats:
    levels = np.arange(shares.shape[-1], dtype=np.float64)
    return (levels[:, None] - levels) ** 2


def _total(cells: Floats) -> Floats:
    total: Floats = cells.sum(axis=(-1, -2))
    return total
