"""Planes that hardly depend on the light, and how their values are spread."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels, Vector

Floats = NDArray[np.floating[Any]]

# From logs of R, G and B: lightness, the ratio R/G, and the ratio of both to B.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
# Variation below this, in the planes' units, is the rounding of bytes.
NOISE = 0.0025
PAIRS = ([0, 0, 1], [1, 2, 2])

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
    values -= values.mean(axis=1, keepdims=True)
    count = values.shape[1]

    covariance = values @ values.T / count + NOISE**2 * np.eye(3, dtype=np.float32)
    spread = np.sqrt(covariance.diagonal())
    quantiles = np.sort(values)[:, (QUANTILES * count).astype(int)] / spread[:, None]

    shade = np.clip(values[0] / spread[0], SHADES[0], SHADES[-1])
    members = np.maximum(0, 1 - np.abs(shade - SHADES[:, None]))
    members /= members.sum(axis=1, keepdims=True) + 1
    tints = members @ values[1:].T
    tint_variances = np.maximum(members @ np.square(values[1:]).T - tints**2, 0)

    parts = [
        np.log(spread),
        unbounded((covariance / np.outer(spread, spread))[PAIRS]),
        np.arcsinh(5 * covariance[0, 1:] / covariance[0, 0]),
        np.arcsinh(quantiles),
        np.arcsinh(50 * tints),
        np.log(tint_variances + NOISE**2),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


def blurred(plane: Floats, sigma: float) -> Floats:
    width = 2 * round(2.6 * sigma) + 1
    return cast(Floats, cv2.GaussianBlur(plane, (width, width), sigma))


def unbounded(correlation: Floats) -> Floats:
    """Fisher's transform, held short of infinity: a correlation near 1 is a precise one."""
    return cast(Floats, np.arctanh(0.96 * correlation))


def _band_means(pixels: Pixels) -> Vector:
    return np.array(cv2.mean(pixels)[:3], np.float32)
