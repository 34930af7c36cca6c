"""Fisher vectors: how a picture's patches depart from a small Gaussian mixture of ordinary ones.

Perronnin, Sanchez and Mensink, "Improving the Fisher Kernel for Large-Scale Image Classification", 2010.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.normalise import unit

Maps = NDArray[np.float32]  # (channels, rows, columns)

VARIANCE_FLOOR = 0.03  # added to each word's variances; coordinates have variance 1 overall
POSITION_SCALES = (1.7, 3.5)  # bring the height and the distance from the midline to about that variance


@dataclass(frozen=True)
class Basis:
    """Principal axes of patches. Mirroring a patch negates the first `odd` coordinates and keeps the rest."""

    axes: Matrix  # (axes, values)
    origin: Vector  # the mean patch, along the axes
    odd: int

    def coordinates(self, patches: Maps) -> Matrix:
        """(axes + 2, patches): each patch, mirrored if need be to face one way, and where it lies."""
        positions = _positions(patches.shape[1])
        points = np.empty((len(self.axes) + 2, positions.shape[1]), np.float32)
        np.matmul(self.axes, patches.reshape(len(patches), -1), out=points[:-2])
        points[:-2] -= self.origin[:, None]
        points[: self.odd] *= np.sign(points[0])
        points[-2:] = positions
        return points


@dataclass(frozen=True)
class Vocabulary:
    """A mixture of Gaussians with diagonal covariances. Each is a word."""

    basis: Basis
    shares: Vector  # (words,)
    means: Matrix  # (words, coordinates)
    variances: Matrix

    def encode(self, patches: Maps) -> Vector:
        """The unit Fisher vector, the same for a mirror image. Patches count for less near the border."""
        points = self.basis.coordinates(patches)
        powers = np.concatenate([np.ones((1, points.shape[1]), np.float32), points, np.square(points)])
        posteriors = self._log_density @ powers
        posteriors -= posteriors.max(axis=0)
        np.exp(np.maximum(posteriors, -30, out=posteriors), out=posteriors)  # denormal numbers are slow
        posteriors *= _centre_weights(patches.shape[1]) / posteriors.sum(axis=0)
        return unit(_gradients(posteriors @ powers.T, self.shares, self.means, self.variances).ravel())

    @cached_property
    def _log_density(self) -> Matrix:
        """Each word's log density, as coefficients of 1, x and x squared."""
        constant = np.log(self.shares) - (self.means**2 / self.variances + np.log(self.variances)).sum(1) / 2
        return np.column_stack([constant, self.means / self.variances, -0.5 / self.variances])


@kernel
def _gradients(sums: Matrix, shares: Vector, means: Matrix, variances: Matrix) -> Matrix:
    """From each word's sums of 1, x and x squared: its share, and how its mean and spread differ.

    Roots are taken of each value and of each word's length, so that a large plain area cannot dominate.
    """
    gradients, size = np.empty(sums.shape, np.float32), means.shape[1]
    for word in range(len(sums)):
        share, values, total = sums[word, 0], gradients[word], 0.0
        values[0] = 3 * share
        for axis in range(size):
            mean, variance = means[word, axis], variances[word, axis]
            first, second = sums[word, 1 + axis], sums[word, 1 + size + axis]
            shift = first - share * mean
            spread = second - mean * (first + shift) - share * (variance - VARIANCE_FLOOR)
            values[1 + axis], values[1 + size + axis] = (
                shift / np.sqrt(variance),
                spread / variance * 0.5**0.5,
            )
        for at in range(len(values)):
            strength = abs(values[at]) / np.sqrt(shares[word])
            values[at] = np.sqrt(strength) if values[at] > 0 else -np.sqrt(strength)
            total += strength
        for at in range(len(values)):
            values[at] /= np.sqrt(np.sqrt(total) + 1e-3)
    return gradients


def _centres(side: int) -> NDArray[np.float32]:
    """The y and the x of each patch of a square grid, in -1..1."""
    return ((np.indices((side, side)).reshape(2, -1) * 2 + 1) / side - 1).astype(np.float32)


@cache
def _positions(side: int) -> Matrix:
    y, x = _centres(side)
    return np.stack([y * POSITION_SCALES[0], (np.abs(x) - 0.5) * POSITION_SCALES[1]])


@cache
def _centre_weights(side: int) -> Vector:
    weights: Vector = np.exp(-np.square(_centres(side)).sum(axis=0))
    weights /= weights.sum()
    return weights
