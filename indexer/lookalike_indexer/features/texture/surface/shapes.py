"""What the spectrum cannot tell: whether a surface is made of edges, ridges, cracks or spots.

Each pixel gets 12 measures of its neighbourhood that do not change when the picture turns. Their means,
spreads and correlations describe one scale.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Vector
from lookalike_indexer.features.texture.surface.tones import NOISE, Floats, blurred

SCALES = 5  # half an octave apart
SIGMA = 0.85  # of the finest detail, in pixels of each scale
FLOOR = NOISE / 3
ABOVE_DIAGONAL = np.triu_indices(12, 1)

# 3 x 3 derivatives, weighted so that they answer alike in every direction.
SLOPE = np.array([[-1, 0, 1], [-4, 0, 4], [-1, 0, 1]], np.float32) / 12
LAPLACIAN = np.array([[1, 4, 1], [4, -20, 4], [1, 4, 1]], np.float32) / 6
STRAIGHT_BEND = np.array([[0, -1, 0], [1, 0, 1], [0, -1, 0]], np.float32)
DIAGONAL_BEND = np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]], np.float32) / 2

Directed = NDArray[np.complex64]


class Jet(NamedTuple):
    """First and second derivatives. Turning by t multiplies `slope` by exp(it) and `bend` by exp(2it)."""

    slope: Directed
    hollow: Floats  # positive in a dark spot or crack, negative on a bright one
    bend: Directed  # how much more the surface curves one way than across it


def shape_statistics(lightness: Floats) -> Vector:
    """98 values for each scale, finest first."""
    parts = []
    smooth = blurred(lightness, SIGMA)
    for _ in range(SCALES):
        parts.append(_one_scale(smooth))
        size = [max(1, round(side / 2**0.5)) for side in smooth.shape[::-1]]
        smooth = cast(Floats, cv2.resize(blurred(smooth, 0.8 * SIGMA), size))
    return np.concatenate(parts)


def _one_scale(smooth: Floats) -> Vector:
    fine, coarse = _jet(smooth, SIGMA), _jet(blurred(smooth, 3**0.5 * SIGMA), 2 * SIGMA)
    slope, bend = np.abs(fine.slope) + FLOOR, np.abs(fine.bend)
    coarse_slope, coarse_bend = np.abs(coarse.slope) + FLOOR, np.abs(coarse.bend) + FLOOR
    energy = np.sqrt(slope**2 + (bend**2 + fine.hollow**2) / 2)
    contrast = energy.mean()
    gain = 1 / (energy + 0.3 * contrast)  # so that faint detail counts too, and shape apart from contrast

    axis = fine.slope**2 * (1 / slope)  # the same for both sides of a line
    slope_around = blurred(slope, 2 * SIGMA)
    axis_around = blurred(axis.view(np.float32).reshape(*axis.shape, 2), 2 * SIGMA).view(np.complex64)
    height = smooth - cv2.blur(smooth, (15, 15))
    measures = np.stack(
        [
            fine.hollow * gain,
            np.abs(fine.hollow) * gain,
            slope * gain,
            bend * gain,
            _dot(axis, fine.bend) * gain / slope,  # curving along the slope, or across it
            np.abs(axis_around[..., 0]) / slope_around,  # 1 where the edges nearby are parallel
            height / np.sqrt(height**2 + (np.square(height).mean() + FLOOR**2)),
            np.log(energy / contrast),
            np.log(slope_around / contrast),
            coarse.hollow / (coarse_slope + coarse_bend + np.abs(coarse.hollow)),
            _dot(fine.slope, coarse.slope) * gain / coarse_slope,
            _dot(fine.bend, coarse.bend) * gain / coarse_bend,
        ],
        dtype=np.float32,
    ).reshape(12, -1)

    means = measures.mean(axis=1)
    measures -= means[:, None]
    covariance = measures @ measures.T / measures.shape[1]
    spreads = np.sqrt(covariance.diagonal() + 1e-4)
    sparseness = np.log(np.square(energy).mean() / contrast**2) / 2
    skew = (fine.hollow * np.abs(fine.hollow)).mean() / (np.square(fine.hollow).mean() + FLOOR**2)
    # How far the slopes agree on a direction with 1-, 2-, 3- and 4-fold symmetry.
    leaning, lying, twice = fine.slope * gain, axis * gain, axis * (1 / slope)
    order = np.abs([leaning.mean(), lying.mean(), (leaning * twice).mean(), (lying * twice).mean()])

    parts = [
        [np.log(contrast), sparseness, np.log(sparseness + 0.02), skew],
        means,
        np.log(spreads),
        (covariance / np.outer(spreads, spreads))[ABOVE_DIAGONAL],
        order,
    ]
    return np.concatenate(parts, dtype=np.float32)


def _jet(smooth: Floats, sigma: float) -> Jet:
    """Scaled by `sigma`, which makes derivatives of different orders and scales comparable."""

    def filtered(weights: Floats) -> Floats:
        return cast(Floats, cv2.filter2D(smooth, -1, weights, borderType=cv2.BORDER_REPLICATE))

    def directed(real: Floats, imaginary: Floats) -> Directed:
        return cv2.merge([filtered(real), filtered(imaginary)]).view(np.complex64)[..., 0]

    return Jet(
        directed(sigma * SLOPE, sigma * SLOPE.T),
        filtered(sigma**2 * LAPLACIAN),
        directed(sigma**2 * STRAIGHT_BEND, sigma**2 * DIAGONAL_BEND),
    )


def _dot(first: Directed, second: Directed) -> Floats:
    return (first * second.conj()).real
