"""What the spectrum cannot tell: whether a surface is made of edges, ridges, cracks or spots.

Each pixel gets 12 measures of its neighbourhood that do not change when the picture turns. Their means,
spreads and correlations describe one scale.
"""

from typing import cast

import cv2
import numpy as np

from lookalike_indexer.arrays import Vector
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.texture.surface.tones import NOISE, Floats, blurred, moments

SCALES = 5  # half an octave apart
SIGMA = 0.85  # of the finest detail, in pixels of each scale
FLOOR = np.float32(NOISE / 3)
MEASURES = 12
LOGARITHMS = slice(7, 9)  # the measures that are taken as logarithms
ABOVE_DIAGONAL = np.triu_indices(MEASURES, 1)

ZERO, HALF, ONE, FOUR, TWENTY = np.array([0, 0.5, 1, 4, 20], np.float32)


def shape_statistics(lightness: Floats) -> Vector:
    """98 values for each scale, finest first."""
    scales = [blurred(lightness, SIGMA)]
    while len(scales) < SCALES:
        size = [max(1, round(side / 2**0.5)) for side in scales[-1].shape[::-1]]
        scales.append(cast(Floats, cv2.resize(blurred(scales[-1], 0.8 * SIGMA), size)))
    overall, means, covariance = (np.array(part) for part in zip(*map(_one_scale, scales), strict=True))
    contrast, power, skew, order = np.hsplit(overall, [1, 2, 3])
    sparseness = np.log(power / contrast**2) / 2
    spreads = np.sqrt(covariance.diagonal(axis1=1, axis2=2) + 1e-4)
    correlations = (covariance / spreads[:, None] / spreads[..., None])[:, *ABOVE_DIAGONAL]
    parts = [np.log(contrast), sparseness, np.log(sparseness + 0.02), skew, means, np.log(spreads)]
    return np.hstack([*parts, correlations, order], dtype=np.float32).ravel()


def _one_scale(smooth: Floats) -> tuple[Floats, Floats, Floats]:
    """The overall values that `_measures` gives, and the measures' means and covariance."""
    # One large array is reused by the allocator, where several would each be fetched from the system anew.
    planes = np.empty((14 + MEASURES, smooth.size), np.float32)
    fine, coarse, edges, measures = planes[:5], planes[5:10], planes[10:14], planes[14:]
    _jet(smooth, SIGMA, fine)
    _jet(blurred(smooth, 3**0.5 * SIGMA), 2 * SIGMA, coarse)
    _edges(fine, edges)
    around = tuple(blurred(plane.reshape(smooth.shape), 2 * SIGMA).ravel() for plane in edges[:3])
    height = smooth - cv2.blur(smooth, (15, 15))
    overall = _measures(fine, coarse, edges, around, height.ravel(), measures)
    np.log(measures[LOGARITHMS], out=measures[LOGARITHMS])
    return overall, *moments(measures)


def _jet(smooth: Floats, sigma: float, jet: Floats) -> None:
    """Fill `jet` with five planes of derivatives: the slope's x and y, the hollow, and the bend's x and y.

    The hollow is positive in a dark spot or crack, and negative on a bright one. The bend is how much more
    the surface curves one way than across it. Turning the picture by t turns the slope by t and the bend
    by 2t. Scaling by `sigma` makes derivatives of different orders and scales comparable.
    """
    padded = cast(Floats, cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REPLICATE))
    _derivatives(padded, np.float32(sigma), jet.reshape(5, *smooth.shape))


@kernel
def _derivatives(padded: Floats, sigma: np.float32, jet: Floats) -> None:
    """3 x 3 filters, weighted so that they answer alike in every direction."""
    _, height, width = jet.shape
    slope, hollow, bend = np.float32(sigma / 12), np.float32(sigma * sigma / 6), sigma * sigma
    for y in range(height):
        up, row, down = padded[y], padded[y + 1], padded[y + 2]
        for x in range(width):
            across, along = row[x] + row[x + 2], up[x + 1] + down[x + 1]
            falling, rising = up[x] + down[x + 2], up[x + 2] + down[x]
            jet[2, y, x] = hollow * (falling + rising + FOUR * (across + along) - TWENTY * row[x + 1])
            jet[3, y, x] = bend * (across - along)
            jet[4, y, x] = bend * HALF * (falling - rising)
        for x in range(width):
            falling, rising = down[x + 2] - up[x], up[x + 2] - down[x]
            jet[0, y, x] = slope * (falling + rising + FOUR * (row[x + 2] - row[x]))
            jet[1, y, x] = slope * (falling - rising + FOUR * (down[x + 1] - up[x + 1]))


@kernel
def _edges(jet: Floats, edges: Floats) -> None:
    """Fill in the slope's size; its axis's x and y, the same on both sides of a line; and the energy."""
    for at in range(jet.shape[1]):
        x, y, hollow, bend_x, bend_y = jet[0, at], jet[1, at], jet[2, at], jet[3, at], jet[4, at]
        slope = _length(x, y) + FLOOR
        inverse = ONE / slope
        edges[0, at], edges[1, at], edges[2, at] = slope, (x * x - y * y) * inverse, (x + x) * y * inverse
        edges[3, at] = np.sqrt(slope * slope + HALF * (bend_x * bend_x + bend_y * bend_y + hollow * hollow))


@kernel
def _measures(
    fine: Floats, coarse: Floats, edges: Floats, around: tuple[Floats, ...], height: Floats, measures: Floats
) -> Floats:
    """Fill `measures`, and give 7 overall values. `around` is the first three of `edges`, blurred.

    The overall values are the mean energy, its mean square, the hollows' skew, and how far the slopes
    agree on a direction with 1-, 2-, 3- and 4-fold symmetry. Each loop is kept short, so that it vectorises.
    """
    count = len(height)
    slope_x, slope_y, hollow, bend_x, bend_y = fine[0], fine[1], fine[2], fine[3], fine[4]
    slope, axis_x, axis_y, energy = edges[0], edges[1], edges[2], edges[3]
    contrast = power = height_power = skew = hollow_power = ZERO
    for at in range(count):
        contrast += energy[at]
        power += energy[at] * energy[at]
        height_power += height[at] * height[at]
        skew += hollow[at] * abs(hollow[at])
        hollow_power += hollow[at] * hollow[at]
    contrast = np.float32(contrast / count)
    per_contrast, height_floor = ONE / contrast, np.float32(height_power / count + FLOOR**2)

    gain = ONE / (energy + np.float32(0.3 * contrast))  # so that faint detail counts, and shape alone
    for at in range(count):
        measures[0, at] = hollow[at] * gain[at]
        measures[1, at] = abs(hollow[at]) * gain[at]
        measures[2, at] = slope[at] * gain[at]
    for at in range(count):
        measures[3, at] = _length(bend_x[at], bend_y[at]) * gain[at]
        # Curving along the slope, or across it.
        measures[4, at] = (axis_x[at] * bend_x[at] + axis_y[at] * bend_y[at]) * gain[at] / slope[at]
    for at in range(count):
        measures[5, at] = _length(around[1][at], around[2][at]) / around[0][at]  # 1 where edges are parallel
        measures[8, at] = around[0][at] * per_contrast
    for at in range(count):
        measures[6, at] = height[at] / np.sqrt(height[at] * height[at] + height_floor)
        measures[7, at] = energy[at] * per_contrast
    for at in range(count):
        x, y, depth, curve_x, curve_y = (
            coarse[0, at],
            coarse[1, at],
            coarse[2, at],
            coarse[3, at],
            coarse[4, at],
        )
        coarse_slope, coarse_bend = _length(x, y) + FLOOR, _length(curve_x, curve_y) + FLOOR
        measures[9, at] = depth / (coarse_slope + coarse_bend + abs(depth))
        measures[10, at] = (slope_x[at] * x + slope_y[at] * y) * gain[at] / coarse_slope
        measures[11, at] = (bend_x[at] * curve_x + bend_y[at] * curve_y) * gain[at] / coarse_bend

    x1 = y1 = x2 = y2 = x3 = y3 = x4 = y4 = ZERO
    for at in range(count):
        lean_x, lean_y = slope_x[at] * gain[at], slope_y[at] * gain[at]
        lie_x, lie_y = axis_x[at] * gain[at], axis_y[at] * gain[at]
        inverse = ONE / slope[at]
        turn_x, turn_y = axis_x[at] * inverse, axis_y[at] * inverse
        x1, y1, x2, y2 = x1 + lean_x, y1 + lean_y, x2 + lie_x, y2 + lie_y
        x3, y3 = x3 + (lean_x * turn_x - lean_y * turn_y), y3 + (lean_x * turn_y + lean_y * turn_x)
        x4, y4 = x4 + (lie_x * turn_x - lie_y * turn_y), y4 + (lie_x * turn_y + lie_y * turn_x)
    overall = np.empty(7)
    overall[0], overall[1], overall[2] = contrast, power / count, skew / (hollow_power + count * FLOOR**2)
    for fold, (x, y) in enumerate(((x1, y1), (x2, y2), (x3, y3), (x4, y4))):
        overall[3 + fold] = _length(x, y) / count
    return overall


@subroutine
def _length(x: np.float32, y: np.float32) -> np.float32:
    return np.float32(np.sqrt(x * x + y * y))
