"""The features of J. Q. Alnihoud, "Image Retrieval System based on Color Global and Local Features
Combined with GLCM for Texture Features".

Colour is the paper's equations 4 to 6 (strictly HSI), each channel in 0..1. Its arc cosine equals the
angle of the point (2R - G - B, sqrt(3) (G - B)), so hue depends on two channel differences alone.
"""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels, Vector
from lookalike_indexer.features import cooccurrence
from lookalike_indexer.features.cooccurrence import Counts, Floats
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.kernel import kernel

SIDE = 200
REGION_SIDES = (50, 100, SIDE)  # squares that share the top left corner
LUMA_LEVELS = 8

_REGION_NAMES = ("top_left_50", "top_left_100", "whole_200")
_GLCM_STATISTICS = (
    cooccurrence.contrast,
    cooccurrence.correlation,
    cooccurrence.energy,
    cooccurrence.homogeneity,
)

HISTOGRAM_NAMES = tuple(
    f"hue_{45 * hue}_{45 * hue + 45}.{saturation}_saturation.{intensity}_intensity"
    for hue in range(8)
    for saturation in ("low", "high")
    for intensity in ("low", "high")
)
MOMENT_NAMES = tuple(
    f"{region}.{channel}.{moment}"
    for region in _REGION_NAMES
    for channel in ("hue", "saturation", "intensity")
    for moment in ("mean", "deviation", "entropy")
)
GLCM_NAMES = tuple(
    f"{region}.{statistic.__name__}" for region in _REGION_NAMES for statistic in _GLCM_STATISTICS
)


def color_histogram(pixels: Pixels) -> Vector:
    """The cropped picture's joint 8 x 2 x 2 histogram of hue, saturation and intensity, summing to 1."""
    top, left = _crop_corner(pixels)
    counts = np.zeros((4, 32), np.int64)
    _count_colors(
        pixels.reshape(len(pixels), -1), top, left, np.empty(pixels.shape[1] - left, np.uint8), counts
    )
    return cast(Vector, (counts.sum(axis=0) / counts.sum()).astype(np.float32))


def region_features(pixels: Pixels) -> Vector:
    """27 colour moments, then 12 GLCM features: see `MOMENT_NAMES` and `GLCM_NAMES`."""
    top, left = _crop_corner(pixels)
    resized = cast(Pixels, cv2.resize(pixels[top:, left:], (SIDE, SIDE), interpolation=cv2.INTER_LINEAR))
    channels, levels = np.empty((3, SIDE, SIDE), np.float32), np.empty((4, SIDE, SIDE), np.uint8)
    _convert(resized.reshape(-1), _hue_table(), channels.reshape(3, -1), levels.reshape(4, -1))
    moments = np.empty((3, 3, 3))
    for region, side in enumerate(REGION_SIDES):
        _moments(channels, levels, side, moments[region])
    pairs = [
        cooccurrence.count_pairs(levels[3, :side, :side], LUMA_LEVELS, [(0, 1)]) for side in REGION_SIDES
    ]
    shares = cooccurrence.symmetric_shares(np.array(pairs))
    texture = np.array([statistic(shares) for statistic in _GLCM_STATISTICS]).T
    return np.concatenate([moments, texture], axis=None, dtype=np.float32)


def _crop_corner(pixels: Pixels) -> tuple[int, int]:
    """Equations 7 to 10 drop the top and the left eighth, and keep the rest."""
    return pixels.shape[0] // 8, pixels.shape[1] // 8


@cache
def _hue_table() -> Vector:
    """Hue in 0..255, at (R - G + 256) * 512 + G - B + 256."""
    red_green, green_blue = np.ogrid[-256:256, -256:256]
    turns = np.arctan2(np.sqrt(3) * green_blue, 2 * red_green + green_blue) / (2 * np.pi)
    table: Vector = (255 * (turns + (turns < 0))).astype(np.float32).ravel()
    return table


@kernel
def _count_colors(rows: Pixels, top: int, left: int, bins: NDArray[np.uint8], counts: Counts) -> None:
    for y in range(top, len(rows)):
        row = rows[y, 3 * left :]
        for x in range(len(bins)):
            red, green, blue = np.int32(row[3 * x]), np.int32(row[3 * x + 1]), np.int32(row[3 * x + 2])
            total = red + green + blue
            across, up = 2 * red - green - blue, green - blue
            # Which half of the hue circle, which quarter of that, and which eighth.
            half = (up < 0) | ((up == 0) & (across < 0))
            quarter = (across * up < 0) | ((across == 0) & (up != 0))
            eighth = (3 * up * up > across * across) != quarter
            saturated = (6 * min(red, green, blue) <= total) & (total > 0)
            bins[x] = 16 * half + 8 * quarter + 4 * eighth + 2 * saturated + (2 * total >= 765)
        for x in range(len(bins)):
            counts[x & 3, bins[x]] += 1  # neighbours mostly share a bin, and would wait on one counter


@kernel
def _convert(rgb: Pixels, hues: Vector, channels: Vector, levels: NDArray[np.uint8]) -> None:
    """Hue, saturation and intensity in 0..255, as they are and rounded; luma's level comes fourth.

    One loop for all of them would not vectorise.
    """
    keys = np.empty(SIDE * SIDE, np.uint32)
    for i in range(SIDE * SIDE):
        red, green, blue = np.int32(rgb[3 * i]), np.int32(rgb[3 * i + 1]), np.int32(rgb[3 * i + 2])
        total = np.int32(red + green + blue)
        excess = np.int32(total - 3 * min(red, green, blue))
        keys[i] = (red - green + 256) * 512 + green - blue + 256
        channels[1, i] = np.float32(255) * np.float32(excess) / max(np.float32(total), np.float32(1))
        channels[2, i] = np.float32(total) / np.float32(3)
        levels[3, i] = np.uint32(299 * red + 587 * green + 114 * blue + 500) // np.uint32(32_000)
    for i in range(SIDE * SIDE):
        channels[0, i] = hues[keys[i]]
    for channel in range(3):
        for i in range(SIDE * SIDE):
            levels[channel, i] = np.int32(channels[channel, i] + np.float32(0.5))


@kernel
def _moments(channels: Vector, levels: NDArray[np.uint8], side: int, moments: Floats) -> None:
    """Each channel's mean, deviation, and entropy of the steps between horizontal neighbours."""
    for channel in range(3):
        steps = np.zeros(512, np.int64)
        total = squares = 0.0
        for y in range(side):
            values, row = channels[channel, y], levels[channel, y]
            for x in range(side):
                value = np.float64(values[x])
                total += value
                squares += value * value
            for x in range(side - 1):
                steps[np.uint32(255 + row[x + 1] - row[x])] += 1
        entropy = 0.0
        for count in steps:
            if count:
                share = count / (side * (side - 1))
                entropy -= share * np.log2(share)
        mean = total / side**2
        moments[channel, 0] = mean / 255
        moments[channel, 1] = np.sqrt(max(squares / side**2 - mean * mean, 0.0)) / 255
        moments[channel, 2] = entropy


def _describe_histogram(image: DecodedImage) -> Vector:
    return color_histogram(image.pixels)


def _describe_regions(image: DecodedImage) -> Vector:
    return image.derived(region_features)


HISTOGRAM = Descriptor("histogram", 1, 32, _describe_histogram, "<f4")
REGIONS = Descriptor("regions", 1, 39, _describe_regions, "<f4")
