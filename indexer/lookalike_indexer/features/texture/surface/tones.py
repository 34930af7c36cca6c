"""Planes that hardly depend on the light, and how their values are spread."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels, Vector
from lookalike_indexer.features.kernel import kernel

Floats = NDArray[np.floating[Any]]

# From logs of R, G and B: lightness, the ratio R/G, and the ratio of both to B.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
# Variation below this, in the planes' units, is the rounding of bytes.
NOISE = 0.0025
PAIRS = ([0, 0, 1], [1, 2, 2])
BLOCK = 1024  # pixels whose values stay in the processor's cache together

QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
SHADES = np.array([-1.5, -0.5, 0.5, 1.5], np.float32)  # in deviations from the mean lightness


def mean_color(pixels: Pixels) -> Vector:
    """Log lightness and two log band ratios of the mean pixel: all that another light changes."""
    return np.asarray(OPPONENTS @ np.log(_band_means(pixels) + 0.05 * _band_means(pixels).mean() + 2))


def log_planes(pixels: Pixels) -> Floats:
    """Log lightness and two band ratios, (3, height, width), each with a mean of 0.

    Exposure and a colour cast multiply the bands, which in logs adds a constant. The offsets that
    keep the noise of shadows small grow with the light too.
    """
    means = _band_means(pixels)
    bands = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32).reshape(3, -1)
    planes = OPPONENTS @ np.log(bands + (0.1 * means + 0.05 * means.mean() + 1)[:, None])
    planes[0] = np.log(OPPONENTS[0] @ bands + (0.3 * means.mean() + 1))
    planes -= planes.mean(axis=1, keepdims=True)
    return cast(Floats, planes.reshape(3, *pixels.shape[:2]))


def tone_statistics(planes: Floats) -> Vector:
    """51 values: each plane's spread and quantiles, their correlations, and the colour of each shade."""
    smooth = np.stack([blurred(plane, 0.7) for plane in planes])
    smooth[0] -= cv2.blur(planes[0], (33, 33))  # uneven light
    values = smooth.reshape(3, -1)
    count = values.shape[1]

    covariance = moments(values)[1] + NOISE**2 * np.eye(3)
    spread = np.sqrt(covariance.diagonal())
    quantiles = np.sort(values)[:, (QUANTILES * count).astype(int)] / spread[:, None]

    tints, tint_variances = _tints(values, np.float32(1 / spread[0]))

    parts = [
        np.log(spread),
        unbounded((covariance / np.outer(spread, spread))[PAIRS]),
        np.arcsinh(5 * covariance[0, 1:] / covariance[0, 0]),
        np.arcsinh(quantiles),
        np.arcsinh(50 * tints),
        np.log(tint_variances + NOISE**2),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


@kernel
def _tints(values: Floats, per_deviation: np.float32) -> tuple[Floats, Floats]:
    """The mean and the variance of the two band ratios in each of the `SHADES`, which overlap."""
    means, variances = np.empty((len(SHADES), 2)), np.empty((len(SHADES), 2))
    for row, centre in enumerate(SHADES):
        total = red = blue = red_power = blue_power = np.float32(0)
        for at in range(values.shape[1]):
            shade = min(max(values[0, at] * per_deviation, SHADES[0]), SHADES[-1])
            weight = max(np.float32(0), np.float32(1) - abs(shade - centre))
            total += weight
            red += weight * values[1, at]
            blue += weight * values[2, at]
            red_power += weight * values[1, at] * values[1, at]
            blue_power += weight * values[2, at] * values[2, at]
        for band, (first, second) in enumerate(((red, red_power), (blue, blue_power))):
            means[row, band] = first / (total + 1)
            variances[row, band] = max(second / (total + 1) - means[row, band] ** 2, 0)
    return means, variances


@kernel
def moments(values: Floats) -> tuple[Floats, Floats]:
    """Give the rows' means and their covariance, and leave the rows centred."""
    rows, count = values.shape
    means, covariance = np.zeros(rows), np.zeros((rows, rows))
    for row in range(rows):
        for start in range(0, count, BLOCK):
            block, total = values[row, start : start + BLOCK], np.float32(0)
            for at in range(len(block)):
                total += block[at]
            means[row] += total / count
    for start in range(0, count, BLOCK):
        for row in range(rows):
            block, mean = values[row, start : start + BLOCK], np.float32(means[row])
            for at in range(len(block)):
                block[at] -= mean
            for column in range(row + 1):
                other, total = values[column, start : start + BLOCK], np.float32(0)
                for at in range(len(block)):
                    total += block[at] * other[at]
                covariance[row, column] += total / count
                covariance[column, row] = covariance[row, column]
    return means, covariance


def blurred(plane: Floats, sigma: float) -> Floats:
    width = 2 * round(2.6 * sigma) + 1
    return cast(Floats, cv2.GaussianBlur(plane, (width, width), sigma))


def unbounded(correlation: Floats) -> Floats:
    """Fisher's transform, held short of infinity: a correlation near 1 is a precise one."""
    return cast(Floats, np.arctanh(0.96 * correlation))


def _band_means(pixels: Pixels) -> Vector:
    return np.array(cv2.mean(pixels)[:3], np.float32)
